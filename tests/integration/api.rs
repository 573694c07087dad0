//! `/api/v1`.

use std::process::Stdio;

use crate::support::{manifests::*, *};

const NONE: Value = Value::Null;

#[test]
fn a_resource_is_created_polled_replaced_and_deleted() {
    let w = World::new();
    let editor = w.account("editor", "get,list,create,update,patch,delete");
    w.repo.write("app/a.yaml", config_map("a", "1")).write("other/README.md", "");
    w.push();
    let poll = |holds: &dyn Fn(&Value) -> bool| until(|| editor.call("GET kustomizations/app", NONE).json(200), holds);
    let spec = kustomization("app", json!({}))["spec"].take();
    let created =
        editor.call("PUT kustomizations/app", json!({"spec": spec, "metadata": {"labels": {"team": "a"}}})).json(202);
    assert_eq!(created["status"]["state"], "Pending");
    let active = poll(&|view| view["status"]["state"] == "Succeeded");
    assert_eq!(active["status"]["conditions"], w.get("ks/app")["status"]["history"]);
    assert_eq!(
        (&active["status"]["reason"], &active["status"]["conditions"][0]["lifecycle"]),
        (&json!("Succeeded"), &json!("Active"))
    );

    let requested = editor.call("POST kustomizations/app/reconcile", NONE).json(202);
    poll(&|view| {
        view["status"]["lastHandledReconcileAt"] == requested["metadata"]["annotations"]["moorline.dev/requested-at"]
    });
    editor.call("PUT kustomizations/app", active.clone()).problem(409);
    let edited = with(
        active,
        json!({"metadata": {"resourceVersion": null, "annotations": {"a": "b"}}, "spec": {"approvePlan": "manual"}}),
    );
    let metadata = editor.call("PUT kustomizations/app", edited).json(202)["metadata"].take();
    assert_eq!(
        (metadata["annotations"].as_object().unwrap().len(), &metadata["finalizers"][0]),
        (4, &json!("moorline.dev/teardown"))
    );

    w.create(kustomization("other", json!({})));
    let page = editor.call("GET kustomizations?limit=1", NONE).json(200);
    let rest = editor
        .call(&format!("GET kustomizations?limit=1&continue={}", page["continue"].as_str().unwrap()), NONE)
        .json(200);
    assert_eq!([&page, &rest].map(|page| page["items"][0]["metadata"]["name"].as_str().unwrap()), ["app", "other"]);
    assert_eq!(
        editor.call("GET kustomizations?labelSelector=team%3Da", NONE).json(200)["items"].as_array().unwrap().len(),
        1
    );

    assert!(editor.call("DELETE kustomizations/app", NONE).json(202)["metadata"]["deletedAt"].is_string());
    let plan = poll(&|view| view["status"]["reason"] == "AwaitingApproval").pending();
    editor.call("POST kustomizations/app/approve", json!({"plan": plan})).json(202);
    until(|| editor.call("GET kustomizations/app", NONE).code, |code| *code == 404);
    assert!(!w.exists("cm/a"));
}

#[test]
fn a_plan_is_read_masked_and_decided_under_a_verified_name() {
    let w = World::gated();
    let approver = w.account("approver", "get,patch");
    assert_eq!(
        approver.call("GET kustomizations/app/plan", NONE).json(200),
        json!({"plan": null, "summary": "no changes", "commits": [], "highlights": [], "changes": []})
    );
    w.repo.write("app/secret.yaml", secret("s", json!({"password": "hunter2-hunter2"})));
    let plan = w.propose("uses hunter2-hunter2");
    let shown = approver.call("GET kustomizations/app/plan", NONE).json(200);
    assert_eq!((&shown["plan"], &shown["changes"][0]["fields"][0]["after"]), (&json!(plan), &json!("uses ***")));
    let headers = [("Authorization", &*format!("Bearer {}", approver.token)), ("Accept", "text/plain")];
    let text = w.http(&format!("GET /api/v1/namespaces/{}/kustomizations/app/plan", w.ns), &headers, "").text;
    assert_eq!(text, w.moorline("diff ks/app").ok());
    assert!(!text.contains("hunter2") && !shown.to_string().contains("hunter2"));

    approver.call("POST kustomizations/app/reject", json!({"plan": plan, "comment": "not yet"})).json(202);
    let rejected = format!("{plan} was rejected by {} (verified) through the API: \"not yet\"", approver.user);
    assert_eq!((w.wait("ks/app", "PlanRejected").message(), &*w.event("PlanRejected")), (&*rejected, &*rejected));
    approver.decide("approve", "app", &plan).json(202);
    w.wait("ks/app", "Succeeded");
    let entry = w.last_decision();
    assert_eq!(json!([entry["channel"], entry["identity"], entry["verified"]]), json!(["api", approver.user, true]));

    // The seal of one decision does not carry over to another.
    let next = w.propose("3");
    let sealed = w.get("ks/app")["metadata"]["annotations"]["moorline.dev/attestation"].take();
    w.annotate("ks/app", "attestation", &sealed.as_str().unwrap().replace(&plan, &next));
    w.approve("ks/app");
    assert_eq!(
        (&w.last_decision()["by"], &w.last_decision()["verified"]),
        (&json!("annotation (test)"), &json!(false))
    );
    assert!(!w.log().contains(&approver.token));
}

