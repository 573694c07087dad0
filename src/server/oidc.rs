//! An OpenID Connect provider: the code flow with PKCE for the pages, and its ID tokens for the API.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreIdToken, CoreIdTokenVerifier, CoreJwsSigningAlgorithm as Algorithm,
    CoreProviderMetadata,
};
use openidconnect::{
    AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use url::Url;

use super::problem::Problem;
use crate::cluster::{User, items};
use crate::outbound;

pub const CALLBACK: &str = "/sign-in/callback";
const TIMEOUT: Duration = Duration::from_secs(10);
/// For how long a key that the provider has withdrawn is still accepted.
const KEYS_LAST: Duration = Duration::from_mins(10);
/// Between two fetches of the keys, however many tokens name an unknown one.
const PAUSE: Duration = Duration::from_secs(1);
/// None of them can be made with the client's secret.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RsaSsaPkcs1V15Sha256,
    Algorithm::RsaSsaPkcs1V15Sha384,
    Algorithm::RsaSsaPkcs1V15Sha512,
    Algorithm::RsaSsaPssSha256,
    Algorithm::RsaSsaPssSha384,
    Algorithm::RsaSsaPssSha512,
    Algorithm::EcdsaP256Sha256,
    Algorithm::EcdsaP384Sha384,
    Algorithm::EdDsa,
];

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Settings {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// PEM.
    pub authority: Option<String>,
    pub scopes: Vec<String>,
    pub username_claim: String,
    pub groups_claim: String,
    pub prefix: String,
    /// Where browsers reach the daemon.
    pub external_url: Url,
}

/// Nothing is asked of it before someone signs in, so the daemon starts while it is down.
pub struct Provider {
    settings: Settings,
    http: OnceCell<reqwest::Client>,
    known: Mutex<Option<Discovery>>,
}

#[derive(Clone)]
struct Discovery {
    ended: Instant,
    result: Result<Arc<CoreProviderMetadata>, String>,
}

/// What a browser keeps while it is at the provider.
#[derive(Deserialize, Serialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
}

fn refused(why: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, why.to_string())
}

fn trouble(why: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("the identity provider cannot be used: {why}"))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// Its signature is not checked.
fn claims_in(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    serde_json::from_slice(&payload.unwrap_or_default()).unwrap_or_default()
}

async fn send(http: reqwest::Client, request: HttpRequest) -> std::io::Result<HttpResponse> {
    let (head, body) = request.into_parts();
    let request = http.request(head.method, head.uri.to_string()).headers(head.headers).body(body);
    let reply = outbound::send(request).await.map_err(std::io::Error::other)?;
    let response = http::Response::builder().status(reply.status).header("content-type", "application/json");
    response.body(reply.body).map_err(std::io::Error::other)
}

impl Provider {
    pub fn new(settings: Settings) -> Self {
        Self { settings, http: OnceCell::new(), known: Mutex::default() }
    }

    /// For people to recognise it by.
    pub fn host(&self) -> &str {
        self.settings.issuer.split('/').nth(2).unwrap_or_default()
    }

    async fn http(&self) -> Result<reqwest::Client, String> {
        self.http.get_or_try_init(|| outbound::client(self.settings.authority.clone(), TIMEOUT)).await.cloned()
    }

    /// With its keys, as they were no longer than `age` ago.
    async fn metadata(&self, age: Duration) -> Result<Arc<CoreProviderMetadata>, Problem> {
        let (asked, mut known) = (Instant::now(), self.known.lock().await);
        if let Some(Discovery { ended, result }) = &*known {
            // Those who have waited for an answer share it, even if it is a failure.
            if asked.saturating_duration_since(*ended) <= if result.is_ok() { age } else { Duration::ZERO } {
                return result.clone().map_err(trouble);
            }
            tokio::time::sleep_until(*ended + PAUSE).await;
        }
        let discover = async {
            let (issuer, http) = (IssuerUrl::new(self.settings.issuer.clone()), self.http().await?);
            let (issuer, client) = (issuer.map_err(|error| error.to_string())?, |request| send(http.clone(), request));
            CoreProviderMetadata::discover_async(issuer, &client)
                .await
                .map(Arc::new)
                .map_err(|error| with_causes(&error))
        };
        let result = discover.await;
        *known = Some(Discovery { ended: Instant::now(), result: result.clone() });
        result.map_err(trouble)
    }

    async fn client(&self) -> Result<Client, Problem> {
        let Settings { client_id, client_secret, external_url, .. } = &self.settings;
        let (metadata, secret) = (self.metadata(KEYS_LAST).await?, client_secret.clone().map(ClientSecret::new));
        let client = CoreClient::from_provider_metadata((*metadata).clone(), ClientId::new(client_id.clone()), secret);
        Ok(client.set_redirect_uri(RedirectUrl::from_url(external_url.join(CALLBACK).map_err(trouble)?)))
    }

    /// Where to send the browser.
    pub async fn begin(&self) -> Result<(Url, Attempt), Problem> {
        let (client, (challenge, verifier)) = (self.client().await?, PkceCodeChallenge::new_random_sha256());
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let scopes = self.settings.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((
            url,
            Attempt { state: state.into_secret(), nonce: nonce.secret().clone(), verifier: verifier.into_secret() },
        ))
    }

