//! Requests to other systems. No error here holds a URL or a reply's body: either may be a secret.

use std::error::Error as _;
use std::time::{Duration, SystemTime};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, redirect};
use serde_json::Value;
use sha2::Sha256;
use url::Url;

use crate::process::blocking;
use reqwest::{ClientBuilder, Proxy};
use std::collections::BTreeMap;

const LONGEST_REPLY: usize = 1 << 20;

pub fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).map_err(|error| format!("is not a URL: {error}"))?;
    if ["http", "https"].contains(&url.scheme()) { Ok(url) } else { Err("must begin with https:// or http://".into()) }
}

/// `authority` is PEM, and is trusted beside the system's. A redirect is not followed: it could lead a token astray.
pub async fn client(authority: Option<String>, timeout: Duration) -> Result<Client, String> {
    client_by(None, authority, timeout).await
}

/// From the keys of a Secret that `proxySecretRef` names. It may hold a password.
pub fn proxy_in(keys: &BTreeMap<String, String>) -> Result<Url, String> {
    let mut url =
        parse_url(keys.get("address").ok_or("has no address")?).map_err(|why| format!("has an address that {why}"))?;
    if let Some(user) = keys.get("username") {
        let signed = url.set_username(user).and_then(|()| url.set_password(keys.get("password").map(String::as_str)));
        signed.map_err(|()| "has an address without a host")?;
    }
    Ok(url)
}

/// Whether a server answers in TLS, whatever its certificate. Nothing but a `HEAD` of `url` is sent.
pub async fn speaks_tls(url: String, proxy: Option<Url>) -> bool {
    let options =
        Options { proxy, authority: None, takes_any_certificate: true, timeout: Some(Duration::from_secs(10)) };
    let Ok(client) = client_with(options).await else { return false };
    client.head(url).send().await.is_ok()
}

fn with_proxy(builder: ClientBuilder, proxy: Option<Url>) -> Result<ClientBuilder, String> {
    let Some(proxy) = proxy else { return Ok(builder) };
    Ok(builder.proxy(Proxy::all(proxy).map_err(|_| "the proxy's address cannot be used")?))
}

pub async fn client_by(proxy: Option<Url>, authority: Option<String>, timeout: Duration) -> Result<Client, String> {
    client_with(Options { proxy, authority, takes_any_certificate: false, timeout: Some(timeout) }).await
}

pub struct Options {
    pub proxy: Option<Url>,
    pub authority: Option<String>,
    pub takes_any_certificate: bool,
    pub timeout: Option<Duration>,
}

pub async fn client_with(
    Options { proxy, authority, takes_any_certificate, timeout }: Options,
) -> Result<Client, String> {
    blocking(move || {
        let certificates = authority.map(|pem| {
            let bundle = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|bundle| !bundle.is_empty());
            bundle.ok_or("ca.crt is not a PEM certificate")
        });
        let mut builder = with_proxy(Client::builder(), proxy)?
            .tls_certs_merge(certificates.transpose()?.unwrap_or_default())
            .tls_danger_accept_invalid_certs(takes_any_certificate)
            .user_agent(concat!("moorline/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none());
        if let Some(timeout) = timeout {
            builder = builder.timeout(timeout);
        }
        builder.build().map_err(cause)
    })
    .await
}

pub fn post(client: &Client, url: Url, body: &Value, signing_key: Option<&str>) -> RequestBuilder {
    post_text(client, url, body.to_string(), signing_key)
}

/// `body` is JSON.
pub fn post_text(client: &Client, url: Url, body: String, signing_key: Option<&str>) -> RequestBuilder {
    let mut request = client.post(url).header(CONTENT_TYPE, "application/json");
    if let Some(mac) = signing_key.and_then(|key| Hmac::<Sha256>::new_from_slice(key.as_bytes()).ok()) {
        let signature = hex::encode(mac.chain_update(&body).finalize().into_bytes());
        request = request.header("X-Signature", format!("sha256={signature}"));
    }
    request.body(body)
}

/// `base` with more segments at the end of its path.
pub fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub struct Reply {
    pub status: StatusCode,
    /// How long the server has asked to be left alone.
    pub retry_after: Option<Duration>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub async fn send(request: RequestBuilder) -> Result<Reply, String> {
    send_for(request, LONGEST_REPLY).await
}

/// The body is cut off after about `longest` bytes.
pub async fn send_for(request: RequestBuilder, longest: usize) -> Result<Reply, String> {
    let mut response = request.send().await.map_err(cause)?;
    let mut body = Vec::new();
    while body.len() < longest
        && let Some(chunk) = response.chunk().await.map_err(cause)?
    {
        body.extend(chunk);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Reply { status: response.status(), retry_after: retry_after(&headers, SystemTime::now()), headers, body })
}

pub fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "the request timed out".into();
    }
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
    match header(RETRY_AFTER.as_str()) {
        Some(asked) => seconds(asked).or_else(|| httpdate::parse_http_date(asked).ok().map(until)),
        // GitHub's hourly limit.
        None if header("x-ratelimit-remaining") == Some("0") => {
            SystemTime::UNIX_EPOCH.checked_add(seconds(header("x-ratelimit-reset")?)?).map(until)
        }
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_asked_for_in_seconds_by_date_or_by_a_spent_limit() {
        let asked = |headers: &[(&'static str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            retry_after(&headers, SystemTime::UNIX_EPOCH + Duration::from_secs(10)).map(|pause| pause.as_millis())
        };
        assert_eq!(asked(&[("retry-after", "1.5")]), Some(1500));
        assert_eq!(asked(&[("retry-after", "Thu, 01 Jan 1970 00:01:00 GMT")]), Some(50_000));
        assert_eq!(asked(&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "30")]), Some(20_000));
        assert_eq!(asked(&[("x-ratelimit-remaining", "7"), ("x-ratelimit-reset", "30")]), None);
        assert_eq!(asked(&[("retry-after", "-1")]), None);
    }
}
