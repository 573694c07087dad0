//! Trades a GitHub App's private key for an installation token.
//!
//! No error here quotes a value of the Secret or a reply's body: a server may echo what it was sent.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey};
use openssl::sign::Signer;
use reqwest::header::ACCEPT;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::FetchError;
use crate::outbound;
use crate::process::blocking;

/// The user name that goes with a token when it is Git's password.
pub const GIT_USER: &str = "x-access-token";
const PUBLIC_API: &str = "https://api.github.com";
/// A token lasts an hour. It is replaced this long before its end, so that it outlasts the work that it is taken for.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// What a token may do, such as `("contents", "read")`. It gets no more, whatever else the app may do.
pub type Permission = (&'static str, &'static str);

#[derive(Clone, PartialEq)]
enum Installation {
    Id(u64),
    Owner(String),
}

#[derive(Clone, PartialEq)]
pub struct App {
    /// Its app id or its client id.
    issuer: String,
    installation: Installation,
    private_key: String,
    api: Url,
    authority: Option<String>,
    proxy: Option<Url>,
    permissions: Vec<Permission>,
}

#[derive(Clone, Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

/// The last token, and the app that it is for.
#[derive(Default)]
pub struct Tokens(Option<(App, Token)>);

impl Tokens {
    /// The token at hand, if it is this app's and has time left.
    pub fn kept(&self, app: &App) -> Option<&str> {
        let (owner, token) = self.0.as_ref()?;
        (owner == app && Timestamp::now().duration_until(token.expires_at) > MARGIN).then_some(&token.token)
    }

    /// That one, or a new one.
    pub async fn get(&mut self, app: &App, timeout: Duration) -> Result<String, FetchError> {
        if let Some(token) = self.kept(app) {
            return Ok(token.to_owned());
        }
        let token = app.ask_for_token(timeout).await?;
        Ok(self.0.insert((app.clone(), token)).1.token.clone())
    }

    /// For a token that was refused.
    pub fn forget(&mut self) {
        self.0 = None;
    }
}

fn refused(why: impl Into<String>) -> FetchError {
    FetchError::Authentication(why.into())
}

/// Templates leave unused keys empty, and editors add a newline.
fn value<'a>(keys: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    keys.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

impl App {
    pub fn is_described_by(keys: &BTreeMap<String, String>) -> bool {
        ["githubAppID", "githubAppClientID"].iter().any(|name| value(keys, name).is_some())
    }

    /// From the keys of a Secret, named as Flux names them.
    pub fn read(keys: &BTreeMap<String, String>, permission: Permission) -> Result<Self, FetchError> {
        let value = |name| value(keys, name);
        let issuer = value("githubAppID").xor(value("githubAppClientID"));
        let issuer = issuer.ok_or_else(|| refused("it needs exactly one of githubAppID and githubAppClientID"))?;
        let installation = match (value("githubAppInstallationID"), value("githubAppInstallationOwner")) {
            (Some(id), None) => {
                Installation::Id(id.parse().map_err(|_| refused("githubAppInstallationID is not a number"))?)
            }
            (None, Some(owner)) => Installation::Owner(owner.to_owned()),
            _ => return Err(refused("it needs exactly one of githubAppInstallationID and githubAppInstallationOwner")),
        };
        let private_key = value("githubAppPrivateKey").ok_or_else(|| refused("it has no githubAppPrivateKey"))?;
        let api = outbound::parse_url(value("githubAppBaseURL").unwrap_or(PUBLIC_API));
        Ok(Self {
            issuer: issuer.to_owned(),
            installation,
            private_key: private_key.to_owned(),
            api: api.map_err(|why| refused(format!("githubAppBaseURL {why}")))?,
            authority: value("ca.crt").or(value("caFile")).map(str::to_owned),
            proxy: None,
            permissions: vec![permission],
        })
    }

    pub fn also(mut self, permission: Permission) -> Self {
        self.permissions.push(permission);
        self
    }

