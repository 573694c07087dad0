//! Commit statuses on GitHub, GitLab and Gitea.

use reqwest::{Client, RequestBuilder};
use serde_json::json;
use url::Url;

use super::message::predicate;
use crate::engine::{Notification, NotificationKind};
use crate::outbound;
use crate::plan::truncate;

/// GitHub's limit; the others allow more.
const LONGEST_DESCRIPTION: usize = 140;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    Github,
    Gitlab,
    Gitea,
}

#[derive(Clone, Copy)]
pub enum State {
    Pending,
    Success,
    Failure,
}

/// The commit that the notification is about, and its state.
pub fn of(notification: &Notification) -> Option<(&str, State)> {
    let state = match notification.kind {
        NotificationKind::Waiting | NotificationKind::Drifted => State::Pending,
        NotificationKind::Synced => State::Success,
        NotificationKind::Failed | NotificationKind::Rejected => State::Failure,
        NotificationKind::Applied | NotificationKind::Repaired | NotificationKind::Recovered => return None,
    };
    Some((notification.revision.as_ref()?.rsplit_once("sha1:")?.1, state))
}

pub struct Repository {
    host: Host,
    statuses: Url,
}

impl Repository {
    /// From its address in a browser.
    pub fn parse(host: Host, address: &Url) -> Option<Self> {
        let path = address.path().trim_matches('/').trim_end_matches(".git");
        let segments: Vec<_> = path.split('/').collect();
        let (prefix, owner, name): (&[&str], &&str, &&str) = match &segments[..] {
            [prefix @ .., owner, name] => (prefix, owner, name),
            // A project's number.
            [id] if host == Host::Gitlab && id.parse::<u64>().is_ok() => (&[], id, id),
            _ => return None,
        };
        let mut base = Url::parse(&address.origin().ascii_serialization()).ok()?;
        let domain = address.host_str()?;
        let route = match host {
            Host::Github if domain == "github.com" || domain.ends_with(".ghe.com") => {
                base.set_host(Some(&format!("api.{domain}"))).ok()?;
                vec!["repos", owner, name]
            }
            Host::Github => vec!["api", "v3", "repos", owner, name],
            // Groups nest, so the whole path is the project.
            Host::Gitlab => vec!["api", "v4", "projects", path],
            Host::Gitea => [prefix, &["api", "v1", "repos", owner, name]].concat(),
        };
        (host != Host::Github || prefix.is_empty())
            .then(|| Self { host, statuses: outbound::below(&base, route.into_iter().chain(["statuses"])) })
    }

    pub fn request(
        &self,
        client: &Client,
        token: &str,
        notification: &Notification,
        cluster: Option<&str>,
    ) -> Option<RequestBuilder> {
        let (commit, state) = of(notification)?;
        let state = match (state, self.host) {
            (State::Pending, _) => "pending",
            (State::Success, _) => "success",
            (State::Failure, Host::Gitlab) => "failed",
            (State::Failure, _) => "failure",
        };
        let context =
            format!("moorline/{}{}", cluster.map(|name| format!("{name}/")).unwrap_or_default(), notification.resource);
        // A repository may have more readers than the cluster, so this says no more than the reason.
        let summary =
            notification.plan.as_ref().map(|_| format!(": {}", notification.changes.summary)).unwrap_or_default();
        let description = truncate(&format!("{}{summary}", predicate(notification)), LONGEST_DESCRIPTION);
        let body = json!({"state": state, "context": context, "description": description});
        let request = outbound::post(client, outbound::below(&self.statuses, [commit]), &body, None);
        Some(match self.host {
            Host::Github => request.bearer_auth(token).header("Accept", "application/vnd.github+json"),
            Host::Gitlab => request.header("PRIVATE-TOKEN", token),
            Host::Gitea => request.header("Authorization", format!("token {token}")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_api_from_the_web_address() {
        let api =
            |host, address: &str| Repository::parse(host, &address.parse().unwrap()).map(|at| at.statuses.to_string());
        for (host, address, expected) in [
            (Host::Github, "https://github.com/o/r.git", "https://api.github.com/repos/o/r"),
            (Host::Github, "https://acme.ghe.com/o/r", "https://api.acme.ghe.com/repos/o/r"),
            (Host::Github, "https://git.example:8443/o/r/", "https://git.example:8443/api/v3/repos/o/r"),
            (Host::Gitlab, "https://git.example/g/sub/r", "https://git.example/api/v4/projects/g%2Fsub%2Fr"),
            (Host::Gitlab, "https://git.example/1234", "https://git.example/api/v4/projects/1234"),
            (Host::Gitea, "https://example.com/git/o/r", "https://example.com/git/api/v1/repos/o/r"),
        ] {
            assert_eq!(api(host, address), Some(format!("{expected}/statuses")));
        }
        assert_eq!(api(Host::Github, "https://github.com/o"), None);
        assert_eq!(api(Host::Github, "https://github.com/o/r/tree/main"), None);
    }
}
