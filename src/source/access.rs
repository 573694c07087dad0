//! How to get into a registry or a chart repository, and why that may fail.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::plan::{Masker, truncate};

#[derive(Clone, Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Authentication(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
    /// The server asks for a pause.
    #[error("{0}")]
    Limited(String, Duration),
    #[error("{0}")]
    Unverified(String),
}

impl FetchError {
    pub(super) fn map(self, edit: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Invalid(why) => Self::Invalid(edit(why)),
            Self::Authentication(why) => Self::Authentication(edit(why)),
            Self::NotFound(why) => Self::NotFound(edit(why)),
            Self::Failed(why) => Self::Failed(edit(why)),
            Self::Limited(why, wait) => Self::Limited(edit(why), wait),
            Self::Unverified(why) => Self::Unverified(edit(why)),
        }
    }
}

#[derive(Clone, Default)]
pub struct Access {
    /// User and password.
    pub login: Option<(String, String)>,
    /// PEM.
    pub authority: Option<String>,
    /// A registry may speak plain HTTP, or have any certificate.
    pub is_insecure: bool,
    pub proxy: Option<url::Url>,
    /// Send the login to any host that an index names.
    pub pass_credentials: bool,
}

impl Access {
    pub(super) fn takes_any_certificate(&self) -> bool {
        self.is_insecure && self.authority.is_none()
    }

    /// The login for `url` among a Secret's keys. `None` if the Secret has only a certificate.
    pub fn login_in(keys: &BTreeMap<String, String>, url: &str) -> Result<Option<(String, String)>, String> {
        let line = |key: &str| keys.get(key).map(|text| text.trim_end_matches(['\r', '\n']).to_owned());
        if let Some(config) = keys.get(".dockerconfigjson") {
            let config: Value = serde_json::from_str(config).map_err(|_| "its .dockerconfigjson is not JSON")?;
            let entries = config["auths"].as_object().into_iter().flatten();
            let mut logins = entries
                .filter(|(server, _)| host_of(server) == host_of(url))
                .filter_map(|(_, entry)| docker_login(entry));
            return logins
                .next()
                .map(Some)
                .ok_or_else(|| format!("its .dockerconfigjson has no login for {}", host_of(url)));
        }
        match (line("username"), line("password")) {
            (Some(user), Some(password)) => Ok(Some((user, password))),
            (None, None) if keys.contains_key("ca.crt") => Ok(None),
            _ => Err("it needs username and password, or .dockerconfigjson".into()),
        }
    }

    /// Puts `what` before the cause, in which a server may have echoed what it was sent.
    pub(super) fn explain(&self, what: &str, error: FetchError) -> FetchError {
        let secrets = self.login.iter().flat_map(|(user, password)| [password.clone(), format!("{user}:{password}")]);
        let masker = Masker::new(secrets.map(String::into_bytes));
        error.map(|why| {
            format!("{what}: {}", masker.map(|masker| truncate(&masker.scrub(&why), 500)).unwrap_or_default())
        })
    }
}

fn host_of(server: &str) -> &str {
    let rest = server.split_once("://").map_or(server, |(_, rest)| rest);
    match rest.split('/').next().unwrap_or_default() {
        "index.docker.io" | "registry-1.docker.io" => "docker.io",
        host => host,
    }
}

fn docker_login(entry: &Value) -> Option<(String, String)> {
    if let (Some(user), Some(password)) = (entry["username"].as_str(), entry["password"].as_str()) {
        return Some((user.to_owned(), password.to_owned()));
    }
    let joined = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
    joined.split_once(':').map(|(user, password)| (user.to_owned(), password.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_docker_config_gives_only_the_login_of_the_host() {
        let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "YTpiOmM="}, "r.test:5000": {"username": "u", "password": "p"}}}"#;
        let login = |url| Access::login_in(&[(".dockerconfigjson".into(), config.into())].into(), url);
        assert_eq!(login("oci://docker.io/team/app"), Ok(Some(("a".into(), "b:c".into()))));
        assert_eq!(login("oci://r.test:5000/app"), Ok(Some(("u".into(), "p".into()))));
        assert!(login("oci://r.test/app").is_err());
    }
}
