//! A moorline resource of any kind, as the engine sees it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Failure;
use crate::api::crd::{KINDS, KindInfo, Role, STATUS_FORMAT, kind_info};
use crate::api::names::{FINALIZER, GROUP, POLICY_KIND, annotation, label, manager};
use crate::api::workload::Pin;
use crate::api::{ApprovalMode, Common, GatePolicy, Lifecycle, ObjectId, Reason, Status, Verb, WaitingFor, Window};
use crate::cluster::{ApiError, Client, Patch, Route, items, owner_of, text};
use crate::gate::{self, Closed, Freeze, Frozen, Windows};
use crate::ownership::{Member, Trust};
use crate::plan::{Change, Plan, PlanView, Purpose, printable, secret_places, short_revision};
use sha2::{Digest, Sha256};
use std::sync::OnceLock;
use std::time::Instant;

#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ObjectId,
    pub uid: String,
    pub generation: i64,
    pub version: String,
    /// When this daemon read this version.
    pub(super) seen_at: Instant,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    /// The resource that applied this one.
    pub parent: Option<ObjectId>,
    /// The policy that its labels say has made it.
    pub policy: Option<ObjectId>,
    /// `None` for the daemons without `--shard`.
    pub shard: Option<String>,
    /// Without those that name its parent.
    labels: BTreeMap<String, String>,
    /// Its gate is the one in force.
    pub common: Common,
    /// The gate that its spec asks for, while that has yet to pass the rule in force.
    pub looser_gate: Option<Box<GatePolicy>>,
    pub status: Status,
    pub(super) status_format: u64,
    pub(super) finalizers: Vec<String>,
    /// The value of `moorline.dev/uid`.
    pub(super) recorded_uid: Option<String>,
    /// The field manager that has last written to its spec.
    pub(super) spec_set_by: Option<String>,
    /// Only moorline's own.
    annotations: BTreeMap<&'static str, Annotation>,
    spec: Box<RawValue>,
    essence: OnceLock<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Annotation {
    pub value: String,
    /// The field manager that set it.
    pub set_by: String,
}

