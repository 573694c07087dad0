//! Which cluster to talk to.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use kube::Config;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};

use crate::cluster::kubeconfig::spare_loopback;
use crate::cluster::{Client, Connection};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster to talk to: {0}. Set KUBECONFIG, or start one with `moorline run --local`")]
    NoCluster(String),
    #[error("could not use the kubeconfig: {0}")]
    Unusable(String),
}

pub struct Target {
    connection: Connection,
    /// Where the configuration came from.
    origin: String,
}

impl Target {
    /// `KUBECONFIG` or `~/.kube/config`, else the Pod's service account.
    pub async fn from_environment(context: Option<&str>) -> Result<Self, ConnectError> {
        // A kubeconfig that was asked for and is broken must not fall back on some other cluster.
        let asked_for = context.is_some() || env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        match Kubeconfig::read() {
            Ok(file) => Self::from_kubeconfig(file, context).await,
            Err(error) => match Config::incluster() {
                Ok(config) if !asked_for => {
                    Ok(Self { connection: config.into(), origin: "this Pod's service account".into() })
                }
                _ => Err(ConnectError::NoCluster(unreadable(&error))),
            },
        }
    }

    pub async fn from_file(path: &Path) -> Result<Self, ConnectError> {
        let file = Kubeconfig::read_from(path).map_err(|error| ConnectError::Unusable(unreadable(&error)))?;
        Self::from_kubeconfig(file, None).await
    }

    async fn from_kubeconfig(file: Kubeconfig, context: Option<&str>) -> Result<Self, ConnectError> {
        let context = context.map(str::to_owned).or_else(|| file.current_context.clone());
        let origin = format!("context {}", context.as_deref().unwrap_or_default());
        let names_proxy =
            file.clusters.iter().any(|named| named.cluster.as_ref().is_some_and(|c| c.proxy_url.is_some()));
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(file, &options).await;
        let mut config = config.map_err(|error| ConnectError::Unusable(error.to_string()))?;
        if !names_proxy {
            spare_loopback(&mut config);
        }
        let connection = Connection::from(config);
        // A person may take longer to sign in than a request waits.
        if let Some(credentials) = &connection.credentials {
            credentials.get().await.map_err(ConnectError::Unusable)?;
        }
        Ok(Self { connection, origin })
    }

    /// Where the ways into a cluster are kept: kubeconfigs, what they name, and a Pod's token.
    pub fn credential_files() -> Vec<PathBuf> {
        let mut files: Vec<_> = env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default()).collect();
        files.extend(env::home_dir().map(|home| home.join(".kube/config")));
        files.push("/var/run/secrets/kubernetes.io/serviceaccount/token".into());
        let users = Kubeconfig::read().map(|file| file.auth_infos).unwrap_or_default();
        let named =
            users.into_iter().filter_map(|user| user.auth_info).flat_map(|user| [user.client_key, user.token_file]);
        files.extend(named.flatten().map(PathBuf::from));
        files
    }

    pub fn namespace(&self) -> &str {
        &self.connection.config.default_namespace
    }

    pub fn client(&self, manager: &'static str, concurrency: usize) -> Result<Client, ConnectError> {
        Client::new(self.connection.clone(), manager, concurrency)
            .map_err(|error| ConnectError::Unusable(error.to_string()))
    }

    /// For the same cluster, with no token, certificate, plug-in or impersonation.
    pub fn anonymous_client(&self, manager: &'static str, concurrency: usize) -> Result<Client, ConnectError> {
        let mut config = self.connection.config.clone();
        (config.auth_info, config.headers) = Default::default();
        Self { connection: config.into(), origin: String::new() }.client(manager, concurrency)
    }

    /// For the daemon's API at `url`, with this user's token. `None` if they have only a certificate.
    pub async fn client_of_daemon(
        &self,
        url: http::Uri,
        manager: &'static str,
    ) -> Option<Result<Client, ConnectError>> {
        let Connection { config, credentials, .. } = &self.connection;
        let AuthInfo { token, token_file, auth_provider, .. } = config.auth_info.clone();
        let mut has_token = token.is_some() || token_file.is_some() || auth_provider.is_some();
        if let Some(credentials) = credentials {
            has_token |= credentials.get().await.is_ok_and(|credential| credential.token.is_some());
        }
        let mut config = Config::new(url);
        config.auth_info = AuthInfo { token, token_file, auth_provider, ..AuthInfo::default() };
        let connection = Connection::new(config, credentials.clone(), b"");
        has_token.then(|| Self { connection, origin: String::new() }.client(manager, 4))
    }
}

/// A parser's error goes on to quote the lines around it, which may hold a token.
fn unreadable(error: &kube::config::KubeconfigError) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the cluster at {} ({})",
            self.connection.config.cluster_url.to_string().trim_end_matches('/'),
            self.origin
        )
    }
}
