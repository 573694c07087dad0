//! Where a repository is in its Git host's API.

use url::Url;

use crate::api::GitHost;
use crate::outbound;

#[derive(Clone, PartialEq)]
pub struct Address {
    pub host: GitHost,
    root: Url,
    repository: Url,
}

impl Address {
    /// From its address in a browser.
    pub fn parse(host: GitHost, address: &Url) -> Option<Self> {
        if host == GitHost::Gitlab
            && let Some((root, project)) = address.path().trim_end_matches('/').split_once("/api/v4/projects/")
        {
            // Groups nest, so only the API's own address can tell where a GitLab below a path begins.
            let root = Url::parse(&format!("{}{root}/api/v4", address.origin().ascii_serialization())).ok()?;
            let project = percent_encoding::percent_decode_str(project).decode_utf8().ok()?;
            return Some(Self { host, repository: outbound::below(&root, ["projects", &project]), root });
        }
        let path = address.path().trim_matches('/').trim_end_matches(".git");
        let segments: Vec<_> = path.split('/').collect();
        let (prefix, owner, name): (&[&str], &&str, &&str) = match &segments[..] {
            [prefix @ .., owner, name] => (prefix, owner, name),
            // A project's number.
            [id] if host == GitHost::Gitlab && id.parse::<u64>().is_ok() => (&[], id, id),
            _ => return None,
        };
        let mut base = Url::parse(&address.origin().ascii_serialization()).ok()?;
        let domain = address.host_str()?;
        let root = match host {
            GitHost::Github if !prefix.is_empty() => return None,
            GitHost::Github if domain == "github.com" || domain.ends_with(".ghe.com") => {
                base.set_host(Some(&format!("api.{domain}"))).ok()?;
                Vec::new()
            }
            GitHost::Github => vec!["api", "v3"],
            GitHost::Gitlab => vec!["api", "v4"],
            GitHost::Gitea => [prefix, &["api", "v1"]].concat(),
        };
        let root = outbound::below(&base, root);
        // Groups nest, so the whole path is the project.
        let route = if host == GitHost::Gitlab { vec!["projects", path] } else { vec!["repos", owner, name] };
        Some(Self { host, repository: outbound::below(&root, route), root })
    }

    pub fn in_api(&self, segments: &[&str]) -> Url {
        outbound::below(&self.root, segments.iter().copied())
    }

    pub fn in_repository(&self, segments: &[&str]) -> Url {
        outbound::below(&self.repository, segments.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_api_from_the_web_address() {
        use GitHost::{Gitea, Github, Gitlab};
        let api =
            |host, address: &str| Address::parse(host, &address.parse().unwrap()).map(|at| at.repository.to_string());
        for (host, address, expected) in [
            (Github, "https://github.com/o/r.git", "https://api.github.com/repos/o/r"),
            (Github, "https://acme.ghe.com/o/r", "https://api.acme.ghe.com/repos/o/r"),
            (Github, "https://git.example:8443/o/r/", "https://git.example:8443/api/v3/repos/o/r"),
            (Gitlab, "https://git.example/g/sub/r", "https://git.example/api/v4/projects/g%2Fsub%2Fr"),
            (Gitlab, "https://git.example/1234", "https://git.example/api/v4/projects/1234"),
            (Gitlab, "https://example.com/lab/api/v4/projects/g/r", "https://example.com/lab/api/v4/projects/g%2Fr"),
            (Gitlab, "https://example.com/lab/api/v4/projects/g%2Fr", "https://example.com/lab/api/v4/projects/g%2Fr"),
            (Gitea, "https://example.com/git/o/r", "https://example.com/git/api/v1/repos/o/r"),
        ] {
            assert_eq!(api(host, address).as_deref(), Some(expected));
        }
        assert_eq!(api(Github, "https://github.com/o"), None);
        assert_eq!(api(Github, "https://github.com/o/r/tree/main"), None);
    }
}
