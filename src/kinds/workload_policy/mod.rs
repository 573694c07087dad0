//! The driver for `WorkloadPolicy`. It gives workloads a ManagedWorkload each, and those do the rest.

mod departures;
mod listing;
mod members;
mod suggesting;
mod writing;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::departures::Departures;
use self::members::Members;
use crate::api::crd::{KindInfo, MANAGED_WORKLOAD, WORKLOAD_POLICY};
use crate::api::workload::{PolicyMode, PolicyStatus, WorkloadPolicySpec};
use crate::api::{ObjectId, Reason, Requeue, Status};
use crate::cluster::ApiError;
use crate::engine::{Context, Failure, Resource, SupervisingDriver, Supervision};
use crate::gate::Windows;
use crate::kinds::handover;
use crate::plan::plural;
use crate::workload::Rules;
use crate::workload::suggest::Peaks;

const MOST_LEFT_OUT: usize = 100;

pub struct WorkloadPolicies(pub Arc<Departures>);

#[derive(Default)]
pub struct State {
    /// `None` before the first reconcile.
    status: Option<PolicyStatus>,
    peaks: HashMap<ObjectId, Peaks>,
}

/// The rules of its template. The error names the field.
pub fn check_policy(spec: &WorkloadPolicySpec) -> Result<Rules, String> {
    listing::Selectors::of(spec)?;
    let rules = Rules::of_template(&spec.template)?;
    Windows::parse(&rules.spec.windows).map_err(|why| why.replacen("spec.", "spec.template.", 1))?;
    Ok(rules)
}

fn refused(step: String) -> impl FnOnce(ApiError) -> Failure {
    move |error| Failure::transient(Reason::ApplyFailed, format!("could not {step}: {error}"))
}

fn managed_workloads(cx: &Context) -> Vec<Arc<Resource>> {
    cx.follow_kind(&MANAGED_WORKLOAD);
    cx.resources_of(&MANAGED_WORKLOAD)
}

impl SupervisingDriver for WorkloadPolicies {
    const KIND: &'static KindInfo = &WORKLOAD_POLICY;
    type State = State;

    async fn supervise(&self, cx: &Context, state: &mut State) -> Result<Supervision, Failure> {
        let status = state.status.get_or_insert_with(|| cx.resource.status.policy.clone());
        self.0.hand_over(cx, &mut status.former_savings);
        let spec: WorkloadPolicySpec = cx.resource.spec()?;
        let rules = check_policy(&spec).map_err(Failure::invalid_spec)?;
        let manages = spec.mode == PolicyMode::AutoManage && !cx.is_observing();
        if manages && !rules.is_dry {
            handover::check_predecessor(cx).await?;
        }

        // In this order: a workload is gone only after its ManagedWorkload has said that it destroys it.
        let listing = listing::list(cx, &spec, manages).await?;
        let existing =
            if manages || has_made_any(cx) { managed_workloads(cx) } else { cx.resources_of(&MANAGED_WORKLOAD) };
        let exists = |policy: &ObjectId| cx.lookup(policy).is_some();
        let members = Members::of(&cx.resource.id, &listing, &existing, exists);
        status.workloads = members.covered.len().try_into().ok();
        status.left_out = members.left_out.iter().take(MOST_LEFT_OUT).cloned().collect();
        status.warnings = members.warnings.iter().take(MOST_LEFT_OUT).cloned().collect();
        let mut message = format!("it covers {}", plural(members.covered.len(), "workload"));
        if !members.left_out.is_empty() {
            message += &format!(", and leaves out {}", members.left_out.len());
        }

        if manages {
            (status.suggestions, state.peaks) = Default::default();
            let written = writing::write(cx, &spec, rules.is_dry, &members).await;
            let unwanted = members.unwanted(&cx.resource.id, &existing);
            writing::delete(cx, unwanted.filter(|_| !cx.resource.is_suspended(Timestamp::now()))).await.and(written)?;
            return Ok(Supervision { message, requeue: Requeue::Manual });
        }
        if !cx.is_observing() && !cx.resource.is_suspended(Timestamp::now()) {
            writing::delete(cx, existing.iter().filter(|one| is_made_by(cx, one))).await?;
        }
        let report = suggesting::suggest(cx, &spec, &rules, &members, &mut state.peaks).await?;
        status.suggestions = report.suggestions;
        Ok(Supervision {
            message: format!("{message}, and only reports: {}", report.summary),
            requeue: Requeue::Interval,
        })
    }

    fn describe(state: &State, status: &mut Status) {
        if let Some(policy) = &state.status {
            policy.clone_into(&mut status.policy);
        }
    }

    async fn release(&self, cx: &Context) -> Result<Vec<ObjectId>, Failure> {
        let mut own = managed_workloads(cx);
        own.retain(|one| is_made_by(cx, one));
        if !cx.is_observing() {
            writing::delete(cx, own.iter()).await?;
        }
        self.0.hand_over(cx, &mut Vec::new());
        let mut left = Vec::from_iter(own.iter().map(|one| one.id.clone()));
        left.sort();
        Ok(left)
    }
}

fn is_made_by(cx: &Context, resource: &Resource) -> bool {
    resource.policy.as_ref() == Some(&cx.resource.id)
}

fn has_made_any(cx: &Context) -> bool {
    cx.resources_of(&MANAGED_WORKLOAD).iter().any(|one| is_made_by(cx, one))
}
