//! GitHub Apps for a source and for a Notifier, against a stand-in for GitHub's API and the real `git http-backend`.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicI64, Ordering::SeqCst},
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::Timestamp;
use openssl::{
    hash::MessageDigest,
    pkey::{PKey, Private},
    rsa::Rsa,
    sign::Verifier,
    symm::Cipher,
};

use crate::support::{git_servers::*, manifests::*, stand_in::*, *};

const NO_ONE: &str = "no one";

/// A stand-in for GitHub: app 12345, installed as 77 for the organisation `acme` and as 78 for the user `ada`.
struct GitHubStandIn {
    api: StandIn,
    git: HttpGit,
    private_key: String,
    issued: Arc<Mutex<Vec<String>>>,
    /// Of the next tokens, in seconds.
    lifetime: Arc<AtomicI64>,
}

fn pem(key: &Rsa<Private>) -> String {
    String::from_utf8(key.private_key_to_pem().unwrap()).unwrap()
}

/// By the rules that GitHub documents.
fn is_from_the_app(request: &Received, key: &PKey<Private>) -> Option<bool> {
    let (signed, signature) = request.headers.get("authorization")?.strip_prefix("Bearer ")?.rsplit_once('.')?;
    let read = |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (header, claims) = signed.split_once('.')?;
    let (header, claims, now) = (read(header)?, read(claims)?, Timestamp::now().as_second());
    let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
    Some(
        Verifier::new(MessageDigest::sha256(), key).ok()?.verify_oneshot(&signature, signed.as_bytes()).ok()?
            && request.headers.contains_key("user-agent")
            && header["alg"] == "RS256"
            && ["12345", "Iv1.client"].contains(&claims["iss"].as_str()?)
            && claims["iat"].as_i64()? <= now
            && (now..=now + 600).contains(&claims["exp"].as_i64()?),
    )
}

