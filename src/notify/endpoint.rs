//! Where one Notifier sends to, what it sends there, and what a reply means.

use std::collections::BTreeMap;
use std::time::Duration;

use regex::RegexSet;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use super::commit_status;
use super::message::{Message, severity};
use super::{alerts, chat, generic};
use crate::api::GitHost;
use crate::api::{NotifierSpec, NotifierType, Reason};
use crate::engine::{Failure, Notification, NotificationKind};
use crate::git_host::Address;
use crate::kinds::token_in;
use crate::outbound::{self, Reply};
use crate::render::read_document;
use crate::source::FetchError;
use crate::source::github_app::{App, Tokens};

/// What a service makes of its messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Each is read by itself.
    Stream,
    /// Each replaces the last one about the same resource.
    Alerts,
    /// Each replaces the last one about the same resource and commit.
    Statuses(GitHost),
    /// It takes the audit log, and no notifications.
    Audit,
}

impl From<NotifierType> for Style {
    fn from(kind: NotifierType) -> Self {
        match kind {
            NotifierType::Slack | NotifierType::Teams | NotifierType::Discord | NotifierType::Generic => Self::Stream,
            NotifierType::Audit => Self::Audit,
            NotifierType::Alertmanager => Self::Alerts,
            NotifierType::Github => Self::Statuses(GitHost::Github),
            NotifierType::Gitlab => Self::Statuses(GitHost::Gitlab),
            NotifierType::Gitea => Self::Statuses(GitHost::Gitea),
        }
    }
}

pub fn wants(spec: &NotifierSpec, notification: &Notification) -> bool {
    let matters = severity(notification.kind) >= spec.severity;
    // What ends an alert is never left out.
    let is_excluded = || RegexSet::new(&spec.exclusion_list).is_ok_and(|set| set.is_match(&notification.message));
    match (spec.kind.into(), notification.kind) {
        (_, kind) if kind != NotificationKind::Synced && !spec.exclusion_list.is_empty() && is_excluded() => false,
        (Style::Stream, NotificationKind::Synced) | (Style::Alerts, NotificationKind::Recovered) => false,
        (Style::Audit, _) => false,
        (Style::Stream, _) => matters && !notification.repeats,
        (Style::Alerts, NotificationKind::Synced) => !notification.repeats,
        (Style::Alerts, NotificationKind::Repaired) => matters,
        // Even what is below the severity ends the alert before it.
        (Style::Alerts, _) => true,
        (Style::Statuses(_), _) => commit_status::of(notification).is_some(),
    }
}

pub enum Delivery {
    Done,
    Retry { why: String, after: Option<Duration> },
    Refused(String),
}

pub struct Endpoint {
    spec: NotifierSpec,
    keys: BTreeMap<String, String>,
    url: Url,
    headers: HeaderMap,
    repository: Option<Address>,
    /// Its tokens stand in for the Secret's `token`.
    app: Option<App>,
    tokens: Mutex<Tokens>,
    client: Client,
}

/// A repository may be named by the address that Git uses for it.
fn web_address(address: &str) -> String {
    let ssh = Url::parse(address.trim()).ok().filter(|url| url.scheme() == "ssh");
    ssh.map_or_else(
        || address.to_owned(),
        |url| format!("https://{}{}", url.host_str().unwrap_or_default(), url.path()),
    )
}

fn headers_in(keys: &BTreeMap<String, String>) -> Option<HeaderMap> {
    let Some(written) = keys.get("headers") else { return Some(HeaderMap::new()) };
    let all = read_document(written.as_bytes()).ok()?.unwrap_or_else(|| json!({}));
    all.as_object()?.iter().map(|(name, value)| Some((name.parse().ok()?, value.as_str()?.parse().ok()?))).collect()
}

impl Endpoint {
    pub async fn new(spec: NotifierSpec, keys: BTreeMap<String, String>) -> Result<Self, Failure> {
        RegexSet::new(&spec.exclusion_list)
            .map_err(|error| Failure::invalid_spec(format!("spec.exclusionList: {error}")))?;
        if spec.channel.is_some() && spec.kind != NotifierType::Slack {
            return Err(Failure::invalid_spec("spec.channel is only for Slack"));
        }
        let (place, address) = match (keys.get("address"), &spec.address) {
            (Some(address), _) => ("the Secret's address", address),
            (None, Some(address)) => ("spec.address", address),
            (None, None) => return Err(Failure::invalid_spec("set spec.address, or the Secret's key address")),
        };
        let invalid = |why: &str| Failure::invalid_spec(format!("{place} {why}"));
        let mut url = outbound::parse_url(&web_address(address)).map_err(|why| invalid(&why))?;
        // There Discord would take Slack's format.
        if spec.kind == NotifierType::Discord
            && let Some(path) = url.path().strip_suffix("/slack").map(str::to_owned)
        {
            url.set_path(&path);
        }
        if url.password().is_some() && !keys.contains_key("address") {
            return Err(invalid("holds a password, which anyone who reads the resource would see; put it in a Secret"));
        }
        let repository = match spec.kind.into() {
            Style::Statuses(host) => Some(Address::parse(host, &url).ok_or_else(|| {
                invalid("must be the repository's web address, such as https://git.example.com/team/infra")
            })?),
            Style::Stream | Style::Alerts | Style::Audit => None,
        };
        let unusable = |why: &str| Failure::transient(Reason::AuthenticationFailed, format!("the Secret's {why}"));
        let is_app = spec.kind == NotifierType::Github && token_in(&keys).is_none() && App::is_described_by(&keys);
        match token_in(&keys) {
            None if repository.is_some() && !is_app => {
                return Err(unusable("key token is missing; commit statuses need it"));
            }
            Some(token) if token.contains(char::is_control) => return Err(unusable("token holds a control character")),
            _ => {}
        }
        let proxy = keys.get("proxy").map(|proxy| outbound::parse_url(proxy)).transpose();
        let proxy = proxy.map_err(|why| unusable(&format!("proxy {why}")))?;
        let app = is_app.then(|| App::read(&keys, ("statuses", "write"))).transpose();
        let app = app.map_err(|why| unusable(&format!("GitHub App cannot be used: {why}")))?;
        let app = app.map(|app| app.through(proxy.clone()));
        let headers = headers_in(&keys).ok_or_else(|| unusable("headers must be a YAML map of names and values"))?;
        let client = outbound::client_by(proxy, keys.get("ca.crt").cloned(), spec.timeout.into()).await;
        let client = client.map_err(|why| unusable(&why))?;
        Ok(Self { spec, keys, url, headers, repository, app, tokens: Mutex::default(), client })
    }

