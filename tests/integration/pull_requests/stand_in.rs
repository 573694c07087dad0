//! A stand-in for GitHub and GitLab, after their published descriptions of pull requests, reviews, comments and statuses.
//!
//! The repository is the test's own. The clock goes on by ten seconds with each thing that is done.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::SystemTime,
};

use jiff::Timestamp;

use crate::support::{
    manifests::*,
    stand_in::{Received, StandIn},
    *,
};

pub const TOKEN: &str = "test-only-host-token";
/// By their ids, from 1. The last may only read.
const USERS: [&str; 5] = ["bot", "ann", "bob", "cy", "eve"];
const PAGE: usize = 3;

#[derive(Clone, Default)]
pub struct Request {
    pub title: String,
    pub author: &'static str,
    pub base: String,
    pub is_fork: bool,
    pub labels: Vec<&'static str>,
    /// An injected fault: the listing skips it, as when pages shift.
    pub is_unlisted: bool,
    head: String,
    updated_at: i64,
    is_closed: bool,
    merged: Option<(i64, String)>,
    reviews: Vec<(&'static str, &'static str, i64)>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    request: usize,
    author: &'static str,
    pub body: String,
    updated_at: i64,
}

#[derive(Default)]
pub struct State {
    is_gitlab: bool,
    now: i64,
    pub requests: BTreeMap<usize, Request>,
    /// By their ids.
    pub comments: BTreeMap<usize, Comment>,
    statuses: Vec<(String, Value)>,
    /// Injected faults: the next request whose line has these words gets this answer.
    pub faults: Vec<(&'static str, &'static str)>,
    /// How many requests were answered with 304.
    pub unchanged: usize,
}

pub struct HostStandIn {
    pub api: StandIn,
    state: Arc<Mutex<State>>,
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

impl State {
    fn tick(&mut self, number: usize) -> i64 {
        self.now += 10;
        self.requests.get_mut(&number).unwrap().updated_at = self.now;
        self.now
    }

    fn user(&self, name: &str) -> Value {
        let id = USERS.iter().position(|user| *user == name).unwrap() + 1;
        json!({"id": id, if self.is_gitlab { "username" } else { "login" }: name})
    }

    fn request(&self, number: usize) -> Value {
        let request = &self.requests[&number];
        let (at, commit) = request.merged.clone().map(|(at, commit)| (time(at), commit)).unzip();
        let (author, from) = (self.user(request.author), if request.is_fork { 2 } else { 1 });
        let common = json!({"title": request.title, "updated_at": time(request.updated_at), "merged_at": at});
        with(
            common,
            if self.is_gitlab {
                let state = if at.is_some() {
                    "merged"
                } else if request.is_closed {
                    "closed"
                } else {
                    "opened"
                };
                json!({
                    "labels": request.labels, "source_branch": "topic",
                    "iid": number, "author": author, "sha": request.head, "state": state, "target_branch": request.base,
                    "source_project_id": from, "target_project_id": 1, "merge_commit_sha": null, "squash_commit_sha": commit,
                })
            } else {
                json!({
                    "labels": Value::from_iter(request.labels.iter().map(|name| json!({"name": name}))),
                    "number": number, "user": author, "state": if request.is_closed { "closed" } else { "open" },
                    "head": {"ref": "topic", "sha": request.head, "repo": {"id": from}},
                    "base": {"ref": request.base, "sha": "0", "repo": {"id": 1}},
                    // While it is open, that is a trial merge.
                    "merge_commit_sha": commit.unwrap_or("f".repeat(40)),
                })
            },
        )
    }

    fn comment(&self, id: usize) -> Value {
        let Comment { author, body, updated_at, .. } = &self.comments[&id];
        let app = (*author == "bot" && !self.is_gitlab).then(|| json!({"id": 12345}));
        json!({
            "id": id, if self.is_gitlab { "author" } else { "user" }: self.user(author), "body": body,
            "updated_at": time(*updated_at), "performed_via_github_app": app,
        })
    }

