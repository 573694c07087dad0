//! Requests to the API server, on untyped objects.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Bytes;
use kube::client::Body;
use kube::core::params::ListParams;
use kube::core::{DynamicObject, ObjectList, ObjectMeta, PartialObjectMeta, Request, Status};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::api_error::ApiError;
use super::connection::Connection;
use super::route::Route;
use crate::api::crd::KindInfo;
use crate::api::names;
use crate::metrics::METRICS;
use crate::term::Term;

/// A little above the API server's own limit on a request.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const MOST_THROTTLED_TRIES: usize = 8;
const METADATA_PAGE: u32 = 500;
const MOST_WARNINGS: usize = 20;
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
/// An aggregated server may know only the whole object.
const METADATA_OR_ALL: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub(super) const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const JSON: &str = "application/json";

#[derive(Clone, Copy)]
pub enum Patch {
    Merge,
    Json,
}

#[derive(Clone, serde::Deserialize, serde::Serialize)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

/// Why another cluster is taken to be down, while it is.
pub(super) type Link = watch::Receiver<Option<String>>;

#[derive(Clone)]
pub struct Client {
    inner: kube::Client,
    in_flight: Arc<Semaphore>,
    concurrency: usize,
    manager: &'static str,
    dry_run: bool,
    /// The headers that say on whose behalf it acts.
    caller: Option<Arc<header::HeaderMap>>,
    /// It writes only while this holds.
    term: Option<Arc<Term>>,
    /// The service account that it acts as, by its user name.
    account: Option<Arc<str>>,
    link: Option<Link>,
    /// The server refuses fields that it does not know.
    is_strict: bool,
    /// Of an object that it writes, the server need only send the metadata back.
    is_brief: bool,
    warnings: Option<Warnings>,
}

/// What the server has warned of, such as a deprecation or a Pod Security level.
#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    /// Each header is like `299 - "text"`.
    fn note(&self, headers: &header::HeaderMap) {
        let text = |value: &header::HeaderValue| {
            let quoted = value.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?;
            serde_json::from_slice::<String>(quoted).ok()
        };
        *self.0.lock() = headers.get_all(header::WARNING).iter().filter_map(text).take(MOST_WARNINGS).collect();
    }
}

