use serde_json::json;

use super::*;
use crate::api::peers::peer_named;

fn theirs(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": peer_named(kind).unwrap().api_version(), "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

#[track_caller]
fn carried(kind: &str, spec: Value) -> Value {
    let mut translation = translate(&theirs(kind, spec), None);
    assert_eq!(translation.gaps, []);
    translation.objects.remove(0)["spec"].take()
}

fn gaps(kind: &str, spec: Value) -> Vec<String> {
    translate(&theirs(kind, spec), None).gaps.into_iter().map(|gap| gap.field).collect()
}

#[test]
fn the_peers_defaults_are_written_out() {
    assert_eq!(
        carried("Kustomization", json!({"interval": "10m"})),
        json!({"compatibility": "Flux", "interval": "10m", "prune": false, "retryInterval": "10m", "timeout": "9m30s"})
    );
    assert_eq!(carried("Kustomization", json!({"interval": "45s", "prune": true}))["timeout"], "30s");
    assert_eq!(carried("GitRepository", json!({}))["ref"], json!({"branch": "master"}));
    assert_eq!(carried("GitRepository", json!({"ref": {"tag": "1"}}))["ref"], json!({"tag": "1"}));
    let release = carried("HelmRelease", json!({"chart": {"spec": {"sourceRef": {"kind": "GitRepository"}}}}));
    assert_eq!(release["driftDetection"]["mode"], "disabled");
    assert_eq!(release["chart"]["spec"]["reconcileStrategy"], "ChartVersion");
    assert_eq!(
        carried("Terraform", json!({"approvePlan": "plan-main-b8e362c206"})),
        json!({"approvePlan": "manual", "backendConfig": {"inClusterConfig": true}})
    );
    assert_eq!(
        carried("ManagedWorkload", json!({"idlePolicy": {"cpuIdleThreshold": 0}, "pause": {"expireAfter": "1h"}})),
        json!({"idlePolicy": {"cpuIdleThreshold": 10, "memoryIdleThreshold": 10}, "pause": {"expireAfter": "1h", "expireAction": "destroy"}, "approvePlan": "safe"})
    );
    let policy = json!({"mode": "auto-manage", "dryRun": false, "scanInterval": "1h", "rates": {"cpuPerHour": "0.05"},
        "scalePolicy": {"maxReplicas": 3}, "pause": {"expireAfter": "1h"}});
    let template = json!({"dryRun": false, "costTracking": {"rates": {"cpuPerHour": "0.05"}}, "approvePlan": "safe",
        "idlePolicy": {"action": "pause", "gracePeriod": "5m", "autoResume": true, "memoryIdleThreshold": 10},
        "pause": {"expireAfter": "1h", "expireAction": "destroy"}, "destroy": {"pvcRetention": "168h", "pvcRetentionWarning": "24h"}});
    assert_eq!(
        carried("WorkloadPolicy", policy),
        json!({"mode": "auto-manage", "interval": "1h", "targetKinds": ["Deployment", "StatefulSet"], "memoryIdleThreshold": 10, "template": template})
    );
    assert_eq!(carried("WorkloadPolicy", json!({}))["template"]["dryRun"], true);
}

#[test]
fn older_and_other_forms_of_a_field_are_carried() {
    let spec = json!({
        "timeout": "8m", "maxHistory": 2, "test": {"enable": false, "ignoreFailures": false},
        "install": {"timeout": "10m", "skipCRDs": true}, "upgrade": {"timeout": "9m", "cleanupOnFail": true, "force": true},
        "postRenderers": [{"kustomize": {"patchesJson6902": [{"target": {"kind": "Job"}, "patch": []}]}}],
        "driftDetection": {"mode": "warn"},
    });
    let expected = json!({
        "compatibility": "Flux", "timeout": "8m", "test": {"enable": false, "ignoreFailures": false}, "install": {"timeout": "10m", "crds": "Skip"}, "upgrade": {"timeout": "9m"},
        "postRenderers": [{"kustomize": {"patches": [{"target": {"kind": "Job"}, "patch": "[]"}]}}],
        "driftDetection": {"mode": "warn"},
    });
    assert_eq!(carried("HelmRelease", spec), expected);
    let checks =
        json!({"healthChecks": [{"apiVersion": "helm.toolkit.fluxcd.io/v2beta1", "kind": "HelmRelease", "name": "b"}]});
    assert_eq!(carried("Kustomization", checks)["healthChecks"][0]["apiVersion"], API_VERSION);
}

#[test]
fn what_would_make_it_less_safe_or_do_something_else_is_named_once() {
    let keys = json!({"provider": "cosign", "secretRef": {"name": "keys"}});
    for (spec, expected) in [
        (json!({"verify": keys, "provider": "aws", "serviceAccountName": "pull"}), &[][..]),
        (json!({"verify": {"provider": "cosign"}}), &["spec.verify.matchOIDCIdentity"]),
        (json!({"verify": {"provider": "notation"}}), &["spec.verify.provider"]),
        (json!({"serviceAccountName": "pull"}), &["spec.serviceAccountName"]),
    ] {
        assert_eq!(gaps("OCIRepository", spec), expected);
    }
    assert_eq!(
        gaps(
            "Kustomization",
            json!({"dependsOn": [{"name": "a"}, {"name": "b", "readyExpr": "dep.status.history[0].x"}]})
        ),
        ["spec.dependsOn[1].readyExpr"]
    );
    assert_eq!(
        gaps("Kustomization", json!({"sourceRef": {"kind": "Bucket", "name": "b"}, "prunes": true})),
        ["spec.sourceRef.kind", "spec.prunes"]
    );
    assert_eq!(gaps("HelmRelease", json!({"upgrade": {"preserveValues": true}})), ["spec.upgrade.preserveValues"]);
    assert_eq!(gaps("ArtifactGenerator", json!({"artifact": []})), ["spec.artifacts"]);
    // moorline has this field, and Flux may come to mean something else by it.
    assert_eq!(gaps("Kustomization", json!({"rollback": {"onFailure": true}})), ["spec.rollback"]);
    let mut later = theirs("HelmRelease", json!({}));
    later["apiVersion"] = "helm.toolkit.fluxcd.io/v3".into();
    assert_eq!(translate(&later, None).gaps[0].field, "apiVersion");
    assert_eq!(gaps("Receiver", json!({"type": "generic"})), ["spec.type"]);
    assert_eq!(gaps("Alert", json!({"providerRef": {"name": "chat"}})), ["spec.providerRef"]);
}

#[test]
fn a_spec_of_any_shape_is_refused_or_carried() {
    let fields = "ref chart install pause idlePolicy scalePolicy backendConfig driftDetection artifacts eventSources postRenderers \
                  healthChecks patchesJson6902 providerRef eventMetadata";
    for odd in [json!("text"), json!([1, {"kustomize": 1}]), json!({"spec": 1, "expireAfter": "1h"}), json!(null)] {
        let specs = fields.split_whitespace().map(|field| json!({field: odd})).chain([odd.clone()]);
        for (spec, peer) in specs.flat_map(|spec| crate::api::peers::PEERS.map(|peer| (spec.clone(), peer))) {
            let translation = translate(&theirs(peer.kind, spec.clone()), Some(&theirs("Provider", spec.clone())));
            assert!(spec != "text" || !translation.gaps.is_empty(), "{} {spec}", peer.kind);
        }
    }
}

#[test]
fn an_alert_and_its_provider_are_one_notifier() {
    let sources = json!([{"kind": "HelmRelease", "name": "*"}, {"kind": "ImagePolicy", "name": "*"}]);
    let alert = json!({"providerRef": {"name": "a"}, "eventSeverity": "error", "eventSources": sources, "eventMetadata": {"cluster": "prod"}});
    let provider = theirs("Provider", json!({"type": "msteams", "channel": "x", "secretRef": {"name": "url"}}));
    let translation = translate(&theirs("Alert", alert), Some(&provider));
    assert_eq!((&translation.gaps[..], &translation.objects[0]["kind"]), (&[][..], &json!("Notifier")));
    assert_eq!(
        translation.objects[0]["spec"],
        json!({"type": "teams", "secretRef": {"name": "url"}, "severity": "error", "cluster": "prod", "resources": [sources[0]]})
    );
    assert!(is_kept(&theirs("Alert", json!({"eventSources": [sources[1]]}))));
}