impl Resource {
    pub fn read(object: &Value) -> Self {
        let (id, metadata) = (ObjectId::of(object), &object["metadata"]);
        let known = annotation::CONTROLS.into_iter().filter(|key| *key != annotation::UID).chain([
            annotation::OBSERVE_ONLY,
            annotation::SECRETS_AT,
            annotation::POLICY_SEAL,
            annotation::POLICY_SWITCHES,
        ]);
        let mut common = Common::read(&id, &object["spec"]);
        let mut status = Status::deserialize(&object["status"]).unwrap_or_default();
        status.history.shrink_to_fit();
        status.conditions.shrink_to_fit();
        if let Some(old) = status.gate.as_ref().filter(|_| common.gate.counts_reviews()) {
            common.gate.reviews_from.clone_from(&old.reviews_from);
        }
        let in_force =
            status.gate.clone().filter(|old| common.gate.is_looser_than(old) || common.gate.leaves_state_of(old));
        Self {
            looser_gate: in_force.map(|in_force| common.replace_gate(&id, *in_force).into()),
            uid: text(metadata, "/uid").to_owned(),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            version: text(metadata, "/resourceVersion").to_owned(),
            seen_at: Instant::now(),
            created_at: text(metadata, "/creationTimestamp").parse().ok(),
            deleted_at: text(metadata, "/deletionTimestamp").parse().ok(),
            parent: owner_of(object),
            policy: policy_in(&metadata["labels"]),
            shard: metadata["labels"][label::SHARD].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
            labels: {
                let mut labels = BTreeMap::<String, String>::deserialize(&metadata["labels"]).unwrap_or_default();
                labels.retain(|name, _| {
                    ![label::OWNER_KIND, label::OWNER_NAMESPACE, label::OWNER_NAME].contains(&name.as_str())
                });
                labels
            },
            status_format: object["status"]["format"].as_u64().unwrap_or_default(),
            common,
            status,
            finalizers: Vec::deserialize(&metadata["finalizers"]).unwrap_or_default(),
            recorded_uid: metadata["annotations"][annotation::UID].as_str().map(str::to_owned),
            annotations: known.filter_map(|key| Some((key, read_annotation(metadata, key)?))).collect(),
            spec_set_by: last_writer_of_spec(metadata),
            essence: OnceLock::new(),
            spec: serde_json::value::to_raw_value(&object["spec"]).unwrap_or_default(),
            id,
        }
    }

    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let spec: Value = serde_json::from_str(self.spec.get()).unwrap_or_default();
        serde_path_to_error::deserialize(spec)
            .map_err(|error| Failure::invalid_spec(format!("spec.{}: {}", error.path(), error.inner())))
    }

    pub fn has_labels(&self, wanted: &BTreeMap<String, String>) -> bool {
        wanted.iter().all(|(name, value)| self.labels.get(name) == Some(value))
    }

    /// As a `readyExpr` sees it.
    pub(super) fn for_expression(&self) -> Value {
        let metadata = json!({"name": self.id.name, "namespace": self.id.namespace, "generation": self.generation, "labels": self.labels});
        json!({"kind": self.id.kind, "metadata": metadata, "spec": self.spec, "status": self.status})
    }

    /// See [`KindInfo::essence`].
    pub(super) fn essence(&self) -> &str {
        self.essence.get_or_init(|| {
            let spec = serde_json::from_str(self.spec.get()).unwrap_or_default();
            kind_info(&self.id.kind).and_then(|kind| kind.essence(&spec)).unwrap_or_default()
        })
    }

    /// The secret values that its parent has put into its spec.
    pub fn secrets(&self) -> Vec<String> {
        let Some(places) = self.annotation(annotation::SECRETS_AT) else { return Vec::new() };
        secret_places::read(&serde_json::from_str(self.spec.get()).unwrap_or_default(), &places.value)
    }

    /// Unlike the generation, it means the same after a restore.
    pub fn spec_digest(&self) -> String {
        hex::encode(Sha256::digest(self.spec.get()))
    }

    pub(super) fn windows(&self) -> Result<Windows, Failure> {
        #[derive(Deserialize)]
        struct Spec {
            #[serde(default)]
            windows: Vec<Window>,
        }
        Windows::parse(&self.spec::<Spec>()?.windows).map_err(Failure::invalid_spec)
    }

    /// `None` also if its windows are invalid.
    pub fn closed_window(&self, now: Timestamp) -> Option<Closed> {
        self.windows().ok()?.closed(now)
    }

    /// For a Freeze.
    pub fn freeze(&self) -> Freeze {
        Freeze::read(&self.id, &serde_json::from_str(self.spec.get()).unwrap_or_default())
    }

    /// For a Freeze: `None` unless it is in force.
    pub fn frozen(&self, now: Timestamp) -> Option<Frozen> {
        let is_thawed =
            self.annotation(annotation::THAWED).is_some_and(|mark| mark.value.parse() == Ok(self.generation));
        let is_off = is_thawed || self.is_suspended(now) || self.deleted_at.is_some() || self.is_observe_only();
        self.freeze().at(now).filter(|_| !is_off)
    }

    /// Whether its teardown is over, and the plan that waits has only the one change which ends its rule.
    pub fn awaits_end_of_rule(&self) -> bool {
        let summary = self.status.plan.as_ref().and_then(|plan| plan.summary.as_deref());
        self.deleted_at.is_some() && self.status.gate.is_some() && summary == Some("1 to update")
    }

    pub fn is_gated(&self) -> bool {
        kind_info(&self.id.kind).is_some_and(|kind| kind.role == Role::Gated)
    }

    pub fn is_covered_by(&self, freeze: &Freeze) -> bool {
        self.is_gated() && freeze.covers(&self.id.namespace, &self.labels)
    }

    /// Those of these Freezes that are in force on it.
    pub fn freezes<'a>(&self, all: impl IntoIterator<Item = &'a Self>, now: Timestamp) -> Vec<Frozen> {
        let has_covered = |one: &Self| one.is_observed() && one.status.covered.contains(&self.id.to_string());
        all.into_iter()
            .filter(|one| self.is_covered_by(&one.freeze()) || has_covered(one))
            .filter_map(|one| one.frozen(now))
            .collect()
    }

    pub(super) fn ledger(&self) -> &str {
        self.annotation(annotation::ATTESTATION).map_or("", |found| &found.value)
    }

    pub(super) fn has_decisions(&self) -> bool {
        Verb::ALL.iter().any(|verb| self.annotation(verb.annotation()).is_some())
            || !self.ledger().is_empty()
            || self.common.approved_plan.as_deref().is_some_and(crate::plan::PlanId::is_one)
    }

    /// Whether the gate would hold any of these changes for a person.
    pub fn needs_approval_for(&self, changes: &[Change]) -> bool {
        changes.iter().any(gate::needs_approval(self.mode(), changes.iter()))
    }

    /// Once it is being deleted, only its teardown can be applied.
    pub fn is_current(&self, plan: &Plan) -> bool {
        self.deleted_at.is_none() || plan.purpose != Purpose::Sync
    }

    /// Whether the plan that waits has an approval which the status does not tell of yet.
    pub fn is_approval_pending(&self) -> bool {
        let approved = self.annotation(annotation::APPROVE).map(|found| found.value.as_str());
        let is_told = self.status.decisions.iter().any(|decision| Some(&*decision.plan) == approved);
        self.status.reason() == Reason::AwaitingApproval && approved == self.status.pending_plan() && !is_told
    }

    pub fn is_plan_rejected(&self) -> bool {
        self.status.reason() == Reason::PlanRejected
            && self.annotation(annotation::REJECT).map(|found| found.value.as_str()) == self.status.pending_plan()
    }

    /// The latest request to replace some of a module's resources.
    pub fn replace_request(&self) -> Option<&str> {
        self.annotation(annotation::REPLACE).map(|found| found.value.as_str()).filter(|value| !value.is_empty())
    }

    /// Says so if the plan is from before a change that does not build.
    pub fn newer_failure(&self, plan: &Plan) -> Option<String> {
        let status = &self.status;
        let is_unbuilt = [Reason::BuildFailed, Reason::DecryptionFailed, Reason::PlanFailed, Reason::InitFailed]
            .contains(&status.reason());
        let newest = short_revision(status.last_attempted_revision.as_deref().filter(|_| is_unbuilt && !plan.started)?);
        let made_at = plan.revision.as_deref().map_or("an earlier revision", short_revision);
        Some(format!(
            "The newest revision, {newest}, does not build. This plan was made at {made_at}, and is not applied until that is mended: {}",
            status.message()
        ))
    }

    /// Its stored plan, for people to read.
    pub fn plan_view<'a>(&self, plan: Option<&'a Plan>) -> PlanView<'a> {
        let mut plan_view = PlanView::stored(&self.id, plan.filter(|plan| self.is_current(plan)));
        if let Some(caveat) = plan.and_then(|plan| self.newer_failure(plan)) {
            plan_view.closing = Some(printable(&caveat));
        }
        // An approval would not move it.
        let is_approved = self.status.reason() == Reason::Progressing && self.status.pending_plan().is_some();
        let reason = self.status.reason();
        if is_approved
            || reason.awaits_opening()
            || [Reason::PolicyRefused, Reason::PolicyCheckFailed].contains(&reason)
        {
            plan_view.closing = Some(self.status.message().to_owned());
        }
        let mut lines = self.decision_lines(plan_view.id.map_or("", |id| id.as_str()));
        lines.extend(plan_view.closing.take());
        plan_view.closing = (!lines.is_empty()).then(|| lines.join("\n"));
        plan_view
    }

    /// What people have decided on `plan`, and under a rule, what it still needs.
    pub fn decision_lines(&self, plan: &str) -> Vec<String> {
        let shown = self.status.plan.as_ref().filter(|shown| shown.pending.as_deref() == Some(plan));
        let decisions = self.status.decisions_on(plan).map(|decision| format!("It was {decision}"));
        let lines = decisions.chain(shown.and_then(|shown| Some(format!("It has {}", shown.approvals.as_ref()?))));
        let remark = self.remark_on(plan).map(|remark| format!("It was not approved by its merge: {remark}"));
        lines.chain(remark).map(|line| printable(&line)).collect()
    }

    /// Why the pull request that `plan` follows from has not approved it.
    pub fn remark_on(&self, plan: &str) -> Option<&str> {
        let (about, remark) = self.annotation(annotation::PULL_REQUEST)?.value.split_once(' ')?;
        (about == plan).then_some(remark)
    }

    /// The same resource once its parent has applied this manifest. A rule stays in force, as it does then.
    pub fn proposed(live: Option<&Self>, manifest: &Value) -> Self {
        let new = Self::read(manifest);
        let Some(live) = live else {
            let uid = format!("new-{}", hex::encode(&Sha256::digest(new.id.to_string())[..12]));
            return Self { uid, ..new };
        };
        let Self { mut common, spec, labels, mut annotations, .. } = new;
        common.gate.reviews_from.clone_from(&live.common.gate.reviews_from);
        let loosens = live.common.gate.approval.is_some() && common.gate.is_looser_than(&live.common.gate);
        let looser_gate = loosens.then(|| common.replace_gate(&live.id, live.common.gate.clone()).into());
        let steering = live.annotations.iter().filter(|(key, _)| annotation::CONTROLS.contains(key));
        annotations.extend(steering.map(|(key, value)| (*key, value.clone())));
        Self { common, looser_gate, spec, labels, annotations, essence: OnceLock::new(), ..live.clone() }
    }

    /// The same resource once its deletion is requested.
    pub fn leaving(&self) -> Self {
        Self { deleted_at: Some(Timestamp::now()), ..self.clone() }
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&Annotation> {
        self.annotations.get(key)
    }

    /// The lock that a person has asked to have released.
    pub fn lock_to_release(&self) -> Option<&str> {
        self.annotation(annotation::UNLOCK).map(|found| found.value.as_str())
    }

    /// The latest request for a rollback, or to end one.
    pub fn rollback_request(&self) -> Option<&str> {
        self.annotation(annotation::ROLLBACK).map(|found| found.value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn has_state(&self, namespace: &str, secret: &str) -> bool {
        self.id.namespace == namespace && self.common.state.as_deref() == Some(secret)
    }

    pub fn wake_until(&self) -> Option<Timestamp> {
        self.annotation(annotation::WAKE_UNTIL)?.value.parse().ok()
    }

    /// [`Timestamp::MAX`] stands for "until it is woken".
    pub fn sleep_until(&self) -> Option<Timestamp> {
        match self.annotation(annotation::SLEEP_UNTIL)?.value.as_str() {
            annotation::WOKEN => Some(Timestamp::MAX),
            time => time.parse().ok(),
        }
    }

    /// The workload that it manages.
    pub fn target(&self) -> Option<ObjectId> {
        self.common.target.as_ref().map(|target| target.id(&self.id.namespace))
    }

    /// The objects that it keeps Git from setting.
    pub fn pins(&self) -> impl Iterator<Item = (ObjectId, Pin)> {
        self.status.workload.pins(&self.id.namespace)
    }

    /// What the ownership model needs to know of it.
    pub fn member(&self, trust: Trust, sources_are_shared: bool) -> Member {
        let (common, kind) = (&self.common, kind_info(&self.id.kind));
        Member {
            id: self.id.clone(),
            uid: self.uid.clone(),
            generation: self.generation,
            shard: self.shard.clone(),
            parent: self.parent.clone(),
            source: common.source.clone(),
            depends_on: common.depends_on.clone(),
            gate: common.gate.clone(),
            state: common.state.clone(),
            applies_objects: kind.is_some_and(|kind| kind.applies_objects),
            is_support: kind.is_some_and(|kind| !matches!(kind.role, Role::Gated | Role::Policy)),
            is_remote: common.kube_config.is_some(),
            has_only_spec: common.source.is_none() && kind.is_some_and(|kind| kind.applies_objects),
            trust,
            has_account: common.service_account.is_some(),
            is_ready: self.is_ready(),
            is_deleted: self.deleted_at.is_some(),
            has_finalizer: self.has_finalizer(),
            waiting_for: self.awaited_resources().cloned().collect(),
            artifact: self.status.artifact.as_ref().map(|artifact| artifact.digest.clone()),
            upstreams: common.upstreams.clone(),
            is_shared: sources_are_shared || common.access_from.is_some(),
            is_atomic: kind.is_some_and(KindInfo::is_atomic),
        }
    }

    /// The entries of `status.waitingFor` that name moorline resources, unless they are about an earlier spec.
    pub fn awaited_resources(&self) -> impl Iterator<Item = &WaitingFor> {
        self.status.waiting_for.iter().filter(|wait| wait.group == GROUP && self.is_observed())
    }

    pub fn mode(&self) -> ApprovalMode {
        self.common.gate.mode
    }

    pub fn is_observe_only(&self) -> bool {
        self.annotations.contains_key(annotation::OBSERVE_ONLY)
    }

    /// When a `suspend --for` ends, if that is still ahead.
    pub fn suspended_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.annotation(annotation::SUSPEND_UNTIL)?.value.parse().ok().filter(|until| *until > now)
    }

    pub fn is_suspended(&self, now: Timestamp) -> bool {
        self.common.suspend || self.suspended_until(now).is_some()
    }

    /// A `requested-at` value that has not been acted on.
    pub fn open_request(&self) -> Option<&str> {
        let requested = self.annotation(annotation::REQUESTED_AT)?.value.as_str();
        (self.status.last_handled_reconcile_at.as_deref() != Some(requested)).then_some(requested)
    }

    /// No reconcile has got as far as its finalizer, which comes before anything is stored.
    pub fn is_untouched(&self) -> bool {
        !self.has_finalizer() && self.status.history.is_empty()
    }

    /// Whether it was restored or has lost its records, and has changed nothing since. Earlier records then replace its own.
    pub(super) fn awaits_records(&self) -> bool {
        self.recorded_uid.as_ref().is_some_and(|uid| *uid != self.uid)
    }

    pub(super) fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// Whether a later moorline has written its status, in a format that this one would misread.
    pub fn has_newer_status(&self) -> bool {
        self.status_format > STATUS_FORMAT.into()
    }

    /// Whether the status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation == self.generation
    }

    pub fn is_ready(&self) -> bool {
        self.is_observed() && self.status.lifecycle == Lifecycle::Active && self.deleted_at.is_none()
    }

    /// Whether dependents and parents may go on. A delete that waits holds up neither.
    pub fn is_usable(&self) -> bool {
        self.is_ready()
            || self.is_observed() && self.status.reason() == Reason::PruneWaiting && self.deleted_at.is_none()
    }

    /// Whether all that people set is the same.
    pub(super) fn has_same_inputs(&self, other: &Self) -> bool {
        self.has_same_settings(other) && self.annotations == other.annotations
    }

    /// The same, but for a request to reconcile.
    fn has_same_settings(&self, other: &Self) -> bool {
        let is_lasting = |(key, _): &(&&str, &Annotation)| **key != annotation::REQUESTED_AT;
        (&self.uid, self.generation, self.deleted_at) == (&other.uid, other.generation, other.deleted_at)
            && (&self.parent, &self.shard) == (&other.parent, &other.shard)
            && self.annotations.iter().filter(is_lasting).eq(other.annotations.iter().filter(is_lasting))
            && (&self.common.gate, &self.labels) == (&other.common.gate, &other.labels)
            && self.has_newer_status() == other.has_newer_status()
    }

    /// Whether it is a source that, since `earlier`, has only been asked to fetch or has begun to. Its readers need not know.
    pub(super) fn has_only_begun_fetch(&self, earlier: &Self) -> bool {
        self.status.artifact.is_some()
            && self.status.artifact == earlier.status.artifact
            && matches!(self.status.reason(), Reason::Succeeded | Reason::Progressing)
            && earlier.is_ready()
            && self.has_same_settings(earlier)
    }

    /// Whether all that other resources go by is the same. A repeated failure must wake no one, or two resources
    /// that wait for each other would never rest.
    pub(super) fn looks_the_same(&self, other: &Self) -> bool {
        fn look(status: &Status) -> impl PartialEq {
            (status.lifecycle, status.observed_generation, status.reason(), &status.artifact, status.revision())
        }
        self.has_same_inputs(other)
            && self.has_finalizer() == other.has_finalizer()
            && self.awaited_resources().eq(other.awaited_resources())
            && look(&self.status) == look(&other.status)
            && (&self.status.promotion, &self.status.rollout) == (&other.status.promotion, &other.status.rollout)
            && self.status.workload.phase == other.status.workload.phase
            && self.status.workload.is_awake() == other.status.workload.is_awake()
    }
}

