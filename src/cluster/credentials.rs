//! Credentials that expire. They are put on each request, so that watches too go on with new ones.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::BoxFuture;
use http::header::{AUTHORIZATION, HeaderValue};
use http::{Request, Response, StatusCode};
use kube::Config;
use kube::client::Body;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tower::BoxError;

use super::reply_limit;
use crate::expiring::{Expiring, Kept};
use crate::process::blocking;

/// After this, a request goes on with the old credential if that is still valid.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Credential {
    pub token: Option<String>,
    pub certificate: Option<Certificate>,
}

/// Both are PEM.
#[derive(Clone, PartialEq)]
pub struct Certificate {
    pub chain: String,
    pub key: String,
}

pub trait Issuer: Send + Sync {
    fn issue(&self) -> BoxFuture<'_, Result<Expiring<Credential>, String>>;
}

/// All clients of one connection share it.
pub struct Credentials {
    issuer: Box<dyn Issuer>,
    kept: Kept<Arc<Credential>>,
}

impl Credentials {
    pub fn new(issuer: impl Issuer + 'static, max_age: Duration) -> Arc<Self> {
        Arc::new(Self { issuer: Box::new(issuer), kept: Kept::new(max_age) })
    }

    /// A renewal has a task of its own, since a request may be given up long before a slow issuer answers.
    pub async fn get(self: &Arc<Self>) -> Result<Arc<Credential>, String> {
        if let Some(credential) = self.kept.at_hand() {
            return Ok(credential);
        }
        let shared = self.clone();
        match timeout(PATIENCE, tokio::spawn(async move { shared.kept_or_new().await })).await {
            Ok(Ok(result)) => result,
            _ => self.kept_or_new().await,
        }
    }

    async fn kept_or_new(&self) -> Result<Arc<Credential>, String> {
        self.kept.get(async { Ok(self.issuer.issue().await?.map(Arc::new)) }).await
    }
}

struct Sender {
    config: Config,
    credentials: Arc<Credentials>,
    /// The client, and the certificate that its connections show.
    current: Mutex<(kube::Client, Option<Certificate>)>,
}

impl Sender {
    async fn client_with(&self, certificate: &Option<Certificate>) -> Result<kube::Client, kube::Error> {
        let mut current = self.current.lock().await;
        if current.1 != *certificate {
            let mut config = self.config.clone();
            if let Some(Certificate { chain, key }) = certificate {
                config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(chain));
                config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
            }
            *current = (blocking(move || reply_limit::client(config)).await?, certificate.clone());
        }
        Ok(current.0.clone())
    }

    async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let credential = self.credentials.get().await?;
        if let Some(token) = &credential.token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
            value.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        let response = self.client_with(&credential.certificate).await?.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.credentials.kept.discard().await;
        }
        Ok(response)
    }
}

pub fn client(config: Config, credentials: Arc<Credentials>) -> Result<kube::Client, kube::Error> {
    let (namespace, plain) = (config.default_namespace.clone(), reply_limit::client(config.clone())?);
    let sender = Arc::new(Sender { config, credentials, current: Mutex::new((plain, None)) });
    Ok(kube::Client::new(tower::service_fn(move |request| sender.clone().send(request)), namespace))
}
