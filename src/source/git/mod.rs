//! Fetches a revision with libgit2, in a child process.
//!
//! A blocking libgit2 call cannot be cancelled, and its trust store and `known_hosts` are process-wide. A child gives
//! each fetch a hard deadline and its own trust.

mod address;
mod checkout;
mod export;
mod helper;
mod histories;
mod history;
mod known_hosts;
mod merge;
mod reference;
mod remote;
mod signature;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use address::Address;
pub use checkout::Checkout;
pub use helper::serve;
pub use histories::Histories;
pub use history::{Authorship, History, Inputs};
pub use reference::reference_to;
use serde::{Deserialize, Serialize};
use signature::Evidence;
pub use signature::Verification;

use super::Cache;
use super::cache::CLONES;
use crate::api::{Commit, GitRef};
use crate::process;
use crate::process::Turns;

/// The arguments that make this binary call [`serve`].
const HELPER_ARGS: [&str; 2] = ["internal", "fetch"];
const NETWORK_VARIABLES: &[&str] = &[
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "LD_LIBRARY_PATH",
];

#[derive(Debug, thiserror::Error, Deserialize, Serialize)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Authentication(String),
    #[error("{0}")]
    RefNotFound(String),
    #[error("{0}")]
    Verification(String),
    /// The server offers a way to sign in that libgit2 prefers, and lacks.
    #[error("{0}")]
    UnsupportedScheme(String),
    /// With the paths.
    #[error("it conflicts with its base in {0}")]
    Conflict(String),
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    HelperNotStarted(String),
}

