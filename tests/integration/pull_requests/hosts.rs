//! The comment and the status, on stand-ins for GitHub and GitLab.

use openssl::rsa::Rsa;

use super::stand_in::{TOKEN, poll};
use super::*;
use crate::support::http::free_port;

#[test]
fn on_gitlab_a_polled_request_is_planned_and_its_approval_counts() {
    let w = World::new();
    let host = HostStandIn::start(&w, "gitlab", json!({"cluster": "prod"}));
    w.repo.write("app/a.yaml", config_map("a", "1"));
    let rule = reviewed(json!({"approvers": [{"group": "gitlab:shop/sre"}]}));
    w.synced("app", with(rule, json!({"approvePlan": "auto"})));
    w.patch("ks/app", json!({"spec": {"approvePlan": "manual"}}));
    w.patch("gitrepo/repo", json!({"spec": {"interval": "1s", "retryInterval": "1s"}}));

    host.state().faults = vec![("POST /api/v4/projects/shop%2Finfra/statuses", "409 Conflict")];
    let number = host.open(&w, set("a", "x\n/merge\n"));
    let comment = host.comment(number, "### moorline for prod: 1 to update in 1 resource");
    assert!(comment.contains("/merge") && !comment.lines().any(|line| line.starts_with('/')), "{comment}");
    assert_eq!(host.status(number, "success")["context"], "moorline/plan/prod");
    host.push(&w, number, |repo| _ = repo.write("app/a.yaml", "a: ["));
    host.comment(number, "app/a.yaml:");
    host.status(number, "failed");
    host.push(&w, number, set("a", "2"));
    host.comment(number, r#""1" -> "2""#);

    host.approve(number, "bob");
    host.state().faults = vec![("GET /api/v4/projects/shop%2Finfra/merge_requests/1", "404 Not Found")];
    w.applied("ks/app", &host.squash(&w, number));
    assert_has(w.last_decision()["message"].as_str().unwrap(), "gitlab:bob (verified) through merge request !1");
    host.comment(number, "applied and healthy");
}

#[test]
fn one_comment_follows_the_merge_of_head_and_base_and_nothing_is_written() {
    let (w, host) = reviewed_app(json!({}));
    w.repo.write("other/c.yaml", config_map("c", "1"));
    w.synced("other", json!({}));
    w.start_at(free_port(), &[]);
    w.reconcile("ks/other");

    let title = "<script>alert(1)</script> @all";
    let mut number = 0;
    let requests = w.requests_during(|| {
        number = host.open_as(
            &w,
            |request| request.title = title.into(),
            |repo| _ = repo.write("other/c.yaml", config_map("c", "2")),
        );
        host.status(number, "success");
    });
    let is_own = |uri: &str| {
        uri.contains("/moorline-system/secrets")
            || uri.contains("/gitrepositories/")
            || uri.contains("/kustomizations/")
    };
    assert!(requests.iter().all(|request| !request.writes() || is_own(&request.uri)), "{requests:#?}");
    let comment = host.comment(number, "would be applied without approval");
    assert!(!comment.contains("/app`") && !comment.contains("script"), "{comment}");

    let link = host.status(number, "success")["target_url"].as_str().unwrap().to_owned();
    assert_has(&comment, &link);
    let page = |name, verbs| {
        let signed_in = w.http("POST /sign-in", &[], &format!("token={}", w.account(name, verbs).token));
        let cookie = signed_in.headers["set-cookie"].split(';').next().unwrap().to_owned();
        w.http(&format!("GET {}", &link[link.find("/resources").unwrap()..]), &[("Cookie", &cookie)], "")
    };
    let (seen, unseen) = (page("viewer", "get").text, page("stranger", ""));
    assert!(seen.contains("&lt;script&gt;alert(1)") && seen.contains("data.value") && unseen.code == 403, "{seen}");

    // What the base has added is not for the request to delete.
    w.repo.write("other/d.yaml", config_map("d", "1")).write("other/c.yaml", config_map("c", "base"));
    w.applied("ks/other", &w.push());
    host.comment(number, "it conflicts with its base in other/c.yaml");
    host.status(number, "failure");
    w.repo.write("other/c.yaml", config_map("c", "1"));
    w.applied("ks/other", &w.push());
    host.comment(number, ": 1 to update in 1 resource");

    // Drift that is left as it is shows only when someone asks, and a reader may not.
    w.patch("ks/other", json!({"spec": {"suspend": true}}));
    host.comment(number, "The resource is suspended");
    w.patch("cm/c", json!({"data": {"value": "by hand"}}));
    host.say(number, "eve", &format!("moorline plan\n{}", comment.lines().last().unwrap()));
    host.say(number, "eve", "moorline plan");
    poll(&w);
    host.api.wait("/api/v3/repos/shop/infra/collaborators/eve", "");
    assert!(!host.comments(number)[0].contains("by hand"));
    host.say(number, "bob", " Moorline plan\r\n");
    poll(&w);
    host.comment(number, r#""by hand" -> "2""#);

    // Without its record, it finds its own comment and not the copy.
    w.take_daemon();
    w.kubectl(&format!("delete secrets -n {HOME} -l moorline.dev/state-of={}", w.get("gitrepo/repo").uid())).ok();
    w.start(&[]);
    host.push(&w, number, |repo| _ = repo.write("other/c.yaml", config_map("c", "3")));
    host.comment(number, r#"-> "3""#);

    // A request that touches nothing here gets only a status, and one that is closed leaves no record.
    let idle = host.open(&w, |repo| _ = repo.write("README.md", "More."));
    assert_eq!(host.status(idle, "success")["description"], "no changes");
    assert!(host.comments(idle).is_empty());
    [number, idle].into_iter().for_each(|number| host.close(&w, number));
    let records = format!("get secrets -n {HOME} -l moorline.dev/state-of={} -o name", w.get("gitrepo/repo").uid());
    eventually(|| w.kubectl(&records).ok().is_empty());
}

#[test]
fn a_github_app_follows_pages_and_limits_and_a_failed_listing_is_a_failure() {
    let (w, host) = reviewed_app(json!({}));
    let key = String::from_utf8(Rsa::generate(2048).unwrap().private_key_to_pem().unwrap()).unwrap();
    let app = json!({
        "githubAppID": "12345", "githubAppInstallationID": "77", "githubAppPrivateKey": key,
        "githubAppBaseURL": format!("{}/api/v3", host.api.url),
    });
    w.create(secret("app", app));
    w.patch("gitrepo/repo", json!({"spec": {"pullRequests": {"secretRef": {"name": "app"}, "hideValues": true}}}));
    let numbers = [(); 4].map(|()| host.open(&w, set("a", "not-for-all-readers")));
    for number in numbers {
        let comment = host.comment(number, "data.value");
        assert!(!comment.contains("not-for-all-readers"), "{comment}");
        host.status(number, "success");
    }
    host.api.wait("/api/v3/app/installations/77/access_tokens", "");
    until(|| (poll(&w), host.state().unchanged).1, |count| *count > 0);

    // The requests on the page that failed are not taken for closed.
    host.state().faults = vec![("pulls?state=open&base=main&per_page=100&page=2", "502 Bad Gateway"); 50];
    poll(&w);
    let source = w.until("gitrepo/repo", |source| source.message().contains("pull requests are not planned"));
    assert_has(source.message(), "the Git host answered 502 Bad Gateway to GET /api/v3/repos/shop/infra/pulls");
    assert!(source.reason() == "Succeeded" && !w.all_that_is_told("gitrepo/repo").contains(TOKEN));
    assert!(host.api.received().iter().all(|request| !request.path.ends_with("/pulls/4")));
    w.event("PullRequestsFailed");

    host.state().faults = vec![("pulls?state", "403 Forbidden\nRetry-After: 2")];
    poll(&w);
    w.until("gitrepo/repo", |source| source.message().contains("rate limit"));
    let limited = host.api.received().len();
    w.until("gitrepo/repo", |source| !source.message().contains("pull requests"));
    let all = host.api.received();
    assert!(all[limited].at - all[limited - 1].at >= std::time::Duration::from_secs(2));
}

#[test]
fn two_clusters_keep_to_their_own_comments_and_statuses() {
    let (w, host) = reviewed_app(json!({}));
    let other = World::new();
    other.create(secret("host", json!({"token": TOKEN})));
    let settings = json!({"provider": "github", "secretRef": {"name": "host"}, "address": host.address()});
    other.patch("gitrepo/repo", json!({"spec": {"url": w.repo.url(), "pullRequests": settings}}));
    other.create(kustomization("app", json!({})));
    other.wait_value("a", "1");

    let number = host.open(&w, set("a", "2"));
    host.push(&w, number, set("a", "3"));
    poll(&other);
    let is_new = |all: &Vec<String>| all.iter().filter(|text| text.contains(r#"-> "3""#)).count() == 2;
    assert_eq!(until(|| host.comments(number), is_new).len(), 2);
    let contexts =
        || std::collections::BTreeSet::from_iter(host.statuses(number).iter().map(|one| one["context"].to_string()));
    until(contexts, |all| all.len() == 2);
}
