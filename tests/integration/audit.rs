//! The audit log.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use crate::support::{
    audit::lines_in,
    http::signature,
    manifests::*,
    stand_in::{Answer, OK, StandIn},
    *,
};

/// Each entry's event, or for an apply what came of it, and who is named.
fn told(entries: &[Value]) -> Vec<String> {
    let line = |entry: &Value| {
        let event = entry["outcome"]["event"].as_str().or(entry["event"].as_str()).unwrap();
        format!("{event} {}", entry["by"]["name"].as_str().unwrap_or_default()).trim_end().to_owned()
    };
    entries.iter().map(line).collect()
}

fn apply_noise(w: &World, bytes: usize) {
    w.repo.write("app/a.yaml", config_map("a", &hex::encode(Vec::from_iter(rand::random_iter::<u8>().take(bytes)))));
    w.applied("ks/app", &w.push());
}

#[test]
fn every_apply_decision_and_change_of_control_is_kept_past_a_kill_and_the_resource() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("parent/app.yaml", kustomization("app", json!({})));
    w.repo.commit_as("Ann");
    w.applied("ks/app", &w.deploy("parent", json!({"pruneGuard": false})));
    w.repo.write("parent/app.yaml", kustomization("app", json!({"approvePlan": "manual"}))).commit_as("Bob");
    w.repo.write("README.md", "Fixed.").commit_as("Eve");
    w.applied("ks/app", &w.push());
    w.start(&[]);

    w.repo.write("app/s.yaml", secret("s", json!({"password": "hunter2-hunter2"}))).commit_as("Cy");
    let plan = w.attempted("ks/app", &w.push(), "AwaitingApproval").pending();
    w.moorline(&format!("reject ks/app {plan} --comment=no")).ok();
    w.wait("ks/app", "PlanRejected");
    w.moorline(&format!("approve ks/app {plan}")).ok();
    w.wait("ks/app", "Succeeded");
    w.moorline("suspend ks/app").ok();
    w.until("ks/app", |app| app["status"]["requeue"] == "Manual");
    w.moorline("resume ks/app").ok();
    w.wait("ks/app", "Succeeded");
    w.moorline("rollback ks/app").ok();
    w.wait("ks/app", "AwaitingApproval");
    w.repo.remove("parent/app.yaml").write("parent/README.md", "");
    w.push();
    w.until("ks/app", |app| app.standing()[0] == "Deleting" && app.reason() == "AwaitingApproval");
    w.approve("ks/app");
    w.wait_gone("ks/app");

    let entries = w.audit("ks/app");
    let expected = [
        "applied",
        "gate Bob",
        "reject admin",
        "approve admin",
        "applied admin",
        "suspend admin",
        "resume admin",
        "rollback admin",
        "rollback",
        "approve",
        "applied",
        "delete",
    ];
    assert_eq!(told(&entries), expected);
    assert_eq!(entries[1]["message"], "approvePlan: auto -> approvePlan: manual");
    let approved = &entries[4];
    assert_eq!(json!([approved["plan"], approved["commits"][0]["author"]]), json!([plan, "Cy"]));
    assert_eq!(approved["changes"][0]["fields"][0], json!({"path": "data.password", "after": "***"}));
    let whole = w.moorline(&format!("audit --entry {}/{}", approved["log"].as_str().unwrap(), approved["number"])).ok();
    assert!(whole.contains("+ create Secret/") && whole.contains("By-Cy (Cy)"), "{whole}");

    assert_eq!(told(&w.audit("--object Secret/s")), ["applied admin", "applied"]);
    assert_eq!(told(&w.audit("ks/app --by bob")), ["gate Bob"]);
    assert_eq!((w.audit("--since 2100-01-01").len(), w.audit("ks/app --since 1d").len()), (0, entries.len()));
    assert_has(w.moorline("audit ks/app").ok(), r#""admin" (claimed) through the moorline command"#);
    w.moorline("audit --verify").ok();
}

#[test]
fn nothing_is_written_without_its_entry_and_a_retry_adds_none() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({"retryInterval": "200ms"}));
    let mend = w.refuse_in(HOME, "*", "secrets", "request.name.startsWith('audit-')");
    w.repo.write("app/a.yaml", config_map("a", "2"));
    let revision = w.push();
    assert_has(w.wait("ks/app", "StorageFailed").message(), "could not write the audit log");
    assert_eq!(w.value("a"), "1");

    let mend_too = w.refuse("UPDATE", "configmaps", "true");
    mend();
    w.wait("ks/app", "ApplyFailed");
    w.wait_passes("app", 3);
    let entries = w.audit("ks/app");
    assert_eq!(told(&entries), ["applied", "failed"]);
    assert_has(entries[1]["outcome"]["message"].to_string(), "injected fault");
    mend_too();
    w.applied("ks/app", &revision);
    assert_eq!(told(&w.audit("ks/app")), ["applied", "applied"]);
}

