//! Which commits have changed a resource: through the files that it reads, or through the spec that its parent applies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Context;
use super::reconcile::Reconcile;
use crate::api::{Channel, Commit, InputKind, ObjectId};
use crate::gate::{Authors, Decider};
use crate::plan::{Action, Change, Commits, Plan, list};
use crate::source::git::{Authorship, Inputs};

/// Of one resource's spec, and of its inputs.
const MOST_UNAPPLIED: usize = 100;

/// What parents have written to their children, and to what those read.
#[derive(Default)]
pub struct ParentWrites(Mutex<Writes>);

#[derive(Default)]
struct Writes {
    children: HashMap<ObjectId, Child>,
    /// For a ConfigMap or Secret, the resources that read it and exclude authors.
    readers: HashMap<ObjectId, HashSet<ObjectId>>,
}

#[derive(Default)]
struct Child {
    /// The commits of the last write to it.
    last: Vec<Arc<Commit>>,
    /// The oldest first.
    unapplied: Vec<Unapplied>,
    /// Some of those were dropped.
    is_partial: bool,
}

struct Unapplied {
    commit: Arc<Commit>,
    /// It is applied once the child has applied this generation. For an input, that is known only from the next apply.
    generation: Option<i64>,
}

impl Child {
    fn note(&mut self, commits: &[Arc<Commit>], generation: Option<i64>) {
        self.unapplied.retain(|old| commits.iter().all(|commit| commit.id != old.commit.id));
        self.unapplied.extend(commits.iter().map(|commit| Unapplied { commit: commit.clone(), generation }));
        let excess = self.unapplied.len().saturating_sub(MOST_UNAPPLIED);
        self.is_partial |= self.unapplied.drain(..excess).count() > 0;
    }
}

impl ParentWrites {
    pub fn forget(&self, child: &ObjectId) {
        let mut writes = self.0.lock();
        writes.children.remove(child);
        writes.readers.retain(|_, readers| {
            readers.remove(child);
            !readers.is_empty()
        });
    }
}

impl Context {
    pub fn authorship(&self) -> Arc<Authorship> {
        self.authorship.lock().clone()
    }

