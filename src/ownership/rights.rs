//! Which children have their parent's rights.
//!
//! Anyone can label a resource as a child, or edit one. So a parent vouches only for the spec that it has applied.

use super::claims::Member;
use super::snapshot::Snapshot;
use crate::api::ObjectId;

impl Snapshot {
    pub fn vouches(&self, parent: &ObjectId, child: &ObjectId, essence: &str) -> bool {
        // A resource that only applies itself, directly or not, would never lose rights that it once had.
        self.claims(parent).is_some_and(|claims| claims.vouchers.contains(&(child.clone(), essence.to_owned())))
            && !self.is_ancestor(child, child)
    }

    /// Whether the parent has not said what it has applied, or may just have written the child.
    pub fn may_yet_vouch(&self, parent: &ObjectId, child: &ObjectId) -> bool {
        let Some(member) = self.member(parent).filter(|_| !self.is_ancestor(child, child)) else { return false };
        match self.claims(parent) {
            Some(claims) => claims.unsettled.contains(child) && claims.wants.contains(child) && !self.is_tenant(member),
            None => member.applies_objects,
        }
    }

    pub(super) fn is_tenant(&self, member: &Member) -> bool {
        let voucher = member.parent.as_ref().zip(member.essence.as_ref());
        member.is_tenant && !voucher.is_some_and(|(parent, essence)| self.vouches(parent, &member.id, essence))
    }
}
