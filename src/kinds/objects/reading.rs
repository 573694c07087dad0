//! What was rendered, with Flux's resources read as the daemon was told to.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::{MOST_LISTED, Objects};
use crate::api::crd::KUSTOMIZATION;
use crate::api::names::{HOME_NAMESPACE, ROOT};
use crate::api::peers::{GIT_REPOSITORY, IMAGE, counterpart};
use crate::api::{ObjectId, Reason};
use crate::cluster::{ApiError, Cluster, Route, text};
use crate::engine::{Context, Failure, Resource};
use crate::flux::{self, Dialect, Findings, Parent, lockdown, start};
use crate::kinds::objects::sync::{Desired, DesiredSet};
use crate::plan::list;
use crate::render::{ErrorKind, Manifest, Problem, Rendered};

/// What that depends on, beside the files.
#[derive(Clone, Default, PartialEq)]
pub struct Reading {
    dialect: Dialect,
    /// The GitRepositories that image automation in the cluster reads; `None` if no GitRepository was rendered.
    automated: Option<BTreeSet<ObjectId>>,
    /// The spec of `root`, for that and for `flux-system`.
    root: Option<Value>,
    /// Under `--flux`, the flags for bounding tenants that the operator has set.
    chosen_bounds: Option<Vec<&'static str>>,
}

fn root_id() -> ObjectId {
    ObjectId::resource(KUSTOMIZATION.kind, HOME_NAMESPACE, ROOT)
}

fn may_divide_with_root(id: &ObjectId) -> bool {
    *id == root_id() || *id == start::flux_system(KUSTOMIZATION.kind)
}

async fn automated(cluster: &Cluster, cx: Option<&Context>) -> Result<BTreeSet<ObjectId>, ApiError> {
    let route = cluster.discovery.route_in_any_version(&format!("{IMAGE}/v1"), flux::AUTOMATION).await?;
    let Some(route) = route else { return Ok(BTreeSet::new()) };
    match cluster.client.list(&route.collection("")).await {
        Ok(all) => {
            cx.inspect(|cx| cx.follow_objects(&route, "", None));
            Ok(all.iter().filter_map(|one| Some(flux::source_of(one, text(one, "/metadata/namespace"))?.1)).collect())
        }
        // A tenant goes by what it applies itself.
        Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(BTreeSet::new()),
        Err(error) => Err(error),
    }
}

impl Reading {
    fn needs_automations(dialect: Dialect, rendered: &Rendered) -> bool {
        dialect == Dialect::Flux
            && rendered.manifests.iter().any(|one| one.id.is(GIT_REPOSITORY.group, GIT_REPOSITORY.kind))
    }

    pub async fn new(cx: &Context, dialect: Dialect, rendered: &Rendered) -> Result<Self, Failure> {
        Self::observe(cx, dialect, Self::needs_automations(dialect, rendered)).await
    }

    /// Whether the same files would be read in the same way now.
    pub async fn still_holds(&self, cx: &Context) -> bool {
        Self::observe(cx, self.dialect, self.automated.is_some()).await.is_ok_and(|now| now == *self)
    }

    async fn observe(cx: &Context, dialect: Dialect, with_automations: bool) -> Result<Self, Failure> {
        let failed = |error| {
            Failure::transient(Reason::BuildFailed, format!("could not list Flux's image automations: {error}"))
        };
        let automated =
            if with_automations { Some(automated(&cx.home, Some(cx)).await.map_err(failed)?) } else { None };
        let root = may_divide_with_root(&cx.resource.id).then(|| cx.lookup(&root_id())).flatten();
        Ok(Self { dialect, automated, root: root.and_then(|root| root.spec().ok()), chosen_bounds: cx.chosen_bounds() })
    }

    /// As far as the caller may read.
    pub async fn for_preview(home: &Cluster, owner: &Resource, dialect: Dialect, rendered: &Rendered) -> Self {
        let mut reading = Self { dialect, ..Self::default() };
        if Self::needs_automations(dialect, rendered) {
            reading.automated = automated(home, None).await.ok();
        }
        if may_divide_with_root(&owner.id) {
            let root = home.client.get(&Route::of_resource(&root_id()).unwrap_or_default()).await;
            reading.root = root.ok().flatten().map(|mut root| root["spec"].take());
        }
        reading
    }

