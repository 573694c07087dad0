//! What a resource that applies objects tells the ownership model.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::sync::{Desired, DesiredSet, Inventory, is_foundation};
use super::{Build, Objects, Rules};
use crate::api::crd::{HELM_RELEASE, kind_info};
use crate::api::{ApprovalMode, Common, ObjectId};
use crate::engine::{Context, Resource};
use crate::ownership::{Claims, LaterChild, PendingChild, Unrendered};
use crate::render::Manifest;

/// Fields of a child that have no bearing on which objects it wants.
const BESIDE_CLAIMS: [&str; 8] =
    ["approvePlan", "windows", "pruneGuard", "suspend", "interval", "retryInterval", "timeout", "driftDetection"];

impl Objects {
    /// `rules` are `None` if the spec cannot be read. `rendered` says whether the build is of the present inputs.
    pub fn claims(&self, cx: &Context, rules: Option<Rules>, rendered: bool) -> Claims {
        self.claims_as(&cx.resource, |namespace| cx.vouches_in(namespace), rules, rendered)
    }

    pub(super) fn claims_as(
        &self,
        own: &Resource,
        vouches_in: impl Fn(&str) -> bool,
        rules: Option<Rules>,
        rendered: bool,
    ) -> Claims {
        let inventory = &self.inventory;
        let is_child = |id: &ObjectId| own.common.kube_config.is_none() && id.is_resource() && *id != own.id;
        let is_deletable =
            |id: &ObjectId| inventory.is_deletable(id) && !is_foundation(id, &own.id, own.common.source.as_ref());
        let writes = rules.as_ref().filter(|rules| rules.mode != ApprovalMode::Disable);
        let at_stake = || inventory.ids().filter(|_| writes.is_some_and(|rules| rules.teardown_deletes));
        let voucher = |id: &ObjectId| Some((id.clone(), inventory.manifest(id)?.essence()?.to_owned()));
        let has = Claims {
            takes_along: at_stake().filter(|id| is_child(id) && is_deletable(id)).cloned().collect(),
            // What a child in another cluster would delete is not known here.
            data: at_stake()
                .filter(|id| (inventory.is_precious(id) || id.is_resource()) && !is_child(id) && is_deletable(id))
                .cloned()
                .collect(),
            needs_no_guard: !writes
                .is_some_and(|rules| rules.mode == ApprovalMode::Auto && rules.prune_guard && rules.teardown_deletes),
            vouchers: inventory
                .ids()
                .filter(|id| is_child(id) && vouches_in(&id.namespace))
                .filter_map(voucher)
                .collect(),
            is_new_spec: inventory.spec() != own.spec_digest(),
            ..Claims::default()
        };
        if own.deleted_at.is_some() {
            return Claims { retired: inventory.ids().cloned().collect(), ..has };
        }

        let (nothing, build) = (DesiredSet::default(), self.build.as_ref().filter(|_| rendered));
        // During a rollback both count: a child must not run ahead of the gate that the latest gives it.
        let sets: Vec<_> = [build.map_or(&nothing, |build| &build.set)].into_iter().chain(&self.fallback).collect();
        let wanted = self.wanted(build, &sets, rules.as_ref().is_some_and(|rules| rules.is_release));
        let retired: HashSet<_> = inventory.ids().filter(|id| !wanted.contains(id)).cloned().collect();
        let wishes: HashSet<_> = self.wishes.intersection(&wanted).cloned().collect();
        let desired = sets.iter().flat_map(|set| &set.objects);
        let changed: Vec<_> = desired.filter(|child| is_child(&child.id) && !inventory.records(child)).collect();
        let removed = inventory.ids().filter(|id| is_child(id) && sets.iter().any(|set| !set.ids.contains(id)));
        // What a rollback has given up will not be applied, so no prune need wait for it.
        let will_apply = self.fallback.is_none() && writes.is_some();
        let pending = changed.iter().filter(|child| will_apply && !wishes.contains(&child.id));
        let prunes = writes.is_some_and(|rules| rules.prune);
        Claims {
            drops: retired.iter().filter(|id| prunes && is_child(id) && is_deletable(id)).cloned().collect(),
            pending: pending.filter_map(|child| pending_child(child, inventory)).collect(),
            later: if own.common.kube_config.is_none() { self.changing_later(build) } else { Vec::new() },
            unsettled: changed.iter().map(|child| &child.id).chain(removed).cloned().collect(),
            unrendered: build.map_or(Unrendered::Anything, |build| build.unrendered.clone()),
            awaits: build.map(|build| build.awaits.clone()).unwrap_or_default(),
            wants: if wishes.is_empty() { wanted } else { Arc::new(&*wanted - &wishes) },
            wishes,
            retired,
            ..has
        }
    }

