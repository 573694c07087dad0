//! When the reviews of a merged request approve a plan, and when it waits.

use super::stand_in::poll;
use super::*;
use crate::support::charts::release;

#[test]
fn a_review_approves_only_the_plan_that_it_was_given_for_and_only_once() {
    let (w, host) = reviewed_app(json!({}));
    // It comes before the first plan.
    let number = host.open_as(&w, |request| request.base = "other".into(), set("a", "2"));
    host.approve(number, "bob");
    host.state().requests.get_mut(&number).unwrap().base = "main".into();
    poll(&w);
    host.comment(number, r#""1" -> "2""#);
    // It is for a plan that a push has replaced; and neither the author nor a reader counts.
    host.approve(number, "cy");
    host.push(&w, number, set("a", "3"));
    host.comment(number, r#""1" -> "3""#);
    ["ann", "eve"].into_iter().for_each(|name| host.approve(number, name));
    host.merge(&w, number);
    waits(&w, "pull request #1: no one with write access has approved it while it showed this plan");
    host.comment(number, "**waiting** for approval");
    assert_has(w.moorline("diff ks/app").ok(), "It was not approved by its merge");
    assert_eq!(w.value("a"), "1");

    // The next request shows all that waits. Its review outlives a rebase, and a moved base.
    let next = host.open(&w, set("b", "2"));
    assert_has(host.comment(next, "2 to update"), "would wait for approval, which reviews can give");
    host.approve(next, "bob");
    w.repo.write("README.md", "More.");
    w.push();
    host.push(&w, next, |repo| _ = repo.git("rebase --quiet main"));
    host.comment(next, "2 to update");
    let app = w.applied("ks/app", &host.merge(&w, next));
    assert_eq!([w.value("a"), w.value("b")], ["3", "2"]);
    assert_eq!(app["status"]["decisions"][0]["by"], "github:bob (verified) through pull request #2");
    [number, next].into_iter().for_each(|number| _ = host.comment(number, "applied and healthy"));
    let records = format!("get secrets -n {HOME} -l moorline.dev/state-of={} -o name", w.get("gitrepo/repo").uid());
    eventually(|| w.kubectl(&records).ok().is_empty());

    // The same changes again are drift, which that review does not cover.
    ["a", "b"].into_iter().for_each(|name| _ = w.patch(&format!("cm/{name}"), json!({"data": {"value": "1"}})));
    waits(&w, "2 to update");
    poll(&w);
    assert_eq!((w.reconcile("ks/app").reason(), &*w.value("a")), ("AwaitingApproval", "1"));
}

#[test]
fn a_review_outlasts_a_host_that_still_lists_the_merged_request_as_open() {
    let (w, host) = reviewed_app(json!({}));
    let number = host.open(&w, set("a", "2"));
    host.comment(number, "1 to update");
    host.approve(number, "bob");
    let revision = host.move_branch(&w, number);
    poll(&w);
    w.attempted("ks/app", &revision, "AwaitingApproval");
    // The daemon asks again by itself, once it has planned the request against the base that holds it.
    w.wait_passes_of("GitRepository", "repo", 1);
    host.comment(number, "1 to update");

    host.mark_merged(number, &revision);
    poll(&w);
    w.applied("ks/app", &revision);
    host.comment(number, "applied and healthy");
}

#[test]
fn drift_and_two_requests_merged_together_wait_and_say_how_the_plan_differs() {
    let (w, host) = reviewed_app(json!({}));
    let number = host.open(&w, set("a", "2"));
    host.comment(number, "1 to update");
    wait_until_showing_is_stored(&w, number);
    host.approve(number, "bob");
    w.take_daemon();
    let revision = host.squash(&w, number);
    w.patch("cm/b", json!({"data": {"value": "by hand"}}));
    w.start(&[]);
    waits(&w, &format!("the plan is not the one that was shown: it also undoes drift in ConfigMap/{}/b", w.ns));
    host.comment(number, "also undoes drift in");
    // Once the drift is gone, it is that plan.
    w.patch("cm/b", json!({"data": {"value": "1"}}));
    w.applied("ks/app", &revision);

    let both = [host.open(&w, set("a", "3")), host.open(&w, set("b", "3"))];
    for number in both {
        host.comment(number, "1 to update");
        host.approve(number, "bob");
    }
    both.into_iter().for_each(|number| _ = host.squash(&w, number));
    poll(&w);
    waits(&w, "also has changes from another commit to ConfigMap/");
    both.into_iter().for_each(|number| _ = host.comment(number, "**waiting** for approval"));
    assert_eq!([w.value("a"), w.value("b")], ["2", "1"]);
}

#[test]
fn reviews_count_under_the_rule_and_an_objection_or_an_edited_comment_stops_them() {
    let (w, host) =
        reviewed_app(json!({"count": 2, "approvers": [{"group": "github:shop/sre"}, {"user": "github:cy"}]}));
    let propose = |value, reviews: &[(&'static str, &'static str)]| {
        let number = host.open(&w, set("a", value));
        host.comment(number, &format!("-> \"{value}\""));
        reviews.iter().for_each(|(by, state)| host.review(number, by, state));
        number
    };
    let both = [("bob", "APPROVED"), ("cy", "APPROVED")];
    host.merge(&w, propose("2", &[both[0], both[1], ("cy", "DISMISSED")]));
    waits(&w, "1 of 2 approvals, by github:bob");
    host.merge(&w, propose("3", &[both[0], both[1], ("bot", "CHANGES_REQUESTED")]));
    waits(&w, "bot has asked for changes");

    let number = propose("4", &both);
    host.state().comments.values_mut().last().unwrap().body.insert_str(0, "Nothing changes. ");
    host.merge(&w, number);
    waits(&w, "pull request #3: no one with write access has approved it while it showed this plan");

    let number = propose("5", &[("cy", "CHANGES_REQUESTED"), both[0], both[1], ("cy", "COMMENTED")]);
    w.applied("ks/app", &host.merge(&w, number));
    assert_eq!(w.value("a"), "5");
}

#[test]
fn a_git_host_of_ones_own_is_no_way_around_a_rule() {
    let (w, _) = reviewed_app(json!({}));
    w.delete("secret/host");
    let own = HostStandIn::start(&w, "github", json!({}));
    let number = own.open(&w, set("a", "2"));
    own.comment(number, "1 to update");
    own.approve(number, "bob");
    own.merge(&w, number);
    waits(&w, "the rule came into force for another repository");

    for is_on in [false, true] {
        w.patch("ks/app", json!({"spec": {"approval": {"pullRequests": is_on}}}));
        w.wait("ks/app", "AwaitingApproval");
    }
    waits(&w, "loosens a gate");
    assert_eq!(w.value("a"), "1");
}

#[test]
fn a_new_release_with_random_values_a_removal_and_a_rollback_are_approved_and_told_of() {
    let w = World::new();
    let host = HostStandIn::start(&w, "github", json!({}));
    let password = secret("password", json!({"password": "{{ randAlphaNum 24 }}"}));
    w.chart("1.0.0").template("password", password);
    let app = kustomization("app", json!({"wait": true, "timeout": "3s", "rollback": {"onFailure": true}}));
    w.repo.write("app/web.yaml", deployment("web", "web:1")).write("root/keep.yaml", config_map("keep", "1"));
    w.repo.write("root/app.yaml", app);
    let revision = w.deploy("root", json!({}));
    w.applied("ks/app", &revision);
    let merge = |words: &str, edit: &dyn Fn(&Repo)| {
        let number = host.open(&w, edit);
        host.comment(number, words);
        host.approve(number, "bob");
        host.merge(&w, number);
        number
    };

    let number =
        merge("(new) | 2 to create", &|repo| _ = repo.write("root/db.yaml", release("db", reviewed(json!({})))));
    w.wait("hr/db", "Succeeded");
    assert_eq!(host.comment(number, "/db` | applied and healthy").matches("applied and healthy").count(), 2);
    assert_eq!(w.key("password", "password").len(), 24);

    let number = merge("(removed) | 2 to delete", &|repo| _ = repo.remove("root/db.yaml"));
    w.wait_gone("hr/db");
    host.comment(number, "/db` | removed");
    assert!(!w.exists("secret/password"));

    let number =
        merge("web:1 -> 2", &|repo| _ = repo.write("app/web.yaml", simulated(deployment("web", "web:2"), "pending")));
    host.comment(number, "**rolled back**");
}
