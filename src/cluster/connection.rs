//! All that it takes to reach a cluster.

use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use sha2::{Digest, Sha256};

use super::credentials::{self, Credentials};
use super::exec_plugin::ExecPlugin;
use super::reply_limit;

/// For what a plug-in gives without saying when it expires.
const PLUGIN_MAX_AGE: Duration = Duration::from_hours(12);

#[derive(Clone)]
pub struct Connection {
    pub config: Config,
    /// Those that are renewed. Any others are in `config`.
    pub credentials: Option<Arc<Credentials>>,
    /// The same only for the same server and identity.
    pub(super) digest: [u8; 32],
}

impl Connection {
    /// `origin` is all that it was made from.
    pub fn new(config: Config, credentials: Option<Arc<Credentials>>, origin: &[u8]) -> Self {
        Self { config, credentials, digest: Sha256::digest(origin).into() }
    }

    pub(super) fn client(self) -> Result<kube::Client, kube::Error> {
        match self.credentials {
            Some(credentials) => credentials::client(self.config, credentials),
            None => reply_limit::client(self.config),
        }
    }
}

/// For the kubeconfig of whoever runs this program, which may have a plug-in.
impl From<Config> for Connection {
    fn from(mut config: Config) -> Self {
        let plugin = config.auth_info.exec.take().map(|exec| Credentials::new(ExecPlugin(exec), PLUGIN_MAX_AGE));
        Self::new(config, plugin, b"")
    }
}