    fn write_comment(&mut self, id: Option<usize>, request: usize, author: &'static str, body: &str) -> Value {
        let updated_at = self.tick(request);
        let id = id.unwrap_or(updated_at as usize);
        self.comments.insert(id, Comment { request, author, body: body.into(), updated_at });
        self.comment(id)
    }

    /// Its pages are short, whatever is asked for.
    fn page(&mut self, all: Vec<Value>, request: &Received) -> (String, Value) {
        let page: usize = request.path.split_once("&page=").map_or(1, |(_, page)| page.parse().unwrap());
        let items = Value::from_iter(all.iter().skip((page - 1) * PAGE).take(PAGE).cloned());
        let tag = format!("\"{}-{}\"", all.len(), hex::encode(&http::mac("tag", items.to_string())[..8]));
        if request.headers.get("if-none-match") == Some(&tag) {
            self.unchanged += 1;
            return ("304 Not Modified".into(), Value::Null);
        }
        let next = match (page * PAGE < all.len(), self.is_gitlab) {
            (false, _) => String::new(),
            (true, true) => format!("\nX-Next-Page: {}", page + 1),
            (true, false) => format!("\nLink: <http://127.0.0.1:1/?page={}>; rel=\"next\"", page + 1),
        };
        (format!("200 OK\nETag: {tag}{next}"), items)
    }

    fn answer(&mut self, method: &str, request: &Received) -> (String, Value) {
        let line = format!("{method} {}", request.path);
        if let Some(index) = self.faults.iter().position(|(words, _)| line.contains(words)) {
            return (self.faults.remove(index).1.into(), json!({"message": format!("with {TOKEN}")}));
        }
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        if line == "POST /api/v3/app/installations/77/access_tokens" {
            assert_eq!(request.body["permissions"], json!({"pull_requests": "write", "statuses": "write"}));
            return ("201 Created".into(), json!({"token": TOKEN, "expires_at": "2999-01-01T00:00:00Z"}));
        }
        let is_signed_in = match self.is_gitlab {
            true => header("private-token") == TOKEN,
            false => {
                header("authorization") == format!("Bearer {TOKEN}") && header("x-github-api-version") == "2022-11-28"
            }
        };
        if !is_signed_in {
            return ("401 Unauthorized".into(), json!({}));
        }
        let (root, own) =
            if self.is_gitlab { ("/api/v4/", "projects/shop%2Finfra/") } else { ("/api/v3/", "repos/shop/infra/") };
        let path = request.path.split('?').next().unwrap().strip_prefix(root).unwrap_or_default();
        let path = Vec::from_iter(path.strip_prefix(own).unwrap_or(path).split('/'));
        self.route(method, &path, request).unwrap_or(("404 Not Found".into(), json!({})))
    }