impl Client {
    /// `concurrency` bounds the requests of one resource; all together may have twice that in flight.
    pub fn new(connection: impl Into<Connection>, manager: &'static str, concurrency: usize) -> Result<Self, ApiError> {
        let mut connection = connection.into();
        let config = &mut connection.config;
        // kube's own retry would sit on a 503 for minutes, and one dead aggregated API would stall a whole plan.
        config.default_retry = false;
        config.disable_compression = true;
        let agent = header::HeaderValue::from_static(concat!("moorline/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        let in_flight = Arc::new(Semaphore::new(2 * concurrency));
        Ok(Self {
            inner: connection.client()?,
            in_flight,
            concurrency,
            manager,
            dry_run: false,
            caller: None,
            term: None,
            account: None,
            link: None,
            is_strict: false,
            is_brief: false,
            warnings: None,
        })
    }

    /// The same client, but it writes only while the term holds.
    pub fn within(&self, term: Option<Arc<Term>>) -> Self {
        Self { term, ..self.clone() }
    }

    pub(super) fn acting_as(&self, namespace: &str, account: &str) -> Self {
        Self { account: Some(format!("system:serviceaccount:{namespace}:{account}").into()), ..self.clone() }
    }

    pub fn account(&self) -> Option<&Arc<str>> {
        self.account.as_ref()
    }

    /// The same client, but its requests fail at once while the link is down.
    pub(super) fn over(&self, link: Link) -> Self {
        Self { link: Some(link), ..self.clone() }
    }

    /// Why the cluster is known to be down, if it is.
    pub fn outage(&self) -> Option<String> {
        self.link.as_ref()?.borrow().clone()
    }

    async fn next_outage(&self) -> ApiError {
        if let Some(mut link) = self.link.clone()
            && let Ok(why) = link.wait_for(Option::is_some).await
        {
            return ApiError::Unreachable(why.clone().unwrap_or_default());
        }
        std::future::pending().await
    }

    /// The same client, but its requests wait for no other's.
    pub fn with_own_queue(&self) -> Self {
        Self { in_flight: Arc::new(Semaphore::new(2 * self.concurrency)), ..self.clone() }
    }

    /// The same client under another field manager.
    pub fn managing_as(&self, manager: &'static str) -> Self {
        Self { manager, ..self.clone() }
    }

    /// The same client, but the server validates its writes and stores nothing.
    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    /// The same client, but the server refuses fields that it does not know.
    pub fn strict(&self) -> Self {
        Self { is_strict: true, ..self.clone() }
    }

    /// The same client, but the reply to a write may have only the object's metadata.
    pub fn brief(&self) -> Self {
        Self { is_brief: true, ..self.clone() }
    }

    /// The same client, and the warnings in the last reply that it gets.
    pub fn noting_warnings(&self) -> (Self, Warnings) {
        let warnings = Warnings::default();
        (Self { warnings: Some(warnings.clone()), ..self.clone() }, warnings)
    }

    /// For a client without credentials of its own. The server refuses fields that it does not know.
    pub fn on_behalf_of(&self, mut authorization: header::HeaderValue) -> Self {
        authorization.set_sensitive(true);
        Self { caller: Some(Arc::new([(header::AUTHORIZATION, authorization)].into_iter().collect())), ..self.clone() }
    }

    /// For the daemon's own client. `None` if a name cannot go into a header.
    pub fn impersonating(&self, user: &str, groups: &[&str]) -> Option<Self> {
        let names =
            [("impersonate-user", user)].into_iter().chain(groups.iter().map(|group| ("impersonate-group", *group)));
        let headers = names.map(|(header, name)| Some((header::HeaderName::from_static(header), name.parse().ok()?)));
        Some(Self { caller: Some(Arc::new(headers.collect::<Option<_>>()?)), ..self.clone() })
    }

    /// Whether RBAC lets this client do that to a kind of moorline's. With an empty namespace, in all of them.
    pub async fn may(&self, verb: &str, kind: &KindInfo, namespace: &str) -> Result<bool, ApiError> {
        self.review(json!({"group": names::GROUP, "resource": kind.plural, "verb": verb, "namespace": namespace})).await
    }

    pub async fn review(&self, wanted: Value) -> Result<bool, ApiError> {
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": wanted}});
        Ok(self.within(None).create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?["status"]
            ["allowed"]
            == true)
    }

    /// The user that the server takes this client for.
    pub async fn who_am_i(&self) -> Result<User, ApiError> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let reply = self.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await?;
        let groups = super::items(&reply["status"]["userInfo"]["groups"]).filter_map(Value::as_str);
        let name = super::text(&reply, "/status/userInfo/username").to_owned();
        Ok(User { name, groups: groups.map(str::to_owned).collect() })
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    /// Always acts as the daemon, whatever the account.
    pub(super) fn kube(&self) -> kube::Client {
        self.inner.clone()
    }

    pub async fn read(&self, path: &str) -> Result<Value, ApiError> {
        Ok(self.send(Method::GET, path, JSON, Vec::new()).await?.1)
    }

    pub async fn get(&self, path: &str) -> Result<Option<Value>, ApiError> {
        unless_missing(self.read(path).await)
    }

    /// Null if there is no such object.
    pub async fn get_metadata(&self, path: &str) -> Result<Value, ApiError> {
        let (head, bytes) = self.exchange(Method::GET, path, (header::ACCEPT, METADATA), Vec::new()).await?;
        let object: Option<Value> = unless_missing(decode(head.status, &bytes))?;
        Ok(object.unwrap_or_default()["metadata"].take())
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>, ApiError> {
        self.read(path).await.map(into_items)
    }

    pub async fn list_with(&self, collection: &str, params: &ListParams) -> Result<Vec<Value>, ApiError> {
        self.page(collection, params).await.map(into_items)
    }

    /// Of the objects that a label selector picks, in a namespace or with `""` in all.
    pub async fn list_metadata(
        &self,
        route: &Route,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<ObjectMeta>, ApiError> {
        let collection = Request::new(route.collection(namespace));
        let (mut params, mut all) = (ListParams::default().labels(selector).limit(METADATA_PAGE), Vec::new());
        loop {
            let uri = collection.list(&params).map_err(kube::Error::BuildRequest)?.uri().to_string();
            let (head, bytes) = self.exchange(Method::GET, &uri, (header::ACCEPT, METADATA_LIST), Vec::new()).await?;
            let page: ObjectList<PartialObjectMeta<DynamicObject>> = decode(head.status, &bytes)?;
            all.extend(page.items.into_iter().map(|item| ObjectMeta { managed_fields: None, ..item.metadata }));
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    /// The list as the server sends it, with the token for the next page.
    pub async fn page(&self, collection: &str, params: &ListParams) -> Result<Value, ApiError> {
        let request = Request::new(collection).list(params).map_err(kube::Error::BuildRequest)?;
        self.read(&request.uri().to_string()).await
    }

    /// Server-side apply. Also says whether it created the object.
    pub async fn apply(&self, path: &str, object: &(impl Serialize + Sync)) -> Result<(Value, bool), ApiError> {
        let (code, object) = self.write(Method::PATCH, path, "application/apply-patch+yaml", object).await?;
        Ok((object, code == StatusCode::CREATED))
    }

    pub async fn create(&self, collection: &str, object: &(impl Serialize + Sync)) -> Result<Value, ApiError> {
        Ok(self.write(Method::POST, collection, JSON, object).await?.1)
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        Ok(self.write(Method::PUT, path, JSON, object).await?.1)
    }

    pub async fn patch(&self, path: &str, kind: Patch, patch: &Value) -> Result<Value, ApiError> {
        let content_type = match kind {
            Patch::Merge => "application/merge-patch+json",
            Patch::Json => "application/json-patch+json",
        };
        Ok(self.write(Method::PATCH, path, content_type, patch).await?.1)
    }

    /// Returns whether the object is gone, rather than waiting for finalizers.
    pub async fn delete(&self, path: &str, preconditions: Value) -> Result<bool, ApiError> {
        let dry_run: &[&str] = if self.dry_run { &["All"] } else { &[] };
        let options = json!({"propagationPolicy": "Background", "preconditions": preconditions, "dryRun": dry_run});
        let reply = unless_missing(self.send(Method::DELETE, path, JSON, options.to_string().into()).await)?;
        Ok(reply.is_none_or(|(_, object)| object["metadata"]["deletionTimestamp"].is_null()))
    }

    /// Returns the server's reply as it is: the object if it waits for finalizers, else a status.
    pub async fn delete_as_asked(&self, path: &str) -> Result<Value, ApiError> {
        Ok(self.send(Method::DELETE, path, JSON, Vec::new()).await?.1)
    }

    async fn write(&self, method: Method, path: &str, content_type: &str, body: &(impl Serialize + Sync)) -> Reply {
        let force = if content_type.ends_with("+yaml") { "&force=true" } else { "" };
        let dry_run = if self.dry_run { "&dryRun=All" } else { "" };
        let strict = if self.is_strict || self.caller.is_some() { "&fieldValidation=Strict" } else { "" };
        let uri = format!("{path}?fieldManager={}{force}{dry_run}{strict}", self.manager);
        self.send(method, &uri, content_type, serde_json::to_vec(body).map_err(kube::Error::SerdeError)?).await
    }

    /// A read whose reply is passed on as it is: status, content type and body.
    pub async fn relay(
        &self,
        uri: &str,
        accept: &str,
    ) -> Result<(StatusCode, Option<header::HeaderValue>, Vec<u8>), ApiError> {
        let (mut head, body) = self.exchange(Method::GET, uri, (header::ACCEPT, accept), Vec::new()).await?;
        Ok((head.status, head.headers.remove(header::CONTENT_TYPE), body.into()))
    }

    async fn send(&self, method: Method, uri: &str, content_type: &str, body: Vec<u8>) -> Reply {
        let (head, bytes) = self.exchange(method, uri, (header::CONTENT_TYPE, content_type), body).await?;
        self.warnings.iter().for_each(|warnings| warnings.note(&head.headers));
        Ok((head.status, decode(head.status, &bytes)?))
    }

    fn request(&self, method: &Method, uri: &str) -> http::request::Builder {
        let mut request = http::Request::builder().method(method).uri(uri);
        for (name, value) in self.caller.iter().flat_map(|who| who.iter()) {
            request = request.header(name, value);
        }
        if let Some(user) = &self.account {
            request = request.header("impersonate-user", &**user);
        }
        if self.is_brief && [Method::POST, Method::PUT, Method::PATCH].contains(method) {
            request = request.header(header::ACCEPT, METADATA_OR_ALL);
        }
        request
    }

    async fn exchange(
        &self,
        method: Method,
        uri: &str,
        (name, value): (header::HeaderName, &str),
        body: Vec<u8>,
    ) -> Result<(http::response::Parts, Bytes), ApiError> {
        let body = Bytes::from(body);
        // Held while backing off too, so that being told to slow down slows everything down.
        let _permit = self.in_flight.acquire().await;
        let mut tries = 0;
        loop {
            let request = self.request(&method, uri).header(&name, value);
            let request = request.body(Body::from(body.clone())).map_err(kube::Error::HttpError)?;
            let exchange = async {
                let (head, body) = self.inner.send(request).await?.into_parts();
                Ok::<_, ApiError>((head, body.collect().await?.to_bytes()))
            };
            let exchange = async {
                match self.term.as_ref().filter(|_| method != Method::GET && !self.dry_run) {
                    Some(term) => term.bound(exchange).await.unwrap_or(Err(ApiError::Lapsed)),
                    None => exchange.await,
                }
            };
            let (began, late) = (Instant::now(), |_| ApiError::TimedOut);
            let reply = tokio::select! {
                biased;
                outage = self.next_outage() => Err(outage),
                reply = tokio::time::timeout(REQUEST_TIMEOUT, exchange) => reply.map_err(late).flatten(),
            };
            // A stranger's bad token, or another cluster, must not look like the daemon's trouble.
            if self.caller.is_none() && self.link.is_none() && !matches!(reply, Err(ApiError::Lapsed)) {
                METRICS.requested(
                    &method,
                    self.dry_run,
                    reply.as_ref().ok().map(|(head, _)| head.status),
                    began.elapsed(),
                );
            }
            let (head, bytes) = reply?;
            tries += 1;
            if head.status != StatusCode::TOO_MANY_REQUESTS || tries == MOST_THROTTLED_TRIES {
                return Ok((head, bytes));
            }
            let asked = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            tokio::time::sleep(Duration::from_secs(asked.unwrap_or(1).min(30))).await;
        }
    }
}

type Reply = Result<(StatusCode, Value), ApiError>;

pub(super) fn decode<T: DeserializeOwned>(code: StatusCode, body: &[u8]) -> Result<T, ApiError> {
    if code.is_success() {
        return serde_json::from_slice(body).map_err(|_| ApiError::Unreachable("the reply is not JSON".into()));
    }
    let plain = || Status::failure(&format!("{code}: {}", String::from_utf8_lossy(body).trim()), "");
    let status = serde_json::from_slice::<Status>(body).unwrap_or_else(|_| plain());
    Err(ApiError::Refused(status.with_code(code.as_u16()).boxed()))
}

fn into_items(mut list: Value) -> Vec<Value> {
    match list.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

fn unless_missing<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.is_missing_object() => Ok(None),
        other => other.map(Some),
    }
}
