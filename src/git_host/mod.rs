//! A repository's pull requests on GitHub, GitLab or Gitea.

mod address;
mod github;
mod gitlab;
mod http;
mod model;
mod pace;

use std::collections::BTreeMap;

use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::sync::OnceCell;
use url::Url;

pub use self::address::Address;
use self::http::Http;
pub use self::http::{Error, Listed, signed};
pub use self::model::{Check, Comment, Opinion, PullRequest, Review, State, Status, User};
use crate::api::GitHost;
use crate::plan::truncate;

/// GitHub's limit; the others allow more.
const LONGEST_DESCRIPTION: usize = 140;

pub struct Repository {
    pub address: Address,
    http: Http,
    own_user: OnceCell<User>,
}

impl Status {
    pub fn body(&self, host: GitHost) -> serde_json::Value {
        let state = match (self.check, host) {
            (Check::Failure, GitHost::Gitlab) => json!("failed"),
            (check, _) => json!(check),
        };
        let description = truncate(&self.description, LONGEST_DESCRIPTION);
        let mut body = json!({"state": state, "context": self.context, "description": description});
        if let Some(link) = &self.link {
            body["target_url"] = json!(link);
        }
        body
    }
}

impl Repository {
    /// `keys` are those of a Secret.
    pub async fn open(address: Address, keys: &BTreeMap<String, String>) -> Result<Self, Error> {
        Ok(Self { http: Http::new(address.host, keys).await?, address, own_user: OnceCell::new() })
    }

    fn is_gitlab(&self) -> bool {
        self.address.host == GitHost::Gitlab
    }

    /// The ref under which the repository has a request's commits.
    pub fn head_ref(&self, number: u64) -> String {
        format!("refs/{}/{number}/head", if self.is_gitlab() { "merge-requests" } else { "pull" })
    }

    /// What people call it.
    pub fn name_of(&self, number: u64) -> String {
        if self.is_gitlab() { format!("merge request !{number}") } else { format!("pull request #{number}") }
    }

    fn in_request(&self, number: u64, segments: &[&str]) -> Url {
        let requests = if self.is_gitlab() { "merge_requests" } else { "pulls" };
        self.address.in_repository(&[&[requests, &number.to_string()], segments].concat())
    }

    fn comments_of(&self, number: u64) -> Url {
        if self.is_gitlab() {
            self.in_request(number, &["notes"])
        } else {
            self.address.in_repository(&["issues", &number.to_string(), "comments"])
        }
    }

    async fn list<Wire, T>(&self, url: Url, is_polled: bool) -> Result<Listed<T>, Error>
    where
        Wire: DeserializeOwned + Send + Into<T> + 'static,
    {
        let Listed { items, at } = self.http.list::<Wire>(url, is_polled).await?;
        Ok(Listed { items: items.into_iter().map(Into::into).collect(), at })
    }

    /// Those into this branch.
    pub async fn open_requests(&self, branch: &str) -> Result<Listed<PullRequest>, Error> {
        let mut listed: Listed<PullRequest> = if self.is_gitlab() {
            let mut url = self.address.in_repository(&["merge_requests"]);
            url.query_pairs_mut().append_pair("state", "opened").append_pair("target_branch", branch);
            self.list::<gitlab::MergeRequest, _>(url, true).await?
        } else {
            let mut url = self.address.in_repository(&["pulls"]);
            let base = (self.address.host == GitHost::Github).then_some(("base", branch));
            url.query_pairs_mut().append_pair("state", "open").extend_pairs(base);
            self.list::<github::PullRequest, _>(url, true).await?
        };
        listed.items.retain(|request| request.base_branch == branch && !request.head.is_empty());
        Ok(listed)
    }

    pub async fn request(&self, number: u64) -> Result<PullRequest, Error> {
        let url = self.in_request(number, &[]);
        Ok(if self.is_gitlab() {
            self.http.get::<gitlab::MergeRequest>(url).await?.into()
        } else {
            self.http.get::<github::PullRequest>(url).await?.into()
        })
    }

