//! What hosted registries, chart servers and Git hosts do differently. A stand-in does that, before the real server.

use std::{
    io::Write,
    sync::{Arc, Mutex},
};

use flate2::{Compression, write::GzEncoder};

use crate::support::{
    front::{self, Response},
    git_servers::HttpGit,
    manifests::*,
    registry::Registry,
    *,
};

#[derive(Default)]
struct Hosted {
    /// The method and the path of each request with a token.
    asked: Vec<String>,
    /// Injected faults.
    token_status: Option<u16>,
    is_tampering: bool,
}

#[test]
fn tags_are_paged_by_link_a_poll_pulls_nothing_and_a_failing_token_server_is_named() {
    let w = World::new();
    let Some(registry) = Registry::open_to_all(&w) else { return missing("docker-registry") };
    let push = |value| {
        registry
            .push_directory("team/app:1.2.0", &w.repo.write("bundle/a.yaml", config_map("a", value)).0.join("bundle"))
    };
    let (digest, hosted) = (push("1"), Arc::<Mutex<Hosted>>::default());
    let (state, real) = (hosted.clone(), format!("https://{}", registry.address()));
    let address = front::start(move |request| {
        let mut state = state.lock().unwrap();
        if request.path.starts_with("/token?") {
            assert_eq!(
                [request.parameter("scope"), request.parameter("service")],
                ["repository:team/app:pull", "a, b"]
            );
            return Response::json(state.token_status.unwrap_or(200), &json!({"token": "t"})).with("retry-after", "1");
        }
        if request.header("authorization") != "Bearer t" {
            let challenge = format!(r#"Bearer realm="http://{}/token",service="a, b""#, request.header("host"));
            return Response::new(401, "").with("www-authenticate", &challenge);
        }
        state.asked.push(format!("{} {}", request.method, request.path));
        match request.parameter("last").as_str() {
            // As in ECR, `last` is a token and no tag.
            "" if request.path.contains("/tags/") => Response::json(200, &json!({"tags": ["1.1.0", "1.9"]}))
                .with("link", r#"</v2/team/app/tags/list?last=a%2Bb&n=2>; rel="next""#),
            "a+b" => Response::json(200, &json!({"tags": ["1.2.0", "1.0.0"]})),
            "" if state.is_tampering && request.method == "GET" => Response::json(200, &json!({"layers": []})),
            "" => request.forward(&real),
            _ => Response::new(405, ""),
        }
    });
    let spec = json!({"url": format!("oci://{address}/team/app"), "insecure": true, "ref": {"semver": "1.x"}, "interval": "1s", "retryInterval": "1h"});
    w.create(object("moorline.dev/v1", "OCIRepository", "app", json!({"spec": spec})));
    assert_eq!(w.wait("ocirepo/app", "Succeeded")["status"]["artifact"]["revision"], format!("1.2.0@{digest}"));

    let asked = |start: &str| hosted.lock().unwrap().asked.iter().filter(|line| line.starts_with(start)).count();
    eventually(|| asked("HEAD /v2/team/app/manifests/1.2.0") >= 3);
    assert_eq!([asked("GET /v2/team/app/manifests/"), asked("GET /v2/team/app/blobs/")], [1, 1]);

    for status in [503, 429] {
        hosted.lock().unwrap().token_status = Some(status);
        let failed = w.reconcile("ocirepo/app");
        assert_eq!(failed.reason(), "FetchFailed");
        assert_has(failed.message(), &format!("its token server fails: it answers {status}"));
    }
    // It tries again when the server has said, and not after `retryInterval`.
    hosted.lock().unwrap().token_status = None;
    w.wait("ocirepo/app", "Succeeded");

    push("2");
    hosted.lock().unwrap().is_tampering = true;
    assert_has(w.reconcile("ocirepo/app").message(), "has another digest");
}

#[test]
fn an_index_comes_packed_and_only_when_it_has_changed() {
    let w = World::new();
    let (version, sent) = (Arc::new(Mutex::new("1.0.0")), Arc::<Mutex<Vec<u16>>>::default());
    let (current, log) = (version.clone(), sent.clone());
    let address = front::start(move |request| {
        let version = *current.lock().unwrap();
        let (tag, mut packed) = (format!("\"{version}\""), GzEncoder::new(Vec::new(), Compression::fast()));
        write!(packed, "{}", json!({"apiVersion": "v1", "entries": {"app": [{"version": version}]}})).unwrap();
        let response = match request.header("if-none-match") {
            _ if request.header("accept-encoding") != "gzip" => Response::new(406, ""),
            known if known == tag => Response::new(304, ""),
            _ => Response::new(200, packed.finish().unwrap()).with("content-encoding", "gzip").with("etag", &tag),
        };
        log.lock().unwrap().push(response.code);
        response
    });
    let spec = json!({"url": format!("http://{address}"), "interval": "1s"});
    w.create(object("moorline.dev/v1", "HelmRepository", "charts", json!({"spec": spec})));
    let first = w.wait("helmrepo/charts", "Succeeded")["status"]["artifact"].take();
    eventually(|| sent.lock().unwrap().contains(&304));
    *version.lock().unwrap() = "1.1.0";
    w.until("helmrepo/charts", |source| source.reason() == "Succeeded" && source["status"]["artifact"] != first);
    assert_eq!(sent.lock().unwrap().iter().filter(|code| **code != 304).count(), 2);
}

#[test]
fn a_git_server_that_offers_ntlm_gets_the_password_and_other_formats_are_named() {
    let w = World::new();
    let real = HttpGit::start(w.directory.path(), false, &[]).base;
    let address = front::start(move |request| match request.header("authorization") {
        // team:right
        "Basic dGVhbTpyaWdodA==" => request.forward(&real),
        _ => ["Bearer", "Basic realm=\"tfs\"", "Negotiate", "NTLM"]
            .iter()
            .fold(Response::new(401, ""), |refusal, scheme| refusal.with("www-authenticate", scheme)),
    });
    w.create(secret("login", json!({"username": "team", "password": "wrong"})));
    w.create(git_repository("tfs", &format!("http://{address}/repo"), json!({"secretRef": {"name": "login"}})));
    w.wait("gitrepo/tfs", "AuthenticationFailed");
    w.patch("secret/login", json!({"stringData": {"password": "right\n"}}));
    w.wait("gitrepo/tfs", "Succeeded");

    let newer = Repo(w.file("sha256"));
    w.repo.git(&format!("init --quiet --object-format=sha256 {}", newer.url()));
    newer.write("README.md", "A test.").commit();
    w.patch("gitrepo/tfs", json!({"spec": {"url": format!("http://{address}/sha256")}}));
    assert_has(w.wait("gitrepo/tfs", "FetchFailed").message(), "sha256");
}
