//! Requests to the clouds' services.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::endpoints::Settings;
use crate::expiring::Expiring;
use crate::outbound;
use crate::plan::{Masker, truncate};
use crate::process::blocking;

const TIMEOUT: Duration = Duration::from_secs(20);
/// Outside its cloud, a metadata address is often silent.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// Its clients are made at their first use, as most daemons need none.
#[derive(Default)]
pub struct Api {
    pub settings: Settings,
    http: OnceCell<Client>,
    direct: OnceCell<Client>,
}

impl Api {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    pub async fn http(&self) -> Result<&Client, String> {
        self.http.get_or_try_init(|| outbound::client(None, TIMEOUT)).await
    }

    /// For a metadata service. Through a proxy, that would be the proxy's own.
    pub async fn direct(&self) -> Result<&Client, String> {
        let build = || Client::builder().no_proxy().timeout(METADATA_TIMEOUT).build().map_err(outbound::cause);
        self.direct.get_or_try_init(|| blocking(build)).await
    }
}

/// Returns the body of a reply that says yes. `service` is for messages, and `sent` are the secrets in the request.
pub async fn ask(service: &str, request: RequestBuilder, sent: &[&str]) -> Result<String, String> {
    let reply = outbound::send(request).await.map_err(|why| format!("{service} does not answer: {why}"))?;
    let body = String::from_utf8_lossy(&reply.body).into_owned();
    if reply.status.is_success() {
        return Ok(body);
    }
    let json: Value = serde_json::from_str(&body).unwrap_or_default();
    let places = ["/error_description", "/error/message", "/errors/0/message", "/message", "/Message"];
    let said = places.iter().find_map(|place| json.pointer(place)?.as_str().map(str::to_owned));
    let said = said.or_else(|| element(&body, "Message")).unwrap_or_default();
    let masker =
        Masker::new(sent.iter().map(|secret| secret.as_bytes().to_vec())).map_err(|error| error.to_string())?;
    // Entra's later lines differ in each reply, and would have the status written at each retry.
    let said = truncate(masker.scrub(&said).split("Trace ID:").next().unwrap_or_default().trim(), 400);
    Err(format!("{service} answers {}: {said}", reply.status).trim_end_matches([':', ' ']).to_owned())
}

pub async fn ask_for_json(service: &str, request: RequestBuilder, sent: &[&str]) -> Result<Value, String> {
    serde_json::from_str(&ask(service, request, sent).await?).map_err(|_| format!("the reply of {service} is not JSON"))
}

/// The text at a JSON pointer.
pub fn field(reply: &Value, pointer: &str) -> Result<String, String> {
    let found = reply.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty());
    found.map(str::to_owned).ok_or_else(|| format!("the cloud's reply has no {}", &pointer[1..]))
}

/// The text of the first XML element of that name.
pub fn element(xml: &str, name: &str) -> Option<String> {
    let document = roxmltree::Document::parse(xml).ok()?;
    Some(document.descendants().find(|node| node.tag_name().name() == name)?.text()?.to_owned())
}

/// A reply as OAuth 2 has it. Azure's metadata service gives the number as text.
pub fn access_token(reply: &Value) -> Result<Expiring<String>, String> {
    let life = &reply["expires_in"];
    let seconds = life.as_u64().or_else(|| life.as_str()?.parse().ok()).ok_or("the cloud's reply has no expires_in")?;
    Ok(Expiring::lasting(field(reply, "/access_token")?, seconds))
}

/// A file that one of the daemon's variables names. The kubelet replaces it, so it is read each time.
pub async fn token_file(variable: &str) -> Result<Option<String>, String> {
    let Some(path) = std::env::var_os(variable) else { return Ok(None) };
    let token =
        tokio::fs::read_to_string(path).await.map_err(|error| format!("could not read ${variable}: {error}"))?;
    Ok(Some(token.trim().to_owned()))
}

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
}

/// Where a cluster's API server is.
#[derive(Clone)]
pub struct Endpoint {
    pub address: String,
    /// PEM. With none, the system's authorities count.
    pub authority: Option<String>,
}

pub fn decode_text(base64: &str) -> Result<String, String> {
    let bytes = BASE64_STANDARD.decode(base64).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| "the cloud's reply is not valid base64".into())
}
