//! Requests to one repository of a registry: signing in, and redirects.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, AUTHORIZATION, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use url::Url;

use crate::outbound::{self, Reply};
use crate::source::{Access, FetchError};

const MOST_REDIRECTS: usize = 10;
/// If a registry that refuses for its rate does not say how long to wait, and the most that it can ask for.
const PAUSE: Duration = Duration::from_mins(5);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, */*";

pub struct Transport {
    pub access: Access,
    client: Client,
    base: Url,
    repository: String,
    /// The header, once the registry has asked for one.
    authorization: Mutex<Option<String>>,
}

impl Transport {
    pub async fn open(host: &str, repository: &str, access: &Access) -> Result<Self, FetchError> {
        let is_docker_hub = ["docker.io", "index.docker.io"].contains(&host);
        let host = if is_docker_hub { "registry-1.docker.io" } else { host };
        let library = if is_docker_hub && !repository.contains('/') { "library/" } else { "" };
        let is_plain =
            access.is_insecure && !outbound::speaks_tls(format!("https://{host}/v2/"), access.proxy.clone()).await;
        let base = Url::parse(&format!("{}://{host}/v2/", if is_plain { "http" } else { "https" }));
        let client = outbound::client_with(outbound::Options {
            proxy: access.proxy.clone(),
            authority: access.authority.clone(),
            takes_any_certificate: access.takes_any_certificate(),
            timeout: None,
        });
        Ok(Self {
            base: base.map_err(|error| FetchError::Invalid(format!("the URL's host is not valid: {error}")))?,
            client: client.await.map_err(FetchError::Authentication)?,
            access: access.clone(),
            repository: format!("{library}{repository}"),
            authorization: Mutex::default(),
        })
    }

    pub fn is_plain(&self) -> bool {
        self.base.scheme() == "http"
    }

    pub fn url(&self, within: [&str; 2]) -> Url {
        outbound::below(&self.base, self.repository.split('/').chain(within))
    }

    /// `missing` is what a 404 means.
    pub async fn get(&self, url: Url, largest: usize, missing: &str) -> Result<Reply, FetchError> {
        let reply = succeeded(self.send(Method::GET, url, largest + 1).await?, missing)?;
        if reply.body.len() > largest {
            return Err(FetchError::Failed(format!(
                "the registry's reply is above the limit of {} MiB",
                largest >> 20
            )));
        }
        Ok(reply)
    }

    /// Only the registry itself gets the credentials, and only it may ask for them.
    pub async fn send(&self, method: Method, mut url: Url, longest: usize) -> Result<Reply, FetchError> {
        let mut has_signed_in = false;
        for _ in 0..MOST_REDIRECTS {
            if url.scheme() != "https" && !self.is_plain() {
                return Err(FetchError::Failed("it leads on to plain HTTP".into()));
            }
            let is_own = url.origin() == self.base.origin();
            let mut request = self.client.request(method.clone(), url.clone()).header(ACCEPT, MANIFESTS);
            if let Some(value) = self.authorization.lock().as_ref().filter(|_| is_own) {
                request = request.header(AUTHORIZATION, value);
            }
            let reply = outbound::send_for(request, longest).await.map_err(unreachable)?;
            let next = reply.headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            if let Some(next) = next.filter(|_| reply.status.is_redirection()) {
                url = next;
            } else if reply.status == StatusCode::UNAUTHORIZED && is_own && !has_signed_in {
                let answer = self.answer(&reply).await?;
                (*self.authorization.lock(), has_signed_in) = (Some(answer), true);
            } else {
                return Ok(reply);
            }
        }
        Err(FetchError::Failed("it redirects too often".into()))
    }

    /// The header that a 401 asks for.
    async fn answer(&self, refusal: &Reply) -> Result<String, FetchError> {
        let login = self.access.login.as_ref();
        let basic =
            login.map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
        let Some(realm) = self.token_server(refusal) else { return basic.ok_or_else(refused) };
        if realm.scheme() != "https" && !self.is_plain() {
            return Err(FetchError::Failed("the registry's token server does not speak TLS".into()));
        }
        let request =
            basic.into_iter().fold(self.client.get(realm), |request, basic| request.header(AUTHORIZATION, basic));
        let at_token_server = |why: String| format!("its token server fails: {why}");
        let reply = outbound::send(request).await.map_err(|why| FetchError::Failed(at_token_server(why)))?;
        match reply.status {
            StatusCode::OK => {}
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Err(refused()),
            status => return Err(failure(&reply, at_token_server(format!("it answers {status}")))),
        }
        let reply: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let token =
            ["token", "access_token"].iter().find_map(|name| reply[name].as_str().filter(|token| !token.is_empty()));
        Ok(format!("Bearer {}", token.ok_or_else(|| FetchError::Failed("the registry's token cannot be read".into()))?))
    }

    /// With the query for a token. `None` if the registry takes a password itself.
    fn token_server(&self, refusal: &Reply) -> Option<Url> {
        let headers = refusal.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = headers.flat_map(http_auth::ChallengeParser::new).flatten();
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let mut url = Url::parse(&parameter("realm")?).ok()?;
        let scope = parameter("scope").unwrap_or_else(|| format!("repository:{}:pull", self.repository));
        url.query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter("service").map(|name| ("service", name)));
        Some(url)
    }
}

fn refused() -> FetchError {
    FetchError::Authentication("the registry wants other credentials; see spec.secretRef or spec.provider".into())
}

fn unreachable(why: String) -> FetchError {
    if why.contains("wrong version number") || why.contains("packet length too long") {
        return FetchError::Failed("the registry does not speak TLS; spec.insecure allows plain HTTP".into());
    }
    FetchError::Failed(why)
}

fn failure(reply: &Reply, why: String) -> FetchError {
    if reply.status != StatusCode::TOO_MANY_REQUESTS {
        return FetchError::Failed(why);
    }
    FetchError::Limited(why, reply.retry_after.unwrap_or(PAUSE).clamp(Duration::from_secs(1), LONGEST_PAUSE))
}

pub fn succeeded(reply: Reply, missing: &str) -> Result<Reply, FetchError> {
    match reply.status {
        StatusCode::OK => Ok(reply),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(refused()),
        StatusCode::NOT_FOUND => Err(FetchError::NotFound(missing.into())),
        status => {
            let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            let said = body["errors"][0]["message"].as_str().map(|said| format!(": {said}")).unwrap_or_default();
            Err(failure(&reply, format!("the registry answers {status}{said}")))
        }
    }
}
