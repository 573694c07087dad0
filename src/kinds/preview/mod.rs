//! The plans that a change would cause, before it is committed or merged. They are made by the daemon's own planner, and
//! nothing is written.

mod caller;
mod draft;
mod estate;
mod peers;
mod report;
mod touched;
mod walk;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::caller::Caller;
use self::draft::Kind;
pub use self::estate::{Estate, Files, Proposal, changed_paths};
pub use self::report::{Planned, Previewed, Report, Standing, code_block, code_span};
use self::walk::{Drafted, Walk};
use self::world::World;
use super::helm_release::ShownRender;
use super::objects::Peers;
pub use super::subject::{Access, Unplanned};
use crate::api::ObjectId;
use crate::api::crd::kind_info;
use crate::engine::Resource;
use crate::plan::{Action, OUTPUTS, list};
use crate::render::Problem;

/// The plan of one live resource, under its live spec. Also returns the files that it skips.
pub async fn one(
    estate: &dyn Estate,
    proposal: &Proposal,
    id: &ObjectId,
) -> Result<(Planned, Vec<Problem>), Unplanned> {
    let mut walk = Walk::new(World::new(estate, proposal), proposal).await;
    // The others are rendered only to tell an object that moves from one that goes.
    let applies_objects = |id: &ObjectId| kind_info(&id.kind).is_some_and(|kind| kind.applies_objects);
    walk.retain(|other| applies_objects(id) && applies_objects(other));
    walk.add(id);
    walk.run(false).await;
    let peers = peers::of(&walk).await;
    let mut drafted = walk.drafts.remove(id).ok_or_else(|| Unplanned::failed(format!("{id} does not exist")))??;
    Ok((plan(&walk.world, &mut drafted, &peers).await?, drafted.skipped))
}

/// The plans of all that the change touches. Also returns the renders to keep until it is merged.
pub async fn tree(estate: &dyn Estate, proposal: &Proposal) -> (Report, Vec<ShownRender>) {
    let mut walk = Walk::new(World::new(estate, proposal), proposal).await;
    walk.run(true).await;
    let peers = peers::of(&walk).await;
    let Walk { world, drafts, .. } = walk;

    let (mut all, mut renders) = (BTreeMap::new(), Vec::new());
    for (id, drafted) in drafts {
        let outcome = match drafted {
            Ok(drafted) if drafted.draft.is_applied() && !world.proposed.contains_key(&id) => continue,
            Ok(mut drafted) => {
                renders.extend(drafted.draft.take_render());
                plan(&world, &mut drafted, &peers).await
            }
            Err(why) => Err(why),
        };
        let standing = if world.live.contains_key(&id) { Standing::Changed } else { Standing::New };
        all.insert(id.clone(), Previewed { resource: id, standing, outcome });
    }
    add_teardowns(&world, &peers, &mut all).await;
    add_readers_of_outputs(&world, &mut all);

    let is_empty = |one: &Previewed| one.outcome.as_ref().is_ok_and(|planned| planned.changes.is_empty());
    // These change no object, and wait for a person all the same.
    for one in all.values_mut().filter(|one| is_empty(one)) {
        let Some(resource) = world.get(&one.resource) else { continue };
        if one.standing == Standing::Removed && resource.common.gate.approval.is_some() {
            one.outcome = Err(Unplanned::skipped("the end of its approval rule waits for an approval of its own"));
        } else if resource.looser_gate.is_some() && world.proposed.contains_key(&one.resource) {
            one.outcome = Err(Unplanned::skipped(report::LOOSER_RULE));
        }
    }
    let mut all = Vec::from_iter(all.into_values().filter(|one| !is_empty(one)));
    all.sort_by_cached_key(|one| world.depth(&one.resource));
    (Report(all), renders)
}

async fn plan(world: &World<'_>, drafted: &mut Drafted, peers: &Peers) -> Result<Planned, Unplanned> {
    let mut preview = drafted.draft.plan(&drafted.subject, peers).await?;
    let resource = &drafted.subject.resource;
    let leader = resource.parent.as_ref().and_then(|id| world.get(id)).filter(|parent| resource.is_led_by(parent));
    if resource.deleted_at.is_none() && !resource.common.stages.is_empty() {
        preview.notes.push(format!("A new version comes to it only after {}.", list(&resource.common.stages, " and ")));
    } else if let Some(leader) = leader.filter(|_| resource.deleted_at.is_none()) {
        preview.notes.push(format!("A new revision comes to it only in its turn in {}.", leader.id));
    }
    Ok(Planned::new(&drafted.subject, world.live.values().map(Arc::as_ref), preview))
}

/// The live children that a plan deletes.
fn deleted_children<'a>(world: &'a World, previewed: &'a Previewed) -> impl Iterator<Item = Arc<Resource>> + 'a {
    let is_home = world.get(&previewed.resource).is_some_and(|parent| parent.common.kube_config.is_none());
    let changes = previewed.outcome.iter().filter(move |_| is_home).flat_map(|planned| &planned.changes);
    changes
        .filter(|change| change.action == Action::Delete)
        .filter_map(|change| world.live.get(&change.object).cloned())
}

async fn add_teardowns(world: &World<'_>, peers: &Peers, all: &mut BTreeMap<ObjectId, Previewed>) {
    let mut ahead = Vec::from_iter(all.values().flat_map(|one| deleted_children(world, one)));
    while let Some(live) = ahead.pop() {
        let is_known = all.get(&live.id).is_some_and(|known| known.standing == Standing::Removed);
        let Some(kind) = Kind::of(&live).filter(|_| !is_known) else { continue };
        let teardown = async {
            let subject = world.subject(live.leaving().into()).await?;
            let mut drafted = Drafted { draft: kind.tear_down(&subject).await?, subject, skipped: Vec::new() };
            peers::admit(&mut peers.ownership.write(), world, &drafted);
            plan(world, &mut drafted, peers).await
        };
        let previewed = Previewed { resource: live.id.clone(), standing: Standing::Removed, outcome: teardown.await };
        ahead.extend(deleted_children(world, &previewed));
        all.insert(live.id.clone(), previewed);
    }
}

/// What reads a module's outputs gets the new ones only once that is applied.
fn add_readers_of_outputs(world: &World, all: &mut BTreeMap<ObjectId, Previewed>) {
    let outputs = ObjectId::address(OUTPUTS, OUTPUTS);
    let changes_outputs = |one: &&Previewed| {
        let changes = one.outcome.iter().flat_map(|planned| &planned.changes);
        one.standing != Standing::Removed && changes.into_iter().any(|change| change.object == outputs)
    };
    for module in Vec::from_iter(all.values().filter(changes_outputs).map(|one| one.resource.clone())) {
        let Some(secret) = world.get(&module).and_then(|module| World::outputs_of(module)) else { continue };
        for reader in world.readers_of(&secret).into_iter().filter(|reader| reader.id != module) {
            let why = format!("it needs the outputs of {module}, which change");
            let unplanned = Previewed {
                resource: reader.id.clone(),
                standing: Standing::Changed,
                outcome: Err(Unplanned::skipped(&why)),
            };
            let known = all.entry(reader.id.clone()).or_insert(unplanned);
            match &mut known.outcome {
                Ok(planned) if planned.changes.is_empty() => known.outcome = Err(Unplanned::skipped(why)),
                Ok(planned) => planned.notes.push(format!("This is planned with the old outputs of {module}.")),
                Err(_) => {}
            }
        }
    }
}