#[test]
fn an_edit_or_a_gap_shows_and_an_expiry_is_neither() {
    let w = World::without_daemon();
    w.start(&["--audit-max-size", "200Ki"]);
    w.add_source();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    (0..14).for_each(|_| apply_noise(&w, 12_000));
    w.take_daemon();
    let secrets = w.audit_secrets();
    let size: usize = secrets.iter().map(|secret| secret["data"]["entries"].as_str().unwrap().len() / 4 * 3).sum();
    assert!(size < (200 + 64) << 10 && secrets.len() >= 3, "{size} in {}", secrets.len());
    assert!(!w.moorline("audit --verify").ok().contains("entries 1 to"));

    let path = |secret: &Value| format!("secret/{HOME}/{}", secret["metadata"]["name"].as_str().unwrap());
    let set_entries = |secret: &Value, packed: Value| w.patch(&path(secret), json!({"data": {"entries": packed}}));
    for secret in [&secrets[0], secrets.last().unwrap()] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut gzip, lines_in(secret).replace("1 to update", "0 to update").as_bytes())
            .unwrap();
        set_entries(secret, BASE64_STANDARD.encode(gzip.finish().unwrap()).into());
        assert_has(w.moorline("audit --verify").error(), "as it was written");
        set_entries(secret, secret["data"]["entries"].clone());
    }
    for secret in [&secrets[0], &secrets[1], secrets.last().unwrap()] {
        w.moorline("audit --verify").ok();
        w.delete(&path(secret));
        assert_has(w.moorline("audit --verify").error(), " missing");
        w.create(with(secret.clone(), json!({"kind": "Secret", "metadata": {"resourceVersion": null}})));
    }

    // The daemon does not paper over a log whose end is cut off.
    w.delete(&path(secrets.last().unwrap()));
    w.start(&[]);
    apply_noise(&w, 1);
    assert_has(w.moorline("audit --verify").error(), " is missing");
}

#[test]
fn a_caller_reads_the_entries_of_what_they_may_get() {
    let w = World::gated();
    let other = format!("{}-other", w.ns);
    w.create(namespace(&other));
    w.create(placed(git_repository("repo", w.repo.url(), json!({})), &other));
    w.create(placed(kustomization("app", json!({})), &other));
    w.wait(&format!("ks/{other}/app"), "Succeeded");
    assert_eq!(w.audit("-A ks/app --object a").len(), 2);

    let (reader, lister) = (w.account("reader", "get"), w.account("lister", "list"));
    let read = |account: &Account, query: &str| {
        w.http(&format!("GET /api/v1/audit{query}"), &[("Authorization", &format!("Bearer {}", account.token))], "")
    };
    let items = read(&reader, "").json(200)["items"].take();
    assert_eq!(told(items.as_array().unwrap()), ["applied", "approve"]);
    assert!(!items.to_string().contains(&other));
    assert_eq!(read(&reader, &format!("?namespace={other}")).json(200), json!({"items": []}));
    assert_eq!(read(&lister, "").json(200), json!({"items": []}));
    assert_has(read(&reader, "?since=soon").json(400).to_string(), "is not a time");
    assert_eq!(w.http("GET /api/v1/audit", &[], "").code, 401);
    assert_has(reader.moorline("audit").error(), "/api/v1/audit");
}

#[test]
fn a_notifier_gets_every_entry_in_order_and_other_messages_survive_a_kill_too() {
    let (w, service) = (World::gated(), StandIn::start());
    w.create(secret("key", json!({"token": TOKEN})));
    for kind in ["audit", "generic"] {
        let address = format!("{}/{kind}", service.url);
        w.create(notifier(kind, json!({"type": kind, "address": address, "secretRef": {"name": "key"}})));
    }
    service.wait("/audit", r#""event":"applied""#);

    service.answer(&[Answer::Reply("503 Down", "")]);
    let plan = w.propose("2");
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");
    let unsent = w.get("Notifier/generic").uid();
    w.until(&format!("secret/{HOME}/unsent-{unsent}"), |secret| !secret.is_null());
    until(|| w.record("unsent", &unsent).to_string(), |unsent| unsent.contains("PlanApplied"));
    w.wait("Notifier/audit", "DeliveryFailed");
    w.take_daemon();
    let refused = service.received().len();
    service.answer(&[OK]);
    w.restart_on_empty_disk();

    let delivered =
        |path: &str| Vec::from_iter(service.received().into_iter().skip(refused).filter(|one| one.path == path));
    let entries = until(
        || delivered("/audit"),
        |all| all.last().is_some_and(|last| last.body["event"] == "applied" && last.body["plan"] == plan),
    );
    assert_eq!(Vec::from_iter(entries.iter().map(|one| one.body["event"].clone())), ["approve", "apply", "applied"]);
    for pair in entries.windows(2) {
        assert_eq!(pair[1].body["previous"], hex::encode(Sha256::digest(&pair[0].text)));
        assert_eq!(pair[1].headers["x-signature"], signature(TOKEN, &pair[1].text));
    }
    let messages = until(|| delivered("/generic"), |all| all.iter().any(|one| one.body["event"] == "applied"));
    assert_eq!(messages[0].body["event"], "planWaiting");
    w.wait_gone(&format!("secret/{HOME}/unsent-{unsent}"));
}
