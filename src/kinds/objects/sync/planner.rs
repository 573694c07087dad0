//! Makes the plan for a whole set of objects. It writes nothing to the cluster.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::examine::{Finding, Subject};
use super::inventory::Standing;
use super::order::{self, Stage};
use super::payload::FLUX_DRIFT;
use super::work::{Failures, Goal, Step, Work};
use super::write::Validation;
use super::{Cause, Desired, DesiredSet, Error, Fault, Inventory, Pin, Session};
use crate::api::ObjectId;
use crate::api::names::annotation;
use crate::cluster::{ApiError, Right, Route, concurrently, marked};
use crate::ownership::Owner;
use crate::plan::{Action, Masker, secret_values};

/// The changes of earlier stages, which later objects may need.
#[derive(Default)]
struct Upcoming {
    namespaces_created: Vec<String>,
    /// Group and kind of each CRD that is created or changed.
    kinds: Vec<(String, String)>,
    /// Accounts, roles and classes that are created.
    names: Vec<String>,
    /// Namespaces whose labels, quotas or limits change.
    rules_in: Vec<String>,
}

impl Upcoming {
    fn after(prepared: &[Desired]) -> Self {
        let mut upcoming = Self::default();
        prepared.iter().for_each(|desired| upcoming.add(desired, Action::Create));
        // Such a Namespace may be there already, with objects in it.
        upcoming.names.append(&mut upcoming.namespaces_created);
        upcoming
    }

    fn add(&mut self, desired: &Desired, action: Action) {
        let id = &desired.id;
        if let Some(defined) = desired.manifest.defined_kind() {
            self.kinds.push((defined.group, defined.names.kind));
        } else if id.is_namespace() {
            let list = if action == Action::Create { &mut self.namespaces_created } else { &mut self.rules_in };
            list.push(id.name.clone());
        } else if id.is("", "ResourceQuota") || id.is("", "LimitRange") {
            self.rules_in.push(id.namespace.clone());
        } else if order::stage(id) == Stage::Prerequisites {
            self.names.push(id.name.clone());
        }
    }

    fn defines(&self, id: &ObjectId) -> bool {
        self.kinds.iter().any(|(group, kind)| id.is(group, kind))
    }

    fn excuses(&self, id: &ObjectId, error: &ApiError) -> bool {
        let named = |name: &String| error.says(&format!("\"{name}\"")) || error.says(&format!("name {name} "));
        match error.code() {
            None => false,
            Some(_) if self.defines(id) => true,
            Some(403) if self.rules_in.contains(&id.namespace) => true,
            Some(403 | 404) => error.says("found") && self.names.iter().any(named),
            Some(_) => false,
        }
    }
}

type Routes<'a> = HashMap<(&'a str, &'a str), Result<Option<Arc<Route>>, ApiError>>;

