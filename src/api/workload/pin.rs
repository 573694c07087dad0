//! What a ManagedWorkload keeps Git from setting back.

use super::WorkloadStatus;
use crate::api::ObjectId;

/// What a ManagedWorkload has taken out of Git's hands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Replicas(i32),
    Absent,
}

impl Pin {
    pub fn is_possible_for(id: &ObjectId) -> bool {
        id.is("apps", "Deployment") || id.is("apps", "StatefulSet") || id.is("", "PersistentVolumeClaim")
    }

    /// An object that was found in sync under a pin may not be so without it.
    pub fn stamp(fingerprint: u64, pin: Option<Self>) -> u64 {
        fingerprint ^ u64::from(pin.is_some())
    }
}

impl WorkloadStatus {
    pub(crate) fn pins(&self, namespace: &str) -> impl Iterator<Item = (ObjectId, Pin)> {
        self.holds.iter().map(move |hold| {
            let group = if hold.kind == "PersistentVolumeClaim" { "" } else { "apps" };
            (ObjectId::new(group, &hold.kind, namespace, &hold.name), hold.replicas.map_or(Pin::Absent, Pin::Replicas))
        })
    }
}
