//! Brings a live object to what a first apply of its manifest would have made.
//!
//! A server-side apply does that for most changes. But it leaves what other managers own, keeps defaults that no longer
//! fit, and refuses some valid manifests. For those cases the whole object is put together here and sent as an update.

mod admission;
mod conflicts;
mod defaults;
mod leftovers;
mod managers;
mod merge;
mod owners;
mod placeholders;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::admission::without_admission;
use self::defaults::Versions;
use self::leftovers::{Place, Sweep};
pub use self::managers::last_edit;
use self::managers::{Predecessor, is_known_applier, is_ours};
pub use self::owners::owners_of_spec_field;
use self::owners::{Owners, Role, entries};
pub use self::placeholders::leave_to_controllers;
use super::comparable::comparable;
use super::pointer::{escape, remove};
use super::request::{Request, may_pass_whole, warning_for};
use crate::api::ObjectId;
use crate::api::is_built_in;
use crate::cluster::{ApiError, Client, text};
use crate::plan::{diff, list};

/// Each try drops some more of the fields that conflict with Git's.
const MOST_TRIES: usize = 8;

/// Whose fields are removed if Git does not declare them. Each includes those after it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    Predecessors,
    HandEdits,
    /// Only what Git has dropped.
    Commit,
}

pub struct Update<'a> {
    pub id: &'a ObjectId,
    pub live: &'a Value,
    pub sent: &'a Value,
    /// The manifest that was applied last, or null.
    pub previous: &'a Value,
    /// Pointers to the fields that anyone may set.
    pub keep: &'a [String],
    /// `ssa: Merge`.
    pub keeps_edits: bool,
    pub is_release: bool,
}

pub struct Prediction {
    /// The object after the write.
    pub expected: Value,
    pub request: Request,
    /// The managers that it is taken over from, if that removes anything of theirs.
    pub predecessors: Vec<String>,
    pub warnings: Vec<String>,
}

struct Target {
    object: Value,
    owners: Owners,
    /// An apply would not give it.
    needs_update: bool,
}

