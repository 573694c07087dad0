//! What a ManagedWorkload keeps Git from setting back.

use serde_json::Value;

use super::WorkloadStatus;
use crate::api::ObjectId;

pub const KEDA_PAUSE: &str = "autoscaling.keda.sh/paused-replicas";
/// The kinds that can be pinned, each with its group.
const GROUPS: [(&str, &str); 5] = [
    ("Deployment", "apps"),
    ("StatefulSet", "apps"),
    ("CronJob", "batch"),
    ("ScaledObject", "keda.sh"),
    ("PersistentVolumeClaim", ""),
];

/// What a ManagedWorkload has taken out of Git's hands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Replicas(i32),
    Absent,
}

impl Pin {
    pub fn is_possible_for(id: &ObjectId) -> bool {
        GROUPS.iter().any(|(kind, group)| id.is(group, kind))
    }

    /// An object that was found in sync under a pin may not be so without it.
    pub fn stamp(fingerprint: u64, pin: Option<Self>) -> u64 {
        fingerprint ^ u64::from(pin.is_some())
    }

    /// For a kind that has no replicas: a pointer to the field that pauses it.
    pub fn switch_of(id: &ObjectId) -> Option<&'static str> {
        match id.kind.as_str() {
            "CronJob" => Some("/spec/suspend"),
            "ScaledObject" => Some("/metadata/annotations/autoscaling.keda.sh~1paused-replicas"),
            _ => None,
        }
    }

    /// For an object that is about to be created.
    pub fn impose(self, id: &ObjectId, object: &mut Value) {
        match (self, id.kind.as_str()) {
            (Self::Replicas(0), "CronJob") => object["spec"]["suspend"] = true.into(),
            (Self::Replicas(0), "ScaledObject") => object["metadata"]["annotations"][KEDA_PAUSE] = "0".into(),
            (Self::Replicas(replicas), "Deployment" | "StatefulSet") => object["spec"]["replicas"] = replicas.into(),
            _ => {}
        }
    }
}

impl WorkloadStatus {
    pub(crate) fn pins(&self, namespace: &str) -> impl Iterator<Item = (ObjectId, Pin)> {
        self.holds.iter().filter_map(move |hold| {
            let (kind, group) = GROUPS.iter().find(|(kind, _)| *kind == hold.kind)?;
            Some((ObjectId::new(group, kind, namespace, &hold.name), hold.replicas.map_or(Pin::Absent, Pin::Replicas)))
        })
    }
}