    pub fn is_made_from(&self, spec: &NotifierSpec, keys: &BTreeMap<String, String>) -> bool {
        json!(self.spec) == json!(spec) && self.keys == *keys
    }

    pub async fn deliver(&self, notification: &Notification) -> Delivery {
        let Some(app) = &self.app else { return self.deliver_with(token_in(&self.keys), notification).await };
        let mut tokens = self.tokens.lock().await;
        let was_kept = tokens.kept(app).is_some();
        let token = match tokens.get(app, self.spec.timeout.into()).await {
            Ok(token) => token,
            Err(error) => {
                let why = format!("no token for the GitHub App: {error}");
                let may_pass = matches!(error, FetchError::Failed(_));
                return if may_pass { Delivery::Retry { why, after: None } } else { Delivery::Refused(why) };
            }
        };
        match self.deliver_with(Some(&token), notification).await {
            // It may have been revoked, so a new one gets a try.
            Delivery::Refused(why) if was_kept => {
                tokens.forget();
                Delivery::Retry { why, after: None }
            }
            delivery => delivery,
        }
    }

    async fn deliver_with(&self, token: Option<&str>, notification: &Notification) -> Delivery {
        match self.request(token, notification) {
            Some(request) => self.send(request).await,
            None => Delivery::Done,
        }
    }

    /// `None` unless it takes the audit log.
    pub fn audit_spec(&self) -> Option<&NotifierSpec> {
        Some(&self.spec).filter(|spec| spec.kind == NotifierType::Audit)
    }

    /// The body is the very line that is stored, so that the receiver can check the chain.
    pub async fn deliver_entry(&self, line: String) -> Delivery {
        self.send(outbound::post_text(&self.client, self.url.clone(), line, token_in(&self.keys))).await
    }

    async fn send(&self, mut request: RequestBuilder) -> Delivery {
        if let (Some(user), None) = (self.keys.get("username"), token_in(&self.keys))
            && self.app.is_none()
        {
            request = request.basic_auth(user.trim(), self.keys.get("password").map(|password| password.trim()));
        }
        match outbound::send(request.headers(self.headers.clone())).await {
            Ok(reply) => self.judge(&reply),
            Err(why) => Delivery::Retry { why, after: None },
        }
    }

    /// `None` if it was queued for a type that the Notifier no longer has.
    fn request(&self, token: Option<&str>, notification: &Notification) -> Option<RequestBuilder> {
        let cluster = self.spec.cluster.as_deref();
        let post = |body, key| outbound::post(&self.client, self.url.clone(), &body, key);
        let message = Message::of(notification, cluster);
        wants(&self.spec, notification).then_some(())?;
        Some(match self.spec.kind {
            NotifierType::Slack => {
                let mut body = chat::slack(&message);
                if let Some(channel) = &self.spec.channel {
                    body["channel"] = channel.as_str().into();
                }
                token.into_iter().fold(post(body, None), RequestBuilder::bearer_auth)
            }
            NotifierType::Audit => return None,
            NotifierType::Teams => post(chat::teams(&message), None),
            NotifierType::Discord => post(chat::discord(&message), None),
            NotifierType::Generic => post(generic::body(notification, &message, cluster), token),
            NotifierType::Alertmanager => {
                let body = alerts::body(notification, &message, &self.spec, jiff::Timestamp::now());
                token.into_iter().fold(
                    outbound::post(&self.client, alerts::url(&self.url), &body, None),
                    RequestBuilder::bearer_auth,
                )
            }
            NotifierType::Github | NotifierType::Gitlab | NotifierType::Gitea => {
                commit_status::request(&self.client, self.repository.as_ref()?, token?, notification, cluster)?
            }
        })
    }

    fn judge(&self, reply: &Reply) -> Delivery {
        let why = format!("the service replied {}", reply.status);
        let said = |words| String::from_utf8_lossy(&reply.body).contains(words);
        match reply.status {
            // Slack's API refuses with 200.
            StatusCode::OK if self.spec.kind == NotifierType::Slack && said(r#""ok":false"#) => {
                Delivery::Refused("Slack refused it; check the token, and that its bot is in the channel".into())
            }
            status if status.is_success() => Delivery::Done,
            // GitLab's way of saying that the commit has this status already.
            StatusCode::BAD_REQUEST if self.spec.kind == NotifierType::Gitlab && said("Cannot transition") => {
                Delivery::Done
            }
            StatusCode::FORBIDDEN if reply.retry_after.is_some() => Delivery::Retry { why, after: reply.retry_after },
            status if status.is_server_error() || [408, 409, 429].contains(&status.as_u16()) => {
                Delivery::Retry { why, after: reply.retry_after }
            }
            _ => Delivery::Refused(why),
        }
    }
}
