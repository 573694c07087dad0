//! Finds and downloads charts, from a repository with an index or from a registry.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, DATE, ETAG, HeaderMap, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH,
    LAST_MODIFIED, LOCATION,
};
use reqwest::{Client, StatusCode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::oci::{Found, Registry, Verifier};
use super::versions::is_exact;
use super::{Access, FetchError, Range};
use crate::api::OciRef;
use crate::outbound::{self, Reply};
use crate::process::blocking;

const LARGEST_DOWNLOAD: usize = 128 << 20;
const MOST_REDIRECTS: usize = 10;
const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

/// As much of a chart's entry in an index as it takes to get it.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Listing {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

/// By the chart's name.
pub type Index = BTreeMap<String, Option<Vec<Option<Listing>>>>;

/// A version of a chart that can be downloaded.
pub struct Offer {
    /// Stands for its content.
    pub identity: String,
    place: Place,
}

enum Place {
    Web { url: Url, digest: Option<String> },
    Registry(Box<(Registry, Found)>),
}

impl Offer {
    pub async fn verify(&self, verifier: &Verifier) -> Result<(), FetchError> {
        match &self.place {
            Place::Registry(place) => verifier.verify(&place.0, &place.1).await,
            Place::Web { .. } => {
                Err(FetchError::Invalid("spec.chart.spec.verify needs a chart in an OCI registry".into()))
            }
        }
    }
}

pub struct IndexFile {
    pub content: Vec<u8>,
    /// The headers that ask for it only if it has changed.
    pub conditions: HeaderMap,
}

pub struct Repository {
    pub url: String,
    pub access: Access,
    pub timeout: Duration,
}

impl Repository {
    pub fn is_registry(&self) -> bool {
        is_registry(&self.url)
    }

    fn base(&self) -> Result<Url, FetchError> {
        let url = outbound::parse_url(&self.url);
        let url = url.map_err(|_| FetchError::Invalid("the URL must begin with https://, http:// or oci://".into()))?;
        if url.password().is_some() || !url.username().is_empty() {
            return Err(FetchError::Invalid("credentials belong in a Secret, not in the URL".into()));
        }
        Ok(outbound::below(&url, ["index.yaml"]))
    }

    /// `None` if it is still the one that gave those `conditions`.
    pub async fn index_file(&self, mut conditions: HeaderMap) -> Result<Option<IndexFile>, FetchError> {
        conditions.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let Reply { status, headers, body, .. } = self.get(self.base()?, conditions).await?;
        if status == StatusCode::NOT_MODIFIED {
            return Ok(None);
        }
        // A date counts in seconds, so it serves only where there is no tag.
        let tag = headers.get(ETAG).map(|tag| (IF_NONE_MATCH, tag.clone()));
        let date = headers.get(LAST_MODIFIED).filter(|date| Some(*date) != headers.get(DATE));
        let conditions = HeaderMap::from_iter(tag.or(date.map(|date| (IF_MODIFIED_SINCE, date.clone()))));
        let is_packed = headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
        let content = if is_packed { blocking(move || unpack(&body)).await? } else { body };
        Ok(Some(IndexFile { content, conditions }))
    }

    /// The highest version in `range`. `listings` are the chart's in the index, if that is at hand.
    pub async fn offer(&self, name: &str, range: &str, listings: Option<Vec<Listing>>) -> Result<Offer, FetchError> {
        let parsed = Range::parse(range).map_err(|why| FetchError::Invalid(format!("the version of {name}: {why}")))?;
        if self.is_registry() {
            return self.in_time(self.offer_in_registry(name, range)).await;
        }
        let listings = match listings {
            Some(listings) => listings,
            None => {
                let file = self.index_file(HeaderMap::new()).await?.map(|file| file.content).unwrap_or_default();
                listed(blocking(move || parse_index(&file)).await?.remove(name).flatten())
            }
        };
        let missing = if listings.is_empty() {
            format!("the repository has no chart {name:?}")
        } else {
            format!("the repository has no version of {name} in the range {range:?}")
        };
        let best = parsed.highest(listings, |listing| listing.version.as_deref().unwrap_or_default());
        let Listing { version, urls, digest } = best.ok_or(FetchError::NotFound(missing))?;
        let (version, digest, base) =
            (version.unwrap_or_default(), digest.filter(|digest| !digest.is_empty()), self.base()?);
        let address = urls.into_iter().flatten().next().unwrap_or_default();
        // Some indexes only point into a registry.
        if let Some((repository, tag)) = address.rsplit_once(':').filter(|_| address.starts_with("oci://")) {
            let login = self.access.login.clone().filter(|_| self.access.pass_credentials);
            let registry = Registry::open(repository, &Access { login, ..self.access.clone() }).await?;
            let found = self.in_time(registry.find(&OciRef { tag: Some(tag.to_owned()), ..OciRef::default() })).await?;
            return Ok(Offer { identity: found.digest.clone(), place: Place::Registry((registry, found).into()) });
        }
        let url = base.join(&address).ok().filter(|_| !address.is_empty());
        let mut url = url.ok_or_else(|| FetchError::Failed(format!("the index has no URL for {name} {version}")))?;
        if url.origin() == base.origin() && url.query().is_none() {
            url.set_query(base.query());
        }
        let identity = digest.clone().unwrap_or_else(|| format!("{name} {version}"));
        Ok(Offer { identity, place: Place::Web { url, digest } })
    }

    async fn offer_in_registry(&self, name: &str, range: &str) -> Result<Offer, FetchError> {
        let registry =
            Registry::open(&format!("{}/{name}", self.url.trim().trim_end_matches('/')), &self.access).await?;
        // One version needs no list of them all, unless its tag is spelt otherwise.
        let exact = if is_exact(range) {
            Some(registry.find(&OciRef { tag: Some(range.to_owned()), ..OciRef::default() }).await)
        } else {
            None
        };
        let found = match exact {
            None | Some(Err(FetchError::NotFound(_))) => {
                registry.find(&OciRef { semver: Some(range.to_owned()), ..OciRef::default() }).await?
            }
            Some(found) => found?,
        };
        Ok(Offer { identity: found.digest.clone(), place: Place::Registry((registry, found).into()) })
    }

    /// The chart's archive.
    pub async fn download(&self, offer: &Offer) -> Result<Vec<u8>, FetchError> {
        match &offer.place {
            Place::Registry(place) => self.in_time(place.0.layer(&place.1, Some(CHART_LAYER))).await,
            Place::Web { url, digest } => {
                let archive = self.get(url.clone(), HeaderMap::new()).await?.body;
                let is_right =
                    |digest: &String| digest.trim_start_matches("sha256:") == hex::encode(Sha256::digest(&archive));
                if digest.as_ref().is_none_or(is_right) {
                    return Ok(archive);
                }
                Err(FetchError::Failed(format!("{} does not have the digest that the index gives", shown(url))))
            }
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, FetchError>>) -> Result<T, FetchError> {
        let late = |_| FetchError::Failed(format!("the repository did not answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout, work).await.map_err(late)?
    }

    async fn get(&self, url: Url, headers: HeaderMap) -> Result<Reply, FetchError> {
        let client = outbound::client_by(self.access.proxy.clone(), self.access.authority.clone(), self.timeout)
            .await
            .map_err(FetchError::Authentication)?;
        let fetched = self.in_time(self.follow(&client, url.clone(), headers)).await;
        fetched.map_err(|error| self.access.explain(&format!("could not get {}", shown(&url)), error))
    }

    /// Redirects are followed here, so that each hop gets the login only if it may.
    async fn follow(&self, client: &Client, mut url: Url, headers: HeaderMap) -> Result<Reply, FetchError> {
        let home = self.base()?.origin();
        for hop in 0..MOST_REDIRECTS {
            let is_trusted = url.origin() == home || hop == 0 && self.access.pass_credentials;
            let mut request = client.get(url.clone()).headers(headers.clone());
            if let Some((user, password)) = self.access.login.as_ref().filter(|_| is_trusted) {
                request = request.basic_auth(user, Some(password));
            }
            let reply = outbound::send_for(request, LARGEST_DOWNLOAD + 1).await.map_err(FetchError::Failed)?;
            let status = reply.status;
            let next = reply.headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match (status, next) {
                (_, Some(next)) if status.is_redirection() && (next.scheme() == "https" || url.scheme() == "http") => {
                    url = next
                }
                (StatusCode::OK, _) if reply.body.len() > LARGEST_DOWNLOAD => return Err(too_large()),
                (StatusCode::OK, _) => return Ok(reply),
                (StatusCode::NOT_MODIFIED, _)
                    if headers.contains_key(IF_NONE_MATCH) || headers.contains_key(IF_MODIFIED_SINCE) =>
                {
                    return Ok(reply);
                }
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                    let setting = if is_trusted { "secretRef" } else { "passCredentials" };
                    return Err(FetchError::Authentication(format!(
                        "the server answers {status}; see the repository's spec.{setting}"
                    )));
                }
                _ => return Err(FetchError::Failed(format!("the server answers {status}"))),
            }
        }
        Err(FetchError::Failed("it redirects too often".into()))
    }
}

fn too_large() -> FetchError {
    FetchError::Failed("it is above the limit of 128 MiB".into())
}

/// Blocks.
fn unpack(packed: &[u8]) -> Result<Vec<u8>, FetchError> {
    let mut content = Vec::new();
    let read = MultiGzDecoder::new(packed).take(LARGEST_DOWNLOAD as u64 + 1).read_to_end(&mut content);
    let size = read.map_err(|error| FetchError::Failed(format!("index.yaml cannot be unpacked: {error}")))?;
    if size > LARGEST_DOWNLOAD { Err(too_large()) } else { Ok(content) }
}

pub fn is_registry(url: &str) -> bool {
    url.trim().starts_with("oci://")
}

/// A query may be a token.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub fn listed(entries: Option<Vec<Option<Listing>>>) -> Vec<Listing> {
    entries.into_iter().flatten().flatten().collect()
}

/// Blocks. An index can have tens of megabytes, so only what is needed of it is kept.
pub fn parse_index(file: &[u8]) -> Result<Index, FetchError> {
    #[derive(Deserialize)]
    struct File {
        entries: Option<Index>,
        #[serde(rename = "apiVersion")]
        _api_version: String,
    }
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::FirstWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_events: LARGEST_DOWNLOAD,
            max_nodes: LARGEST_DOWNLOAD,
            max_total_scalar_bytes: 2 * LARGEST_DOWNLOAD,
        },
    };
    let parsed: Result<File, _> = serde_saphyr::from_slice_with_options(file, options);
    // The parser's own words could quote whatever the address serves.
    let place =
        |error: serde_saphyr::Error| error.location().map(|at| format!(" (line {})", at.line())).unwrap_or_default();
    let refuse =
        |error| FetchError::Failed(format!("index.yaml is not the index of a chart repository{}", place(error)));
    Ok(parsed.map_err(refuse)?.entries.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_may_have_odd_entries_but_must_be_an_index() {
        let text = "apiVersion: v1\nentries:\n  a:\n  - {version: 1.10, urls: [a.tgz], appVersion: 1234e567, digest: 1234e567}\n  -\n  b:\n";
        let mut index = parse_index(text.as_bytes()).unwrap();
        let versions: Vec<_> = listed(index.remove("a").flatten()).into_iter().map(|listing| listing.version).collect();
        assert_eq!(versions, [Some("1.10".to_owned())]);
        assert!(["<html>sign in</html>", "token: abc", ""].iter().all(|text| parse_index(text.as_bytes()).is_err()));
    }
}