    /// Those that `changes` come from. Drift comes from none.
    pub(super) fn commits_of<'a>(&self, mut changes: impl Iterator<Item = &'a Change>) -> Commits {
        if changes.all(|change| change.drift) { Commits::default() } else { self.authorship().commits() }
    }

    pub(super) async fn find_authorship<'a>(&self, revision: &str, inputs: impl FnOnce() -> Inputs<'a>) {
        let (engine, resource) = (&self.engine, &self.resource);
        let applied = resource.status.last_applied_revision.as_deref();
        let source = resource.common.source.as_ref().and_then(|source| engine.resource(source));
        let mut authorship = Authorship::default();
        if let Some(source) = source.filter(|_| applied != Some(revision) || !engine.head_starts.knows(&resource.id)) {
            let inputs = inputs();
            engine.head_starts.note_reads(&resource.id, &inputs);
            if applied != Some(revision) {
                let history = engine.histories.up_to(&engine.artifacts, &source.uid, revision).await;
                authorship = history.between(applied, revision, &inputs);
            }
        }
        self.set_authorship(authorship);
    }

    /// With what its parent has written, beside the commits to its files.
    pub(super) fn set_authorship(&self, mut authorship: Authorship) {
        if let Some(child) = self.engine.parent_writes.0.lock().children.get(&self.resource.id) {
            let has_arrived = |one: &&Unapplied| one.generation.is_none_or(|at| at <= self.resource.generation);
            authorship.of_spec =
                child.unapplied.iter().rev().filter(has_arrived).map(|one| one.commit.clone()).collect();
            authorship.is_partial |= child.is_partial;
        }
        *self.authorship.lock() = authorship.into();
    }

    fn excludes_authors(&self) -> bool {
        self.resource.common.gate.approval.as_ref().is_some_and(|rule| rule.exclude_authors)
    }

    /// From now on, whoever commits a change to this ConfigMap or Secret is an author of its next plan.
    pub(super) fn note_input(&self, kind: InputKind, name: &str) {
        let own = &self.resource;
        if self.excludes_authors() {
            let kind = if kind == InputKind::Secret { "Secret" } else { "ConfigMap" };
            let input = ObjectId::new("", kind, &own.id.namespace, name);
            self.engine.parent_writes.0.lock().readers.entry(input).or_default().insert(own.id.clone());
        }
    }

    /// To be called before these changes are made.
    pub(super) fn note_writes(&self, changes: &[&Change]) {
        let (authorship, is_home) = (self.authorship(), self.cluster.is_home());
        if let Some(own) = self.engine.parent_writes.0.lock().children.get_mut(&self.resource.id) {
            let is_used = |one: &&mut Unapplied| authorship.of_spec.iter().any(|commit| commit.id == one.commit.id);
            for one in own.unapplied.iter_mut().filter(is_used).filter(|_| changes.iter().any(|change| !change.drift)) {
                one.generation.get_or_insert(self.resource.generation);
            }
        }
        for change in changes.iter().filter(|_| is_home) {
            let commits = || change.file.as_ref().filter(|_| !change.drift).map(|file| authorship.of_file(file));
            if change.object.is_resource() && !change.action.destroys() {
                let present = self.engine.resource(&change.object).map_or(0, |child| child.generation);
                let (commits, mut writes) = (commits().unwrap_or_default(), self.engine.parent_writes.0.lock());
                let child = writes.children.entry(change.object.clone()).or_default();
                if change.action == Action::Create || change.fields.iter().any(|field| field.path.starts_with("spec")) {
                    child.note(&commits, Some(present + 1));
                }
                child.last = commits;
                continue;
            }
            let Writes { children, readers } = &mut *self.engine.parent_writes.0.lock();
            for reader in readers.get(&change.object).into_iter().flatten() {
                children.entry(reader.clone()).or_default().note(&commits().unwrap_or_default(), None);
            }
        }
    }

    /// Who is behind its parent's last write to it. No one is named unless it can only be one person.
    pub(super) fn committer(&self) -> Decider {
        let writes = self.engine.parent_writes.0.lock();
        let commits = writes.children.get(&self.resource.id).map_or(&[][..], |child| &child.last);
        let ids = list(commits.iter().map(|commit| commit.short_id()), " or ");
        let Some(first) = commits.first() else { return Decider::unnamed(Channel::Commit, "a commit") };
        let author = commits.iter().all(|commit| commit.author == first.author).then(|| first.author.clone());
        Decider::unnamed(Channel::Commit, format!("commit {ids}")).claiming(author)
    }
}

impl Reconcile {
    /// The status keeps them through a restart.
    pub(super) fn note_authors(&mut self) {
        if self.cx.excludes_authors() {
            let authorship = self.cx.authorship();
            self.status.authors.extend(authorship.of_spec.iter().flat_map(|commit| commit.emails.clone()));
        }
    }

    /// Its present spec is applied, so later plans do not come from the commits that wrote that.
    pub(super) fn note_spec_applied(&mut self) {
        let Context { engine, resource, .. } = &*self.cx;
        self.status.authors.clear();
        if let Some(child) = engine.parent_writes.0.lock().children.get_mut(&resource.id) {
            child.unapplied.retain(|one| one.generation.is_none_or(|at| at > resource.generation));
            child.is_partial = false;
        }
    }

    /// Of the commits that `stored` was made from, and of any since. A teardown, a rollback and a repair have none.
    pub(super) fn authors(&self, stored: Option<&Plan>, changes: &[Change]) -> Authors {
        let resource = &self.cx.resource;
        if changes.iter().all(|change| change.drift) || self.is_rolled_back || resource.deleted_at.is_some() {
            return Authors::default();
        }
        let (now, then) = (self.cx.authorship().commits(), stored.map(|plan| &plan.commits));
        let is_partial = now.is_partial || then.is_some_and(|then| then.is_partial);
        let mut authors = Authors::of(now.listed.iter().chain(then.iter().flat_map(|then| &then.listed)), is_partial);
        authors.emails.extend(self.status.authors.iter().cloned());
        authors
    }
}