    fn route(&mut self, method: &str, path: &[&str], request: &Received) -> Option<(String, Value)> {
        let ok = |body| Some(("200 OK".to_owned(), body));
        let (number, text) = (path.get(1).and_then(|n| n.parse::<usize>().ok()), request.body["body"].as_str());
        match (self.is_gitlab, method, path) {
            (_, "GET", ["user"]) => ok(self.user("bot")),
            (false, "GET", ["pulls"]) | (true, "GET", ["merge_requests"]) => {
                let open = self.requests.iter().filter(|(_, one)| {
                    !one.is_closed && !one.is_unlisted && request.path.contains(&format!("={}&", one.base))
                });
                let all = open.map(|(number, _)| self.request(*number)).collect();
                Some(self.page(all, request))
            }
            (false, "GET", ["pulls", _]) | (true, "GET", ["merge_requests", _]) => ok(self.request(number?)),
            (false, "GET", ["pulls", _, "reviews"]) => {
                let review = |(by, state, at): &(&str, &str, i64)| json!({"user": self.user(by), "state": state, "submitted_at": time(*at)});
                let all = self.requests[&number?].reviews.iter().map(review).collect();
                Some(self.page(all, request))
            }
            (true, "GET", ["merge_requests", _, "approvals"]) => {
                let approval =
                    |(by, _, at): &(&str, &str, i64)| json!({"user": self.user(by), "approved_at": time(*at)});
                ok(json!({"approved_by": Value::from_iter(self.requests[&number?].reviews.iter().map(approval))}))
            }
            (false, "GET", ["issues", _, "comments"]) | (true, "GET", ["merge_requests", _, "notes"]) => {
                let own = self.comments.iter().filter(|(_, comment)| Some(comment.request) == number);
                let all = own.map(|(id, _)| self.comment(*id)).collect();
                Some(self.page(all, request))
            }
            (_, "POST" | "PATCH" | "PUT", _) if text.is_some_and(|text| text.chars().count() > 65_536) => {
                Some(("422 Unprocessable Entity".into(), json!({})))
            }
            (false, "POST", ["issues", _, "comments"]) | (true, "POST", ["merge_requests", _, "notes"]) => {
                Some(("201 Created".into(), self.write_comment(None, number?, "bot", text?)))
            }
            (false, "PATCH", ["issues", "comments", id]) | (true, "PUT", ["merge_requests", _, "notes", id]) => {
                let (id, old) = self.comments.get_key_value(&id.parse().ok()?)?;
                ok(self.write_comment(Some(*id), old.request, old.author, text?))
            }
            (_, "POST", ["statuses", commit]) => {
                let failure = if self.is_gitlab { "failed" } else { "failure" };
                assert!(["pending", "success", failure].contains(&request.body["state"].as_str()?));
                assert!(request.body["description"].as_str()?.chars().count() <= 140);
                self.statuses.push(((*commit).into(), request.body.clone()));
                Some(("201 Created".into(), json!({})))
            }
            (false, "GET", ["collaborators", name, "permission"]) => {
                ok(json!({"permission": if *name == "eve" { "read" } else { "write" }}))
            }
            (true, "GET", ["members", "all", id]) => ok(json!({"access_level": if *id == "5" { 20 } else { 30 }})),
            (false, "GET", ["orgs", "shop", "teams", "sre", "memberships", "bob"]) => ok(json!({"state": "active"})),
            (true, "GET", ["groups", "shop%2Fsre", "members", "all", "3"]) => ok(json!({"access_level": 10})),
            _ => None,
        }
    }
}

impl HostStandIn {
    /// Has the source `repo` use it, with these further `settings`.
    pub fn start(w: &World, provider: &str, settings: Value) -> Self {
        let state = Arc::new(Mutex::new(State { is_gitlab: provider == "gitlab", ..State::default() }));
        let host = Self { api: StandIn::start(), state: state.clone() };
        host.api.answer_with(move |method, request| {
            let mut state = state.lock().unwrap();
            let (head, body) = state.answer(method, request);
            let date = httpdate::fmt_http_date(SystemTime::from(time(state.now + 5)));
            (format!("{head}\nDate: {date}").leak(), body)
        });
        w.create(secret("host", json!({"token": format!("{TOKEN}\n")})));
        let settings =
            with(json!({"provider": provider, "secretRef": {"name": "host"}, "address": host.address()}), settings);
        w.patch("gitrepo/repo", json!({"spec": {"pullRequests": settings}}));
        host
    }

