//! Commit statuses on GitHub, GitLab and Gitea.

use reqwest::{Client, RequestBuilder};

use super::message::predicate;
use crate::engine::{Notification, NotificationKind};
use crate::git_host::{self, Address, Check, Status};
use crate::outbound;

/// The commit that the notification is about, and its state.
pub fn of(notification: &Notification) -> Option<(&str, Check)> {
    let state = match notification.kind {
        NotificationKind::Waiting | NotificationKind::Drifted => Check::Pending,
        NotificationKind::Synced => Check::Success,
        NotificationKind::Failed | NotificationKind::Rejected => Check::Failure,
        NotificationKind::Applied | NotificationKind::Repaired | NotificationKind::Recovered => return None,
    };
    Some((notification.revision.as_ref()?.rsplit_once("sha1:")?.1, state))
}

pub fn request(
    client: &Client,
    repository: &Address,
    token: &str,
    notification: &Notification,
    cluster: Option<&str>,
) -> Option<RequestBuilder> {
    let (commit, check) = of(notification)?;
    let context =
        format!("moorline/{}{}", cluster.map(|name| format!("{name}/")).unwrap_or_default(), notification.resource);
    // A repository may have more readers than the cluster, so this says no more than the reason.
    let summary = notification.plan.as_ref().map(|_| format!(": {}", notification.changes.summary)).unwrap_or_default();
    let description = format!("{}{summary}", predicate(notification));
    let status = Status { commit: commit.to_owned(), check, context, description, link: None };
    let request =
        outbound::post(client, repository.in_repository(&["statuses", commit]), &status.body(repository.host), None);
    Some(git_host::signed(repository.host, request, token))
}
