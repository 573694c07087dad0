//! Signing in at Gitea's and Vault's real OpenID Connect providers, and the listener's TLS.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use openssl::ssl::{SslConnector, SslMethod};

use crate::support::{
    browser::{Browser, ENTER},
    http::{free_port, request, self_signed},
    services::{Gitea, Service},
    *,
};

fn let_group_decide(w: &World, group: &str) {
    w.kubectl("create role deciders --verb=get,list,patch --resource=*.moorline.dev").ok();
    w.kubectl(&format!("create rolebinding deciders --role=deciders --group={group}")).ok();
    eventually(|| w.kubectl(&format!("auth can-i patch ks --as=x --as-group={group}")).code == Some(0));
}

fn start_with(w: &World, port: u16, issuer: &str, client: &Value) {
    let secret = w.file("client-secret");
    fs::write(&secret, format!("{}\n", client["client_secret"].as_str().unwrap())).unwrap();
    let (id, secret) = (client["client_id"].as_str().unwrap(), secret.to_str().unwrap());
    w.start_at(port, &["--oidc-issuer", issuer, "--oidc-client-id", id, "--oidc-client-secret-file", secret]);
}

#[test]
fn two_people_sign_in_at_gitea_and_approve_one_plan() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let (gitea, port) = (Gitea::start(w.directory.path()), free_port());
    for name in ["ann", "bob"] {
        let user = json!({"username": name, "email": format!("{name}@moorline.invalid"), "password": "test-only-2", "must_change_password": false});
        gitea.api("POST", "admin/users", user);
    }
    gitea.api("POST", "admin/users/ann/orgs", json!({"username": "sre"}));
    let token = format!("token {}", gitea.token);
    let owners = gitea.api("GET", "orgs/sre/teams", Value::Null)[0]["id"].clone();
    let joined = request(
        &gitea.service.address,
        &format!("PUT /api/v1/teams/{owners}/members/bob"),
        &[("Authorization", &token)],
        "",
    );
    assert_eq!(joined.unwrap().code, 204);
    let callback = format!("http://127.0.0.1:{port}/sign-in/callback");
    let client = json!({"name": "moorline", "confidential_client": true, "redirect_uris": [callback]});
    let client = gitea.api("POST", "user/applications/oauth2", client);
    let discovery =
        request(&gitea.service.address, "GET /.well-known/openid-configuration", &[], "").unwrap().json(200);
    start_with(&w, port, discovery["issuer"].as_str().unwrap(), &client);
    let_group_decide(&w, "oidc:sre");
    w.patch("ks/app", json!({"spec": {"approval": {"count": 2, "approvers": [{"group": "oidc:sre"}]}}}));
    let plan = w.propose("2");

    for (name, count) in [("ann", "0 of 2 approvals"), ("bob", "1 of 2 approvals, by oidc:ann@moorline.invalid")] {
        browser.forget_cookies();
        browser.open(&format!("/resources/{}/kustomizations/app/plan", w.ns));
        browser.click("#provider");
        browser.fill("#user_name", name);
        browser.fill("#password", &format!("test-only-2{ENTER}"));
        browser.click("#authorize-app");
        browser.wait_text(".who", &format!("oidc:{name}@moorline.invalid"));
        assert_has(browser.text(".meta"), &plan);
        assert_has(browser.text("#decisions"), count);
        assert_eq!(w.value("a"), "1");
        browser.click("#approve");
        browser.wait_text(".timeline", &format!("approved by oidc:{name}@moorline.invalid (verified)"));
    }
    w.wait_value("a", "2");
}