    /// The oldest first.
    pub async fn reviews(&self, number: u64) -> Result<Vec<Review>, Error> {
        if self.is_gitlab() {
            return Ok(self.http.get::<gitlab::Approvals>(self.in_request(number, &["approvals"])).await?.read());
        }
        let listed = self.http.list::<github::Review>(self.in_request(number, &["reviews"]), false).await?;
        let mut reviews = Vec::from_iter(listed.items.into_iter().filter_map(github::Review::read));
        reviews.sort_by_key(|review| review.at);
        Ok(reviews)
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<Comment>, Error> {
        let url = self.comments_of(number);
        Ok(match self.address.host {
            GitHost::Github => self.list::<github::Comment, _>(url, false).await?.items,
            GitHost::Gitlab => self.list::<gitlab::Note, _>(url, false).await?.items,
            // It gives all at once, whichever page is asked for.
            GitHost::Gitea => self.http.get::<Vec<github::Comment>>(url).await?.into_iter().map(Into::into).collect(),
        })
    }

    /// Edits the comment with this id, or adds one.
    pub async fn comment(&self, number: u64, id: Option<u64>, text: &str) -> Result<Comment, Error> {
        let (method, url) = match id.map(|id| id.to_string()) {
            None => (Method::POST, self.comments_of(number)),
            Some(id) if self.is_gitlab() => (Method::PUT, self.in_request(number, &["notes", &id])),
            Some(id) => (Method::PATCH, self.address.in_repository(&["issues", "comments", &id])),
        };
        let body = json!({"body": text});
        Ok(if self.is_gitlab() {
            self.http.write::<gitlab::Note>(method, url, body).await?.into()
        } else {
            self.http.write::<github::Comment>(method, url, body).await?.into()
        })
    }

    /// Whether it was written with these credentials.
    pub async fn is_own(&self, comment: &Comment) -> Result<bool, Error> {
        if let Some(app) = self.http.app() {
            return Ok(comment.app.iter().any(|id| app.is(id)));
        }
        let ask = async || {
            let url = self.address.in_api(&["user"]);
            Ok(if self.is_gitlab() {
                self.http.get::<gitlab::User>(url).await?.into()
            } else {
                self.http.get::<github::User>(url).await?.into()
            })
        };
        Ok::<_, Error>(self.own_user.get_or_try_init::<Error, _, _>(ask).await?.id == comment.author.id)
    }

    pub async fn set_status(&self, status: &Status) -> Result<(), Error> {
        let url = self.address.in_repository(&["statuses", &status.commit]);
        match self.http.write::<IgnoredAny>(Method::POST, url, status.body(self.address.host)).await {
            // GitLab refuses to go from pending to pending.
            Err(error) if self.is_gitlab() && status.check == Check::Pending && error.is_status(400) => Ok(()),
            other => other.map(drop),
        }
    }

    pub async fn may_write(&self, user: &User) -> Result<bool, Error> {
        // Gitea has accounts that are no one's, and a deleted one has no name.
        if user.id <= 0 {
            return Ok(false);
        }
        if self.is_gitlab() {
            let url = self.address.in_repository(&["members", "all", &user.id.to_string()]);
            return Ok(self.http.find::<gitlab::Member>(url).await?.is_some_and(|member| member.may_write()));
        }
        let url = self.address.in_repository(&["collaborators", &user.name, "permission"]);
        if self.http.find::<github::Permission>(url).await?.is_some_and(|found| found.may_write()) {
            return Ok(true);
        }
        Ok(self.address.host == GitHost::Gitea && self.may_write_through_team(user).await?)
    }

    /// Gitea answers "none" for a member of a team that may write the code and is no administrator.
    async fn may_write_through_team(&self, user: &User) -> Result<bool, Error> {
        let teams: Vec<github::Team> = match self.http.get(self.address.in_repository(&["teams"])).await {
            // The repository is a person's.
            Err(error) if error.is_status(405) => return Ok(false),
            teams => teams?,
        };
        for team in teams.iter().filter(|team| team.may_write()) {
            if self.is_in_gitea_team(user, team).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn is_in_gitea_team(&self, user: &User, team: &github::Team) -> Result<bool, Error> {
        let url = self.address.in_api(&["teams", &team.id.to_string(), "members", &user.name]);
        Ok(self.http.find::<IgnoredAny>(url).await?.is_some())
    }

    /// `team` is `ORGANISATION/TEAM`, or the path of a group in GitLab.
    pub async fn is_member(&self, user: &User, team: &str) -> Result<bool, Error> {
        if self.is_gitlab() {
            let url = self.address.in_api(&["groups", team, "members", "all", &user.id.to_string()]);
            return Ok(self.http.find::<IgnoredAny>(url).await?.is_some());
        }
        let Some((organisation, team)) = team.split_once('/') else { return Ok(false) };
        if self.address.host == GitHost::Github {
            let url = self.address.in_api(&["orgs", organisation, "teams", team, "memberships", &user.name]);
            return Ok(self.http.find::<github::Membership>(url).await?.is_some_and(|found| found.state == "active"));
        }
        let mut url = self.address.in_api(&["orgs", organisation, "teams", "search"]);
        url.query_pairs_mut().append_pair("q", team).append_pair("limit", "50");
        let teams = self.http.find::<github::Teams>(url).await?.map(|found| found.data).unwrap_or_default();
        let Some(found) = teams.iter().find(|one| one.name.eq_ignore_ascii_case(team)) else { return Ok(false) };
        self.is_in_gitea_team(user, found).await
    }
}
