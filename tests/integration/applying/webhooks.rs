//! Admission webhooks, played by a stand-in, that change each write or are down.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::{manifests::*, stand_in::StandIn, *};

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/// It stamps two annotations with a count of its calls.
fn stamper(w: &World) -> StandIn {
    let (server, mut count) = (StandIn::start_with_tls(w.directory.path()), 0);
    server.answer_with(move |_, request| {
        count += 1;
        let review = &request.body["request"];
        let stamps = json!({"stamp": count.to_string(), "declared": count.to_string()});
        let annotations = with(review["object"]["metadata"]["annotations"].clone(), stamps);
        let patch = json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}]).to_string();
        let response = json!({"uid": review["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)});
        ("200 OK\nContent-Type: application/json", json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    });
    server
}

/// With `trusted` as the authority, for the test's ConfigMaps that have the label `hooked`.
fn webhook(w: &World, server: &StandIn, trusted: &str) -> Value {
    let hook = json!({
        "name": "stamp.example.com",
        "clientConfig": {"url": server.url, "caBundle": BASE64_STANDARD.encode(trusted)},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": w.ns}},
        "objectSelector": {"matchLabels": {"hooked": "yes"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", &w.ns, json!({"webhooks": [hook]}))
}

fn hooked(name: &str, value: &str) -> Value {
    with(config_map(name, value), json!({"metadata": {"labels": {"hooked": "yes"}}}))
}

fn probe(w: &World) -> Result<Value, (u16, String)> {
    w.api.send("POST", &format!("{}?dryRun=All", w.path("cm")), &hooked("probe", ""))
}

#[test]
fn an_approval_holds_although_a_webhook_stamps_each_write() {
    let w = World::new();
    let server = stamper(&w);
    w.api.send("POST", MUTATING, &webhook(&w, &server, &server.authority)).unwrap();
    eventually(|| probe(&w).is_ok_and(|made| made["metadata"]["annotations"].is_object()));
    let spec = json!({"approvePlan": "manual", "ignore": [{"paths": ["/metadata/annotations/declared"]}]});
    for value in ["1", "2"] {
        w.repo.write("app/a.yaml", annotated(hooked("a", value), "declared", "never"));
        let revision = if w.exists("ks/app") { w.push() } else { w.deploy("app", spec.clone()) };
        w.attempted("ks/app", &revision, "AwaitingApproval");
        assert_eq!(w.moorline("diff ks/app").ok().contains("declared"), value == "1");
        w.approve("ks/app");
        w.applied("ks/app", &revision);
        assert_eq!((w.reconcile("ks/app").reason(), &*w.value("a")), ("Succeeded", value));
    }
    w.delete(&format!("{MUTATING}/{}", w.ns));
}

#[test]
fn one_commit_may_mend_or_remove_a_webhook_and_change_what_it_intercepts() {
    let w = World::new();
    let server = stamper(&w);
    w.repo.write("app/a.yaml", hooked("a", "0"));
    w.synced("app", json!({}));
    for (value, is_removed) in [("1", false), ("2", true)] {
        w.repo.write("app/hook.yaml", webhook(&w, &server, ""));
        w.applied("ks/app", &w.push());
        eventually(|| probe(&w).is_err());
        w.repo.write("app/hook.yaml", webhook(&w, &server, &server.authority)).write("app/a.yaml", hooked("a", value));
        if is_removed {
            w.repo.remove("app/hook.yaml");
        }
        w.applied("ks/app", &w.push());
        assert_eq!(w.value("a"), value);
    }
}