impl GitHubStandIn {
    fn start(w: &World) -> Self {
        let git = HttpGit::start(w.directory.path(), true, &[NO_ONE]);
        let (api, key) = (StandIn::start_with_tls(&w.file("outside")), Rsa::generate(2048).unwrap());
        let lifetime = Arc::new(AtomicI64::new(3600));
        let github = Self { api, git, private_key: pem(&key), issued: Arc::default(), lifetime };
        let key = PKey::from_rsa(key).unwrap();
        let (issued, lifetime, remote) = (github.issued.clone(), github.lifetime.clone(), github.git.state.clone());
        github.api.answer_with(move |method, request| match (method, request.path.trim_start_matches("/api/v3")) {
            // GitHub does not echo the JWT, but whatever stands in front of it may.
            _ if is_from_the_app(request, &key) != Some(true) => {
                ("401 Unauthorized", json!({"message": request.headers["authorization"]}))
            }
            ("GET", "/orgs/acme/installation") => ("200 OK", json!({"id": 77})),
            ("GET", "/users/ada/installation") => ("200 OK", json!({"id": 78})),
            ("POST", "/app/installations/77/access_tokens" | "/app/installations/78/access_tokens") => {
                let token = format!("ghs_{}", hex::encode(rand::random::<[u8; 200]>()));
                remote
                    .accepted
                    .lock()
                    .unwrap()
                    .push(format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{token}"))));
                issued.lock().unwrap().push(token.clone());
                let end = Timestamp::from_second(Timestamp::now().as_second() + lifetime.load(SeqCst)).unwrap();
                ("201 Created", json!({"token": token, "expires_at": end}))
            }
            _ => ("404 Not Found", json!({"message": "Not Found"})),
        });
        github
    }

    fn keys(&self, changes: Value) -> Value {
        let keys = json!({
            "githubAppID": "12345\n",
            "githubAppInstallationID": "77",
            "githubAppPrivateKey": self.private_key,
            "githubAppBaseURL": format!("{}/api/v3", self.api.url),
            "ca.crt": format!("{}{}", self.api.authority, self.git.authority),
        });
        with(keys, changes)
    }

    fn tokens(&self) -> usize {
        self.issued.lock().unwrap().len()
    }

    fn assert_nothing_leaked(&self, told: &str) {
        let jwts = self.api.received().into_iter().map(|request| request.headers["authorization"].clone());
        let signatures = jwts.map(|jwt| jwt.rsplit('.').next().unwrap().to_owned());
        let key = self.private_key.lines().nth(5).unwrap().to_owned();
        for secret in signatures.chain(self.issued.lock().unwrap().clone()).chain([key]) {
            assert!(!told.contains(&secret[..40]), "{secret} in {told}");
        }
    }
}

fn signed_in() -> (World, GitHubStandIn) {
    let w = World::without_daemon();
    w.start(&[]);
    let github = GitHubStandIn::start(&w);
    w.create(secret("app", github.keys(json!({}))));
    let spec = json!({"provider": "github", "secretRef": {"name": "app"}});
    w.create(git_repository("repo", &format!("{}/repo", github.git.base), spec));
    w.wait("gitrepo/repo", "Succeeded");
    (w, github)
}

fn set_secret(w: &World, keys: Value) {
    w.patch("secret/app", json!({"data": null, "stringData": keys}));
}

#[test]
fn a_token_is_kept_until_it_nears_its_end_is_refused_or_the_secret_changes() {
    let (w, github) = signed_in();
    // A requested pass trusts no cache, so these are brought on by a change to the spec.
    let pass = || {
        let generation = &w.get("gitrepo/repo")["metadata"]["generation"];
        w.patch("gitrepo/repo", json!({"spec": {"ignore": format!("/{generation}")}}));
        w.until("gitrepo/repo", |source| !["", "Progressing"].contains(&source.reason()))
    };
    let push = || {
        let revision = w.repo.commit();
        assert_eq!(pass()["status"]["artifact"]["revision"], revision);
    };
    assert_eq!(github.api.received()[0].body, json!({"permissions": {"contents": "read"}}));
    push();
    push();
    assert_eq!(github.tokens(), 1);

    let remote = &github.git.state;
    *remote.accepted.lock().unwrap() = vec![NO_ONE.into()];
    push();
    assert_eq!(github.tokens(), 2);
    *remote.forbidden.lock().unwrap() = remote.accepted.lock().unwrap().clone();
    push();
    assert_eq!(github.tokens(), 3);
    // An outage is not the token's fault.
    remote.down.store(true, SeqCst);
    assert_eq!(pass().reason(), "FetchFailed");
    remote.down.store(false, SeqCst);
    push();
    assert_eq!(github.tokens(), 3);

    for (owner, installation, tokens) in [("ada", "/78/", 4), ("acme", "/77/", 5)] {
        let by_client_id = json!({"githubAppID": "", "githubAppClientID": "Iv1.client", "githubAppInstallationID": ""});
        set_secret(&w, github.keys(with(by_client_id, json!({"githubAppInstallationOwner": owner}))));
        eventually(|| github.tokens() == tokens);
        assert_has(&github.api.received().last().unwrap().path, installation);
        push();
    }

    github.lifetime.store(120, SeqCst);
    set_secret(&w, github.keys(json!({})));
    push();
    let before = github.tokens();
    push();
    assert!(github.tokens() > before);
    let told = w.all_that_is_told("gitrepo/repo");
    assert!(!told.contains("AuthenticationFailed"), "{told}");
    github.assert_nothing_leaked(&told);
}

#[test]
fn each_mistake_is_named_and_no_key_or_token_is_told() {
    let (w, github) = signed_in();
    let mut told = String::new();
    let mut fails = |reason: &str, cause: &str| {
        let source = w.reconcile("gitrepo/repo");
        assert_has(source.message(), cause);
        assert!(source.reason() == reason && source["status"]["artifact"].is_object(), "{source}");
        told += &source.to_string();
    };
    let other = Rsa::generate(2048).unwrap();
    let locked = other.private_key_to_pem_passphrase(Cipher::aes_128_cbc(), b"a phrase").unwrap();
    for (changes, cause) in [
        (json!({"githubAppPrivateKey": pem(&other)}), "GitHub refused the app"),
        (json!({"githubAppID": "54321"}), "GitHub refused the app"),
        (json!({"githubAppPrivateKey": String::from_utf8(locked).unwrap()}), "without a passphrase"),
        (json!({"githubAppPrivateKey": github.private_key[..900]}), "is not an RSA key"),
        (json!({"githubAppPrivateKey": null}), "no githubAppPrivateKey"),
        (json!({"githubAppID": null}), "exactly one of githubAppID"),
        (json!({"githubAppInstallationID": "79"}), "no such installation"),
        (json!({"githubAppInstallationID": "acme"}), "is not a number"),
        (json!({"githubAppInstallationOwner": "acme"}), "exactly one of githubAppInstallationID"),
        (json!({"githubAppInstallationID": null, "githubAppInstallationOwner": "bob"}), "is not installed"),
        (json!({"githubAppBaseURL": "/api/v3"}), "githubAppBaseURL is not a URL"),
        // The API is trusted and gives a token; the remote is not.
        (json!({"ca.crt": github.api.authority}), "put ca.crt in the Secret"),
    ] {
        set_secret(&w, github.keys(changes));
        fails("AuthenticationFailed", cause);
    }
    set_secret(&w, github.keys(json!({"ca.crt": null})));
    fails("FetchFailed", "certificate");

    for (head, body, reason, cause) in [
        ("422 Unprocessable Entity", "{}", "AuthenticationFailed", "permission contents: read"),
        ("403 Forbidden", "{}", "AuthenticationFailed", "suspended"),
        ("403 Forbidden\nRetry-After: 60", "{}", "FetchFailed", "limiting its rate"),
        ("502 Bad Gateway", "{}", "FetchFailed", "answered 502"),
        ("200 OK", "<html>", "FetchFailed", "cannot be read"),
        (
            "201 Created",
            r#"{"token": "ghs_unknown", "expires_at": "2999-01-01T00:00:00Z"}"#,
            "AuthenticationFailed",
            "the remote refused",
        ),
    ] {
        github.api.answer(&[Answer::Reply(head, body)]);
        set_secret(&w, github.keys(json!({})));
        fails(reason, cause);
    }
    github.api.answer(&[]);
    w.push();

    w.patch("gitrepo/repo", json!({"spec": {"provider": "generic"}}));
    fails("AuthenticationFailed", "set spec.provider to github");
    w.patch("gitrepo/repo", json!({"spec": {"provider": "github", "secretRef": null}}));
    fails("InvalidSpec", "needs spec.secretRef");
    w.patch("gitrepo/repo", json!({"spec": {"url": w.repo.url(), "secretRef": {"name": "app"}}}));
    fails("InvalidSpec", "an https:// URL");
    let unknown = git_repository("other", w.repo.url(), json!({"provider": "gcp"}));
    assert_has(w.api.send("POST", &w.path("gitrepo"), &unknown).unwrap_err().1, "spec.provider");
    github.assert_nothing_leaked(&(told + &w.all_that_is_told("gitrepo/repo")));
}

#[test]
fn a_flux_provider_sets_commit_statuses_as_an_app() {
    let w = World::without_daemon();
    w.start(&["--flux"]);
    w.add_source();
    let (github, host) = (GitHubStandIn::start(&w), StandIn::start());
    w.create(secret("app", github.keys(json!({}))));
    let theirs = |kind, spec| object("notification.toolkit.fluxcd.io/v1beta3", kind, "status", json!({"spec": spec}));
    let provider =
        json!({"type": "github", "address": format!("{}/team/infra", host.url), "secretRef": {"name": "app"}});
    let alert = json!({"providerRef": {"name": "status"}, "eventSources": [{"kind": "Kustomization", "name": "top"}]});
    w.repo.write("top/provider.yaml", theirs("Provider", provider)).write("top/alert.yaml", theirs("Alert", alert));
    w.synced("top", json!({}));
    host.wait("/api/v3/repos/team/infra/statuses/", "success");
    // Returns the path of the new commit's statuses.
    let push = |value: &str| {
        w.repo.write("top/a.yaml", config_map("a", value));
        format!("/api/v3/repos/team/infra/statuses/{}", w.push().rsplit(':').next().unwrap())
    };
    let bearer = |index: usize| format!("Bearer {}", github.issued.lock().unwrap()[index]);

    assert_eq!(host.wait(&push("1"), "success").headers["authorization"], bearer(0));
    assert_eq!(github.api.received()[0].body, json!({"permissions": {"statuses": "write"}}));
    assert_eq!(github.tokens(), 1);

    host.answer(&[Answer::Reply("401 Unauthorized", "{}"), OK]);
    let path = push("2");
    eventually(|| github.tokens() == 2);
    eventually(|| host.received().iter().any(|one| one.path == path && one.headers["authorization"] == bearer(1)));

    set_secret(&w, github.keys(json!({"githubAppInstallationID": "acme"})));
    assert_has(w.wait("Notifier/status", "AuthenticationFailed").message(), "is not a number");
    set_secret(&w, github.keys(json!({"githubAppInstallationID": "79"})));
    w.wait("Notifier/status", "Succeeded");
    push("3");
    assert_has(w.wait("Notifier/status", "DeliveryFailed").message(), "no such installation");
    github.assert_nothing_leaked(&w.all_that_is_told("Notifier/status"));
}

#[test]
fn a_notifier_asks_for_its_token_through_its_proxy() {
    let w = World::new();
    let (github, (address, tunnels)) = (GitHubStandIn::start(&w), proxy());
    let host = StandIn::start_with_tls(&w.file("outside"));
    w.create(secret("app", github.keys(json!({"ca.crt": format!("{}{}", github.api.authority, host.authority)}))));
    w.create(secret("proxy", json!({"address": address})));
    let spec = json!({"type": "github", "address": format!("{}/team/infra", host.url), "secretRef": {"name": "app"}});
    w.create(notifier("status", with(spec, json!({"proxySecretRef": {"name": "proxy"}}))));
    w.repo.write("app/a.yaml", config_map("a", "1"));
    w.synced("app", json!({}));
    host.wait("/api/v3/repos/team/infra/statuses/", "success");
    // One to each of the two.
    assert!(tunnels.load(SeqCst) >= 2);
}
