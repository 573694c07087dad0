//! What each resource would have and want under a change.

use std::sync::Arc;

use super::draft::Kind;
use super::walk::{Drafted, Walk};
use super::world::World;
use crate::api::crd::kind_info;
use crate::cluster::{HOME, concurrently};
use crate::engine::Resource;
use crate::kinds::objects::{Objects, Peers};
use crate::ownership::{Basis, Claims, Published, Snapshot, Trust, Unrendered};

fn publish(snapshot: &mut Snapshot, world: &World, resource: &Resource, place: Arc<str>, mut claims: Claims) {
    let artifact = resource.common.source.as_ref().and_then(|id| world.get(id)?.status.artifact.as_ref());
    let basis = artifact.map_or(Basis::NoArtifact, |artifact| Basis::Artifact(artifact.digest.clone()));
    claims.vouchers = snapshot.published(&resource.id).map(|old| old.claims.vouchers.clone()).unwrap_or_default();
    let published = Published { uid: resource.uid.clone(), generation: resource.generation, basis, place, claims };
    snapshot.publish(&resource.id, Arc::new(published));
}

/// Takes in a resource's new spec, and what it has rendered.
pub fn admit(snapshot: &mut Snapshot, world: &World, Drafted { subject, draft, .. }: &Drafted) {
    let resource = &subject.resource;
    if resource.deleted_at.is_some() {
        snapshot.admit(resource.member(Trust::Given, true));
    }
    let claims =
        Kind::of(resource).zip(draft.objects()).and_then(|(kind, objects)| kind.claims(resource, objects).ok());
    publish(snapshot, world, resource, subject.access.cluster.place.clone(), claims.unwrap_or_default());
}

/// A resource whose inventory the caller may not read is taken to want nothing.
async fn from_inventories(walk: &Walk<'_>) -> Snapshot {
    let (world, mut snapshot) = (&walk.world, Snapshot::default());
    for resource in world.live.values() {
        snapshot.admit(resource.member(Trust::Given, true));
        publish(&mut snapshot, world, resource, HOME.into(), Claims::default());
    }
    // Only an object that comes or goes makes the others matter.
    let mut drafted = walk.drafts.values().flatten();
    let Some(one) = drafted.find(|one| one.draft.objects().is_some_and(Objects::changes_hands)) else {
        return snapshot;
    };
    let access = &one.subject.access;
    let applies_objects = |one: &&Arc<Resource>| kind_info(&one.id.kind).is_some_and(|kind| kind.applies_objects);
    let others = Vec::from_iter(world.live.values().filter(applies_objects).cloned());
    let found = concurrently(&access.home.client, others, |resource| async move {
        let objects = Objects::as_applied(&access.store, &resource).await.ok()?;
        let claims = Kind::of(&resource)?.claims(&resource, &objects).ok()?;
        Some((resource, Arc::from(objects.inventory.place()), claims))
    });
    for (resource, place, claims) in found.await.into_iter().flatten() {
        publish(&mut snapshot, world, &resource, place, claims);
    }
    snapshot
}

pub async fn of(walk: &Walk<'_>) -> Peers {
    let world = &walk.world;
    let mut snapshot = match world.estate.ownership() {
        Some(snapshot) => snapshot,
        None => from_inventories(walk).await,
    };
    for proposed in world.proposed.values() {
        let mut member = proposed.resource.member(Trust::Given, true);
        member.parent = Some(proposed.parent.clone());
        snapshot.admit(member);
    }
    let mut arrivals = Vec::new();
    for (id, drafted) in &walk.drafts {
        match drafted {
            Ok(drafted) => {
                admit(&mut snapshot, world, drafted);
                let place = &drafted.subject.access.cluster.place;
                let unapplied = drafted.draft.objects().into_iter().flat_map(Objects::unapplied);
                arrivals.extend(
                    unapplied
                        .filter(|one| one.is_needed_by_others())
                        .map(|one| (id.clone(), place.clone(), one.clone())),
                );
            }
            Err(why) if why.is_failure && !why.is_transient => {
                let Some(resource) = world.get(id) else { continue };
                let (place, claims) =
                    snapshot.published(id).map(|old| (old.place.clone(), old.claims.clone())).unwrap_or_default();
                publish(&mut snapshot, world, resource, place, Claims { unrendered: Unrendered::Anything, ..claims });
            }
            Err(_) => {}
        }
    }
    Peers { ownership: snapshot.into(), pins: world.live.values().flat_map(|one| one.pins()).collect(), arrivals }
}
