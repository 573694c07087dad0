//! An object that is taken over may hold secrets that only its former owner knows for such.

use std::collections::HashMap;

use super::work::Step;
use super::{DesiredSet, Inventory, Session};

impl Session<'_> {
    /// Returns the former owners' secrets. Where an owner's records are gone, the object's old values are marked as unknown.
    pub(super) async fn former_secrets(&self, steps: &mut [Step]) -> Vec<Vec<u8>> {
        let mut taken = HashMap::<_, Vec<_>>::new();
        for step in steps {
            if let Step::Write(desired, write) = step
                && let Some(live) = &mut write.live
                && let Some(owner) = live.owner.clone().filter(|owner| owner != self.owner)
            {
                taken.entry(owner).or_default().push((desired.id.clone(), live));
            }
        }
        let mut secrets = Vec::new();
        for (owner, mut objects) in taken {
            let uid = self.neighbours.ownership().uid_of(&owner).map(str::to_owned);
            let inventory = match uid {
                Some(uid) => Inventory::load(self.store, &uid).await.ok(),
                None => None,
            };
            for (id, live) in &mut objects {
                live.may_hold_secrets = inventory.as_ref().is_none_or(|inventory| inventory.manifest(id).is_none());
            }
            // Anyone can put a label on an object, and could then test guesses against the masks.
            if let Some(inventory) = inventory.filter(|_| objects.iter().any(|(_, live)| !live.may_hold_secrets)) {
                secrets.extend(DesiredSet::default().secrets(&inventory));
            }
        }
        secrets
    }
}
