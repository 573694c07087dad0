//! Pulls from an OCI registry.

mod cosign;
mod transport;

use regex::Regex;
use reqwest::header::LINK;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use self::cosign::{Policy, Verifier};
use self::transport::Transport;
use super::{Access, FetchError, Range};
use crate::api::OciRef;
use crate::outbound::Reply;

const LARGEST_LAYER: usize = 128 << 20;
/// Of a manifest, and of a page of tags.
const LARGEST_DOCUMENT: usize = 16 << 20;
const TAGS_IN_A_PAGE: usize = 1000;
const MOST_PAGES: usize = 500;

/// One repository of a registry.
pub struct Registry {
    transport: Transport,
    /// The host and the path.
    name: String,
}

/// What a reference leads to now.
pub struct Found {
    pub tag: Option<String>,
    /// Of the manifest.
    pub digest: String,
}

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    /// If it is an index.
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Found {
    pub fn revision(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.digest.clone(), |tag| format!("{tag}@{}", self.digest))
    }
}

/// The host and the path of an `oci://` URL.
pub fn split_url(url: &str) -> Result<(&str, &str), FetchError> {
    let invalid = |why: &str| Err(FetchError::Invalid(format!("the URL {why}")));
    let Some(rest) = url.trim().strip_prefix("oci://") else { return invalid("must begin with oci://") };
    let (host, path) = rest.trim_end_matches('/').split_once('/').unwrap_or((rest.trim_end_matches('/'), ""));
    if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:[]".contains(c)) {
        return invalid("needs a host, and credentials belong in a Secret");
    }
    if !path.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-._/".contains(c)) || path.contains("..")
    {
        return invalid("may have only a-z, 0-9 and -._/ in its path; a tag or a digest belongs in spec.ref");
    }
    Ok((host, path))
}

impl Registry {
    pub async fn open(url: &str, access: &Access) -> Result<Self, FetchError> {
        let (host, repository) = split_url(url)?;
        if repository.is_empty() {
            return Err(FetchError::Invalid("the URL needs a repository after the host".into()));
        }
        Ok(Self { transport: Transport::open(host, repository, access).await?, name: format!("{host}/{repository}") })
    }

    fn explain(&self, error: FetchError) -> FetchError {
        self.transport.access.explain(&format!("could not pull oci://{}", self.name), error)
    }

    pub async fn find(&self, wanted: &OciRef) -> Result<Found, FetchError> {
        let found = async {
            let tag = match (&wanted.digest, &wanted.semver) {
                (Some(digest), _) => {
                    self.digest_of(digest).await?;
                    return Ok(Found { tag: None, digest: digest.clone() });
                }
                (None, Some(range)) => self.highest_tag(range, wanted.semver_filter.as_deref()).await?,
                (None, None) => wanted.tag.as_deref().unwrap_or("latest").replace('+', "_"),
            };
            Ok(Found { digest: self.digest_of(&tag).await?, tag: Some(tag) })
        };
        found.await.map_err(|error| self.explain(error))
    }

    /// Docker Hub counts a `GET` as a pull, and not a `HEAD`.
    async fn digest_of(&self, reference: &str) -> Result<String, FetchError> {
        let (url, missing) = (self.transport.url(["manifests", reference]), format!("it has no {reference}"));
        let head = self.transport.send(Method::HEAD, url.clone(), 0).await?;
        if ![StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED].contains(&head.status) {
            let head = transport::succeeded(head, &missing)?;
            let named = head.headers.get("docker-content-digest").and_then(|digest| digest.to_str().ok());
            if let Some(digest) = named.filter(|digest| is_digest(digest)) {
                return Ok(digest.to_owned());
            }
        }
        Ok(digest(&self.transport.get(url, LARGEST_DOCUMENT, &missing).await?.body))
    }

