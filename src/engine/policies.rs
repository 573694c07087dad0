//! A resource that a policy has made acts with that policy's rights, for as long as its spec is the policy's.

use std::sync::Arc;

use super::{Context, Engine, Failure, Resource};
use crate::api::names::annotation;
use crate::api::{ObjectId, Reason};
use crate::plan::DigestKey;

/// Anyone can write the labels that name a policy. Only the daemon can write this.
pub fn policy_seal(key: &DigestKey, policy: &ObjectId, made: &ObjectId, essence: &str) -> String {
    key.digest([annotation::POLICY_SEAL, &policy.to_string(), &made.to_string(), essence].map(str::as_bytes))
}

impl Resource {
    pub fn is_sealed_by(&self, key: &DigestKey, policy: &ObjectId) -> bool {
        self.policy.as_ref() == Some(policy)
            && self
                .annotation(annotation::POLICY_SEAL)
                .is_some_and(|seal| seal.value == policy_seal(key, policy, &self.id, self.essence()))
    }

    /// What its policy last gave for the fields that people may switch.
    pub fn policy_switches(&self) -> &str {
        self.annotation(annotation::POLICY_SWITCHES).map_or("", |found| &found.value)
    }
}

impl Engine {
    pub(super) fn policy_of(&self, resource: &Resource) -> Option<Arc<Resource>> {
        self.registry.get(resource.policy.as_ref().filter(|policy| resource.is_sealed_by(&self.key, policy))?)
    }
}

impl Context {
    /// The policy that has made it, if that exists. Fails while someone else's edit stands.
    pub fn policy(&self) -> Result<Option<&Resource>, Failure> {
        match &self.resource.policy {
            Some(_) if self.principal.id != self.resource.id => Ok(Some(&self.principal)),
            Some(id) if self.lookup(id).is_some() => {
                Err(Failure::transient(Reason::DependencyNotReady, format!("its spec is not the one that {id} wrote")))
            }
            _ => Ok(None),
        }
    }
}