    /// What is not carried becomes a problem, but for what the rest can do without, which is returned.
    pub fn apply(&self, owner: &Resource, target_namespace: Option<&str>, rendered: &mut Rendered) -> Findings {
        let parent = Parent::new(&owner.id, &owner.common, target_namespace);
        // Neither bounds nor `root` concern another cluster.
        if parent.is_remote {
            return Findings::default();
        }
        rendered.problems.extend(self.open_bounds(&rendered.manifests));
        let automated = self.automated.clone().unwrap_or_default();
        let Findings { gaps: mut findings, notes, seen } =
            flux::translate_children(&parent, self.dialect, &automated, &mut rendered.manifests);
        let share = self.root.as_ref().and_then(|root| start::roots_share(&mut rendered.manifests, root));
        if let Some(manifests) = share.filter(|_| owner.id == root_id()) {
            // The rest may need keys or variables that only the other has, and is for that to judge.
            findings
                .retain(|finding| manifests.iter().any(|one| Some(&one.id) == counterpart(&finding.resource).as_ref()));
            *rendered = Rendered { manifests, error_kind: ErrorKind::Files, ..Rendered::default() };
        }
        rendered.problems.extend(findings.extract_if(.., |finding| finding.stops_the_rest()).map(|it| it.as_problem()));
        Findings { gaps: findings, notes, seen }
    }

    /// Where Git has Flux bound its tenants, and the daemon was not told whether to.
    fn open_bounds(&self, manifests: &[Arc<Manifest>]) -> Vec<Problem> {
        let Some(chosen) = &self.chosen_bounds else { return Vec::new() };
        let open = |manifest: &Arc<Manifest>| {
            let locks = lockdown::of_manifest(manifest).into_iter().filter(|lock| !chosen.contains(&lock.flag));
            Vec::from_iter(locks.map(|lock| manifest.problem(lock.remark().text)))
        };
        manifests.iter().flat_map(open).collect()
    }
}

impl Objects {
    /// Tells of what is not carried, and keeps what it had become before, so that a Notifier is not pruned for one new field.
    pub fn keep_not_carried(&mut self, cx: &Context, findings: &Findings, rendered: &mut Rendered) {
        self.translated = findings.seen.iter().map(ObjectId::to_string).collect();
        let findings = &findings.gaps;
        let told: Vec<_> = findings.iter().take(MOST_LISTED).map(|finding| finding.as_problem().to_string()).collect();
        if !told.is_empty() && self.not_carried.as_ref() != Some(&told) {
            cx.warn(Reason::NotCarried, &list(&told, "; "));
        }
        self.not_carried = Some(told);
        let is_same = |one: &ObjectId, other: &ObjectId| {
            one.in_namespace("") == other.in_namespace("")
                && (other.namespace.is_empty() || one.namespace == other.namespace)
        };
        let lost: Vec<_> = findings.iter().filter_map(|finding| counterpart(&finding.resource)).collect();
        if lost.is_empty() {
            return;
        }
        for Desired { id, manifest } in self.inventory.last_applied().objects {
            if lost.iter().any(|lost| is_same(&id, lost)) && !rendered.manifests.iter().any(|new| is_same(&id, &new.id))
            {
                rendered.manifests.push(manifest);
            }
        }
    }
}

/// Without `--flux`, a repository that was read with it would have Flux's resources applied in place of their counterparts.
pub fn forgotten_flag(cx: &Context, set: &DesiredSet) -> Option<Problem> {
    let theirs = set.objects.iter().filter(|desired| flux::concerns(&desired.id) && cx.cluster.is_home());
    let mut replacing = theirs.filter(|desired| {
        // The cluster may not have its kind, and then it has not been given a namespace.
        let namespace = if desired.id.namespace.is_empty() { &cx.resource.id.namespace } else { &desired.id.namespace };
        let own = counterpart(&desired.id.in_namespace(namespace))
            .filter(|own| !set.ids.contains(own))
            .and_then(|own| cx.lookup(&own));
        own.is_some_and(|own| own.parent.as_ref() == Some(&cx.resource.id)) && !flux::is_kept(&desired.manifest.value())
    });
    replacing.next().map(|desired| {
        desired
            .manifest
            .problem(format!("{} was read as moorline's own; run with --flux, or use `moorline migrate`", desired.id))
    })
}
