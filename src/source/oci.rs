//! Pulls from an OCI registry.

use std::collections::BTreeSet;
use std::io::Cursor;

use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as OciError, OciErrorCode};
use oci_client::manifest::OciDescriptor;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use regex::Regex;

use super::{Access, FetchError, Range};
use crate::api::OciRef;
use crate::outbound;
use crate::process::blocking;

const LARGEST_LAYER: usize = 128 << 20;
const TAGS_IN_A_PAGE: usize = 1000;
const MOST_PAGES: usize = 200;

/// One repository of a registry.
pub struct Registry {
    client: Client,
    auth: RegistryAuth,
    access: Access,
    host: String,
    repository: String,
}

/// What a reference leads to now.
pub struct Found {
    pub tag: Option<String>,
    /// Of the manifest.
    pub digest: String,
    layers: Vec<OciDescriptor>,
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
        let bundle = access.authority.iter().flat_map(|pem| pem.split_inclusive("-----END CERTIFICATE-----"));
        let certificate = |pem: &str| Certificate { encoding: CertificateEncoding::Pem, data: pem.into() };
        let extra_root_certificates = bundle.filter(|pem| !pem.trim().is_empty()).map(certificate).collect();
        let is_plain =
            access.is_insecure && !outbound::speaks_tls(format!("https://{host}/v2/"), access.proxy.clone()).await;
        let proxy = access.proxy.as_ref().map(ToString::to_string);
        let user_agent = concat!("moorline/", env!("CARGO_PKG_VERSION"));
        let config = ClientConfig {
            protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            accept_invalid_certificates: access.is_insecure && access.authority.is_none(),
            http_proxy: proxy.clone(),
            https_proxy: proxy,
            extra_root_certificates,
            user_agent,
            ..ClientConfig::default()
        };
        let client = blocking(move || Client::try_from(config)).await;
        Ok(Self {
            client: client.map_err(|_| FetchError::Authentication("ca.crt is not a PEM certificate".into()))?,
            auth: access
                .login
                .clone()
                .map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password)),
            access: access.clone(),
            host: host.to_owned(),
            repository: repository.to_owned(),
        })
    }

    fn tagged(&self, tag: &str) -> Reference {
        Reference::with_tag(self.host.clone(), self.repository.clone(), tag.to_owned())
    }

    fn explain(&self, error: FetchError) -> FetchError {
        self.access.explain(&format!("could not pull oci://{}/{}", self.host, self.repository), error)
    }

    pub async fn find(&self, wanted: &OciRef) -> Result<Found, FetchError> {
        let found = async {
            let tag = match (&wanted.digest, &wanted.semver) {
                (Some(_), _) => None,
                (None, Some(range)) => Some(self.highest_tag(range, wanted.semver_filter.as_deref()).await?),
                (None, None) => Some(wanted.tag.as_deref().unwrap_or("latest").replace('+', "_")),
            };
            let mut reference = self.tagged(tag.as_deref().unwrap_or_default());
            if let Some(digest) = &wanted.digest {
                reference = reference.clone_with_digest(digest.clone());
            }
            let (manifest, digest) =
                self.client.pull_image_manifest(&reference, &self.auth).await.map_err(|error| {
                    let name = tag.as_ref().or(wanted.digest.as_ref());
                    classify(error, &format!("it has no {}", name.map_or("", String::as_str)))
                })?;
            Ok(Found { tag, digest, layers: manifest.layers })
        };
        found.await.map_err(|error| self.explain(error))
    }

    async fn highest_tag(&self, range: &str, filter: Option<&str>) -> Result<String, FetchError> {
        let parsed = Range::parse(range).map_err(FetchError::Invalid)?;
        let filter = filter.map(Regex::new).transpose();
        let filter = filter.map_err(|error| FetchError::Invalid(format!("spec.ref.semverFilter: {error}")))?;
        let (mut tags, mut last, reference) = (BTreeSet::new(), None::<String>, self.tagged("latest"));
        // A registry may give fewer than were asked for, or all of them every time.
        for _ in 0..MOST_PAGES {
            let page = self.client.list_tags(&reference, &self.auth, Some(TAGS_IN_A_PAGE), last.as_deref()).await;
            let page = page.map_err(|error| classify(error, "the registry has no such repository"))?.tags;
            let known = tags.len();
            last = page.last().cloned();
            tags.extend(page);
            if tags.len() == known {
                let candidates =
                    tags.into_iter().filter(|tag| filter.as_ref().is_none_or(|filter| filter.is_match(tag)));
                let none = || FetchError::NotFound(format!("it has no tag in the range {range:?}"));
                return parsed.highest(candidates, String::as_str).ok_or_else(none);
            }
        }
        Err(FetchError::Failed(format!("it has more than {MOST_PAGES} pages of tags; name a tag")))
    }

    /// The first layer, or the first of a media type. Its digest is verified.
    pub async fn layer(&self, found: &Found, media_type: Option<&str>) -> Result<Vec<u8>, FetchError> {
        let pulled = async {
            let layer = found.layers.iter().find(|layer| media_type.is_none_or(|wanted| layer.media_type == wanted));
            let of_type = media_type.map(|wanted| format!(" of type {wanted}")).unwrap_or_default();
            let layer =
                layer.ok_or_else(|| FetchError::NotFound(format!("{} has no layer{of_type}", found.revision())))?;
            let size = usize::try_from(layer.size).ok().filter(|size| *size <= LARGEST_LAYER);
            let mut bytes =
                vec![0; size.ok_or_else(|| FetchError::Failed("the layer is above the limit of 128 MiB".into()))?];
            // By digest alone: the descriptor may name other URLs. A slice refuses more than was announced.
            let mut sink = Cursor::new(bytes.as_mut_slice());
            let pull = self.client.pull_blob(&self.tagged("latest"), layer.digest.as_str(), &mut sink).await;
            pull.map_err(|error| classify(error, "its layer is missing"))?;
            Ok(bytes)
        };
        pulled.await.map_err(|error| self.explain(error))
    }
}

fn classify(error: OciError, missing: &str) -> FetchError {
    let refused = || FetchError::Authentication("the registry wants other credentials; see spec.secretRef".into());
    match error {
        OciError::AuthenticationFailure(_)
        | OciError::UnauthorizedError { .. }
        | OciError::ServerError { code: 403, .. } => refused(),
        OciError::ImageManifestNotFoundError(_) | OciError::ServerError { code: 404, .. } => {
            FetchError::NotFound(missing.into())
        }
        OciError::ServerError { code, .. } => FetchError::Failed(format!("the registry answers {code}")),
        OciError::RegistryError { envelope, .. } => match envelope.errors.first().map(|first| &first.code) {
            Some(OciErrorCode::Denied | OciErrorCode::Unauthorized) => refused(),
            Some(
                OciErrorCode::ManifestUnknown
                | OciErrorCode::NameUnknown
                | OciErrorCode::BlobUnknown
                | OciErrorCode::NotFound,
            ) => FetchError::NotFound(missing.into()),
            _ => FetchError::Failed(envelope.to_string()),
        },
        OciError::RegistryTokenDecodeError(_) => FetchError::Failed("the registry's token cannot be read".into()),
        OciError::RequestError(error) => match outbound::cause(error) {
            why if why.contains("wrong version number") || why.contains("packet length too long") => {
                FetchError::Failed("the registry does not speak TLS; spec.insecure allows plain HTTP".into())
            }
            why => FetchError::Failed(why),
        },
        other => FetchError::Failed(other.to_string()),
    }
}
