//! Leader election.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use parking_lot::Mutex;
use rustix::process::{Signal, test_kill_process};

use crate::support::{
    http::signature,
    manifests::*,
    modules::*,
    proxy::{Call, Fate, Proxy, Saboteur},
    *,
};

const SHORT_LEASE: [&str; 2] = ["--lease-duration", "4s"];
const LEASE: &str = "lease/moorline-system/moorline";

fn with_short_lease() -> World {
    let w = World::without_daemon();
    w.start(&SHORT_LEASE);
    w.add_source();
    w
}

fn holder(w: &World) -> Value {
    w.get(LEASE)["spec"]["holderIdentity"].clone()
}

#[test]
fn a_standby_makes_no_pass_and_answers_hooks_the_api_and_the_pages() {
    let w = World::gated();
    w.receiver("approvals", json!({"type": "approval", "resources": [{"kind": "Kustomization", "name": "app"}]}));
    let standby = w.replica("standby", &[]);
    // One that it has seen no reconcile of, and a token that changes while it stands by.
    w.receiver("pushes", json!({"type": "generic-hmac", "resources": [{"kind": "GitRepository", "name": "repo"}]}));
    w.patch("secret/hook", json!({"stringData": {"token": "rotated"}}));
    let hook = |name: &str, body: &str| {
        standby.http(&format!("POST /hooks/{}/{name}", w.ns), &[("X-Signature", &signature("rotated", body))], body)
    };
    let revision = w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    eventually(|| hook("pushes", "{}").code == 202);
    let plan = w.attempted("ks/app", &revision, "AwaitingApproval").pending();

    let reader = w.account("reader", "get,list");
    let bearer = format!("Bearer {}", reader.token);
    let read = |path: String| standby.http(&format!("GET {path}"), &[("Authorization", &bearer)], "");
    assert_eq!(read(format!("/api/v1/namespaces/{}/kustomizations/app/plan", w.ns)).json(200)["plan"], plan);
    assert_has(read(format!("/resources/{}/kustomizations/app", w.ns)).text, &plan);
    assert_eq!(read("/readyz".into()).code, 200);
    let approval =
        json!({"kind": "Kustomization", "name": "app", "plan": plan, "decision": "approve", "approver": "on-call"});
    eventually(|| hook("approvals", &approval.to_string()).code == 202);
    w.wait_value("a", "2");
    assert_eq!(w.last_decision()["plan"], plan);

    let (own, leaders) = (read("/metrics".into()).text, w.http("GET /metrics", &[], "").text);
    assert!(own.contains("moorline_leader{shard=\"\"} 0") && !own.contains("moorline_resource_state{"), "{own}");
    assert!(leaders.contains("moorline_leader{shard=\"\"} 1") && leaders.contains("moorline_resource_state{"));
    assert!(!standby.log().contains("reconcile ended"));
}

#[test]
fn a_plan_keeps_its_id_and_an_approval_given_between_two_leaders_counts() {
    let w = World::gated();
    let (plan, standby) = (w.propose("2"), w.replica("standby", &["--lease-duration", "30s"]));
    standby.wait_log("standing by");
    standby.signal(Signal::STOP);
    assert_eq!(w.take_daemon().unwrap().terminate(), Some(0));
    assert_eq!(holder(&w), "", "it has handed the Lease back");
    w.annotate("ks/app", "approve", &plan);
    standby.signal(Signal::CONT);
    w.wait_value("a", "2");
    assert_eq!(w.wait("ks/app", "Succeeded")["status"]["plan"]["lastApplied"], plan);
}

/// Keeps a daemon from its Lease at first, so that only its own clock can stop it, and notes what else it tries to
/// write. The audit log cannot tell two daemons apart.
#[derive(Default)]
struct LateNews {
    asked: AtomicUsize,
    writes: Mutex<Vec<String>>,
}

