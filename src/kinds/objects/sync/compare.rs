//! Compares a live object with its manifest, by the server's own dry run.

use serde_json::Value;

use super::comparable::comparable;
use super::examine::{Finding, Subject};
use super::payload::is_observe_only;
use super::request::Request;
use super::update::{Prediction, Update, last_edit, leave_to_controllers, without_admission};
use super::write::{Live, Validation, Write};
use super::{Pin, Session, payload, replicas};
use crate::api::names::annotation;
use crate::api::peers::flux_owners;
use crate::api::{ApprovalMode, GatePolicy, ObjectId};
use crate::cluster::{ApiError, Route, owner_of, text};
use crate::gate::data;
use crate::ownership::Owner;
use crate::plan::{Action, Difference, diff, secret_values};

impl Session<'_> {
    /// A conflict means that the object changed meanwhile.
    pub(super) async fn compare(
        &self,
        subject: &Subject<'_>,
        route: &Route,
        object: &Value,
        live: &Value,
    ) -> Result<Finding, ApiError> {
        let (id, entry) = (&subject.desired.id, subject.entry);
        let pin = self.neighbours.pin(id);
        if pin == Some(Pin::Absent) {
            return Ok(Finding::Skipped(None));
        }
        let (uid, owner) = (text(live, "/metadata/uid").to_owned(), owner_of(live));
        let fingerprint = Pin::stamp(self.cluster.watches.note(id, live), pin);
        let is_ours = owner.as_ref() == Some(self.owner);
        if self.is_marked(object, annotation::SSA, "IfNotPresent") {
            return Ok(Finding::Skipped(is_ours.then_some((uid, fingerprint))));
        }
        if [live, object].iter().any(|side| self.is_marked(side, annotation::RECONCILE, "disabled")) {
            let differs = self.differs(subject, route, object, live).await?;
            return Ok(if differs {
                Finding::Diverged
            } else {
                Finding::Skipped(is_ours.then_some((uid, fingerprint)))
            });
        }
        if let Some(rival @ (Owner::Other(_) | Owner::Undecided(_))) =
            owner.as_ref().filter(|_| !is_ours).and_then(|labelled| self.owner_of(id, Some(labelled)))
        {
            let is_shared = self.options.is_release && subject.desired.is_common_ground();
            return Ok(if is_shared { Finding::Skipped(None) } else { Finding::Taken(rival) });
        }
        let release_of = |side: &Value| side["metadata"]["annotations"][annotation::HELM_RELEASE_NAME].clone();
        let is_foreign = !is_ours && !release_of(object).is_null() && release_of(live) != release_of(object);
        if self.options.refuses_adoption && is_foreign {
            return Err(ApiError::invalid("it exists", "and is not this release's, and disableTakeOwnership is set"));
        }
        if !live["metadata"]["deletionTimestamp"].is_null() {
            let rest = Write { awaits_removal: true, ..Write::create(object, entry, Validation::Done) };
            return Ok(if rest.action == Action::Replace { Finding::Write(rest.into()) } else { Finding::Terminating });
        }

        let may_replace = self.options.force || self.is_marked(object, annotation::FORCE, "enabled");
        let (write, has_effect) = self.plan_write(subject, route, object, live, may_replace).await?;
        let is_unchanged = entry.is_some_and(|entry| entry.records(subject.desired));
        Ok(match (&write.validation, write.action) {
            (Validation::Done, Action::Update) if !has_effect && entry.is_some() => {
                Finding::InSync { uid, fingerprint }
            }
            (Validation::Intercepted(_), _) if !has_effect && is_unchanged => Finding::Nothing,
            _ => Finding::Write(write.into()),
        })
    }

    /// Whether an object that is left alone would be changed otherwise, beyond its labels and annotations for moorline.
    async fn differs(
        &self,
        subject: &Subject<'_>,
        route: &Route,
        object: &Value,
        live: &Value,
    ) -> Result<bool, ApiError> {
        let is_for_moorline = |path: &str| path.starts_with("metadata") && path.contains("moorline.dev/");
        match self.plan_write(subject, route, object, live, false).await {
            Ok((write, has_effect)) => {
                Ok(has_effect && !write.differences.iter().all(|field| is_for_moorline(&field.path)))
            }
            Err(error) if error.is_conflict() || error.code().is_none() => Err(error),
            // The server would not even let it be what Git says.
            Err(_) => Ok(true),
        }
    }

    /// Also returns whether the write itself changes anything.
    async fn plan_write(
        &self,
        subject: &Subject<'_>,
        route: &Route,
        object: &Value,
        live: &Value,
        may_replace: bool,
    ) -> Result<(Write, bool), ApiError> {
        let (id, pin) = (&subject.desired.id, self.neighbours.pin(&subject.desired.id));
        let previous = subject.entry.map(|entry| entry.manifest.value()).unwrap_or_default();
        let mut ignored = self.options.ignore.paths(id, object);
        if self.options.is_like_flux && !previous.is_null() {
            ignored.retain(|path| previous.pointer(path) == object.pointer(path));
        }
        let switch = pin.and_then(|_| Pin::switch_of(id));
        ignored.extend(switch);
        let mut sent = object.clone();
        payload::defer_to_live(id, &mut sent, live, &previous, &ignored);
        leave_to_controllers(id, &mut sent, live, &previous, self.options.is_release);
        if pin.is_some() && switch.is_none() {
            replicas::leave_as_they_are(&mut sent, live);
        } else {
            self.settle_replicas(id, &mut sent, live, &previous).await?;
        }
        let mut sent = payload::labelled(sent, self.owner);
        sent["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        let update = Update {
            id,
            live,
            sent: &sent,
            previous: &previous,
            keep: &payload::free_to_edit(id, object, &previous, &ignored),
            keeps_edits: self.is_marked(object, annotation::SSA, "Merge"),
            is_release: self.options.is_release,
        };

        let (mut action, mut validation) = (Action::Update, Validation::Done);
        let prediction = match update.predict(&self.applier(), &route.object(&id.namespace, &id.name)).await {
            Ok(prediction) => prediction,
            Err(error) if error.is_conflict() => return Err(error),
            Err(error) => {
                if may_replace && is_about_a_field(&error) {
                    match self.validate_replacement(route, id, object).await {
                        Ok(()) => action = Action::Replace,
                        Err(invalid) => validation = subject.excused(&invalid).ok_or(invalid)?,
                    }
                } else {
                    validation = subject.excused(&error).ok_or(error)?;
                }
                let request = Request::Apply(sent.clone());
                Prediction { expected: update.guess(), request, predecessors: Vec::new(), warnings: Vec::new() }
            }
        };
        let version_change = update.changes_version(&prediction).then(|| Difference {
            path: "apiVersion".into(),
            before: Some(previous["apiVersion"].clone()),
            after: Some(sent["apiVersion"].clone()),
        });
        let Prediction { mut expected, request, predecessors, warnings } = prediction;
        payload::hide_ignored(&mut expected, live, &ignored);

        let loses = if action == Action::Replace {
            data::lost_by_delete(id, live, &previous)
        } else {
            data::lost_by_update(id, live, &expected, &previous)
                .or_else(|| data::lost_by_take_over(id, live, &expected, &predecessors))
        };
        let ends_observing = expected["spec"]
            .get("approvePlan")
            .map(|_| ApprovalMode::of(&id.kind, &expected["spec"]).to_string())
            .filter(|_| is_observe_only(live) && !is_observe_only(&expected));
        let before = comparable(live.clone());
        let mut differences = diff(&before, &comparable(expected.clone()));
        let mut effect = Vec::new();
        if !differences.is_empty() {
            effect = diff(&before, &comparable(without_admission(expected.clone(), live, &sent)));
        }
        differences.extend(version_change.clone());
        effect.extend(version_change);
        let write = Write {
            action,
            live: Some(Live {
                uid: text(live, "/metadata/uid").to_owned(),
                version: text(live, "/metadata/resourceVersion").to_owned(),
                owner: owner_of(live),
                may_hold_secrets: false,
                flux_owners: flux_owners(live),
                observe_only: is_observe_only(live),
                edit: last_edit(live, &expected),
                secrets: if id.is_secret() { secret_values(live).collect() } else { Vec::new() },
                effect: serde_json::value::to_raw_value(&effect).unwrap_or_default(),
            }),
            request: (action == Action::Update).then_some(request),
            differences,
            predecessors,
            warnings,
            loosens_gate: id.is_resource()
                && GatePolicy::of_manifest(&expected).is_looser_than(&GatePolicy::of_manifest(live)),
            loses,
            account: expected["spec"]["serviceAccountName"].as_str().filter(|_| id.is_resource()).map(str::to_owned),
            ends_observing,
            validation,
            awaits_removal: false,
            pin,
        };
        Ok((write, !effect.is_empty()))
    }

    /// The server validates and admits a create before it finds that the name is taken.
    async fn validate_replacement(&self, route: &Route, id: &ObjectId, object: &Value) -> Result<(), ApiError> {
        let object = payload::labelled(object.clone(), self.owner);
        match self.applier().dry_run().strict().create(&route.collection(&id.namespace), &object).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

/// If the same manifest is valid for a new object, such a refusal says that a field cannot change. A policy's refusal
/// names no field, and is no reason to delete an object.
fn is_about_a_field(refusal: &ApiError) -> bool {
    let details = refusal.status().and_then(|status| status.details.as_ref());
    let names_field = details.is_some_and(|details| details.causes.iter().any(|cause| !cause.field.is_empty()));
    // A webhook has only its message to say it in.
    refusal.code() == Some(422) && names_field || refusal.says("immutable")
}
