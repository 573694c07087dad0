//! Entra's tokens, ACR and AKS.

use std::env;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::Value;

use super::account::Account;
use super::api::{Api, Endpoint, Login, access_token, ask_for_json, decode_text, field, token_file};
use super::endpoints::Service;
use super::hosts;
use crate::cluster::items;
use crate::expiring::Expiring;
use crate::render::read_document;

pub const AUDIENCE: &str = "api://AzureADTokenExchange";
/// What a token may be for.
pub const DEVOPS: &str = "499b84ac-1321-427f-aa17-267ca6975798";
pub const AKS: &str = "6dae42f8-4368-4678-94ff-3960e28e3630";
const ACR: &str = "https://containerregistry.azure.net";
const ACR_USER: &str = "00000000-0000-0000-0000-000000000000";
const CLIENT: &str = "azure.workload.identity/client-id";
const TENANT: &str = "azure.workload.identity/tenant-id";
const ID: &str = r"\w[\w.-]*";

pub struct Application {
    pub client: String,
    pub tenant: String,
}

impl Application {
    /// As with Azure's webhook, the tenant is by default the cluster's.
    pub fn of(account: &Account) -> Result<Option<Self>, String> {
        let Some(client) = account.annotation(CLIENT, ID)? else { return Ok(None) };
        let tenant = account.annotation(TENANT, ID)?.or_else(|| env::var("AZURE_TENANT_ID").ok());
        Ok(Some(Self { client, tenant: tenant.ok_or_else(|| account.lacks(TENANT))? }))
    }

    async fn exchange(&self, api: &Api, resource: &str, proof: &[(&str, &str)]) -> Result<Expiring<String>, String> {
        let url = format!("{}/{}/oauth2/v2.0/token", api.settings.url(Service::AzureAuthority), self.tenant);
        let scope = format!("{resource}/.default");
        let form =
            [&[("grant_type", "client_credentials"), ("client_id", &self.client), ("scope", &scope)], proof].concat();
        let sent = Vec::from_iter(proof.iter().map(|(_, value)| *value));
        access_token(&ask_for_json("Microsoft Entra", api.http().await?.post(url).form(&form), &sent).await?)
    }

    async fn federate(&self, api: &Api, resource: &str, token: &str) -> Result<Expiring<String>, String> {
        let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
        self.exchange(api, resource, &[kind, ("client_assertion", token)]).await
    }
}

pub async fn token(api: &Api, account: Option<&Account>, resource: &str) -> Result<Expiring<String>, String> {
    let Some(account) = account else { return own_token(api, resource).await };
    let application = Application::of(account)?.ok_or_else(|| account.lacks(CLIENT))?;
    application.federate(api, resource, &account.token(&[AUDIENCE]).await?.value).await
}

async fn own_token(api: &Api, resource: &str) -> Result<Expiring<String>, String> {
    let client = env::var("AZURE_CLIENT_ID").ok();
    if let (Some(client), Ok(tenant)) = (client.clone(), env::var("AZURE_TENANT_ID")) {
        let application = Application { client, tenant };
        if let Ok(secret) = env::var("AZURE_CLIENT_SECRET") {
            return application.exchange(api, resource, &[("client_secret", &secret)]).await;
        }
        if let Some(token) = token_file("AZURE_FEDERATED_TOKEN_FILE").await? {
            return application.federate(api, resource, &token).await;
        }
    }
    let mut query = vec![("api-version", "2018-02-01"), ("resource", resource)];
    query.extend(client.as_deref().map(|client| ("client_id", client)));
    let url = format!("{}/metadata/identity/oauth2/token", api.settings.url(Service::AzureMetadata));
    let request = api.direct().await?.get(url).query(&query).header("metadata", "true");
    let reply = ask_for_json("Azure's metadata service", request, &[]).await;
    access_token(&reply.map_err(|why| format!("the daemon has no Azure workload identity, and {why}"))?)
}

pub async fn registry_login(api: &Api, account: Option<&Account>, host: &str) -> Result<Expiring<Login>, String> {
    let token = token(api, account, ACR).await?;
    let form = [("grant_type", "access_token"), ("service", host), ("access_token", &token.value)];
    let request = api.http().await?.post(format!("https://{host}/oauth2/exchange")).form(&form);
    let password = field(&ask_for_json(host, request, &[&token.value]).await?, "/refresh_token")?;
    let expires = end_of(&password).or(token.expires);
    Ok(Expiring { value: Login { user: ACR_USER.into(), password }, expires })
}

fn end_of(jwt: &str) -> Option<Timestamp> {
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}

pub async fn endpoints(api: &Api, account: Option<&Account>, cluster: &str) -> Result<Vec<Endpoint>, String> {
    let pattern = r"(?i)/subscriptions/[\w-]+/resourceGroups/[\w.()-]*[\w()-]/providers/Microsoft\.ContainerService/managedClusters/[\w-]+";
    hosts::parts(pattern, cluster).ok_or("its cluster must be the resource id, which begins with /subscriptions/")?;
    let management = api.settings.url(Service::AzureManagement);
    let token = token(api, account, &management).await?.value;
    let url = format!("{management}{cluster}/listClusterUserCredential?api-version=2024-05-01");
    let request = api.http().await?.post(url).bearer_auth(&token).header("content-length", "0");
    let mut found = Vec::new();
    for listed in items(&ask_for_json("Azure Resource Manager", request, &[&token]).await?["kubeconfigs"]) {
        let file = read_document(decode_text(&field(listed, "/value")?)?.as_bytes());
        let file = file.ok().flatten().ok_or("the cluster's kubeconfig is not YAML")?;
        let authority = decode_text(&field(&file, "/clusters/0/cluster/certificate-authority-data")?)?;
        found.push(Endpoint { address: field(&file, "/clusters/0/cluster/server")?, authority: Some(authority) });
    }
    Ok(found)
}
