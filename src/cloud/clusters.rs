//! The way into another cluster that a ConfigMap describes.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::json;
use url::Url;

use super::api::{Api, Endpoint};
use super::hosts::{self, Use};
use super::identity::Identity;
use super::{aws, azure, gcp};
use crate::api::Cloud;
use crate::cluster::{Connection, Credential, Credentials, Issuer, kubeconfig};
use crate::expiring::Expiring;

/// The keys of the ConfigMap.
#[derive(Clone, serde::Serialize)]
pub struct Description {
    /// `None` for `generic`.
    cloud: Option<Cloud>,
    cluster: String,
    address: Option<Url>,
    authority: Option<String>,
    audiences: Vec<String>,
    pub account: Option<String>,
}

impl Description {
    pub fn read(keys: &BTreeMap<String, String>) -> Result<Self, String> {
        let key = |name: &str| keys.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let cloud = match key("provider") {
            Some("generic") => None,
            name => {
                Some(name.and_then(|name| name.parse().ok()).ok_or("its provider must be aws, azure, gcp or generic")?)
            }
        };
        let audiences =
            key("audiences").into_iter().flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty());
        let mut audiences = Vec::from_iter(audiences.map(str::to_owned));
        if cloud.is_some() && !audiences.is_empty() {
            return Err("its audiences are only for the provider generic".into());
        }
        if audiences.is_empty() {
            audiences.extend(key("address").map(str::to_owned));
        }
        let is_clouds = |audience: &String| {
            [aws::keys::AUDIENCE, azure::AUDIENCE].contains(&audience.as_str())
                || audience.contains("iam.googleapis.com/")
                || audience.ends_with(".svc.id.goog")
        };
        if audiences.iter().any(is_clouds) {
            return Err("it has a cloud's audience, and a token for that goes only to the cloud".into());
        }
        Ok(Self {
            cloud,
            cluster: key("cluster").unwrap_or_default().to_owned(),
            address: key("address").map(parse_address).transpose()?,
            authority: key("ca.crt").map(str::to_owned),
            audiences,
            account: key("serviceAccountName").map(str::to_owned),
        })
    }

    /// The cloud is asked, unless the address is plainly one of its own.
    async fn locate(&self, api: &Api, identity: &Identity) -> Result<Endpoint, String> {
        let given =
            self.address.as_ref().map(|url| Endpoint { address: url.to_string(), authority: self.authority.clone() });
        let Some(cloud) = self.cloud else { return given.ok_or_else(|| "it needs an address".into()) };
        let host = self.address.as_ref().and_then(Url::host_str).unwrap_or_default();
        if let Some(given) = given.filter(|given| given.authority.is_some() || self.cluster.is_empty())
            && hosts::check(cloud, Use::Cluster, host).is_ok()
        {
            return Ok(given);
        }
        let account = identity.account().await?;
        let known = match cloud {
            Cloud::Aws => {
                let name = aws::ClusterName::parse(&self.cluster)?;
                aws::Session::open(api, account.as_ref(), &name.region).await?.endpoints(&name).await?
            }
            Cloud::Azure => azure::endpoints(api, account.as_ref(), &self.cluster).await?,
            Cloud::Gcp => gcp::endpoints(api, account.as_ref(), &self.cluster).await?,
        };
        let is_wanted = |known: &Endpoint| self.address.is_none() || parse_address(&known.address).ok() == self.address;
        let found =
            known.into_iter().find(is_wanted).ok_or("its address is not one that the cloud has for its cluster")?;
        Ok(Endpoint { authority: self.authority.clone().or(found.authority), ..found })
    }

    pub async fn connect(&self, api: &Arc<Api>, identity: &Identity) -> Result<Connection, String> {
        let Endpoint { address, authority } = self.locate(api, identity).await?;
        let server = parse_address(&address)?;
        let config = kubeconfig::without_user(server.as_str(), authority.as_deref()).await?;
        let key = json!([self, identity.key(), address, authority]).to_string();
        let tokens = Tokens { api: api.clone(), identity: identity.clone(), description: self.clone() };
        let credentials = Credentials::new(tokens, api.settings.max_age);
        // Or a mistake would show only as a cluster that does not answer.
        credentials.get().await?;
        Ok(Connection::new(config, Some(credentials), key.as_bytes()))
    }
}

fn parse_address(address: &str) -> Result<Url, String> {
    let url = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("https://{address}")) };
    url.ok()
        .filter(kubeconfig::is_plain_server)
        .ok_or_else(|| "its address must be an https:// URL without a password or a query".into())
}

struct Tokens {
    api: Arc<Api>,
    identity: Identity,
    description: Description,
}

impl Tokens {
    async fn token(&self) -> Result<Expiring<String>, String> {
        let Some(cloud) = self.description.cloud else { return self.own_token().await };
        let (api, account) = (&*self.api, self.identity.account().await?);
        match cloud {
            Cloud::Aws => {
                let name = aws::ClusterName::parse(&self.description.cluster)?;
                aws::Session::open(api, account.as_ref(), &name.region).await?.cluster_token(&name)
            }
            Cloud::Azure => azure::token(api, account.as_ref(), azure::AKS).await,
            Cloud::Gcp => gcp::token(api, account.as_ref()).await,
        }
    }

    /// For a cluster that trusts this one's tokens. The ConfigMap may name any server, so the token must be of no use here.
    async fn own_token(&self) -> Result<Expiring<String>, String> {
        let audiences = Vec::from_iter(self.description.audiences.iter().map(String::as_str));
        let token = self.identity.service_account().await?.token(&audiences).await?;
        let review =
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token.value}});
        let reviewed = self.identity.daemon().create("/apis/authentication.k8s.io/v1/tokenreviews", &review).await;
        if reviewed.map_err(|error| format!("could not review its token: {error}"))?["status"]["authenticated"] == true
        {
            return Err("a token for its audiences would also be valid in the daemon's cluster; choose others".into());
        }
        Ok(token)
    }
}

impl Issuer for Tokens {
    fn issue(&self) -> BoxFuture<'_, Result<Expiring<Credential>, String>> {
        Box::pin(async { Ok(self.token().await?.map(|token| Credential { token: Some(token), certificate: None })) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_map_that_could_not_work_or_would_send_a_clouds_token_elsewhere_is_refused() {
        for (keys, cause) in [
            (&[("address", "a.example")][..], "its provider must be"),
            (&[("provider", "generic"), ("address", "http://a.example")], "https://"),
            (&[("provider", "generic"), ("audiences", "a\r\nsts.amazonaws.com\r\n")], "a cloud's audience"),
            (&[("provider", "generic"), ("address", "shop.svc.id.goog")], "a cloud's audience"),
            (&[("provider", "aws"), ("audiences", "a")], "only for the provider generic"),
        ] {
            let keys = keys.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
            assert!(Description::read(&keys).is_err_and(|why| why.contains(cause)), "{keys:?}");
        }
    }
}
