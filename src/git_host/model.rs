//! What all Git hosts have, under one set of names.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct User {
    pub id: i64,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub author: User,
    /// The id of its last commit.
    pub head: String,
    pub branch: String,
    pub labels: Vec<String>,
    pub base_branch: String,
    pub is_fork: bool,
    pub updated_at: Timestamp,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Open,
    Closed,
    Merged { at: Option<Timestamp>, commit: Option<String> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opinion {
    Approves,
    RequestsChanges,
    Dismissed,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub by: User,
    pub opinion: Opinion,
    /// Older versions of GitLab do not say.
    pub at: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: User,
    /// The app id and the client id of the GitHub App that has written it.
    pub app: Vec<String>,
    pub body: String,
    pub updated_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Pending,
    Success,
    Failure,
}

/// A commit's status.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Status {
    pub commit: String,
    pub check: Check,
    pub context: String,
    pub description: String,
    pub link: Option<String>,
}
