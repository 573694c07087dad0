//! Serves one repository over HTTP on loopback, with the real `git upload-pack`.

use std::{path::PathBuf, process::Stdio};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::header::CONTENT_TYPE,
    response::IntoResponse,
    routing::{get, post},
};
use tokio::{io::AsyncWriteExt, net::TcpListener, process::Command};

async fn upload_pack(repository: PathBuf, flags: &[&str], input: &[u8]) -> Vec<u8> {
    let mut git = Command::new("git");
    git.args(["upload-pack", "--stateless-rpc"]).args(flags).arg(repository);
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    child.wait_with_output().await.unwrap().stdout
}

async fn advertise(State(repository): State<PathBuf>) -> impl IntoResponse {
    let refs = upload_pack(repository, &["--advertise-refs"], b"").await;
    let body = [b"001e# service=git-upload-pack\n0000".as_slice(), &refs].concat();
    ([(CONTENT_TYPE, "application/x-git-upload-pack-advertisement")], body)
}

async fn send(State(repository): State<PathBuf>, wanted: Bytes) -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/x-git-upload-pack-result")], upload_pack(repository, &[], &wanted).await)
}

/// Returns its URL.
pub async fn start(repository: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/repo", listener.local_addr().unwrap());
    let routes = Router::new().route("/repo/info/refs", get(advertise)).route("/repo/git-upload-pack", post(send));
    tokio::spawn(axum::serve(listener, routes.with_state(repository)).into_future());
    url
}