impl Update<'_> {
    /// Asks the server by dry runs. A conflict means that the object has changed meanwhile.
    pub async fn predict(&self, client: &Client, path: &str) -> Result<Prediction, ApiError> {
        let client = &client.dry_run();
        let predecessors = self.predecessors();
        if !predecessors.is_empty() && self.target(Reach::Predecessors).needs_update {
            match self.try_reach(client, path, Reach::Predecessors).await {
                Ok(prediction) if self.is_successor(&predecessors, &prediction.expected) => {
                    let predecessors = predecessors.iter().map(|manager| manager.name.to_owned()).collect();
                    return self.checked(Prediction { predecessors, ..prediction });
                }
                // Git declares only a part of the object.
                Ok(_) => {}
                Err(error) if matches!(error.code(), Some(400 | 403 | 422)) => {}
                Err(error) => return Err(error),
            }
        }
        let reach = if self.keeps_edits { Reach::Commit } else { Reach::HandEdits };
        self.checked(self.try_reach(client, path, reach).await?)
    }

    /// What Git has never declared is no reason to fail or to replace the object. If the server will not let it go, it stays.
    async fn try_reach(&self, client: &Client, path: &str, reach: Reach) -> Result<Prediction, ApiError> {
        let whole = self.target(reach);
        let refusal = match self.try_write(client, path, &whole).await {
            Err(error) if whole.needs_update && error.code() == Some(422) => error,
            result => return result,
        };
        let mut target = self.target(Reach::Commit);
        target.object["metadata"] = whole.object["metadata"].clone();
        let parts = differing_parts(&whole.object, &target.object);
        if parts.is_empty() {
            return Err(refusal);
        }
        let (mut best, mut stays) = (self.try_update(client, path, &target).await?, Vec::new());
        for pointer in parts {
            let before = target.object.clone();
            match (target.object.pointer_mut(&pointer), whole.object.pointer(&pointer)) {
                (Some(part), Some(without)) => without.clone_into(part),
                _ => remove(&mut target.object, &pointer),
            }
            match self.try_update(client, path, &target).await {
                Ok(prediction) => best = prediction,
                Err(error) if error.code() == Some(422) => {
                    target.object = before;
                    stays.push(pointer);
                }
                Err(error) => return Err(error),
            }
        }
        best.warnings.push(format!("{} cannot be changed, and keeps what Git does not declare", list(stays, ", ")));
        Ok(best)
    }

    /// For when the server will not dry-run the write.
    pub fn guess(&self) -> Value {
        let mut guess = self.target(Reach::Commit).object;
        guess["metadata"]["managedFields"] = self.live["metadata"]["managedFields"].clone();
        guess
    }

    fn predecessors(&self) -> Vec<Predecessor<'_>> {
        if self.keeps_edits { Vec::new() } else { managers::predecessors(self.live, self.sent, self.is_release) }
    }

    /// A manifest that would remove more than it shares with theirs is a patch to their object, and no successor.
    fn is_successor(&self, predecessors: &[Predecessor], expected: &Value) -> bool {
        let differences = diff(&comparable(self.live.clone()), &comparable(expected.clone()));
        let lost = differences.iter().filter(|field| field.after.is_none() && !field.path.starts_with("metadata"));
        lost.count() <= predecessors.iter().map(|manager| manager.shared).max().unwrap_or(0)
    }

    fn versions(&self) -> Versions<'_> {
        Versions { live: self.live, sent: self.sent, previous: self.previous }
    }

    fn target(&self, reach: Reach) -> Target {
        let predecessors = if reach == Reach::Predecessors { self.predecessors() } else { Vec::new() };
        let role = |entry: &Value| {
            let is_predecessor =
                entry["subresource"].is_null() && predecessors.iter().any(|one| entry["manager"] == one.name);
            if is_ours(entry) && entry["operation"] == "Apply" && entry["apiVersion"] == self.sent["apiVersion"] {
                Role::Applied
            } else if is_ours(entry) {
                Role::Updated
            } else if is_predecessor || reach != Reach::Commit && is_known_applier(entry, self.is_release) {
                Role::Former
            } else {
                Role::Controller
            }
        };
        let owners = Owners::of(entries(self.live), role);
        let mut object = self.live.clone();
        let mut sweep = Sweep { keep: self.keep, needs_update: false };
        let top =
            Place { pointer: String::new(), sent: Some(self.sent), previous: Some(self.previous), owners: &owners };
        sweep.sweep(&mut object, &top, None);
        merge::merge(&mut object, self.sent, Some(&owners));
        let has_stale_defaults = defaults::reset(self.id, &mut object, &self.versions());
        let mut managed = managers::handed_over(self.live, self.sent, self.keep, role);
        for entry in managed.as_array_mut().into_iter().flatten().filter(|entry| !is_ours(entry)) {
            managers::disown_removed(&mut entry["fieldsV1"], self.live, &object);
        }
        object["metadata"]["managedFields"] = managed;
        Target { object, owners, needs_update: sweep.needs_update || has_stale_defaults }
    }

    /// By an apply, if that will do.
    async fn try_write(&self, client: &Client, path: &str, target: &Target) -> Result<Prediction, ApiError> {
        if target.needs_update {
            return self.try_update(client, path, target).await;
        }
        let (noting, warnings) = client.noting_warnings();
        let refusal = match noting.apply(path, self.sent).await {
            Ok((expected, _)) if self.mishandles_empty(target, &expected) => {
                return self.try_update(client, path, target).await;
            }
            Ok((expected, _)) => {
                let request = Request::Apply(self.sent.clone());
                return Ok(Prediction { expected, request, predecessors: Vec::new(), warnings: warnings.take() });
            }
            Err(error) if may_pass_whole(&error) => error,
            Err(error) => return Err(error),
        };
        match self.try_update(client, path, target).await {
            Ok(mut prediction) => {
                prediction.warnings.extend(warning_for(&refusal));
                Ok(prediction)
            }
            Err(error) if matches!(error.code(), Some(403 | 405)) => Err(refusal),
            Err(error) => Err(error),
        }
    }

    /// The server's own kinds make no difference between an empty value and none.
    fn mishandles_empty(&self, target: &Target, applied: &Value) -> bool {
        !is_built_in(&self.id.group)
            && (leftovers::drops_empty(self.sent, self.live, applied)
                || leftovers::leaves_remnant(&target.object, self.live, applied))
    }

    /// Fails with the first refusal, which is about Git's fields and not about what was dropped to get past it.
    async fn try_update(&self, client: &Client, path: &str, target: &Target) -> Result<Prediction, ApiError> {
        let (mut object, owners) = (target.object.clone(), &target.owners);
        let (mut first_refusal, mut tries) = (None, 0);
        loop {
            let (noting, warnings) = client.noting_warnings();
            let refusal = match noting.strict().replace(path, &object).await {
                Ok(expected) => {
                    let request = Request::Update(object);
                    return Ok(Prediction { expected, request, predecessors: Vec::new(), warnings: warnings.take() });
                }
                Err(error) if error.code() == Some(422) => error,
                Err(error) if error.is_conflict() => return Err(error),
                Err(error) => return Err(first_refusal.unwrap_or(error)),
            };
            tries += 1;
            let may_pass = tries < MOST_TRIES
                && refusal.status().is_some_and(|status| {
                    conflicts::drop_conflicting(&mut object, self.sent, owners, self.keep, status)
                });
            let first = first_refusal.get_or_insert(refusal);
            if !may_pass {
                return Err(first.clone());
            }
        }
    }

    fn checked(&self, prediction: Prediction) -> Result<Prediction, ApiError> {
        if defaults::stays_headless(self.id, &prediction.expected, &self.versions()) {
            return Err(ApiError::invalid("spec.clusterIP", "is immutable, so the Service would stay headless"));
        }
        Ok(prediction)
    }

    /// Whether the manifest has moved to an API version that the object's managers have to be moved to as well.
    pub fn changes_version(&self, prediction: &Prediction) -> bool {
        let previous = text(self.previous, "/apiVersion");
        matches!(prediction.request, Request::Update(_)) && !previous.is_empty() && self.sent["apiVersion"] != previous
    }
}

/// Pointers to the fields of `spec`, and the other top-level fields, that `a` has otherwise than `b` or not at all.
fn differing_parts(a: &Value, b: &Value) -> Vec<String> {
    let below = |pointer: &'static str| {
        let names = b.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
        names.map(move |name| format!("{pointer}/{}", escape(name)))
    };
    let all = below("").filter(|pointer| pointer != "/spec").chain(below("/spec"));
    all.filter(|pointer| a.pointer(pointer) != b.pointer(pointer)).collect()
}
