//! The server's limits on size, time and rate.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use crate::support::{http::*, *};

fn with_hook(kind: &str) -> World {
    let w = World::new();
    w.receiver("push", json!({"type": kind, "resources": [{"kind": "GitRepository", "name": "repo"}]}));
    w
}

fn begin(w: &World, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(w.address()).unwrap();
    stream.write_all(start.replace('\n', "\r\n").as_bytes()).unwrap();
    stream
}

#[test]
fn the_largest_payload_of_a_git_host_passes_and_more_is_refused_unread() {
    let w = with_hook("github");
    for name in ["push", "unknown"] {
        let head = format!("POST /hooks/{}/{name} HTTP/1.1\nX-Hub-Signature-256: sha256=00\n", w.ns);
        let announced = begin(&w, &format!("{head}Content-Length: {}\n\n", 33 << 20));
        assert_has(Reply::read(&announced).unwrap().problem(413), "32 MiB");
        let head = format!("POST /hooks/{}/{name} HTTP/1.1\nTransfer-Encoding: chunked\n\n", w.ns);
        let chunked = begin(&w, &format!("{head}200000\n{}", "x".repeat(2 << 20)));
        assert_has(Reply::read(&chunked).unwrap().problem(413), "1 MiB");
    }
    assert_eq!(w.http("GET /healthz", &[("X-Long", &"x".repeat(300_000))], "").code, 431);
    assert!(w.get("gitrepo/repo")["metadata"]["annotations"].is_null());
    let body = "x".repeat(25 << 20);
    w.hook("push", &[("X-Hub-Signature-256", &signature(TOKEN, &body))], &body).json(202);
}

#[test]
fn slow_callers_are_cut_off_and_hold_up_no_one() {
    let w = with_hook("generic-hmac");
    let token = w.account("editor", "get,update").token;
    let silent: Vec<_> = (0..100).map(|_| begin(&w, "POST /hooks/a/b HTTP/1.1\nX-Sig")).collect();
    let put = format!("PUT /api/v1/namespaces/{}/gitrepositories/repo", w.ns);
    let slow = [format!("POST /hooks/{}/push", w.ns), put]
        .map(|line| begin(&w, &format!("{line} HTTP/1.1\nAuthorization: Bearer {token}\nContent-Length: 9\n\n{{")));
    w.signed_hook("push", "{}").json(202);
    for stream in slow {
        assert_has(Reply::read(&stream).unwrap().problem(408), "10s");
    }
    for mut stream in silent {
        stream.set_read_timeout(Some(std::time::Duration::from_mins(1))).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
fn a_flood_gets_429_and_a_stranger_s_locks_no_one_out() {
    let w = with_hook("generic-hmac");
    let (account, address) = (w.account("viewer", "get"), w.address());
    account.call("GET gitrepositories/repo", Value::Null).json(200);
    let flood = |line: &str, header: (&str, &str), usual| {
        let replies = (0..20_000).map(|_| request(&address, line, &[header], "").unwrap());
        let (count, refusal) = replies.enumerate().find(|(_, reply)| reply.code != usual).unwrap();
        assert_eq!(refusal.headers["retry-after"], "1");
        (count, refusal.problem(429))
    };
    let (hook, api) =
        (format!("POST /hooks/{}/push", w.ns), format!("GET /api/v1/namespaces/{}/gitrepositories/repo", w.ns));
    let requests = w.requests_during(|| assert!(flood(&hook, ("X-Signature", "sha256=00"), 401).0 >= 100));
    assert!(requests.iter().all(|request| request.uri.contains("/events")), "{requests:#?}");
    assert_has(flood(&api, ("Authorization", "Bearer wrong"), 401).1, "without a valid token");
    w.signed_hook("push", "{}").json(202);
    account.call("GET gitrepositories/repo", Value::Null).json(200);

    // This one has nothing to write. Waiting for the API server, a busy machine would not get above the rate.
    w.receiver("idle", json!({"type": "generic-hmac", "resources": [{"kind": "GitRepository", "name": "absent"}]}));
    let (count, why) = flood(&format!("POST /hooks/{}/idle", w.ns), ("X-Signature", &signature(TOKEN, "")), 202);
    assert!(count >= 500, "{count}");
    assert_has(why, "500 at once and 50 a second");
}

#[test]
fn unknown_routes_and_methods_are_problem_documents() {
    let w = World::new();
    assert_eq!([w.http("GET /healthz", &[], ""), w.http("GET /readyz", &[], "")].map(|reply| reply.code), [200, 200]);
    w.http("GET /nothing", &[], "").problem(404);
    w.http("POST /hooks/%ff/x", &[], "").problem(400);
    let wrong = w.http("GET /hooks/a/b", &[], "");
    assert_eq!((wrong.problem(405).is_empty(), &*wrong.headers["allow"]), (false, "POST"));
    assert_eq!(Reply::read(&begin(&w, "\u{1}\u{2} nonsense\n\n")).unwrap().code, 400);
}

#[test]
fn a_daemon_that_has_not_started_answers_503() {
    let (directory, hung) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", hung.local_addr().unwrap())}}],
    });
    let [kubeconfig, log, data] = ["kubeconfig", "log", "data"].map(|name| directory.path().join(name));
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let mut start = command(MOORLINE);
    let daemon = Daemon::start_until(
        start.env("KUBECONFIG", kubeconfig).args(["run", "--data-dir"]).arg(data),
        &log,
        "about to",
    );
    let address = daemon.log().split("listening on ").nth(1).unwrap().lines().next().unwrap().to_owned();
    assert_eq!(request(&address, "GET /healthz", &[], "").unwrap().code, 200);
    for line in ["GET /readyz", "POST /hooks/a/b", "GET /api/v1/namespaces/a/kustomizations"] {
        assert_has(request(&address, line, &[], "").unwrap().problem(503), "starting");
    }
}
