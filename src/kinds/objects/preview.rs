//! The plan that a change would cause before it is committed, made by the daemon's own planner.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};

use super::sync::{self, Desired, DesiredSet, Goal, Inventory, Neighbours, Session};
use super::{Build, Objects, Reading, Rules, resolve};
use crate::api::workload::Pin;
use crate::api::{DriftMode, ObjectId};
use crate::cluster::Store;
use crate::engine::{Aim, Resource};
use crate::flux::Finding;
use crate::kinds::subject::{Subject, Unplanned};
use crate::ownership::{Claims, Snapshot};
use crate::plan::{Change, list};
use crate::render::{ErrorKind, Problem, Rendered};

const MOST_PROBLEMS: usize = 50;

/// The other resources, as the change would leave them.
pub struct Peers {
    pub ownership: RwLock<Snapshot>,
    /// In the daemon's own cluster.
    pub pins: HashMap<ObjectId, Pin>,
    /// What they would apply anew, each with its owner and its cluster. An object may need that Namespace or CRD.
    pub arrivals: Vec<(ObjectId, Arc<str>, Desired)>,
}

struct Seen<'a> {
    peers: &'a Peers,
    is_home: bool,
}

impl Neighbours for Seen<'_> {
    fn ownership(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.peers.ownership.read()
    }

    fn pin(&self, object: &ObjectId) -> Option<Pin> {
        self.peers.pins.get(object).copied().filter(|_| self.is_home)
    }
}

#[derive(Default)]
pub struct Preview {
    pub changes: Vec<Change>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

impl From<sync::Error> for Unplanned {
    fn from(error: sync::Error) -> Self {
        Self::failed(error).transient()
    }
}

impl Objects {
    /// What it has applied, and nothing that it wants as yet.
    pub async fn of_subject(Subject { resource, live, access }: &Subject) -> Result<Self, Unplanned> {
        let mut inventory = Inventory::load_unless(live.is_none(), &access.store, &resource.uid).await?;
        inventory.move_to(&access.cluster.place);
        Ok(Self::new(inventory))
    }

    /// For a resource that goes on wanting what it has applied.
    pub async fn as_applied(store: &Store, resource: &Resource) -> Result<Self, Unplanned> {
        let mut objects = Self::new(Inventory::load(store, &resource.uid).await?);
        objects.set_build(Build::of(objects.inventory.last_applied()));
        Ok(objects)
    }

    /// Has it want what was rendered. Returns what was left out of that.
    pub async fn propose(
        &mut self,
        Subject { resource, access, .. }: &Subject,
        target_namespace: Option<&str>,
        mut rendered: Rendered,
    ) -> Result<Vec<Problem>, Unplanned> {
        let reading = Reading::for_preview(&access.home, resource, access.dialect, &rendered).await;
        let not_carried = reading.apply(resource, target_namespace, &mut rendered);
        let Rendered { manifests, mut problems, mut skipped, error_kind, .. } = rendered;
        let set = resolve(&access.cluster.discovery, resource, target_namespace, false, manifests, &mut problems).await;
        if !problems.is_empty() {
            let failed = Unplanned::failed(
                Vec::from_iter(problems.iter().take(MOST_PROBLEMS).map(Problem::to_string)).join("\n"),
            );
            return Err(if error_kind == ErrorKind::Files { failed } else { failed.transient() });
        }
        self.set_build(Build::of(set));
        skipped.extend(not_carried.gaps.iter().map(Finding::as_problem));
        Ok(skipped)
    }

    fn wanted_objects(&self) -> &[Desired] {
        self.build.as_ref().map_or(&[], |build| &build.set.objects)
    }

    /// The objects that it wants, and has not applied as they are.
    pub fn unapplied(&self) -> impl Iterator<Item = &Desired> {
        self.wanted_objects().iter().filter(|desired| !self.inventory.records(desired))
    }

    /// Whether it wants other objects than it has.
    pub fn changes_hands(&self) -> bool {
        let is_dropped = |id: &ObjectId| self.build.as_ref().is_none_or(|build| !build.set.ids.contains(id));
        self.unapplied().any(|desired| self.inventory.manifest(&desired.id).is_none())
            || self.inventory.ids().any(is_dropped)
    }

    /// Its claims once its children have their new specs.
    pub fn proposed_claims(&self, resource: &Resource, rules: Rules) -> Claims {
        let claims = self.claims_as(resource, |_| false, Some(rules), true);
        Claims { pending: Vec::new(), unsettled: Default::default(), is_new_spec: false, ..claims }
    }

    /// For a resource that is leaving, its teardown.
    pub async fn preview(
        &mut self,
        Subject { resource, access, .. }: &Subject,
        mut rules: Rules<'_>,
        peers: &Peers,
    ) -> Result<Preview, Unplanned> {
        let (cluster, nothing) = (&access.cluster, DesiredSet::default());
        let (aim, goal, set) = match &self.build {
            Some(build) if resource.deleted_at.is_none() => (Aim::Latest, Goal::Sync, &build.set),
            _ if rules.teardown_deletes => (Aim::Teardown, Goal::Teardown, &nothing),
            _ => return Ok(Preview::default()),
        };
        let arrivals =
            peers.arrivals.iter().filter(|(owner, place, _)| *owner != resource.id && *place == cluster.place);
        rules.prepared.extend(arrivals.map(|(.., desired)| desired.clone()));
        let session = Session {
            cluster,
            store: &access.store,
            neighbours: &Seen { peers, is_home: cluster.is_home() },
            options: &rules.options(aim)?,
            owner: &resource.id,
            source: resource.common.source.as_ref(),
            observing: false,
            distrust_caches: false,
        };
        let mut work = session.plan(goal, set, &mut self.inventory).await?;
        if !work.undecided.is_empty() {
            let why = format!("{} may still want the same objects, and has not rendered", list(&work.undecided, ", "));
            return Err(Unplanned::skipped(why).transient());
        }
        work.guard_take_over();
        let doubts = work.waits.doubts.iter().map(|doubt| format!("Its deletes may wait for {doubt}."));
        let shelters = work.shelters.iter().map(|shelter| format!("{} stays: it holds {}.", shelter.id, shelter.of));
        let notes = doubts.chain(shelters).collect();
        let mut changes = work.into_changes()?;
        changes.retain(|change| !change.drift || rules.drift == DriftMode::Enabled);
        Ok(Preview { changes, notes })
    }
}
