//! The identity provider that people sign in with.

use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;
use url::{Host, Url};

use super::Result;
use crate::outbound;
use crate::server::oidc;

#[derive(Args, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "OpenID Connect")]
pub struct OidcFlags {
    /// Let people sign in at this provider. It needs --oidc-client-id and --external-url
    #[arg(long = "oidc-issuer", env = "MOORLINE_OIDC_ISSUER", value_name = "URL")]
    issuer: Option<String>,
    /// The daemon's client id at the provider
    #[arg(long = "oidc-client-id", env = "MOORLINE_OIDC_CLIENT_ID", value_name = "ID")]
    client_id: Option<String>,
    /// A file with its secret, unless it is a public client
    #[arg(long = "oidc-client-secret-file", env = "MOORLINE_OIDC_CLIENT_SECRET_FILE", value_name = "FILE")]
    pub client_secret_file: Option<PathBuf>,
    /// A private certificate authority for the provider, in PEM
    #[arg(long = "oidc-ca-file", env = "MOORLINE_OIDC_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The scopes to ask for beside openid [default: email,profile,groups]
    #[arg(long = "oidc-scopes", env = "MOORLINE_OIDC_SCOPES", value_delimiter = ',', value_name = "SCOPE")]
    scopes: Option<Vec<String>>,
    /// The claim that names the user [default: email]
    #[arg(long = "oidc-username-claim", env = "MOORLINE_OIDC_USERNAME_CLAIM", value_name = "CLAIM")]
    username_claim: Option<String>,
    /// The claim that lists their groups [default: groups]
    #[arg(long = "oidc-groups-claim", env = "MOORLINE_OIDC_GROUPS_CLAIM", value_name = "CLAIM")]
    groups_claim: Option<String>,
    /// What to put before each user and group, so that none passes for one of the cluster's own [default: oidc:]
    #[arg(long = "oidc-prefix", env = "MOORLINE_OIDC_PREFIX", value_name = "TEXT")]
    prefix: Option<String>,
}

/// A URL that a token may be sent to.
pub fn safe_url(name: &str, text: &str) -> Result<Url> {
    let url = outbound::parse_url(text).map_err(|why| format!("{name} {why}"))?;
    let is_here = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if url.scheme() == "https" || is_here {
        Ok(url)
    } else {
        Err(format!("{name} must begin with https://, unless it is on this machine").into())
    }
}

impl OidcFlags {
    pub fn or(self, file: Self) -> Self {
        Self {
            issuer: self.issuer.or(file.issuer),
            client_id: self.client_id.or(file.client_id),
            client_secret_file: self.client_secret_file.or(file.client_secret_file),
            ca_file: self.ca_file.or(file.ca_file),
            scopes: self.scopes.or(file.scopes),
            username_claim: self.username_claim.or(file.username_claim),
            groups_claim: self.groups_claim.or(file.groups_claim),
            prefix: self.prefix.or(file.prefix),
        }
    }

    pub fn into_settings(self, external_url: Option<&Url>) -> Result<Option<oidc::Settings>> {
        let (issuer, client_id, external_url) = match (self.issuer, self.client_id, external_url) {
            (None, None, _) => return Ok(None),
            (Some(issuer), Some(id), Some(url)) => (issuer, id, url.clone()),
            _ => return Err("--oidc-issuer, --oidc-client-id and --external-url go together".into()),
        };
        safe_url("--oidc-issuer", &issuer)?;
        let read = |flag: &str, file: Option<PathBuf>| file.map(|file| read_trimmed(flag, &file)).transpose();
        Ok(Some(oidc::Settings {
            issuer,
            client_id,
            client_secret: read("oidc-client-secret-file", self.client_secret_file)?,
            authority: read("oidc-ca-file", self.ca_file)?,
            scopes: self.scopes.unwrap_or_else(|| ["email", "profile", "groups"].map(str::to_owned).into()),
            username_claim: self.username_claim.unwrap_or("email".into()),
            groups_claim: self.groups_claim.unwrap_or("groups".into()),
            prefix: self.prefix.unwrap_or("oidc:".into()),
            external_url,
        }))
    }
}

/// The text of the file that `--flag` names.
pub fn read_trimmed(flag: &str, path: &std::path::Path) -> Result<String> {
    let unusable = |why: &dyn std::fmt::Display| format!("--{flag} {}: {why}", path.display());
    let text = std::fs::read_to_string(path).map_err(|error| unusable(&error))?.trim().to_owned();
    if text.is_empty() { Err(unusable(&"it is empty").into()) } else { Ok(text) }
}