    /// Notes what it will want, once a later version or wave comes. It holds until the next render.
    pub fn expect_later<'a>(&mut self, objects: impl IntoIterator<Item = &'a Desired>) {
        let is_child =
            |one: &&Desired| one.id.is_resource() && kind_info(&one.id.kind).is_some_and(|it| it.applies_objects);
        self.later_children.extend(objects.into_iter().filter(is_child).cloned());
    }

    fn changing_later(&self, build: Option<&Build>) -> Vec<LaterChild> {
        let now = build.filter(|_| !self.later_children.is_empty()).into_iter().flat_map(|build| &build.set.objects);
        let now: HashMap<_, _> = now.map(|desired| (&desired.id, &*desired.manifest)).collect();
        let changing = |Desired { id, manifest }: &Desired| {
            let now = now.get(id).copied().or_else(|| self.inventory.manifest(id));
            if now.is_some_and(|now| now.digest == manifest.digest) {
                return None;
            }
            let spec = bearing(manifest);
            if now.is_some_and(|now| bearing(now) == spec) || spec["kubeConfig"].is_object() {
                return None;
            }
            let by_default = (id.kind == HELM_RELEASE.kind).then_some(id.namespace.as_str());
            Some(LaterChild {
                id: id.clone(),
                namespace: spec["targetNamespace"].as_str().or(by_default).map(Into::into),
            })
        };
        self.later_children.iter().filter_map(changing).collect()
    }

    fn wanted(&self, build: Option<&Build>, sets: &[&DesiredSet], is_release: bool) -> Arc<HashSet<ObjectId>> {
        let desired = sets.iter().flat_map(|set| &set.objects);
        let ids = desired.filter(|desired| !(is_release && desired.is_common_ground())).map(|desired| &desired.id);
        match build.filter(|build| build.failure.is_none()) {
            Some(build) if self.fallback.is_none() && !is_release => build.set.ids.clone(),
            Some(_) => Arc::new(ids.cloned().collect()),
            // Without a whole render, nothing is given up.
            None => Arc::new(ids.chain(self.inventory.ids()).cloned().collect()),
        }
    }
}

/// The part of a child's spec that may decide which objects it wants.
fn bearing(manifest: &Manifest) -> Value {
    let mut spec = manifest.value().get_mut("spec").map(Value::take).unwrap_or_default();
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|name, _| !BESIDE_CLAIMS.contains(&name.as_str()));
    }
    spec
}

/// A child that is new, or whose change may make it want other objects.
fn pending_child(child: &Desired, inventory: &Inventory) -> Option<PendingChild> {
    kind_info(&child.id.kind).filter(|info| info.applies_objects)?;
    let spec = bearing(&child.manifest);
    let applied = inventory.manifest(&child.id).filter(|_| inventory.is_applied(&child.id));
    let is_changed = applied.is_none_or(|applied| bearing(applied) != spec);
    is_changed.then(|| PendingChild { id: child.id.clone(), source: Common::read(&child.id, &spec).source })
}