#[test]
fn vault_s_users_bring_hundreds_of_groups_and_its_keys_may_rotate() {
    let w = World::gated();
    let Some(browser) = Browser::start(&w) else { return missing("chromedriver") };
    let (vault, port) = (Service::vault(w.directory.path(), "test-only"), free_port());
    let call_as = |token: &str, line: &str, body: Value| {
        let reply = request(&vault.address, line, &[("X-Vault-Token", token)], &body.to_string()).unwrap();
        assert!(reply.code < 300, "{line}: {}", reply.text);
        serde_json::from_str::<Value>(&reply.text).unwrap_or_default()
    };
    let post = |path: &str, body: Value| call_as("test-only", &format!("POST /v1/{path}"), body);
    let groups = Vec::from_iter((0..400).map(|_| hex::encode(rand::random::<[u8; 16]>())).chain(["sre".to_owned()]));
    let callback = format!("http://127.0.0.1:{port}/sign-in/callback");
    post("sys/auth/userpass", json!({"type": "userpass"}));
    post("auth/userpass/users/ann", json!({"password": "test-only-2"}));
    let ann = post("auth/userpass/login/ann", json!({"password": "test-only-2"}))["auth"]["client_token"].take();
    post("identity/oidc/scope/email", json!({"template": json!({"email": "ann@moorline.invalid"}).to_string()}));
    post("identity/oidc/scope/groups", json!({"template": json!({"groups": groups}).to_string()}));
    post("identity/oidc/client/moorline", json!({"redirect_uris": [callback], "assignments": ["allow_all"]}));
    let client = call_as("test-only", "GET /v1/identity/oidc/client/moorline", json!({}))["data"].take();

    // The provider is not there yet.
    let provider = "/v1/identity/oidc/provider/team";
    start_with(&w, port, &format!("http://{}{provider}", vault.address), &client);
    assert_has(w.http("GET /sign-in/provider", &[], "").text, "the identity provider cannot be used");
    post("identity/oidc/provider/team", json!({"allowed_client_ids": ["*"], "scopes_supported": ["email", "groups"]}));
    let_group_decide(&w, "oidc:sre");

    // Vault's own page asks this of its API, and sends the browser on.
    let authorize =
        |query: &str| call_as(ann.as_str().unwrap(), &format!("GET {provider}/authorize?{query}"), json!({}));
    browser.open("/sign-in/provider?next=/plans");
    let asked = browser.run("return performance.getEntriesByType('navigation')[0].name");
    let query = asked.as_str().unwrap().split_once('?').unwrap().1;
    assert_has(query, "code_challenge_method=S256");
    let granted = authorize(query);
    let [code, state] = ["code", "state"].map(|field| granted[field].as_str().unwrap());
    let back = format!("/sign-in/callback?code={code}&state={state}");
    assert_has(w.http(&format!("GET {back}"), &[], "").text, "did not begin in this browser");
    browser.open(&back);
    assert_eq!([browser.text("h1"), browser.text(".who span")], ["Plans", "oidc:ann@moorline.invalid"]);
    browser.open("/");
    browser.wait_text("tbody", "app");

    let id_token = || {
        let [id, secret] = ["client_id", "client_secret"].map(|field| client[field].as_str().unwrap());
        let query =
            format!("client_id={id}&redirect_uri={callback}&response_type=code&scope=openid+email+groups&state=s");
        let form = format!(
            "grant_type=authorization_code&redirect_uri={callback}&code={}",
            authorize(&query)["code"].as_str().unwrap()
        );
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")));
        let headers = [("Authorization", &*basic), ("Content-Type", "application/x-www-form-urlencoded")];
        let reply = request(&vault.address, &format!("POST {provider}/token"), &headers, &form).unwrap().json(200);
        reply["id_token"].as_str().unwrap().to_owned()
    };
    let get = |token: &str| {
        let line = format!("GET /api/v1/namespaces/{}/kustomizations/app", w.ns);
        w.http(&line, &[("Authorization", &format!("Bearer {token}"))], "").code
    };
    let old = id_token();
    post("identity/oidc/key/default/rotate", json!({}));
    post("identity/oidc/key/default/rotate", json!({}));
    let new = id_token();
    let forged = format!("{}.{}", new.rsplit_once('.').unwrap().0, old.rsplit_once('.').unwrap().1);
    assert_eq!([get(&old), get(&new), get(&forged)], [200, 200, 401]);
    assert!(!w.log().contains(&new) && !w.log().contains(client["client_secret"].as_str().unwrap()));
}

#[test]
fn the_listener_serves_a_certificate_that_rotates() {
    let w = World::without_daemon();
    let files = ["tls.crt", "tls.key"].map(|name| w.file(name).to_str().unwrap().to_owned());
    let flags = ["--tls-cert-file", &files[0], "--tls-key-file", &files[1]];
    assert_has(run(w.command(MOORLINE).arg("run").args(flags)).error(), &files[0]);
    let first = self_signed(w.directory.path()).1;
    w.start(&flags);
    let is_served = |authority: &str| {
        let mut connector = SslConnector::builder(SslMethod::tls()).unwrap();
        connector.set_cert_store(openssl::x509::store::X509StoreBuilder::new().unwrap().build());
        connector.cert_store_mut().add_cert(openssl::x509::X509::from_pem(authority.as_bytes()).unwrap()).unwrap();
        let socket = std::net::TcpStream::connect(w.address()).unwrap();
        let Ok(mut stream) = connector.build().connect("127.0.0.1", socket) else { return false };
        std::io::Write::write_all(&mut stream, b"GET /readyz HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
            .unwrap();
        std::io::read_to_string(stream).unwrap().ends_with("ok\n")
    };
    assert!(is_served(&first));
    fs::write(&files[1], "half written").unwrap();
    eventually(|| is_served(&first) && w.log().contains("keeping the earlier certificate"));
    let second = self_signed(w.directory.path()).1;
    eventually(|| is_served(&second));
    assert!(!is_served(&first));
}
