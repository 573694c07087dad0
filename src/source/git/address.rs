//! The forms that a repository's URL can take.

use std::fmt;
use std::path::PathBuf;

use url::Url;

use super::Error;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Local(PathBuf),
    Http(Url),
    /// `ssh://…`, or `user@host:path`, which libgit2 must get as it was written.
    Ssh {
        host: String,
        written: String,
    },
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        // These messages never quote the URL, which may hold a password.
        let invalid = |why: &str| Error::Invalid(format!("the repository URL {why}"));
        if !text.contains("://") {
            return Ok(match text.split_once(':') {
                Some((login, path)) if !login.contains('/') => {
                    if path.split('/').next().is_some_and(|first| first.contains('@')) {
                        return Err(invalid("seems to hold a password; put it in a Secret"));
                    }
                    let host = login.rsplit('@').next().unwrap_or(login).to_owned();
                    Self::Ssh { host, written: text.to_owned() }
                }
                _ => Self::Local(text.into()),
            });
        }
        let url = Url::parse(text).map_err(|error| invalid(&format!("is not valid: {error}")))?;
        if url.password().is_some() {
            return Err(invalid("holds a password, which anyone who reads the resource would see; put it in a Secret"));
        }
        match url.scheme() {
            "http" | "https" => Ok(Self::Http(url)),
            "ssh" => Ok(Self::Ssh { host: url.host_str().unwrap_or_default().to_owned(), written: text.to_owned() }),
            "file" => url.to_file_path().map(Self::Local).map_err(|()| invalid("is not an absolute file path")),
            _ => Err(invalid("must begin with https://, http:// or ssh://, or be user@host:path")),
        }
    }

    /// The URL to connect to.
    pub(super) fn written(&self) -> String {
        match self {
            Self::Local(path) => path.to_string_lossy().into_owned(),
            Self::Http(url) => url.to_string(),
            Self::Ssh { written, .. } => written.clone(),
        }
    }

    /// As `known_hosts` names the server.
    pub(super) fn known_host(&self) -> String {
        let Self::Ssh { host, written } = self else { return String::new() };
        let host = host.trim_matches(['[', ']']);
        match Url::parse(written).ok().and_then(|url| url.port()) {
            None | Some(22) => host.to_owned(),
            Some(port) => format!("[{host}]:{port}"),
        }
    }

    /// Where the usual Git hosts show the repository.
    pub fn page(&self) -> Option<String> {
        Some(match self {
            Self::Local(_) => return None,
            Self::Http(_) => self.to_string(),
            Self::Ssh { host, written } => {
                let path = match Url::parse(written).ok().filter(|url| url.scheme() == "ssh") {
                    Some(url) => url.path().to_owned(),
                    None => written.split_once(':')?.1.to_owned(),
                };
                format!("https://{host}/{}", path.trim_start_matches('/'))
            }
        })
    }

    pub(super) fn commit_page(&self, id: &str) -> Option<String> {
        let repository = self.page()?;
        let word = if repository.starts_with("https://bitbucket.org/") { "commits" } else { "commit" };
        let page = format!("{}/{word}/{id}", repository.trim_end_matches('/').trim_end_matches(".git"));
        Url::parse(&page).ok().map(String::from)
    }

    /// Whether credentials meant for `self` may be shown to `other`.
    pub(super) fn same_server(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Http(a), Self::Http(b)) => a.origin() == b.origin(),
            (Self::Ssh { host: a, .. }, Self::Ssh { host: b, .. }) => a == b,
            _ => false,
        }
    }

    /// Resolves a submodule's URL, which may be relative to this one.
    pub(super) fn join(&self, url: &str) -> Result<Self, Error> {
        if !url.starts_with("./") && !url.starts_with("../") {
            return Self::parse(url);
        }
        let mut joined = self.written().trim_end_matches('/').to_owned();
        for part in url.split('/').filter(|part| !part.is_empty() && *part != ".") {
            if part == ".." {
                let cut = joined.rfind('/').or_else(|| joined.find(':').map(|colon| colon + 1));
                joined.truncate(cut.unwrap_or(0));
            } else {
                joined = format!("{joined}{}{part}", if joined.ends_with(':') { "" } else { "/" });
            }
        }
        Self::parse(&joined)
    }
}

/// Without an HTTP user name, which is often a token.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            _ => f.write_str(&self.written()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_refused_and_a_user_name_is_not_shown() {
        for url in ["https://me:hunter2@git.example/r", "me:hunter2@git.example/r"] {
            assert!(!Address::parse(url).unwrap_err().to_string().contains("hunter2"));
        }
        assert_eq!(Address::parse("https://token@git.example/r").unwrap().to_string(), "https://git.example/r");
    }

    #[test]
    fn a_commit_has_the_same_page_however_the_repository_is_reached() {
        for url in
            ["https://token@git.example/org/r.git", "git@git.example:org/r.git", "ssh://git@git.example:22/org/r/"]
        {
            assert_eq!(Address::parse(url).unwrap().commit_page("1").unwrap(), "https://git.example/org/r/commit/1");
        }
    }

    #[test]
    fn submodule_urls_are_relative_to_the_parent() {
        for (parent, expected) in [
            ("https://git.example/org/app.git", "https://git.example/org/lib.git"),
            ("git@git.example:org/app.git", "git@git.example:org/lib.git"),
            ("git@git.example:app.git", "git@git.example:lib.git"),
            ("/srv/app/", "/srv/lib.git"),
        ] {
            assert_eq!(Address::parse(parent).unwrap().join("../lib.git").unwrap().written(), expected);
        }
    }
}
