//! People's decisions on plans: what they are, who made them, and how they are written on a resource.
//!
//! One annotation names the plan, and that alone decides. A second says who: either a plain claim, or an attestation
//! that the daemon has sealed with the cluster's key.

use std::fmt;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::api::names::annotation;
use crate::api::{Channel, Reason};
use crate::plan::{DigestKey, printable};

const ATTESTATION_FORMAT: &str = "v1";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Approve,
    Reject,
    /// Lets the plan through a closed window. Where moorline writes it, it approves as well.
    Override,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Reject => "reject",
            Self::Override => "override",
        }
    }

    pub fn annotation(self) -> &'static str {
        match self {
            Self::Approve => annotation::APPROVE,
            Self::Reject => annotation::REJECT,
            Self::Override => annotation::OVERRIDE_WINDOW,
        }
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::Approve => Reason::PlanApproved,
            Self::Reject => Reason::PlanRejected,
            Self::Override => Reason::WindowOverridden,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Decider {
    pub channel: Channel,
    /// The channel in words, such as `Receiver/chat`.
    pub via: String,
    pub identity: Option<String>,
    pub verified: bool,
}

impl Decider {
    pub fn unnamed(channel: Channel, via: impl Into<String>) -> Self {
        Self { channel, via: via.into(), identity: None, verified: false }
    }

    pub fn claiming(self, identity: Option<String>) -> Self {
        Self { identity, verified: false, ..self }
    }
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.identity {
            Some(name) if self.verified => write!(f, "{} (verified) through {}", printable(name), self.via),
            // Quoted, so that a name cannot pass for a verified one.
            Some(name) => write!(f, "{name:?} (claimed) through {}", self.via),
            None => f.write_str(&self.via),
        }
    }
}

/// A person's word on one plan.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Decision {
    pub verb: Verb,
    pub plan: String,
    pub by: Decider,
    pub comment: String,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let done = match self.verb {
            Verb::Approve => "approved",
            Verb::Reject => "rejected",
            Verb::Override => "let through a closed window",
        };
        write!(f, "{} was {done} by {}", self.plan, self.by)?;
        if self.comment.is_empty() { Ok(()) } else { write!(f, ": {:?}", self.comment) }
    }
}

impl Decision {
    /// `VERB PLAN NAME`, and the comment on the lines below. The approval policy reads this too.
    pub fn claim(&self) -> Option<String> {
        let claim = format!("{} {} {}\n{}", self.verb.word(), self.plan, self.by.identity.as_ref()?, self.comment);
        Some(claim.trim_end_matches('\n').to_owned())
    }

    pub fn from_claim(claim: &str, channel: Decider) -> Option<Self> {
        let (line, comment) = claim.split_once('\n').unwrap_or((claim, ""));
        let [verb, plan, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let verb = [Verb::Approve, Verb::Reject, Verb::Override].into_iter().find(|known| known.word() == verb)?;
        Some(Self { verb, plan: plan.into(), by: channel.claiming(Some(name.into())), comment: comment.into() })
    }

    pub fn attestation(&self, key: &DigestKey, uid: &str) -> Option<String> {
        let statement = serde_json::to_string(self).ok()?;
        Some(format!("{ATTESTATION_FORMAT} {} {statement}", seal(key, uid, &statement)))
    }

    pub fn from_attestation(attestation: &str, key: &DigestKey, uid: &str) -> Option<Self> {
        let [ATTESTATION_FORMAT, given, statement] = attestation.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let genuine = given.as_bytes().ct_eq(seal(key, uid, statement).as_bytes());
        serde_json::from_str(statement).ok().filter(|_| genuine.into())
    }
}

/// The decisions on one plan.
#[derive(Default)]
pub struct Decisions(pub Vec<Decision>);

impl Decisions {
    pub fn get(&self, verb: Verb, plan: &str) -> Option<&Decision> {
        self.0.iter().find(|decision| decision.verb == verb && decision.plan == plan)
    }
}

fn seal(key: &DigestKey, uid: &str, statement: &str) -> String {
    key.digest([annotation::ATTESTATION, uid, statement].map(str::as_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decision(name: &str) -> Decision {
        let by = Decider::unnamed(Channel::Cli, "the command").claiming(Some(name.into()));
        Decision { verb: Verb::Reject, plan: "plan-1".into(), by, comment: "not\ntoday".into() }
    }

    #[test]
    fn a_claim_reads_back_and_cannot_pass_for_verified() {
        let decision = decision("a\" (verified) b");
        assert_eq!(Decision::from_claim(&decision.claim().unwrap(), decision.by.clone()).as_ref(), Some(&decision));
        assert_eq!(decision.by.to_string(), r#""a\" (verified) b" (claimed) through the command"#);
    }

    #[test]
    fn an_attestation_holds_only_unchanged_and_for_its_resource_and_key() {
        let (key, decision) = (DigestKey::new(&[1; 64]), decision("ann"));
        let sealed = decision.attestation(&key, "uid").unwrap();
        assert_eq!(Decision::from_attestation(&sealed, &key, "uid"), Some(decision));
        assert_eq!(Decision::from_attestation(&sealed.replace("false", "true"), &key, "uid"), None);
        assert_eq!(Decision::from_attestation(&sealed, &key, "other"), None);
        assert_eq!(Decision::from_attestation(&sealed, &DigestKey::new(&[2; 64]), "uid"), None);
    }
}
