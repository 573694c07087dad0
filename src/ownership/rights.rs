//! Which children have their parent's rights.
//!
//! Anyone can label a resource as a child, or edit one. So a parent vouches only for the spec that it has applied, and a
//! child has rights only while the same holds for the source that it reads.

use super::claims::{Member, Trust};
use super::snapshot::Snapshot;
use crate::api::ObjectId;

impl Snapshot {
    /// `essence` is that of the spec which the resource is about to act on.
    pub fn is_vouched(&self, id: &ObjectId, essence: &str) -> bool {
        let chain = self.with_sources(id);
        chain.first().is_some_and(|own| self.has_voucher(own, essence))
            && chain[1..].iter().all(|one| self.is_as_applied(one))
    }

    /// The parents whose word decides that, each with whether it has yet to give it.
    pub fn vouching_parents(&self, id: &ObjectId) -> Vec<(ObjectId, bool)> {
        let chain = self.with_sources(id).into_iter().filter(|one| one.trust != Trust::Given);
        chain.filter_map(|one| Some((self.parent(one)?.id.clone(), self.may_yet_vouch(one)))).collect()
    }

    pub(super) fn is_tenant(&self, member: &Member) -> bool {
        match &member.trust {
            Trust::Given => false,
            Trust::IfVouched(essence) => member.has_account || !self.is_vouched(&member.id, essence),
            Trust::None => true,
        }
    }

    /// The resource, its source, and those that this is made of.
    fn with_sources(&self, id: &ObjectId) -> Vec<&Member> {
        let (mut chain, mut next) = (Vec::from_iter(self.member(id)), 0);
        while let Some(member) = chain.get(next).copied() {
            for source in member.source.iter().chain(&member.upstreams).filter_map(|id| self.member(id)) {
                if chain.iter().all(|known| known.id != source.id) {
                    chain.push(source);
                }
            }
            next += 1;
        }
        chain
    }

    fn is_as_applied(&self, member: &Member) -> bool {
        match &member.trust {
            Trust::Given => true,
            Trust::IfVouched(essence) => self.has_voucher(member, essence),
            Trust::None => false,
        }
    }

    fn has_voucher(&self, member: &Member, essence: &str) -> bool {
        let claims = member.parent.as_ref().and_then(|parent| self.claims(parent));
        // A resource that only applies itself, directly or not, would never lose rights that it once had.
        claims.is_some_and(|claims| claims.vouchers.contains(&(member.id.clone(), essence.to_owned())))
            && !self.is_ancestor(&member.id, &member.id)
    }

    /// Whether its parent has not said what it has applied, or may just have written it.
    fn may_yet_vouch(&self, member: &Member) -> bool {
        let Some(parent) = self.parent(member) else { return false };
        if self.is_as_applied(member) || self.is_ancestor(&member.id, &member.id) {
            return false;
        }
        match self.claims(&parent.id) {
            Some(claims) => {
                claims.unsettled.contains(&member.id) && claims.wants.contains(&member.id) && !self.is_tenant(parent)
            }
            None => parent.applies_objects,
        }
    }
}