impl Error {
    /// Whether other credentials might do. GitHub answers 403 or 404 to a valid token that lacks access.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Authentication(_) => true,
            Self::Failed(text) => text.ends_with("status code: 403") || text.ends_with("status code: 404"),
            _ => false,
        }
    }

    pub fn map_text(self, change: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Invalid(text) => Self::Invalid(change(text)),
            Self::Authentication(text) => Self::Authentication(change(text)),
            Self::RefNotFound(text) => Self::RefNotFound(change(text)),
            Self::Verification(text) => Self::Verification(change(text)),
            Self::UnsupportedScheme(text) => Self::UnsupportedScheme(change(text)),
            Self::Conflict(text) => Self::Conflict(change(text)),
            Self::Failed(text) => Self::Failed(change(text)),
            Self::HelperNotStarted(text) => Self::HelperNotStarted(change(text)),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub enum Credentials {
    None,
    /// The keys of a Secret.
    Secret(BTreeMap<String, String>),
    /// The same, for a server that offers NTLM: its password is sent without waiting for a challenge.
    Basic(BTreeMap<String, String>),
    /// The SSH agent, keys and credential helper of the user who runs the daemon.
    User,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Request {
    pub url: String,
    pub reference: GitRef,
    pub credentials: Credentials,
    /// The URL of an HTTP proxy, in place of the daemon's own.
    pub proxy: Option<String>,
    pub ignore: String,
    pub directories: Vec<String>,
    pub submodules: bool,
    /// With none, signatures are not looked at.
    pub verify: Option<Verification>,
    /// A revision whose artifact, made with these same settings, is at hand.
    pub known_revision: Option<String>,
    /// The start of the id of a commit that comes before the reference's, and is wanted in its place.
    pub ancestor: Option<String>,
}

impl Request {
    fn may_use_tls(&self) -> bool {
        self.submodules || !matches!(Address::parse(&self.url), Ok(Address::Local(_) | Address::Ssh { .. }))
    }
}

/// A commit, and a ref that leads to it.
#[derive(Deserialize, Serialize)]
pub struct Tip {
    pub reference: String,
    pub commit: String,
}

#[derive(Deserialize, Serialize)]
enum Task {
    Fetch(Request),
    Merge { request: Request, base: Tip, head: Tip },
    Recheck(Verification, Evidence),
}

#[derive(Deserialize, Serialize)]
struct Job {
    task: Task,
    directory: PathBuf,
    /// The helper has no `PATH` to find it on.
    gpgv: Option<PathBuf>,
    /// The id of the process that waits for it.
    parent: u32,
}

#[derive(Deserialize, Serialize)]
pub enum Fetched {
    Unchanged,
    Written { revision: String, digest: String, size: u64, commit: Commit },
}

pub async fn fetch(cache: &Cache, source_uid: &str, request: Request, deadline: Duration) -> Result<Fetched, Error> {
    /// Each fetch is a process of some MiB.
    static TURNS: Turns = Turns::new(16, 48);
    let server = request.url.split_once("://").map_or(&*request.url, |(_, rest)| rest);
    let server = server.split('/').next().unwrap_or_default().to_owned();
    TURNS.run(&server, run(cache.directory(source_uid), Task::Fetch(request), deadline)).await
}

/// Makes an artifact of what merging `head` into `base` would give. One merge at a time may use a source's directory.
pub async fn merge(
    cache: &Cache,
    source_uid: &str,
    request: Request,
    [base, head]: [Tip; 2],
    deadline: Duration,
) -> Result<Fetched, Error> {
    run(cache.directory(source_uid), Task::Merge { request, base, head }, deadline).await
}

/// Judges a revision that was fetched earlier, without the remote. One that has never passed does not pass now, and
/// if there is no `verification` because the keys cannot be read at present, one that has does.
pub async fn recheck(
    cache: &Cache,
    source_uid: &str,
    revision: &str,
    verification: Option<Verification>,
    deadline: Duration,
) -> Result<(), Error> {
    let directory = cache.directory(source_uid);
    let kept = tokio::fs::read(Evidence::path(&directory)).await.unwrap_or_default();
    let evidence = serde_json::from_slice::<Evidence>(&kept).ok().filter(|evidence| evidence.revision == revision);
    let evidence = evidence.ok_or_else(|| Error::Verification("it was fetched without verification".into()))?;
    match verification {
        Some(verification) => run(directory, Task::Recheck(verification, evidence), deadline).await.map(drop),
        None => Ok(()),
    }
}

async fn run(directory: PathBuf, task: Task, deadline: Duration) -> Result<Fetched, Error> {
    let request = if let Task::Fetch(request) | Task::Merge { request, .. } = &task { Some(request) } else { None };
    let home = directory.join("home");
    let mut command = process::helper();
    command.args(HELPER_ARGS);
    if request.is_some_and(|request| matches!(request.credentials, Credentials::User)) {
        // A credential helper may need any of the user's variables, and may be named in the system's configuration.
        command.env_clear().envs(std::env::vars_os()).env("GIT_TERMINAL_PROMPT", "0");
    } else {
        process::pass_variables(&mut command, NETWORK_VARIABLES);
        command.env("HOME", &home);
    }
    if let Some(proxy) = request.and_then(|request| request.proxy.as_ref()) {
        command.env("http_proxy", proxy).env("https_proxy", proxy).env_remove("no_proxy").env_remove("NO_PROXY");
    }
    if !request.is_some_and(Request::may_use_tls) {
        // libgit2 parses the system's authorities as it starts, which takes longer than all the rest of a poll.
        command.env("SSL_CERT_FILE", "/dev/null");
    }
    let proxied = request.is_some_and(|request| request.url.starts_with("https:"))
        && ["https_proxy", "HTTPS_PROXY"].iter().any(|name| std::env::var_os(name).is_some());
    let gpgv = match request {
        Some(Request { verify: None, .. }) => None,
        _ => process::blocking(|| std::path::absolute(process::locate("gpgv", "gnupg").ok()?).ok()).await,
    };
    let job = serde_json::to_vec(&Job { task, directory, gpgv, parent: std::process::id() })
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let output = process::run(command, &job, deadline).await.map_err(|error| match error {
        process::Error::Start { .. } => Error::HelperNotStarted(error.to_string()),
        // Behind a proxy, libgit2 1.9 hangs while closing a connection whose certificate it has refused.
        process::Error::Deadline(_) if proxied => {
            Error::Failed(format!("{error}; behind a proxy, a certificate that is not trusted looks like this too"))
        }
        _ => Error::Failed(error.to_string()),
    })?;
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| {
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::Failed(format!("the fetch helper ended with {}: {}", output.status, said.trim())))
    })
}