impl Saboteur for LateNews {
    fn before(&self, call: &Call) -> Fate {
        if call.uri.contains(&format!("/{HOME}/leases/moorline")) {
            return if self.asked.fetch_add(1, Ordering::SeqCst) < 12 { Fate::Refuse(500) } else { Fate::Pass };
        }
        self.writes.lock().extend(call.writes().then(|| call.uri.clone()));
        Fate::Pass
    }
}

#[test]
fn a_frozen_leader_that_wakes_writes_nothing_and_exits() {
    let w = World::without_daemon();
    let (proxy, late) = (Proxy::start(&w.kubeconfig(), w.file("proxied")), Arc::new(LateNews::default()));
    let mut run = w.command(MOORLINE);
    w.start_as(run.env("KUBECONFIG", &proxy.kubeconfig).args(["run", "--allow-local-repos"]).args(SHORT_LEASE));
    w.add_source();
    w.add_gated_app();
    let (plan, old, standby) = (w.propose("2"), w.take_daemon().unwrap(), w.replica("standby", &SHORT_LEASE));
    // Its last write, which it must not be frozen in the middle of.
    until(|| w.get("events").to_string(), |events| events.contains(&plan));
    old.signal(Signal::STOP);
    // All this waits in its sockets: an approval of the plan that it knows, and all that follows.
    w.annotate("ks/app", "approve", &plan);
    w.wait_value("a", "2");
    assert_has(standby.log(), "leading");
    w.propose("3");
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");
    standby.signal(Signal::STOP);

    *proxy.saboteur.lock() = Some(late.clone());
    old.signal(Signal::CONT);
    assert_eq!(old.exit_code(), Some(1));
    assert_eq!(*late.writes.lock(), [""; 0]);
    assert_has(w.log(), "injected fault");
    assert_has(w.log(), "is no longer this daemon's");
    assert_eq!(w.value("a"), "3");
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_interrupts_tofu_and_goes_on_if_no_one_took_over() {
    let w = World::pristine();
    w.start(&SHORT_LEASE);
    w.add_source();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    let revision = w.module("m", &(datum("a", "1") + &shell("b", "terraform_data.a", &w.door())), json!({}));
    let (tofu, first) = (w.at_door(), holder(&w));

    let lift = w.refuse_in(HOME, "UPDATE", "leases", "true");
    eventually(|| test_kill_process(tofu).is_err() && w.lock_holder("m").is_null());
    assert_has(w.log(), "was not renewed in time");
    assert_eq!(w.in_state("m"), ["a", "b"], "its state is saved all the same");
    w.patch("cm/a", json!({"data": {"value": "drift"}}));
    let refused = || {
        let metrics = w.http("GET /metrics", &[], "").text;
        let line = metrics.lines().find(|line| line.contains("api_requests_total") && line.contains("\"422\""));
        line.unwrap().rsplit(' ').next().unwrap().parse::<u32>().unwrap()
    };
    let before = refused();
    let requests = w.requests_during(|| eventually(|| refused() > before + 4));
    assert!(!requests.iter().any(|request| request.writes()), "{requests:#?}");
    assert_eq!(w.value("a"), "drift");

    w.open_door();
    lift();
    w.wait_value("a", "1");
    w.approve("tf/m");
    w.applied("tf/m", &revision);
    assert_eq!(holder(&w), first);
}

#[test]
fn a_new_leader_leaves_the_lock_to_the_old_leader_s_tofu_until_its_grace_is_over() {
    let w = with_short_lease();
    w.module("m", &shell("a", "", &w.door()), json!({}));
    w.at_door();
    let (old, lock) = (w.take_daemon().unwrap(), w.lock_holder("m"));
    old.signal(Signal::STOP);
    let patient = w.replica("patient", &SHORT_LEASE);
    assert_has(w.wait("tf/m", "StateLocked").message(), "may still be running");
    assert_eq!(w.lock_holder("m"), lock);
    drop(patient);

    let _brisk = w.replica("brisk", &["--terraform-grace", "1s"]);
    w.wait("tf/m", "AwaitingApproval");
    assert_has(w.moorline("diff tf/m").ok(), "did not record its end");
    assert_eq!(w.lock_holder("m"), Value::Null);
    w.open_door();
}

#[test]
fn the_state_of_a_deposed_leader_s_tofu_is_saved_and_its_successor_goes_on_from_it() {
    let w = with_short_lease();
    let revision = w.module("m", &(datum("a", "1") + &shell("b", "terraform_data.a", &w.door())), json!({}));
    w.at_door();
    let old = w.take_daemon().unwrap();
    old.signal(Signal::STOP);
    let _new = w.replica("new", &SHORT_LEASE);
    w.wait("tf/m", "StateLocked");
    old.signal(Signal::CONT);
    assert_eq!(old.exit_code(), Some(1));
    assert_eq!(w.in_state("m"), ["a", "b"]);
    w.open_door();
    w.approve("tf/m");
    w.applied("tf/m", &revision);
}

#[test]
fn a_late_write_to_a_plan_or_an_inventory_is_refused_and_what_is_stored_wins() {
    // As for a leader that was replaced, what it remembers is behind what is stored.
    let w = World::gated();
    let plan = w.propose("2");
    let documents = ["plan", "inventory"].map(|name| format!("secret/{HOME}/{name}-{}", w.get("ks/app").uid()));
    for document in documents {
        let plan = w.wait("ks/app", "AwaitingApproval").pending();
        w.annotate(&document, "written-by", "another");
        let failures = || w.log().matches("the object has been modified").count();
        let before = failures();
        w.annotate("ks/app", "approve", &plan);
        eventually(|| failures() > before);
        w.wait("ks/app", "Succeeded");
        w.propose(&plan);
    }
    assert_eq!(w.value("a"), plan);
}

/// Keeps the first write to the status of `app` from the server until it is let go.
#[derive(Default)]
struct LateStatus {
    held: OnceLock<Call>,
    let_go: OnceLock<()>,
}

impl Saboteur for LateStatus {
    fn before(&self, call: &Call) -> Fate {
        if call.writes() && call.uri.contains("/kustomizations/app/status") && self.held.set(call.clone()).is_ok() {
            eventually(|| self.let_go.get().is_some());
        }
        Fate::Pass
    }
}

#[test]
fn a_late_write_to_a_status_is_refused() {
    let w = World::gated();
    let (proxy, late) = (Proxy::start(&w.kubeconfig(), w.file("proxied")), Arc::new(LateStatus::default()));
    w.start_as(w.command(MOORLINE).env("KUBECONFIG", &proxy.kubeconfig).arg("run"));
    w.reconcile("ks/app");
    *proxy.saboteur.lock() = Some(late.clone());
    w.annotate("ks/app", "requested-at", "late");
    eventually(|| late.held.get().is_some());
    w.patch(
        &format!("{}/status", w.path("ks/app")),
        json!({"status": {"lastHandledReconcileAt": "by another leader"}}),
    );
    late.let_go.set(()).unwrap();
    w.until("ks/app", |app| app["status"]["lastHandledReconcileAt"] == "late");
    let held = late.held.get().unwrap();
    assert!(!proxy.accepted.lock().iter().any(|call| call.body == held.body), "{held:?}");
}

#[test]
fn once_does_not_run_beside_a_leader() {
    let w = with_short_lease();
    let mut once = w.command(MOORLINE);
    once.args(["run", "--once", "--data-dir"]).arg(w.file("once"));
    assert_has(run(&mut once).error(), "--once cannot run beside it");
}

#[test]
fn a_suspended_source_keeps_its_revision_on_a_new_disk() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let revision = w.push();
    w.moorline("suspend gitrepo/repo").ok();
    w.repo.write("app/a.yaml", config_map("a", "2")).commit();
    w.restart_on_empty_disk();
    w.create(kustomization("app", json!({})));
    w.applied("ks/app", &revision);
    assert_eq!(w.value("a"), "1");
}