impl Session<'_> {
    /// Brings the inventory up to date with what it finds in sync, but does not save it.
    pub async fn plan(&self, goal: Goal, set: &DesiredSet, inventory: &mut Inventory) -> Result<Work, Error> {
        inventory.verify_under(&self.options.ignore.source);
        let (mut work, mut failures) = (Work { is_repair: goal == Goal::Repair, ..Work::default() }, Failures::new());
        let routes = self.routes(set).await;
        let mut stages: BTreeMap<Stage, Vec<&Desired>> = BTreeMap::new();
        let unseen = self.unseen(set, &routes).await;
        let is_seen =
            |Desired { id, .. }: &Desired| unseen.is_empty() || !unseen.contains(&(&id.group, &id.kind, &id.namespace));
        let unknown =
            set.objects.iter().filter(|desired| !(is_seen(desired) && self.is_known_in_sync(desired, inventory)));
        for desired in unknown.collect::<Vec<_>>() {
            let is_common = self.options.is_release && desired.is_common_ground();
            match self.prior_claimant(&desired.id, inventory).filter(|_| !is_common && is_seen(desired)) {
                _ if is_common && inventory.others.contains(&desired.id) => {}
                None | Some(Owner::Yields(_)) => stages.entry(order::stage(&desired.id)).or_default().push(desired),
                Some(rival) => self.yield_to(rival, desired, &mut work, &mut failures),
            }
        }

        let mut upcoming = Upcoming::after(&self.options.prepared);
        for objects in stages.into_values() {
            let findings = concurrently(&self.cluster.client, objects, |desired| {
                let (routes, upcoming, inventory) = (&routes, &upcoming, &*inventory);
                async move { (desired, self.look(desired, set, routes, upcoming, inventory).await) }
            });
            for (desired, finding) in findings.await {
                match finding {
                    Ok(Finding::InSync { uid, fingerprint }) => {
                        inventory.update(desired, Standing::Applied, Some((&uid, fingerprint)));
                    }
                    Ok(Finding::Skipped(None))
                        if desired.is_common_ground() && inventory.manifest(&desired.id).is_none() =>
                    {
                        inventory.others.insert(desired.id.clone());
                    }
                    Ok(Finding::Skipped(live)) => {
                        inventory.update(
                            desired,
                            Standing::Skipped,
                            live.as_ref().map(|(uid, print)| (&**uid, *print)),
                        );
                    }
                    Ok(Finding::Diverged) => {
                        // Without a fingerprint it is looked at again each time, so the list is never out of date.
                        inventory.update(desired, Standing::Skipped, None);
                        work.diverged.push(desired.id.clone());
                    }
                    Ok(Finding::Nothing) => {}
                    Ok(Finding::Terminating) => work.lingering.push(desired.id.clone()),
                    // It has been handed over since it was applied.
                    Ok(Finding::Taken(_)) if goal == Goal::Repair => {}
                    Ok(Finding::Taken(rival)) => self.yield_to(rival, desired, &mut work, &mut failures),
                    // Only the server can tell drift from another spelling of the same value.
                    Ok(Finding::Write(write))
                        if matches!(write.validation, Validation::Intercepted(_))
                            && write.live.is_some()
                            && inventory.records(desired) =>
                    {
                        let cause = Cause::Unavailable("a webhook that intercepts it does not answer".into());
                        failures.push((desired.id.clone(), Some(desired.manifest.place()), cause));
                    }
                    Ok(Finding::Write(mut write)) => {
                        write.warnings.extend(set.warnings.get(&desired.id).cloned());
                        upcoming.add(desired, write.action);
                        work.steps.push(Step::Write(desired.clone(), write));
                    }
                    Err(cause) => failures.push((desired.id.clone(), Some(desired.manifest.place()), cause)),
                }
            }
        }
        // Deletes follow a successful apply, so none is planned beside a failure.
        if goal != Goal::Repair && failures.is_empty() && work.undecided.is_empty() {
            self.plan_removals(goal, set, inventory, &mut work, &mut failures).await;
        }
        work.retires = goal != Goal::Repair && inventory.ids().any(|id| !set.ids.contains(id));
        self.note_owned_volumes(&mut work.steps, &mut failures).await;
        if work.steps.is_empty() && failures.is_empty() {
            return Ok(work);
        }

        if !failures.is_empty() {
            inventory.others.clear();
        }
        let former = self.former_secrets(&mut work.steps).await;
        work.masker = masker(set, inventory, &work.steps, former)?;
        failures.sort_by(|a, b| a.0.cmp(&b.0));
        let faults = failures.into_iter().map(|(id, place, cause)| Fault::new(&id, place, cause, &work.masker));
        let (unavailable, fatal): (_, Vec<_>) = faults.partition(|fault| matches!(fault.cause, Cause::Unavailable(_)));
        if !fatal.is_empty() {
            return Err(Error::Planning(fatal));
        }
        work.unavailable = unavailable;
        self.describe(goal, inventory, &mut work);
        Ok(work)
    }

    async fn note_owned_volumes(&self, steps: &mut [Step], failures: &mut Failures) {
        let mut going = Vec::new();
        for step in steps.iter_mut().filter(|_| self.options.prune_guard) {
            match step {
                Step::Delete(removal) => going.push((&removal.candidate.id, &removal.uid, &mut removal.loses)),
                Step::Write(desired, write) if write.action == Action::Replace => {
                    going.extend(write.live.as_ref().map(|live| (&desired.id, &live.uid, &mut write.loses)));
                }
                Step::Write(..) => {}
            }
        }
        match self.volume_owners(going.iter().map(|(id, ..)| *id).collect()).await {
            Ok(owners) => {
                for (_, uid, loses) in going.into_iter().filter(|(.., loses)| loses.is_none()) {
                    *loses = owners.get(uid).map(|volume| format!("it owns {volume}"));
                }
            }
            Err(error) => failures.extend(going.first().map(|(id, ..)| ((*id).clone(), None, Cause::Api(error)))),
        }
    }

    /// Whoever has an object keeps it, so only one that is new to us has a rival here.
    pub(super) fn prior_claimant(&self, id: &ObjectId, inventory: &Inventory) -> Option<Owner> {
        inventory.manifest(id).map_or_else(|| self.owner_of(id, None), |_| None)
    }

    fn yield_to(&self, rival: Owner, desired: &Desired, work: &mut Work, failures: &mut Failures) {
        match rival {
            Owner::Undecided(resource) => drop(work.undecided.insert(resource)),
            Owner::Other(resource) | Owner::Yields(resource) => {
                let cause = Cause::Contested(resource, self.owner.clone());
                failures.push((desired.id.clone(), Some(desired.manifest.place()), cause));
            }
        }
    }

    /// Finds each kind once, and has it watched.
    async fn routes<'a>(&self, set: &'a DesiredSet) -> Routes<'a> {
        let kinds: HashSet<_> = set
            .objects
            .iter()
            .map(|desired| (desired.manifest.api_version.as_str(), desired.id.kind.as_str()))
            .collect();
        let found = concurrently(&self.cluster.client, kinds, |(api_version, kind)| async move {
            if self.distrust_caches {
                self.cluster.discovery.forget(api_version);
            }
            let route = self.cluster.discovery.route_in_any_version(api_version, kind).await;
            if let Ok(Some(route)) = &route {
                self.cluster.watches.ensure(route).await;
            }
            ((api_version, kind), route)
        });
        found.await.into_iter().collect()
    }

    /// The groups, kinds and namespaces in which the account may not read every object. What the daemon's watches and
    /// the other resources know of those is not for it, so the server is asked about each.
    async fn unseen<'a>(
        &self,
        set: &'a DesiredSet,
        routes: &Routes<'_>,
    ) -> HashSet<(&'a String, &'a String, &'a String)> {
        let objects = set.objects.iter().filter(|_| self.cluster.client.account().is_some());
        let places: HashMap<_, _> = objects
            .map(|Desired { id, manifest }| ((&id.group, &id.kind, &id.namespace), manifest.api_version.as_str()))
            .collect();
        let answers =
            concurrently(&self.cluster.client, places, |(place @ (_, kind, namespace), api_version)| async move {
                let is_seen = match routes.get(&(api_version, kind)) {
                    Some(Ok(Some(route))) => {
                        self.cluster.may(Right::to("get", route, namespace)).await.unwrap_or(false)
                    }
                    _ => false,
                };
                (!is_seen).then_some(place)
            });
        answers.await.into_iter().flatten().collect()
    }

    fn is_known_in_sync(&self, desired: &Desired, inventory: &mut Inventory) -> bool {
        let Some(entry) = inventory.entries.get_mut(&desired.id).filter(|entry| entry.records(desired)) else {
            return false;
        };
        inventory.unsaved |= entry.manifest.origin() != desired.manifest.origin();
        // After a restart these are two equal copies; one is enough.
        entry.manifest = desired.manifest.clone();
        let pin = self.neighbours.pin(&desired.id);
        let live = self.cluster.watches.fingerprint(&desired.id).map(|fingerprint| Pin::stamp(fingerprint, pin));
        let is_exempt = self.options.is_release
            && desired.manifest.mentions(FLUX_DRIFT)
            && marked(&desired.manifest.head(), FLUX_DRIFT, "disabled")
            || self.options.ignore.covers_whole(desired);
        pin != Some(Pin::Absent)
            && ((!self.options.detect_drift || is_exempt) && entry.standing == Standing::Applied
                || !self.distrust_caches && entry.fingerprint.is_some() && entry.fingerprint == live)
    }

    async fn look(
        &self,
        desired: &Desired,
        set: &DesiredSet,
        routes: &Routes<'_>,
        upcoming: &Upcoming,
        inventory: &Inventory,
    ) -> Result<Finding, Cause> {
        let (id, api_version) = (&desired.id, desired.manifest.api_version.as_str());
        let is_served =
            matches!(routes.get(&(api_version, &id.kind)), Some(Ok(Some(route))) if route.api_version == api_version);
        // The cluster need not have the kind of an object that is left alone.
        if !is_served && self.is_marked(&desired.manifest.head(), annotation::RECONCILE, "disabled") {
            return Ok(Finding::Skipped(None));
        }
        let route = routes.get(&(api_version, &id.kind)).cloned().unwrap_or(Ok(None)).map_err(unavailable_if_503)?;
        if !is_served && !upcoming.defines(id) && !self.observing {
            let service = api_version.split('/').rev().collect::<Vec<_>>().join(".");
            let aggregated = set.ids.contains(&ObjectId::new("apiregistration.k8s.io", "APIService", "", &service));
            let unregistered = || Cause::Unavailable(format!("APIService {service} is not registered yet"));
            return Err(if aggregated { unregistered() } else { Cause::UnknownKind(api_version.to_owned()) });
        }
        // A version that is yet to be served is read through another, whose dry run must fail.
        let excuse = |error: &ApiError| {
            upcoming.excuses(id, error) || self.observing && (!is_served || error.code() == Some(404))
        };
        let route = route.filter(|_| !upcoming.namespaces_created.contains(&id.namespace));
        let subject = Subject { desired, entry: inventory.entry(id), route, excuse: &excuse };
        self.examine(&subject).await.map_err(|cause| match cause {
            Cause::Api(error) => self.api_failure(api_version, error),
            other => other,
        })
    }

    pub(super) fn api_failure(&self, api_version: &str, error: ApiError) -> Cause {
        if error.code() == Some(404) && !error.is_missing_object() {
            self.cluster.discovery.forget(api_version);
        }
        unavailable_if_503(error)
    }
}

