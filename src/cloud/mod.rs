//! Signs in to AWS, Azure and Google Cloud, as the daemon or as a service account. No error here holds a token.

mod account;
mod api;
mod aws;
mod azure;
mod clusters;
mod endpoints;
mod federation;
mod gcp;
mod hosts;
mod identity;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::json;
use url::Url;

use self::account::Account;
use self::api::Api;
pub use self::api::Login;
use self::clusters::Description;
pub use self::endpoints::{DEFAULT_MAX_AGE, Settings};
pub use self::federation::Federation;
use self::hosts::Use;
use self::identity::Identity;
pub use self::identity::Standing;
use crate::api::Cloud;
use crate::cluster::Connection;
use crate::expiring::{Expiring, KeptByKey};
use crate::process::{Grant, Granted};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Only a change to what was asked for can help.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    SignIn(String),
}

/// What all resources share.
pub struct Clouds {
    api: Arc<Api>,
    logins: KeptByKey<Login>,
    connections: KeptByKey<Connection>,
}

impl Clouds {
    pub fn new(settings: Settings) -> Arc<Self> {
        let (logins, connections) = (KeptByKey::new(settings.max_age), KeptByKey::new(settings.max_age));
        Arc::new(Self { api: Api::new(settings).into(), logins, connections })
    }
}

/// The clouds, as one resource may use them. Where a method takes `named`, that is the service account that the spec names.
#[derive(Clone)]
pub struct Identities {
    pub clouds: Arc<Clouds>,
    pub standing: Standing,
}

impl Identities {
    fn identity(&self, named: Option<&str>) -> Identity {
        Identity::choose(&self.standing, named)
    }

    async fn login(
        &self,
        account: Option<&Account>,
        place: &str,
        issue: BoxFuture<'_, Result<Expiring<Login>, String>>,
    ) -> Result<Login, Error> {
        let kept = self.clouds.logins.slot(json!([account.map(Account::key), place]).to_string());
        kept.get(issue).await.map_err(Error::SignIn)
    }

    pub async fn registry_login(&self, cloud: Cloud, host: &str, named: Option<&str>) -> Result<Login, Error> {
        let region = hosts::check(cloud, Use::Registry, host).map_err(Error::Invalid)?;
        let account = self.identity(named).account().await.map_err(Error::SignIn)?;
        let (api, account) = (&*self.clouds.api, account.as_ref());
        let issue = async {
            match cloud {
                Cloud::Aws => aws::Session::open(api, account, &region).await?.registry_login(host).await,
                Cloud::Azure => azure::registry_login(api, account, host).await,
                Cloud::Gcp => Ok(gcp::token(api, account)
                    .await?
                    .map(|password| Login { user: gcp::REGISTRY_USER.into(), password })),
            }
        };
        self.login(account, host, Box::pin(issue)).await
    }

    /// Returns the keys that a Secret for the same remote would have.
    pub async fn git_keys(
        &self,
        cloud: Cloud,
        url: &Url,
        named: Option<&str>,
    ) -> Result<BTreeMap<String, String>, Error> {
        let host = url.origin().ascii_serialization();
        let region = hosts::check(cloud, Use::Git, host.trim_start_matches("https://")).map_err(Error::Invalid)?;
        let account = self.identity(named).account().await.map_err(Error::SignIn)?;
        let (api, account) = (&*self.clouds.api, account.as_ref());
        if cloud == Cloud::Aws {
            let issue = async { Ok(aws::Session::open(api, account, &region).await?.git_login(url)) };
            let Login { user, password } = self.login(account, url.as_str(), Box::pin(issue)).await?;
            return Ok([("username".into(), user), ("password".into(), password)].into());
        }
        let issue = async {
            Ok(azure::token(api, account, azure::DEVOPS).await?.map(|password| Login { user: String::new(), password }))
        };
        Ok([("bearerToken".into(), self.login(account, &host, Box::pin(issue)).await?.password)].into())
    }

    /// `keys` are those of the ConfigMap that `kubeConfig.configMapRef` names.
    pub async fn connection(&self, keys: &BTreeMap<String, String>) -> Result<Connection, Error> {
        let description = Description::read(keys).map_err(Error::Invalid)?;
        let identity = self.identity(description.account.as_deref());
        let kept = self.clouds.connections.slot(json!([identity.key(), description]).to_string());
        // A cluster's address outlasts an outage of the cloud's API.
        let connect =
            async { Ok(Expiring::lasting(description.connect(&self.clouds.api, &identity).await?, 24 * 3600)) };
        kept.get(Box::pin(connect)).await.map_err(Error::SignIn)
    }

    /// For a module: those of the account that it acts as. `None` if that has none.
    pub async fn federation(&self, directory: &Path) -> Result<Option<Federation>, String> {
        let Some(name) = &self.standing.account else { return Ok(None) };
        let Some(account) = self.identity(Some(name)).find_account().await? else { return Ok(None) };
        Federation::lay_out(&self.clouds.api, account, directory).await
    }

    /// For sops: those of an account that must have one.
    pub fn grant(&self, name: &str) -> Arc<dyn Grant> {
        Arc::new(AccountGrant { api: self.clouds.api.clone(), identity: self.identity(Some(name)) })
    }
}

struct AccountGrant {
    api: Arc<Api>,
    identity: Identity,
}

impl Grant for AccountGrant {
    fn lay_out<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, Result<Granted, String>> {
        Box::pin(async {
            let account = self.identity.service_account().await?;
            let none = format!(
                "{account} has no annotation that names a cloud identity; add one, or see spec.decryption.secretRef and --sops-allow-env"
            );
            let federation = Federation::lay_out(&self.api, account, directory).await?.ok_or(none)?;
            Ok(Granted { secrets: federation.tokens(), variables: federation.variables })
        })
    }
}
