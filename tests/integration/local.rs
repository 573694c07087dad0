//! `run --local` and the demo.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};

use crate::support::{manifests::*, *};

/// The command lines of all live processes that mention `directory`.
fn processes_in(directory: &Path) -> Vec<String> {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    let lines = lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " "));
    lines.filter(|line| line.contains(directory.to_str().unwrap())).collect()
}

/// What a server says to someone without credentials; nothing if it refuses the connection.
fn anonymous_reply(address: &str, path: &str) -> String {
    let mut connector = SslConnector::builder(SslMethod::tls()).unwrap();
    connector.set_verify(SslVerifyMode::NONE);
    let mut reply = String::new();
    if let Ok(mut stream) = connector.build().connect("localhost", TcpStream::connect(address).unwrap()) {
        let _ = write!(stream, "GET {path} HTTP/1.0\r\n\r\n");
        let _ = stream.read_to_string(&mut reply);
    }
    reply
}

#[test]
fn a_local_plane_is_private_keeps_its_data_and_leaves_no_process() {
    let directory = tempfile::tempdir().unwrap();
    let (data, repo) = (directory.path().join("data"), Repo::init(directory.path().join("repo")));
    repo.write("a.yaml", config_map("a", "1")).commit();
    let local = || {
        let mut command = command(MOORLINE);
        command.args(["run", "--local", "--repo", repo.url(), "--data-dir"]).arg(&data);
        Daemon::start(&mut command, &directory.path().join("log"))
    };
    let read = || Api::new(&data.join("kubeconfig")).get("/api/v1/namespaces/default/configmaps/a");

    let daemon = local();
    let uid = until(read, Value::is_object).uid();
    assert_eq!(fs::metadata(data.join("kubeconfig")).unwrap().permissions().mode() & 0o077, 0);
    let running = processes_in(&data).join(" ").replace("--secure-port=0 ", "");
    let after = |flag: &str| running.split(flag).nth(1).unwrap().split(' ').next().unwrap();
    assert_has(anonymous_reply(&format!("127.0.0.1:{}", after("--secure-port=")), "/api"), "401 Unauthorized");
    for flag in ["--listen-client-urls=https://", "--listen-peer-urls=https://"] {
        assert_eq!(anonymous_reply(after(flag), "/version"), "", "{flag}");
    }

    drop(daemon);
    until(|| processes_in(&data), Vec::is_empty);
    let daemon = local();
    assert_eq!(read().uid(), uid);
    assert_eq!(daemon.terminate(), Some(0));
    assert_eq!(processes_in(&data), Vec::<String>::new());
}

#[test]
fn a_missing_program_is_named_with_how_to_get_it() {
    let directory = tempfile::tempdir().unwrap();
    let mut local = command(MOORLINE);
    local.args(["run", "--local", "--once", "--data-dir"]).arg(directory.path()).env("PATH", directory.path());
    assert_has(run(&mut local).error(), "micromamba install -c conda-forge etcd");
}

#[test]
fn the_demo_verifies_itself_and_cleans_up() {
    let directory = tempfile::tempdir().unwrap();
    let mut demo = command(MOORLINE);
    demo.arg("demo").env("TMPDIR", directory.path()).env("KUBECONFIG", "/nonexistent").env("MOORLINE_OBSERVE", "1");
    let narration = run(&mut demo).ok();
    for part in ["a simulator marks Pods ready", "moorline approve ks/shop plan-", "Every step was verified"] {
        assert_has(&narration, part);
    }
    assert_eq!((fs::read_dir(directory.path()).unwrap().count(), processes_in(directory.path()).len()), (0, 0));
}

#[test]
fn the_demo_of_a_pull_request_verifies_itself() {
    let narration = run(command(MOORLINE).args(["demo", "--pull-request"])).ok();
    assert_has(&narration, "gitea:reviewer (verified) through pull request #1");
    assert_has(&narration, "Every step was verified");
}