    pub async fn finish(&self, code: String, attempt: Attempt) -> Result<User, Problem> {
        let (client, http) = (self.client().await?, self.http().await.map_err(trouble)?);
        let request = client.exchange_code(AuthorizationCode::new(code)).map_err(trouble)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier));
        let tokens = request.request_async(&|request| send(http.clone(), request)).await;
        let tokens = tokens.map_err(|error| refused(format!("The provider gave no token: {}", with_causes(&error))))?;
        let token = tokens.id_token().ok_or_else(|| trouble("it gave no ID token"))?.to_string();
        let mut claims = self.verified(&token, Some(&attempt.nonce)).await?;

        let wanted = [&self.settings.username_claim, &self.settings.groups_claim];
        let endpoint = self.metadata(KEYS_LAST).await?.userinfo_endpoint().cloned();
        if let Some(endpoint) = endpoint.filter(|_| wanted.iter().any(|name| claims.get(name).is_none())) {
            let request = http.get(endpoint.url().clone()).bearer_auth(tokens.access_token().secret());
            let more: Value =
                serde_json::from_slice(&outbound::send(request).await.map_err(trouble)?.body).unwrap_or_default();
            for (name, value) in more.as_object().filter(|_| more["sub"] == claims["sub"]).into_iter().flatten() {
                if claims.get(name).is_none() {
                    claims[name] = value.clone();
                }
            }
        }
        self.user_in(&claims)
    }

    /// Whether it says that it is an ID token for this client. Any other token is for the cluster to judge.
    pub fn has_issued(&self, token: &str) -> bool {
        let (claims, id) = (claims_in(token), self.settings.client_id.as_str());
        claims["iss"] == self.settings.issuer && (claims["aud"] == id || items(&claims["aud"]).any(|one| one == id))
    }

    pub async fn user_of(&self, token: &str) -> Result<User, Problem> {
        self.user_in(&self.verified(token, None).await?)
    }

    async fn verified(&self, token: &str, nonce: Option<&str>) -> Result<Value, Problem> {
        let invalid =
            |error: &dyn std::error::Error| refused(format!("The ID token is not valid: {}", with_causes(error)));
        let parsed: CoreIdToken = token.parse().map_err(|error| invalid(&error))?;
        let check = |metadata: Arc<CoreProviderMetadata>| {
            let (id, issuer) = (ClientId::new(self.settings.client_id.clone()), metadata.issuer().clone());
            let verifier = CoreIdTokenVerifier::new_public_client(id, issuer, metadata.jwks().clone());
            let verifier = verifier.set_allowed_algs(ALGORITHMS).set_other_audience_verifier_fn(|_| true);
            let is_own = |given: Option<&Nonce>| match nonce {
                Some(own) if given.is_none_or(|given| given.secret() != own) => {
                    Err("it is from another sign-in".to_owned())
                }
                _ => Ok(()),
            };
            parsed.claims(&verifier, is_own).map(drop)
        };
        let mut result = check(self.metadata(KEYS_LAST).await?);
        // The provider may have a new key.
        if matches!(result, Err(ClaimsVerificationError::SignatureVerification(_))) {
            result = check(self.metadata(Duration::ZERO).await?);
        }
        result.map_err(|error| invalid(&error))?;
        let claims = claims_in(token);
        if claims.get("azp").is_some_and(|party| *party != self.settings.client_id) {
            return Err(refused("The ID token was given to another client."));
        }
        Ok(claims)
    }

    fn user_in(&self, claims: &Value) -> Result<User, Problem> {
        let Settings { username_claim, groups_claim, prefix, .. } = &self.settings;
        let name = claims[username_claim].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| refused(format!("The provider did not send the claim {username_claim}.")))?;
        if username_claim == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false") {
            return Err(refused(format!("The provider has not verified the address {name}.")));
        }
        if claims["_claim_names"].get(groups_claim).is_some() {
            return Err(refused(
                "The provider has left out your groups, as they are too many. Have it send only those that are assigned to this client.",
            ));
        }
        let groups: Vec<_> = match &claims[groups_claim] {
            Value::String(all) => all.split(',').map(str::trim).collect(),
            all => items(all).filter_map(Value::as_str).collect(),
        };
        let groups = groups.iter().filter(|group| !group.is_empty()).map(|group| format!("{prefix}{group}"));
        Ok(User { name: format!("{prefix}{name}"), groups: groups.collect() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn claims_give_a_prefixed_user_or_say_why_not() {
        let provider = Provider::new(Settings {
            issuer: String::new(),
            client_id: String::new(),
            client_secret: None,
            authority: None,
            scopes: Vec::new(),
            username_claim: "email".into(),
            groups_claim: "groups".into(),
            prefix: "oidc:".into(),
            external_url: "https://moorline.invalid".parse().unwrap(),
        });
        for (claims, expected) in [
            (json!({"email": "a@x", "groups": ["sre", "system:masters"]}), "oidc:a@x oidc:sre oidc:system:masters"),
            (json!({"email": "a@x", "groups": "sre, dev,"}), "oidc:a@x oidc:sre oidc:dev"),
            (json!({"email": "a@x", "email_verified": true}), "oidc:a@x "),
            (json!({"email": "a@x", "email_verified": "false"}), "The provider has not verified"),
            (json!({"email": "a@x", "_claim_names": {"groups": "src1"}}), "The provider has left out your groups"),
            (json!({"email": "", "sub": "1"}), "The provider did not send the claim email"),
        ] {
            let user = provider.user_in(&claims).map(|user| format!("{} {}", user.name, user.groups.join(" ")));
            let said = user.unwrap_or_else(|problem| problem.detail);
            assert!(said.starts_with(expected), "{said}");
        }
    }
}
