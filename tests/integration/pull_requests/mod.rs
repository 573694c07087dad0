//! Plans on pull requests, and merges that approve them.

mod approving;
mod gitea;
mod hosts;
mod previews;
mod stand_in;
mod tree;
mod trust;

use self::stand_in::HostStandIn;
use crate::support::{manifests::*, *};

fn reviewed(rule: Value) -> Value {
    json!({"approvePlan": "manual", "approval": with(json!({"pullRequests": true}), rule)})
}

/// On a stand-in for GitHub. `app` has applied ConfigMap `a` with the value 1, and reviews approve its plans.
fn reviewed_app(rule: Value) -> (World, HostStandIn) {
    let w = World::new();
    let host = HostStandIn::start(&w, "github", json!({}));
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/b.yaml", config_map("b", "1"));
    w.synced("app", with(reviewed(rule), json!({"approvePlan": "auto"})));
    w.patch("ks/app", json!({"spec": {"approvePlan": "manual"}}));
    w.wait("ks/app", "Succeeded");
    (w, host)
}

fn set(name: &'static str, value: &'static str) -> impl Fn(&Repo) {
    move |repo| _ = repo.write(&format!("app/{name}.yaml"), config_map(name, value))
}

/// Waits until the plan of `app` waits, and says this.
#[track_caller]
fn waits(w: &World, why: &str) -> Value {
    w.until("ks/app", |app| app.reason() == "AwaitingApproval" && app.message().contains(why))
}

/// The record follows the comment. A daemon that is killed in between does not know what reviewers have seen.
fn wait_until_showing_is_stored(w: &World, number: usize) {
    let (document, uid) = (format!("request-{number}"), w.get("gitrepo/repo").uid());
    eventually(|| {
        w.exists(&format!("secret/{HOME}/{document}-{uid}")) && w.record(&document, &uid)["showings"][0].is_object()
    });
}
