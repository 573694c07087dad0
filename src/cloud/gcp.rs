//! Google's tokens, and GKE.

use std::env;

use serde_json::{Value, json};

use super::account::Account;
use super::api::{Api, Endpoint, access_token, ask, ask_for_json, decode_text, field};
use super::endpoints::Service;
use super::hosts;
use crate::expiring::Expiring;
use crate::outbound;

pub const REGISTRY_USER: &str = "oauth2accesstoken";
const EMAIL: &str = "iam.gke.io/gcp-service-account";
const PROVIDER: &str = "gcp.auth.fluxcd.io/workload-identity-provider";
const SCOPES: [&str; 2] =
    ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"];
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";

/// How a service account's token becomes one of Google's.
pub struct Pool {
    /// Of the token from Kubernetes.
    pub audience: String,
    /// The same, as Google's STS names it.
    provider: String,
    sts: String,
    /// Where a Google service account's token is asked for. With none, the Kubernetes account has the rights itself.
    impersonation: Option<String>,
}

impl Pool {
    pub fn is_named_by(account: &Account) -> bool {
        [EMAIL, PROVIDER].iter().any(|key| account.annotations.contains_key(*key))
    }

    pub async fn of(api: &Api, account: &Account) -> Result<Self, String> {
        let named = account
            .annotation(PROVIDER, r"projects/\d+/locations/global/workloadIdentityPools/[\w-]+/providers/[\w-]+")?;
        let (audience, provider) = match named {
            Some(name) => (format!("//iam.googleapis.com/{name}"), format!("//iam.googleapis.com/{name}")),
            None => {
                let read = async |path| {
                    metadata(api, path).await.map_err(|why| format!("{}, and {why}", account.lacks(PROVIDER)))
                };
                let project = read("project/project-id").await?;
                let location = read("instance/attributes/cluster-location").await?;
                let name = read("instance/attributes/cluster-name").await?;
                let cluster = format!(
                    "https://container.googleapis.com/v1/projects/{project}/locations/{location}/clusters/{name}"
                );
                (format!("{project}.svc.id.goog"), format!("identitynamespace:{project}.svc.id.goog:{cluster}"))
            }
        };
        let iam = api.settings.url(Service::GcpIam);
        let email = account.annotation(EMAIL, r"[\w.-]+@[\w.-]+\.gserviceaccount\.com")?;
        Ok(Self {
            audience,
            provider,
            sts: format!("{}/v1/token", api.settings.url(Service::GcpSts)),
            impersonation: email
                .map(|email| format!("{iam}/v1/projects/-/serviceAccounts/{email}:generateAccessToken")),
        })
    }

    /// The file with which Google's libraries make the same exchange.
    pub fn credentials_file(&self, token_file: &str) -> Value {
        let mut file = json!({
            "type": "external_account",
            "audience": self.provider,
            "subject_token_type": JWT,
            "token_url": self.sts,
            "credential_source": {"file": token_file, "format": {"type": "text"}},
        });
        if let Some(url) = &self.impersonation {
            file["service_account_impersonation_url"] = url.as_str().into();
        }
        file
    }

    async fn exchange(&self, api: &Api, proof: &str) -> Result<Expiring<String>, String> {
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("audience", &self.provider),
            ("scope", &SCOPES.join(" ")),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("subject_token_type", JWT),
            ("subject_token", proof),
        ];
        let client = api.http().await?;
        let federated =
            access_token(&ask_for_json("Google's STS", client.post(&self.sts).form(&form), &[proof]).await?)?;
        let Some(url) = &self.impersonation else { return Ok(federated) };
        let request = outbound::post(client, outbound::parse_url(url)?, &json!({"scope": SCOPES}), None);
        let reply = ask_for_json("Google's IAM", request.bearer_auth(&federated.value), &[&federated.value]).await?;
        Ok(Expiring { value: field(&reply, "/accessToken")?, expires: field(&reply, "/expireTime")?.parse().ok() })
    }
}

async fn metadata(api: &Api, path: &str) -> Result<String, String> {
    let url = format!("{}/computeMetadata/v1/{path}", api.settings.url(Service::GcpMetadata));
    let request = api.direct().await?.get(url).header("metadata-flavor", "Google");
    Ok(ask("Google's metadata service", request, &[]).await?.trim().to_owned())
}

pub async fn token(api: &Api, account: Option<&Account>) -> Result<Expiring<String>, String> {
    if let Some(account) = account {
        let pool = Pool::of(api, account).await?;
        return pool.exchange(api, &account.token(&[&pool.audience]).await?.value).await;
    }
    // Or it would silently act as the node.
    if env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_some() {
        return Err(
            "the daemon does not read GOOGLE_APPLICATION_CREDENTIALS; name a service account or a Secret".into()
        );
    }
    let reply = metadata(api, &format!("instance/service-accounts/default/token?scopes={}", SCOPES.join(","))).await?;
    access_token(&serde_json::from_str(&reply).map_err(|_| "the reply of Google's metadata service is not JSON")?)
}

pub async fn endpoints(api: &Api, account: Option<&Account>, cluster: &str) -> Result<Vec<Endpoint>, String> {
    hosts::parts(r"projects/\w[\w.:-]*/locations/[\w-]+/clusters/[\w-]+", cluster)
        .ok_or("its cluster must be like projects/PROJECT/locations/LOCATION/clusters/NAME")?;
    let token = token(api, account).await?.value;
    let request = api.http().await?.get(format!("{}/v1/{cluster}", api.settings.url(Service::GcpContainer)));
    let reply = ask_for_json("GKE", request.bearer_auth(&token), &[&token]).await?;
    let authority = decode_text(&field(&reply, "/masterAuth/clusterCaCertificate")?)?;
    let places = [
        "/endpoint",
        "/controlPlaneEndpointsConfig/ipEndpointsConfig/privateEndpoint",
        "/privateClusterConfig/privateEndpoint",
        "/controlPlaneEndpointsConfig/dnsEndpointConfig/endpoint",
    ];
    let endpoint = |host: String| Endpoint {
        // The DNS endpoint has a public certificate.
        authority: (!host.ends_with(".gke.goog")).then(|| authority.clone()),
        address: format!("https://{host}"),
    };
    Ok(places.iter().filter_map(|place| field(&reply, place).ok()).map(endpoint).collect())
}
