//! A service account, as a cloud sees it: its annotations say who it is there, and a token of Kubernetes proves it.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::json;

use super::hosts;
use crate::cluster::{Client, Route};
use crate::expiring::Expiring;

const TOKEN_SECONDS: u64 = 3600;

#[derive(Clone)]
pub struct Account {
    /// Asks for its tokens, and needs the right to.
    pub requester: Client,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub annotations: BTreeMap<String, String>,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServiceAccount/{}/{}", self.namespace, self.name)
    }
}

impl Account {
    /// `None` if it does not exist.
    pub async fn read(
        reader: &Client,
        requester: &Client,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Self>, String> {
        if hosts::parts(r"[a-z0-9][a-z0-9.-]{0,252}", name).is_none() {
            return Err(format!("{name:?} is not the name of a service account"));
        }
        let unreadable = |why: String| format!("ServiceAccount/{namespace}/{name} could not be read: {why}");
        let found = reader.get(&Route::of::<ServiceAccount>().object(namespace, name)).await;
        let Some(found) = found.map_err(|error| unreadable(error.to_string()))? else { return Ok(None) };
        let found: ServiceAccount = serde_json::from_value(found).map_err(|error| unreadable(error.to_string()))?;
        Ok(Some(Self {
            requester: requester.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            uid: found.metadata.uid.unwrap_or_default(),
            annotations: found.metadata.annotations.unwrap_or_default(),
        }))
    }

    /// The values go into URLs, so each must match its `pattern`.
    pub fn annotation(&self, key: &str, pattern: &str) -> Result<Option<String>, String> {
        let Some(value) = self.annotations.get(key).map(|value| value.trim()) else { return Ok(None) };
        hosts::parts(pattern, value).ok_or_else(|| format!("the annotation {key} of {self} is not valid"))?;
        Ok(Some(value.to_owned()))
    }

    pub fn lacks(&self, key: &str) -> String {
        format!("{self} has no annotation {key}")
    }

    /// What is made for it is kept under this, so another role, or an account made anew, gets its own.
    pub fn key(&self) -> String {
        json!([self.requester.account().map(|name| &**name), self.uid, self.annotations]).to_string()
    }

    pub async fn token(&self, audiences: &[&str]) -> Result<Expiring<String>, String> {
        let path = format!("{}/token", Route::of::<ServiceAccount>().object(&self.namespace, &self.name));
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"audiences": audiences, "expirationSeconds": TOKEN_SECONDS},
        });
        let reply =
            self.requester.create(&path, &request).await.map_err(|why| format!("no token for {self}: {why}"))?;
        let status = serde_json::from_value::<TokenRequest>(reply).ok().and_then(|reply| reply.status);
        let status = status.ok_or_else(|| format!("the API server's reply has no token for {self}"))?;
        Ok(Expiring { value: status.token, expires: Some(status.expiration_timestamp.0) })
    }
}
