//! Whose cloud identity a resource may use.

use serde_json::json;

use super::account::Account;
use crate::cluster::Client;

/// How a resource stands in the daemon's cluster.
#[derive(Clone)]
pub struct Standing {
    pub namespace: String,
    /// The account that it acts as. `None` is the daemon itself.
    pub account: Option<String>,
    /// As that account.
    pub client: Client,
    pub daemon: Client,
    /// The daemon's own cloud identity is lent to it.
    pub is_trusted: bool,
}

/// The daemon's identity, or a service account's.
#[derive(Clone)]
pub struct Identity {
    standing: Standing,
    /// `None` for the daemon's.
    name: Option<String>,
}

impl Identity {
    pub fn choose(standing: &Standing, named: Option<&str>) -> Self {
        let fallback = standing.account.clone().filter(|_| !standing.is_trusted);
        Self { standing: standing.clone(), name: named.map(str::to_owned).or(fallback) }
    }

    /// For another account than its own, a resource needs the right to create that one's tokens.
    fn requester(&self) -> &Client {
        let Standing { account, client, daemon, .. } = &self.standing;
        if *account == self.name { daemon } else { client }
    }

    pub fn daemon(&self) -> &Client {
        &self.standing.daemon
    }

    pub fn key(&self) -> String {
        json!([self.standing.namespace, self.name, self.requester().account().map(|name| &**name)]).to_string()
    }

    /// `None` for the daemon's, and for an account that does not exist.
    pub async fn find_account(&self) -> Result<Option<Account>, String> {
        let Some(name) = &self.name else { return Ok(None) };
        Account::read(self.daemon(), self.requester(), &self.standing.namespace, name).await
    }

    /// `None` only for the daemon's.
    pub async fn account(&self) -> Result<Option<Account>, String> {
        match (self.find_account().await?, &self.name) {
            (None, Some(name)) => Err(format!("ServiceAccount/{}/{name} does not exist", self.standing.namespace)),
            (account, _) => Ok(account),
        }
    }

    /// For the daemon's, the one that its Pod runs as.
    pub async fn service_account(&self) -> Result<Account, String> {
        if let Some(account) = self.account().await? {
            return Ok(account);
        }
        let user = self.daemon().who_am_i().await.map_err(|error| error.to_string())?.name;
        let own = match user.split(':').collect::<Vec<_>>()[..] {
            ["system", "serviceaccount", namespace, name] => {
                Account::read(self.daemon(), self.daemon(), namespace, name).await?
            }
            _ => None,
        };
        own.ok_or_else(|| "it needs serviceAccountName, since the daemon does not run as a service account".into())
    }
}
