//! Fetches a revision with libgit2, in a child process.
//!
//! A blocking libgit2 call cannot be cancelled, and its trust store and `known_hosts` are process-wide. A child gives
//! each fetch a hard deadline and its own trust.

mod address;
mod export;
mod helper;
mod reference;
mod remote;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

pub use address::Address;
pub use helper::serve;
use serde::{Deserialize, Serialize};

use super::Cache;
use crate::{
    api::{Commit, GitRef},
    process,
};

/// The directory, within a source's own, that holds its bare clones.
pub(super) const CLONES: &str = "git";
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
    Failed(String),
    #[error("{0}")]
    HelperNotStarted(String),
}

impl Error {
    pub fn map_text(self, change: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Invalid(text) => Self::Invalid(change(text)),
            Self::Authentication(text) => Self::Authentication(change(text)),
            Self::RefNotFound(text) => Self::RefNotFound(change(text)),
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
    /// The SSH agent, keys and credential helper of the user who runs the daemon.
    User,
}

#[derive(Deserialize, Serialize)]
pub struct Request {
    pub url: String,
    pub reference: GitRef,
    pub credentials: Credentials,
    pub ignore: String,
    pub submodules: bool,
    /// A revision whose artifact, made with these same settings, is at hand.
    pub known_revision: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Job {
    request: Request,
    directory: PathBuf,
}

#[derive(Deserialize, Serialize)]
pub enum Fetched {
    Unchanged,
    Written { revision: String, digest: String, size: u64, commit: Commit },
}

pub async fn fetch(cache: &Cache, source_uid: &str, request: Request, deadline: Duration) -> Result<Fetched, Error> {
    let directory = cache.directory(source_uid);
    let home = directory.join("home");
    let mut command = process::command(process::own_program());
    command.args(HELPER_ARGS);
    if matches!(request.credentials, Credentials::User) {
        // A credential helper may need any of the user's variables.
        command.envs(std::env::vars_os()).env("GIT_TERMINAL_PROMPT", "0");
    } else {
        process::pass_variables(&mut command, NETWORK_VARIABLES);
        command.env("HOME", &home);
    }
    let proxied = request.url.starts_with("https:")
        && ["https_proxy", "HTTPS_PROXY"].iter().any(|name| std::env::var_os(name).is_some());
    let job = serde_json::to_vec(&Job { request, directory }).map_err(|error| Error::Invalid(error.to_string()))?;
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