    async fn highest_tag(&self, range: &str, filter: Option<&str>) -> Result<String, FetchError> {
        let parsed = Range::parse(range).map_err(FetchError::Invalid)?;
        let filter = filter.map(Regex::new).transpose();
        let filter = filter.map_err(|error| FetchError::Invalid(format!("spec.ref.semverFilter: {error}")))?;
        let mut url = self.transport.url(["tags", "list"]);
        url.set_query(Some(&format!("n={TAGS_IN_A_PAGE}")));
        let mut best = None::<String>;
        for _ in 0..MOST_PAGES {
            #[derive(Deserialize)]
            struct Page {
                tags: Option<Vec<String>>,
            }
            let reply =
                self.transport.get(url.clone(), LARGEST_DOCUMENT, "the registry has no such repository").await?;
            let tags = parse::<Page>(&reply.body, "list of tags")?.tags.unwrap_or_default();
            let wanted = tags.iter().filter(|tag| filter.as_ref().is_none_or(|filter| filter.is_match(tag)));
            best = parsed.highest_tag(wanted.chain(&best).map(String::as_str)).map(str::to_owned);
            // Its `last` may be a token of the registry's own, as in ECR.
            let Some(next) = next_page(&reply) else {
                return best.ok_or_else(|| FetchError::NotFound(format!("it has no tag in the range {range:?}")));
            };
            url =
                url.join(next).map_err(|_| FetchError::Failed("the link to its next page of tags is no URL".into()))?;
        }
        Err(FetchError::Failed(format!("it has more than {MOST_PAGES} pages of tags; name a tag")))
    }

    /// `kind` is `manifests` or `blobs`. What comes has that digest.
    async fn content(&self, kind: &str, wanted: &str, largest: usize) -> Result<Vec<u8>, FetchError> {
        if !is_digest(wanted) {
            return Err(FetchError::Failed("its manifest has a digest that is not SHA-256".into()));
        }
        let reply =
            self.transport.get(self.transport.url([kind, wanted]), largest, &format!("it has no {wanted}")).await?;
        if digest(&reply.body) != wanted {
            return Err(FetchError::Failed(format!("what the registry gives for {wanted} has another digest")));
        }
        Ok(reply.body)
    }

    async fn layers(&self, digest: &str) -> Result<Vec<Descriptor>, FetchError> {
        let read =
            async |digest| parse::<Manifest>(&self.content("manifests", digest, LARGEST_DOCUMENT).await?, "manifest");
        let Manifest { layers, manifests } = read(digest).await?;
        let manifests = manifests.unwrap_or_default();
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let is_own = |platform: &Platform| platform.os == "linux" && platform.architecture == architecture;
        match manifests.iter().find(|one| one.platform.as_ref().is_some_and(is_own)).or(manifests.first()) {
            Some(chosen) => Ok(read(&chosen.digest).await?.layers.unwrap_or_default()),
            None => Ok(layers.unwrap_or_default()),
        }
    }

    /// The first layer, or the first of a media type. It is pulled by the digest that was found, and never by the tag.
    pub async fn layer(&self, found: &Found, media_type: Option<&str>) -> Result<Vec<u8>, FetchError> {
        let pulled = async {
            let layers = self.layers(&found.digest).await?;
            let layer = layers.iter().find(|layer| media_type.is_none_or(|wanted| layer.media_type == wanted));
            let of_type = media_type.map(|wanted| format!(" of type {wanted}")).unwrap_or_default();
            let layer =
                layer.ok_or_else(|| FetchError::NotFound(format!("{} has no layer{of_type}", found.revision())))?;
            if layer.size > LARGEST_LAYER as u64 {
                return Err(FetchError::Failed("the layer is above the limit of 128 MiB".into()));
            }
            self.content("blobs", &layer.digest, LARGEST_LAYER).await
        };
        pulled.await.map_err(|error| self.explain(error))
    }
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn parse<T: DeserializeOwned>(body: &[u8], what: &str) -> Result<T, FetchError> {
    serde_json::from_slice(body).map_err(|_| FetchError::Failed(format!("the registry's {what} cannot be read")))
}

/// From a header such as `</v2/a/tags/list?last=b>; rel="next"`.
fn next_page(reply: &Reply) -> Option<&str> {
    let links = reply.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = links.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("next")).map(|(target, _)| target)
}