fn unavailable_if_503(error: ApiError) -> Cause {
    if error.code() == Some(503) { Cause::Unavailable("the server answers 503".into()) } else { Cause::Api(error) }
}

/// Covers the Secrets as they are wanted, as they were applied and as they are live.
fn masker(set: &DesiredSet, inventory: &Inventory, steps: &[Step], former: Vec<Vec<u8>>) -> Result<Masker, Error> {
    let live = steps.iter().filter_map(|step| match step {
        Step::Write(_, write) => write.live.as_ref(),
        Step::Delete(_) => None,
    });
    Ok(Masker::new(set.secrets(inventory).chain(live.flat_map(|live| live.secrets.clone())).chain(former))?)
}

impl DesiredSet {
    /// The secret values in what is wanted, and in what was applied.
    pub fn secrets<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = Vec<u8>> + 'a {
        let wanted = self.objects.iter().map(|desired| &desired.manifest);
        let manifests = wanted.chain(inventory.entries.values().map(|entry| &entry.manifest));
        let substituted = manifests.clone().flat_map(|m| &m.secrets).map(|text| text.as_bytes().to_vec());
        manifests
            .filter(|m| m.id.is_secret())
            .flat_map(|m| secret_values(&m.value()).collect::<Vec<_>>())
            .chain(substituted)
    }
}
