//! Requests to a Git host: signing in, pages, and rates. No error quotes a reply, which may echo a token.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, DATE, ETAG, HeaderMap, IF_NONE_MATCH, LINK};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use super::pace::Pace;
use crate::api::GitHost;
use crate::outbound::{self, Reply};
use crate::process::blocking;
use crate::source::github_app::{App, Tokens};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 32 << 20;
const MOST_PAGES: usize = 40;
const MOST_IN_FLIGHT: usize = 4;
/// For a host that limits the rate, and does not say for how long.
const USUAL_PAUSE: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Git host's rate limit is reached")]
    Limited(Duration),
    #[error("the Git host answered {1} to {0}{hint}", hint = hint(*.1))]
    Refused(String, StatusCode),
    #[error("{0}")]
    Failed(String),
}

fn hint(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "; check the token",
        403 => "; check the token's rights",
        301..=308 | 404 => "; check the repository's address and the token's rights",
        _ => "",
    }
}

impl Error {
    pub fn is_status(&self, code: u16) -> bool {
        matches!(self, Self::Refused(_, status) if status.as_u16() == code)
    }
}

enum Login {
    Token(String),
    App(Box<App>, tokio::sync::Mutex<Box<Tokens>>),
}

pub struct Http {
    host: GitHost,
    client: Client,
    login: Login,
    pace: Mutex<Pace>,
    in_flight: Semaphore,
    /// The pages of the list that is polled, for GitHub does not count a request that finds one unchanged.
    polled: Mutex<HashMap<Url, Arc<Reply>>>,
}

/// A list, and the host's time when it was asked for.
pub struct Listed<T> {
    pub items: Vec<T>,
    pub at: Option<Timestamp>,
}

/// A short page need not be the last. The next one's address is not taken from the reply, as the token would follow it.
fn has_more(headers: &HeaderMap, count: usize) -> bool {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header(LINK.as_str()).contains(r#"rel="next""#)
        || !header("x-next-page").is_empty()
        || header("x-total-count").parse().is_ok_and(|total: usize| total > count)
}

async fn decode<T: DeserializeOwned + Send + 'static>(url: &Url, reply: Arc<Reply>) -> Result<T, Error> {
    let decoded =
        blocking(move || serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&reply.body)));
    decoded.await.map_err(|error| {
        Error::Failed(format!(
            "the Git host's reply to {} cannot be read, at {}; check spec.pullRequests",
            url.path(),
            error.path()
        ))
    })
}

impl Http {
    /// From the keys of a Secret.
    pub async fn new(host: GitHost, keys: &BTreeMap<String, String>) -> Result<Self, Error> {
        let token = keys.get("token").map(|token| token.trim()).filter(|token| !token.is_empty());
        let login = match token {
            _ if host == GitHost::Github && App::is_described_by(keys) => {
                let app = App::read(keys, ("pull_requests", "write"))
                    .map_err(|why| Error::Failed(format!("its Secret: {why}")))?;
                Login::App(app.also(("statuses", "write")).into(), tokio::sync::Mutex::default())
            }
            Some(token) => Login::Token(token.to_owned()),
            None => return Err(Error::Failed("its Secret has no key named token".into())),
        };
        let client = outbound::client(keys.get("ca.crt").cloned(), TIMEOUT).await.map_err(Error::Failed)?;
        let (pace, in_flight) = (Pace::of(host).into(), Semaphore::new(MOST_IN_FLIGHT));
        Ok(Self { host, client, login, pace, in_flight, polled: Mutex::default() })
    }

    pub fn app(&self) -> Option<&App> {
        if let Login::App(app, _) = &self.login { Some(app) } else { None }
    }

