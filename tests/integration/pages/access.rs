//! Who gets to see and do what, over plain HTTP.

use std::fs;

use crate::support::{http::Reply, manifests::*, *};

fn cookie_of(reply: &Reply) -> String {
    assert_eq!(reply.code, 303, "{}", reply.text);
    reply.headers["set-cookie"].split(';').next().unwrap().to_owned()
}

fn sign_in(w: &World, name: &str, verbs: &str) -> String {
    cookie_of(&w.http("POST /sign-in", &[], &format!("token={}", w.account(name, verbs).token)))
}

fn get(w: &World, cookie: &str, path: &str) -> Reply {
    w.http(&format!("GET {path}"), &[("Cookie", cookie)], "")
}

fn app(w: &World) -> String {
    format!("/resources/{}/kustomizations/app", w.ns)
}

fn approve(w: &World, headers: &[(&str, &str)], plan: &str) -> Reply {
    w.http(&format!("POST {}/plan", app(w)), headers, &format!("decision=approve&plan={plan}"))
}

#[test]
fn each_user_sees_and_does_what_rbac_allows() {
    let w = World::gated();
    w.repo.write("app/login.yaml", secret("login", json!({"password": "correct-horse"})));
    let (plan, app) = (w.propose("<script>alert(1)</script>"), app(&w));
    let [stranger, reader, approver] = [("stranger", ""), ("reader", "get,list"), ("approver", "get,list,patch")]
        .map(|(name, verbs)| sign_in(&w, name, verbs));
    for (path, is_list) in [
        ("/", true),
        ("/graph", true),
        (&app, false),
        (&format!("{app}/plan"), false),
        (&format!("{app}/pending"), false),
    ] {
        assert_eq!([get(&w, "", path).code, get(&w, &format!("{reader}x"), path).code], [401, 401], "{path}");
        let unseen = get(&w, &stranger, path);
        assert!(
            unseen.code == if is_list { 200 } else { 403 } && !unseen.text.contains(&format!("href=\"{app}")),
            "{path}"
        );
        let seen = get(&w, &reader, path);
        assert!(seen.code == 200 && seen.text.contains(if is_list { &app } else { &plan }), "{path}: {}", seen.text);
        assert!(!seen.text.contains("correct-horse") && !seen.text.contains("<script>alert"), "{path}");
    }
    let page = get(&w, &reader, &format!("{app}/plan"));
    assert_has(&page.text, "You may not decide");
    assert_has(&page.headers["content-security-policy"], "frame-ancestors 'none'");
    assert_eq!(approve(&w, &[("Cookie", &reader)], &plan).code, 403);
    assert_eq!(w.http(&format!("POST {app}/reconcile"), &[("Cookie", &reader)], "").code, 403);

    for elsewhere in [("Origin", "https://other.example"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site")] {
        assert_eq!(approve(&w, &[("Cookie", &approver), elsewhere], &plan).code, 403, "{elsewhere:?}");
    }
    let newer = w.propose("3");
    assert_eq!(approve(&w, &[("Cookie", &approver)], &plan).code, 409);
    assert_eq!((w.reconcile("ks/app").pending(), w.value("a")), (newer.clone(), "1".into()));
    assert_eq!(approve(&w, &[("Cookie", &approver), ("Origin", &format!("http://{}", w.address()))], &newer).code, 303);
    w.wait_value("a", "3");
    let decision = w.last_decision();
    assert_eq!(
        (&decision["identity"], &decision["verified"]),
        (&json!(format!("system:serviceaccount:{}:approver", w.ns)), &json!(true))
    );

    w.kubectl("delete serviceaccount approver").ok();
    until(|| get(&w, &approver, "/").code, |code| *code == 401);
}

#[test]
fn a_stuck_resource_shows_each_cause_and_a_closed_window_can_be_overridden() {
    let w = World::gated();
    let (cookie, plan) = (sign_in(&w, "approver", "get,list,patch"), w.propose("2"));
    w.patch("ks/app", json!({"spec": {"windows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h"}]}}));
    w.repo.write("broken/a.yaml", "a: [").write("last/b.yaml", config_map("b", "1"));
    w.attempted("ks/broken", &w.deploy("broken", json!({})), "BuildFailed");
    w.create(kustomization("last", json!({"dependsOn": [{"name": "broken"}, {"name": "app"}]})));
    w.wait("ks/last", "DependencyNotReady");
    let last = format!("/resources/{}/kustomizations/last", w.ns);
    until(
        || get(&w, &cookie, &last).text,
        |page| page.contains("broken/a.yaml:1") && page.contains(&format!("{}/plan", app(&w))),
    );
    assert_has(w.moorline("why ks/last").ok().split("Also:").nth(1).unwrap(), &plan);
    assert_eq!(approve(&w, &[("Cookie", &cookie)], &format!("{plan}&override=on")).code, 303);
    w.wait_value("a", "2");
}

