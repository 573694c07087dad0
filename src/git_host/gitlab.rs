//! The replies of GitLab.

use jiff::Timestamp;
use serde::Deserialize;

use super::model::{self, Opinion, State};

/// The least role that may push.
const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
pub struct User {
    id: i64,
    username: String,
}

#[derive(Deserialize)]
pub struct MergeRequest {
    iid: u64,
    title: String,
    author: Option<User>,
    /// One that is still being prepared has none.
    sha: Option<String>,
    #[serde(default)]
    source_branch: String,
    #[serde(default)]
    labels: Vec<String>,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    state: String,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Approvals {
    approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    user: User,
    approved_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    author: Option<User>,
    body: String,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Member {
    access_level: u32,
}

impl From<User> for model::User {
    fn from(User { id, username }: User) -> Self {
        Self { id, name: username }
    }
}

impl From<MergeRequest> for model::PullRequest {
    fn from(wire: MergeRequest) -> Self {
        // A fast-forward makes no commit.
        let commit = wire.merge_commit_sha.or(wire.squash_commit_sha).or(wire.sha.clone());
        Self {
            number: wire.iid,
            title: wire.title,
            author: wire.author.map(Into::into).unwrap_or_default(),
            head: wire.sha.unwrap_or_default(),
            branch: wire.source_branch,
            labels: wire.labels,
            base_branch: wire.target_branch,
            is_fork: wire.source_project_id != Some(wire.target_project_id),
            updated_at: wire.updated_at,
            state: match wire.state.as_str() {
                "merged" => State::Merged { at: wire.merged_at, commit },
                // It is locked while it is being merged.
                "opened" | "locked" => State::Open,
                _ => State::Closed,
            },
        }
    }
}

impl Approvals {
    pub fn read(self) -> Vec<model::Review> {
        let review =
            |one: Approval| model::Review { by: one.user.into(), opinion: Opinion::Approves, at: one.approved_at };
        self.approved_by.into_iter().map(review).collect()
    }
}

impl From<Note> for model::Comment {
    fn from(Note { id, author, body, updated_at }: Note) -> Self {
        Self { id, author: author.map(Into::into).unwrap_or_default(), app: Vec::new(), body, updated_at }
    }
}

impl Member {
    pub fn may_write(&self) -> bool {
        self.access_level >= DEVELOPER
    }
}