    /// Whether this is its app id or its client id.
    pub fn is(&self, id: &str) -> bool {
        self.issuer == id
    }

    /// Has its tokens asked for through this proxy.
    pub fn through(self, proxy: Option<Url>) -> Self {
        Self { proxy, ..self }
    }

    async fn ask_for_token(&self, timeout: Duration) -> Result<Token, FetchError> {
        let app = self.clone();
        let jwt = blocking(move || app.jwt(Timestamp::now())).await;
        let jwt = jwt.ok_or_else(|| refused("githubAppPrivateKey is not an RSA key in PEM, without a passphrase"))?;
        let client = outbound::client_by(self.proxy.clone(), self.authority.clone(), timeout).await.map_err(refused)?;
        let id = match &self.installation {
            Installation::Id(id) => *id,
            Installation::Owner(owner) => self.installation_of(owner, &client, &jwt).await?,
        };
        let url = outbound::below(&self.api, ["app", "installations", &id.to_string(), "access_tokens"]);
        let permissions = BTreeMap::from_iter(self.permissions.iter().copied());
        let request = outbound::post(&client, url, &json!({"permissions": permissions}), None);
        let unknown = "GitHub knows no such installation; check githubAppInstallationID and githubAppBaseURL";
        self.call(request, &jwt).await?.ok_or_else(|| refused(unknown))
    }

    async fn installation_of(&self, owner: &str, client: &Client, jwt: &str) -> Result<u64, FetchError> {
        #[derive(Deserialize)]
        struct Found {
            id: u64,
        }
        for kind in ["orgs", "users"] {
            let request = client.get(outbound::below(&self.api, [kind, owner, "installation"]));
            if let Some(Found { id }) = self.call(request, jwt).await? {
                return Ok(id);
            }
        }
        Err(refused("the app is not installed for githubAppInstallationOwner; check that and githubAppBaseURL"))
    }

    /// `None` for what is not found.
    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder, jwt: &str) -> Result<Option<T>, FetchError> {
        let failed = |why: String| FetchError::Failed(format!("GitHub's API {why}"));
        let reply = outbound::send(request.bearer_auth(jwt).header(ACCEPT, "application/vnd.github+json")).await;
        let reply = reply.map_err(|cause| failed(format!("could not be reached: {cause}")))?;
        match reply.status {
            status if status.is_success() => serde_json::from_slice(&reply.body)
                .map(Some)
                .map_err(|_| failed("gave a reply that cannot be read; check githubAppBaseURL".into())),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED => {
                Err(refused("GitHub refused the app; check its id, githubAppPrivateKey and this machine's clock"))
            }
            StatusCode::FORBIDDEN if reply.retry_after.is_some() => Err(failed("is limiting its rate".into())),
            StatusCode::FORBIDDEN => Err(refused("GitHub forbids it; the installation may be suspended")),
            StatusCode::UNPROCESSABLE_ENTITY => {
                let wanted = Vec::from_iter(self.permissions.iter().map(|(scope, level)| format!("{scope}: {level}")));
                Err(refused(format!("the installation does not have the permission {}", wanted.join(" or "))))
            }
            status => Err(failed(format!("answered {status}"))),
        }
    }

    /// GitHub refuses one that is issued in its future, or ends more than ten minutes into it, so both ends leave a
    /// minute for clocks that differ.
    fn jwt(&self, now: Timestamp) -> Option<String> {
        // Without the callback, OpenSSL asks the terminal for a passphrase.
        let key = PKey::private_key_from_pem_callback(self.private_key.as_bytes(), |_| Ok(0)).ok();
        let key = key.filter(|key| key.id() == Id::RSA)?;
        let claims = json!({"iss": self.issuer, "iat": now.as_second() - 60, "exp": now.as_second() + 9 * 60});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let text = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = Signer::new(MessageDigest::sha256(), &key).ok()?.sign_oneshot_to_vec(text.as_bytes()).ok()?;
        Some(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