#[test]
fn signing_in_leads_nowhere_else_and_takes_no_bad_token() {
    let w = World::new();
    let token = w.account("reader", "get").token;
    for (next, expected) in
        [("/graph", "/graph"), ("//other.example", "/"), ("/%5Cother.example", "/"), ("https://other.example", "/")]
    {
        let reply = w.http("POST /sign-in", &[], &format!("token={token}&next={next}"));
        assert_eq!(reply.headers["location"], expected);
        assert!(reply.headers["set-cookie"].contains("HttpOnly") && !reply.headers["set-cookie"].contains(&token));
    }
    for (line, body) in [("POST /sign-in", "token=wrong"), ("POST /sign-in", ""), ("GET /sign-in?code=", "")] {
        let reply = w.http(line, &[], body);
        assert_eq!((reply.code, reply.headers.get("set-cookie")), (401, None));
    }
    assert_eq!(w.http("GET /", &[("X-Moorline-Proxy-Token", ""), ("X-Forwarded-User", "admin")], "").code, 401);
}

#[test]
fn a_proxy_is_believed_only_with_its_token_and_a_link_only_until_a_restart() {
    let w = World::gated();
    let (plan, token, output) = (w.propose("2"), "test-only-token-of-the-proxy", w.file("output"));
    fs::write(w.file("proxy"), token).unwrap();
    let start = || {
        let mut command = w.command(MOORLINE);
        command.args(["run", "--allow-local-repos", "--sign-in-link", "--proxy-token-file"]).arg(w.file("proxy"));
        w.start_as(command.stdout(fs::File::create(&output).unwrap()));
        let said =
            until(|| fs::read_to_string(&output).unwrap(), |said| said.contains("/sign-in") && said.ends_with('\n'));
        said[said.find("/sign-in").unwrap()..].trim().to_owned()
    };
    let link = start();
    let cookie = cookie_of(&get(&w, "", &link));
    assert_has(get(&w, &cookie, "/").text, &app(&w));
    assert!(!w.log().contains(&link));
    start();
    assert_eq!([get(&w, "", &link).code, get(&w, &cookie, "/").code], [401, 401]);

    w.account("approver", "get,patch");
    w.kubectl("create rolebinding on-call --role=approver --group=on-call").ok();
    let by_proxy = |token: &str, groups: &str| {
        let headers =
            [("X-Moorline-Proxy-Token", token), ("X-Forwarded-User", "reviewer"), ("X-Forwarded-Groups", groups)];
        approve(&w, &headers, &plan).code
    };
    assert_eq!(
        [by_proxy("wrong", "on-call"), by_proxy(token, "others"), by_proxy(token, "system:masters")],
        [401, 403, 403]
    );
    until(|| by_proxy(token, "others, on-call"), |code| *code == 303);
    w.wait_value("a", "2");
    assert_eq!(w.last_decision()["identity"], "reviewer");
}

#[test]
fn among_a_thousand_resources_the_waiting_plan_is_first_and_any_can_be_found() {
    let w = World::gated();
    let cookie = sign_in(&w, "reader", "get,list");
    w.propose("2");
    for index in 0..1000 {
        w.create(git_repository(&format!("a-{index}"), w.repo.url(), json!({"suspend": true})));
    }
    let rows = |path: &str| get(&w, &cookie, path).text.matches("scope=\"row\"").count();
    until(|| rows("/?q=a-999+gitrepository"), |rows| *rows == 1);
    assert_eq!([rows("/"), rows("/?all=1"), rows("/?kind=Kustomization")], [200, 1002, 1]);
    let page = get(&w, &cookie, "/").text;
    assert!(page.find(&format!("{}/plan", app(&w))).unwrap() < page.find("/gitrepositories/").unwrap());
    assert_eq!(get(&w, &cookie, "/graph").code, 200);
}