#[test]
fn every_route_needs_the_caller_s_own_right_and_says_what_is_wrong() {
    let w = World::gated();
    let (stranger, viewer) = (w.account("stranger", ""), w.account("viewer", "get,list"));
    let editor = w.account("editor", "get,list,create,update,patch,delete");
    let plan = w.propose("2");
    let (before, decision) = (w.get("ks/app"), json!({"plan": plan}));
    let wanted = json!({"spec": with(before["spec"].clone(), json!({"approvePlan": "auto"}))});
    let document = w.http("GET /api/v1/openapi.json", &[], "").json(200);
    let routes = document["paths"].as_object().unwrap().iter().filter(|(path, _)| path.contains("/kustomizations"));
    let operations = routes.flat_map(|(path, item)| item.as_object().unwrap().iter().map(move |one| (path, one)));
    let mut count = 0;
    for (path, (method, operation)) in operations.filter(|(_, (method, _))| *method != "parameters") {
        let (method, path) = (method.to_uppercase(), path.replace("{namespace}", &w.ns));
        let body = if method == "PUT" { wanted.to_string() } else { decision.to_string() };
        let refuses = |code: u16, authorization: &str, name: &str, body: &str| {
            let line = format!("{method} {}", path.replace("{name}", name));
            let reply = w.http(&line, &[("Authorization", authorization)], body);
            assert!(operation["responses"][code.to_string()].is_object(), "{code} is not documented for {line}");
            assert!(!reply.problem(code).contains(&plan) || code == 409);
            assert_eq!(reply.headers.contains_key("www-authenticate"), code == 401);
        };
        let bearer = |account: &Account| format!("Bearer {}", account.token);
        ["", "Bearer", "Bearer wrong", "Basic YTpi"].iter().for_each(|header| refuses(401, header, "app", &body));
        refuses(403, &bearer(&stranger), "app", &body);
        if method != "GET" {
            refuses(403, &bearer(&viewer), "app", &body);
        }
        if path.contains("{name}") {
            refuses(400, &bearer(&editor), "%2e%2e", &body);
        }
        if path.contains("{name}") && method != "PUT" {
            refuses(404, &bearer(&editor), "none", &body);
        }
        if operation["requestBody"].is_object() {
            refuses(400, &bearer(&editor), "app", "{");
            refuses(413, &bearer(&editor), "app", &" ".repeat((1 << 20) + 1));
        }
        if operation["requestBody"].is_object() && method == "POST" {
            refuses(409, &bearer(&editor), "app", r#"{"plan": "plan-000000000000"}"#);
        }
        count += 1;
    }
    assert_eq!(count, 8);
    let put = |edit| editor.call("PUT kustomizations/app", with(wanted.clone(), edit));
    assert_has(put(json!({"spec": {"approvePlan": "yes"}})).problem(422), "spec.approvePlan");
    assert_has(put(json!({"spec": {"aprovePlan": "manual"}})).problem(400), "spec.aprovePlan");
    assert_has(put(json!({"metadata": {"name": "other"}})).problem(400), "metadata.name");
    assert_has(editor.call("GET secrets/hook", NONE).problem(404), "kustomizations");
    assert_has(editor.call("GET kustomizations?watch=true", NONE).problem(400), "watch");
    let elsewhere = format!("GET /api/v1/namespaces/{HOME}/kustomizations");
    w.http(&elsewhere, &[("Authorization", &format!("Bearer {}", editor.token))], "").problem(403);
    assert_eq!(w.get("ks/app"), before);

    editor.call("POST kustomizations/app/approve", decision.clone()).json(202);
    viewer.call("POST kustomizations/app/approve", decision).problem(403);
}

#[test]
fn a_damaged_plan_is_a_502() {
    let w = World::gated();
    let viewer = w.account("viewer", "get");
    w.propose("2");
    w.patch(&format!("secret/{HOME}/plan-{}", w.get("ks/app").uid()), json!({"stringData": {"content": "x"}}));
    assert_has(viewer.call("GET kustomizations/app/plan", NONE).problem(502), "damaged");
}

#[test]
fn behind_a_proxy_that_adds_credentials_the_api_lends_nothing() {
    let w = World::without_daemon();
    let mut proxy = w.command("kubectl").args(["proxy", "--port=0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(proxy.stdout.as_mut().unwrap()), &mut line).unwrap();
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", line.split_whitespace().last().unwrap())}}],
    });
    std::fs::write(w.file("proxied"), config.to_string()).unwrap();
    w.start_as(w.command(MOORLINE).env("KUBECONFIG", w.file("proxied")).arg("run"));
    let reply = w.http("GET /api/v1/namespaces/default/kustomizations", &[("Authorization", "Bearer any")], "");
    assert!([401, 503].contains(&reply.code), "{reply:?}");
    proxy.kill().unwrap();
    proxy.wait().unwrap();
}

#[test]
fn the_openapi_document_is_whole() {
    let w = World::new();
    let document = w.http("GET /api/v1/openapi.json", &[], "").json(200);
    let text = document.to_string();
    let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 100 && references.iter().all(|pointer| document.pointer(pointer).is_some()));
    let spec = &document["components"]["schemas"]["Kustomization"]["properties"]["spec"]["properties"];
    assert!(spec["windows"]["description"].is_string() && spec["kubeConfig"]["properties"]["secretRef"].is_object());
}