    async fn send(
        &self,
        method: Method,
        url: &Url,
        prepare: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Error> {
        let _turn = self.in_flight.acquire().await;
        self.pace.lock().admit(method != Method::GET).map_err(Error::Limited)?;
        let token = match &self.login {
            Login::Token(token) => token.clone(),
            Login::App(app, tokens) => {
                let token = tokens.lock().await.get(app, TIMEOUT).await;
                token.map_err(|why| Error::Failed(format!("no token for the GitHub App: {why}")))?
            }
        };
        let what = format!("{method} {}", url.path());
        let request = signed(self.host, prepare(self.client.request(method, url.clone())), &token);
        let reply = outbound::send_for(request, LONGEST_REPLY).await;
        let reply = reply.map_err(|cause| Error::Failed(format!("the Git host could not be reached: {cause}")))?;
        let mentions_limit = || String::from_utf8_lossy(&reply.body).contains("rate limit");
        match reply.status.as_u16() {
            200..=299 | 304 => Ok(reply),
            429 => Err(self.limited(&reply)),
            403 if reply.retry_after.is_some() || mentions_limit() => Err(self.limited(&reply)),
            code => {
                if let (401, Login::App(_, tokens)) = (code, &self.login) {
                    tokens.lock().await.forget();
                }
                Err(Error::Refused(what, reply.status))
            }
        }
    }

    fn limited(&self, reply: &Reply) -> Error {
        Error::Limited(self.pace.lock().pause(reply.retry_after.unwrap_or(USUAL_PAUSE)))
    }

    pub async fn get<T: DeserializeOwned + Send + 'static>(&self, url: Url) -> Result<T, Error> {
        decode(&url, self.send(Method::GET, &url, |request| request).await?.into()).await
    }

    /// `None` for what is not found.
    pub async fn find<T: DeserializeOwned + Send + 'static>(&self, url: Url) -> Result<Option<T>, Error> {
        match self.get(url).await {
            Err(error) if error.is_status(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn write<T: DeserializeOwned + Send + 'static>(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<T, Error> {
        let with_body =
            |request: RequestBuilder| request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        decode(&url, self.send(method, &url, with_body).await?.into()).await
    }

    /// All pages, or an error: a part of a list must not pass for the whole.
    pub async fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        url: Url,
        is_polled: bool,
    ) -> Result<Listed<T>, Error> {
        let (size, most) = if self.host == GitHost::Gitea { ("limit", "50") } else { ("per_page", "100") };
        let mut listed = Listed { items: Vec::new(), at: None };
        for page in 1..=MOST_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut().append_pair(size, most).append_pair("page", &page.to_string());
            let known = self.polled.lock().get(&url).cloned();
            let tag = known.as_ref().and_then(|known| known.headers.get(ETAG).cloned());
            let conditional =
                |request: RequestBuilder| request.headers(tag.into_iter().map(|tag| (IF_NONE_MATCH, tag)).collect());
            let reply = self.send(Method::GET, &url, conditional).await?;
            let date = reply.headers.get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
            listed.at = listed.at.or(date.and_then(|date| date.try_into().ok()));
            let reply = known.filter(|_| reply.status == StatusCode::NOT_MODIFIED).unwrap_or_else(|| reply.into());
            if is_polled && reply.headers.contains_key(ETAG) {
                self.polled.lock().insert(url.clone(), reply.clone());
            }
            let items: Vec<T> = decode(&url, reply.clone()).await?;
            let is_empty = items.is_empty();
            listed.items.extend(items);
            if is_empty || !has_more(&reply.headers, listed.items.len()) {
                return Ok(listed);
            }
        }
        Err(Error::Failed(format!("the Git host's list {} has more than {MOST_PAGES} pages", url.path())))
    }
}

/// With the token, as this host wants it.
pub fn signed(host: GitHost, request: RequestBuilder, token: &str) -> RequestBuilder {
    match host {
        // Later versions do not say which commit a merge has made.
        GitHost::Github => request
            .bearer_auth(token)
            .header(ACCEPT, "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28"),
        GitHost::Gitlab => request.header("PRIVATE-TOKEN", token),
        GitHost::Gitea => request.header("Authorization", format!("token {token}")),
    }
}
