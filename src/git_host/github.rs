//! The replies of GitHub, and of Gitea and Forgejo, which follow it.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::model::{self, Opinion, State};

#[derive(Deserialize)]
pub struct User {
    id: i64,
    login: String,
}

#[derive(Deserialize)]
struct Repository {
    id: i64,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    /// A fork that was deleted has none.
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
pub struct PullRequest {
    number: u64,
    title: String,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    head: Branch,
    base: Branch,
    state: String,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Review {
    user: Option<User>,
    state: String,
    #[serde(default)]
    dismissed: bool,
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct App {
    id: u64,
    client_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    user: Option<User>,
    performed_via_github_app: Option<App>,
    #[serde(default)]
    body: String,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

#[derive(Deserialize)]
pub struct Membership {
    pub state: String,
}

#[derive(Deserialize)]
pub struct Teams {
    pub data: Vec<Team>,
}

#[derive(Deserialize)]
pub struct Team {
    pub id: u64,
    pub name: String,
    units_map: Option<HashMap<String, String>>,
}

impl From<User> for model::User {
    fn from(User { id, login }: User) -> Self {
        Self { id, name: login }
    }
}

impl From<PullRequest> for model::PullRequest {
    fn from(wire: PullRequest) -> Self {
        let repository = |branch: &Branch| branch.repo.as_ref().map(|repository| repository.id);
        Self {
            is_fork: repository(&wire.head).is_none() || repository(&wire.head) != repository(&wire.base),
            state: match wire.merged_at {
                Some(at) => State::Merged { at: Some(at), commit: wire.merge_commit_sha },
                None if wire.state == "open" => State::Open,
                None => State::Closed,
            },
            number: wire.number,
            title: wire.title,
            author: wire.user.map(Into::into).unwrap_or_default(),
            head: wire.head.sha,
            branch: wire.head.name,
            labels: wire.labels.into_iter().flatten().map(|label| label.name).collect(),
            base_branch: wire.base.name,
            updated_at: wire.updated_at,
        }
    }
}

impl Review {
    /// `None` for one that only comments, or is not submitted.
    pub fn read(self) -> Option<model::Review> {
        let opinion = match self.state.as_str() {
            "APPROVED" => Opinion::Approves,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Opinion::RequestsChanges,
            "DISMISSED" => Opinion::Dismissed,
            _ => return None,
        };
        let opinion = if self.dismissed { Opinion::Dismissed } else { opinion };
        Some(model::Review { by: self.user?.into(), opinion, at: self.submitted_at })
    }
}

impl From<Comment> for model::Comment {
    fn from(Comment { id, user, performed_via_github_app: app, body, updated_at }: Comment) -> Self {
        let app = app.into_iter().flat_map(|app| app.client_id.into_iter().chain([app.id.to_string()])).collect();
        Self { id, author: user.map(Into::into).unwrap_or_default(), app, body, updated_at }
    }
}

fn is_write(access: &str) -> bool {
    ["write", "admin", "owner"].contains(&access)
}

impl Permission {
    pub fn may_write(&self) -> bool {
        is_write(&self.permission)
    }
}

impl Team {
    pub fn may_write(&self) -> bool {
        self.units_map.as_ref().and_then(|units| units.get("repo.code")).is_some_and(|access| is_write(access))
    }
}
