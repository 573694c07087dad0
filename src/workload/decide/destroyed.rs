//! Destroying and Destroyed, and the time for which claims are kept.

use jiff::Timestamp;

use super::{Act, Decision, Happening, Removal, Wish, publish_holds};
use crate::api::Reason;
use crate::api::workload::{ConflictAction, DestroyStatus, PauseReason, Phase, WorkloadStatus};
use crate::plan::list;
use crate::workload::{Rules, Target};

/// Once the gate has let the plan through, and before anything is deleted.
pub fn begin_destroying(
    status: &mut WorkloadStatus,
    rules: &Rules,
    target: &Target,
    why: &str,
    now: Timestamp,
) -> Happening {
    let paused = status.pause.as_ref().filter(|_| target.replicas == 0);
    status.destroy = Some(Box::new(DestroyStatus {
        destroyed_at: now,
        uid: target.uid.clone(),
        resources: paused.map_or(target.resources(target.replicas), |pause| pause.resources),
        claims: target.claims.clone(),
        ..DestroyStatus::default()
    }));
    if let Some(pause) = &mut status.pause {
        pause.restored = false;
    }
    (status.phase, status.last_transition_time, status.last_acted_at) = (Some(Phase::Destroying), Some(now), Some(now));
    (status.idle_since, status.outside_replicas, status.scale) = (None, None, None);
    publish_holds(status, rules);
    Happening { reason: Reason::Destroying, message: format!("destroying it: {why}"), is_warning: false }
}

/// The same for these claims. Returns false if that was on record already.
pub fn begin_claim_removal(status: &mut WorkloadStatus, rules: &Rules, names: &[&str], now: Timestamp) -> bool {
    let claims = status.destroy.iter_mut().flat_map(|destroy| &mut destroy.claims);
    let marked = claims
        .filter(|claim| !claim.deleted && names.contains(&&*claim.name))
        .map(|claim| claim.deleted = true)
        .count();
    if marked > 0 {
        status.last_acted_at = Some(now);
        publish_holds(status, rules);
    }
    marked > 0
}

impl Decision<'_> {
    pub(super) fn want_destroyed(&mut self, target: &Target, why: &str) {
        if target.deleting_loses_claims {
            let message = "it is not destroyed, since Kubernetes would delete its claims with it; see its \
                           persistentVolumeClaimRetentionPolicy.whenDeleted, and the claims' owners";
            self.verdict.degraded = Some((Reason::ClaimsAtRisk, message.into()));
        } else if target.is_protected {
            self.verdict.degraded =
                Some((Reason::LeftInPlace, "it is not destroyed, since it is marked as not to be deleted".into()));
        } else if !target.is_terminating {
            self.verdict.removal = Some((Removal::Target, why.into()));
        }
    }

    /// Only a person brings a destroyed workload back.
    fn is_called_back(&mut self) -> bool {
        let why = match self.wish {
            Wish::Run(why) => why.to_string(),
            Wish::Pause(PauseReason::DesiredState) => "desiredState is Paused, so it must exist".to_owned(),
            _ => return false,
        };
        self.begin_resuming(&why);
        true
    }

    pub(super) fn destroying(&mut self, target: Option<&Target>) {
        let uid = self.verdict.status.destroy.as_ref().map(|destroy| &destroy.uid);
        match target.filter(|target| Some(&target.uid) == uid) {
            None => self.enter(Phase::Destroyed, Reason::Destroyed, "it is destroyed".into()),
            Some(_) if self.is_called_back() => {}
            Some(target) => self.want_destroyed(target, "that was begun"),
        }
    }

    pub(super) fn destroyed(&mut self, target: Option<&Target>) {
        match target {
            _ if self.is_called_back() => {}
            None => {
                self.verdict.status.outside_replicas = None;
                self.retain_claims();
            }
            Some(_) if self.wish != Wish::Destroy => self.begin_resuming("someone else has created it again"),
            Some(target) => {
                if self.verdict.status.outside_replicas.replace(target.replicas).is_none() {
                    self.warn(
                        Reason::ReplicasChanged,
                        "someone else has created it again, though desiredState is Destroyed".into(),
                    );
                }
                if self.rules.spec.conflict_action == ConflictAction::Enforce {
                    self.want_destroyed(target, "desiredState is Destroyed");
                }
            }
        }
    }

    pub(super) fn await_return(&mut self) {
        if self.wish == Wish::Destroy {
            self.enter(Phase::Destroyed, Reason::Destroyed, "it stays destroyed".into());
        } else {
            self.verdict.act = Some(Act::Recreate);
        }
    }

    fn retain_claims(&mut self) {
        let settings = self.rules.spec.destroy.as_ref();
        let Some(destroy) = &mut self.verdict.status.destroy else { return };
        let Some(retention) =
            settings.and_then(|settings| settings.pvc_retention).filter(|_| !destroy.claims.is_empty())
        else {
            (destroy.pvc_retention_expires_at, destroy.warned_at) = (None, None);
            return;
        };
        // The clock is set once. A longer retention moves it on; nothing brings it nearer.
        let set = destroy.pvc_retention_expires_at.unwrap_or(self.now + retention.0);
        let expires = *destroy.pvc_retention_expires_at.insert(set.max(destroy.destroyed_at + retention.0));
        destroy.warned_at.take_if(|_| expires != set);
        let (warned, names) = (destroy.warned_at, list(destroy.claims.iter().map(|claim| &claim.name), ", "));
        let notice =
            settings.and_then(|settings| settings.pvc_retention_warning).map(|notice| notice.0.min(retention.0));
        match warned {
            None if notice.is_none_or(|notice| self.is_due(expires - notice)) => {
                if let Some(destroy) = &mut self.verdict.status.destroy {
                    destroy.warned_at = Some(self.now);
                }
                let at = expires.max(self.now + notice.unwrap_or_default());
                self.warn(
                    Reason::PvcRetentionExpiring,
                    format!(
                        "its claims {names} will be deleted at {at:.0}; remove spec.destroy.pvcRetention to keep them"
                    ),
                );
                self.verdict.deadline = Some(self.now);
            }
            // A warning that came late, as after an outage, still gets its full time.
            Some(warned) if self.is_due(expires.max(warned + notice.unwrap_or_default())) => {
                self.verdict.removal = Some((Removal::Claims, "their retention has ended".into()));
            }
            _ => {}
        }
    }
}