/// The kind that item `index` of the spec's list `field` names.
pub fn named_kind(field: &str, index: usize, kind: &str) -> Result<&'static KindInfo, Failure> {
    kind_info(kind).ok_or_else(|| {
        let kinds = KINDS.map(|info| info.kind).join(", ");
        Failure::invalid_spec(format!("spec.{field}[{index}].kind must be one of {kinds}"))
    })
}

/// Asks a resource for a full reconcile, and returns it.
pub async fn request_reconcile(client: &Client, id: &ObjectId) -> Result<Value, ApiError> {
    let patch = json!({"metadata": {"annotations": {annotation::REQUESTED_AT: Timestamp::now()}}});
    client.patch(&Route::of_resource(id).unwrap_or_default(), Patch::Merge, &patch).await
}

fn policy_in(labels: &Value) -> Option<ObjectId> {
    Some(ObjectId::resource(POLICY_KIND, labels[label::POLICY_NAMESPACE].as_str()?, labels[label::POLICY].as_str()?))
}

/// The server notes times to the second. Of two within one, moorline's own is taken for the earlier.
fn last_writer_of_spec(metadata: &Value) -> Option<String> {
    let writers = items(&metadata["managedFields"]).filter(|entry| entry["fieldsV1"]["f:spec"].is_object());
    let last = writers.max_by_key(|entry| (text(entry, "/time"), entry["manager"] != manager::APPLIER))?;
    Some(text(last, "/manager").to_owned())
}

/// The value of `moorline.dev/steered-by` that puts `name` to a change of `control`.
pub fn steered_by(control: &str, name: &str, comment: &str) -> String {
    format!("{control} {} {name}\n{comment}", Timestamp::now()).trim_end().to_owned()
}

fn read_annotation(metadata: &Value, key: &str) -> Option<Annotation> {
    let value = metadata["annotations"][key].as_str()?.to_owned();
    let field = format!("f:{key}");
    let entries = metadata["managedFields"].as_array().into_iter().flatten();
    let owners = entries.filter(|entry| entry["fieldsV1"]["f:metadata"]["f:annotations"].get(&field).is_some());
    // A parent may come to share a value that a person set; the person is the one who counts.
    let set_by = owners.map(|entry| text(entry, "/manager")).min_by_key(|name| *name == manager::APPLIER);
    Some(Annotation { value, set_by: set_by.unwrap_or("unknown").to_owned() })
}