    pub fn address(&self) -> String {
        format!("{}/shop/infra", self.api.url)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// By ann, into main. Returns its number.
    pub fn open(&self, w: &World, edit: impl Fn(&Repo)) -> usize {
        self.open_as(w, |_| {}, edit)
    }

    pub fn open_as(&self, w: &World, shape: impl Fn(&mut Request), edit: impl Fn(&Repo)) -> usize {
        let number = self.state().requests.len() + 1;
        let mut request =
            Request { title: "A change".into(), author: "ann", base: "main".into(), ..Request::default() };
        shape(&mut request);
        w.repo.git(&format!("branch topic-{number}"));
        self.commit(w, number, Some(request), edit);
        number
    }

    pub fn push(&self, w: &World, number: usize, edit: impl Fn(&Repo)) {
        self.commit(w, number, None, edit);
    }

    /// In a work tree of its own, so that the repository's `HEAD` stays at main.
    fn commit(&self, w: &World, number: usize, new: Option<Request>, edit: impl Fn(&Repo)) {
        let topic = Repo(w.file(&format!("topic-{number}")));
        if new.is_some() {
            w.repo.git(&format!("worktree add --quiet {} topic-{number}", topic.url()));
        }
        edit(&topic);
        let head = topic.commit().rsplit(':').next().unwrap().to_owned();
        let mut state = self.state();
        topic.git(&format!(
            "update-ref refs/{}/{number}/head HEAD",
            if state.is_gitlab { "merge-requests" } else { "pull" }
        ));
        state.requests.extend(new.map(|new| (number, new)));
        state.requests.get_mut(&number).unwrap().head = head;
        state.tick(number);
        drop(state);
        poll(w);
    }

    pub fn review(&self, number: usize, by: &'static str, state: &'static str) {
        let mut all = self.state();
        let at = all.tick(number);
        all.requests.get_mut(&number).unwrap().reviews.push((by, state, at));
    }

    pub fn approve(&self, number: usize, by: &'static str) {
        self.review(number, by, "APPROVED");
    }

    pub fn say(&self, number: usize, by: &'static str, text: &str) {
        self.state().write_comment(None, number, by, text);
    }

    /// The daemon is not told.
    pub fn squash(&self, w: &World, number: usize) -> String {
        let revision = self.move_branch(w, number);
        self.mark_merged(number, &revision);
        revision
    }

    /// The first half of a merge. Returns the revision.
    pub fn move_branch(&self, w: &World, number: usize) -> String {
        w.repo.git(&format!("merge --quiet --squash topic-{number}"));
        w.repo.commit()
    }

    pub fn mark_merged(&self, number: usize, revision: &str) {
        let mut state = self.state();
        let merged = Some((state.tick(number), revision.rsplit(':').next().unwrap().to_owned()));
        let request = state.requests.get_mut(&number).unwrap();
        (request.is_closed, request.merged) = (true, merged);
    }

    /// Returns the revision.
    pub fn merge(&self, w: &World, number: usize) -> String {
        let revision = self.squash(w, number);
        poll(w);
        revision
    }

    pub fn close(&self, w: &World, number: usize) {
        self.state().requests.get_mut(&number).unwrap().is_closed = true;
        poll(w);
    }

    /// The daemon's own.
    pub fn comments(&self, number: usize) -> Vec<String> {
        let state = self.state();
        let own = state.comments.values().filter(|comment| comment.request == number && comment.author == "bot");
        own.map(|comment| comment.body.clone()).collect()
    }

    /// Waits until the one comment has these words, and is about the request's head.
    #[track_caller]
    pub fn comment(&self, number: usize, words: &str) -> String {
        let head = self.state().requests[&number].head[..8].to_owned();
        let all =
            until(|| self.comments(number), |all| all.iter().any(|text| text.contains(words) && text.contains(&head)));
        assert_eq!(all.len(), 1, "{all:?}");
        all[0].clone()
    }

    /// Those of its head.
    pub fn statuses(&self, number: usize) -> Vec<Value> {
        let state = self.state();
        let own = state.statuses.iter().filter(|(commit, _)| *commit == state.requests[&number].head);
        own.map(|(_, status)| status.clone()).collect()
    }

    #[track_caller]
    pub fn status(&self, number: usize, state: &str) -> Value {
        until(|| self.statuses(number).pop().unwrap_or_default(), |last| last["state"] == state)
    }
}

/// As a hook would have it do.
pub fn poll(w: &World) {
    w.reconcile("gitrepo/repo");
}
