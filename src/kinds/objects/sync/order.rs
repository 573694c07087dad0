//! The order in which objects are applied and deleted.

use crate::api::ObjectId;
use crate::api::crd::{Role, role_of};
use crate::api::is_built_in;

/// In the order of applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Definitions,
    /// What the API server looks up when it admits other objects.
    Prerequisites,
    /// What workloads need in order to start.
    Configuration,
    /// After their Secrets, and before the resources that they report on.
    Integrations,
    Rest,
    /// Last, so that they do not intercept requests before their servers exist.
    Webhooks,
    /// What a webhook that is down intercepts. Any of the above may mend that.
    Intercepted,
}

pub fn stage(id: &ObjectId) -> Stage {
    if id.is_crd() || id.is_namespace() {
        return Stage::Definitions;
    }
    if matches!(role_of(id), Some(Role::Integration | Role::Freeze)) {
        return Stage::Integrations;
    }
    match (id.group.as_str(), id.kind.as_str()) {
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Webhooks,
        ("", "ServiceAccount" | "ResourceQuota" | "LimitRange") => Stage::Prerequisites,
        ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => Stage::Prerequisites,
        (_, kind) if kind.ends_with("Class") => Stage::Prerequisites,
        ("rbac.authorization.k8s.io", _) | ("networking.k8s.io", "NetworkPolicy") => Stage::Configuration,
        ("", "ConfigMap" | "Secret" | "Service" | "PersistentVolume" | "PersistentVolumeClaim") => Stage::Configuration,
        _ => Stage::Rest,
    }
}

impl super::Desired {
    /// Whether another resource's objects may be refused for as long as it is missing.
    pub fn is_needed_by_others(&self) -> bool {
        stage(&self.id) <= Stage::Prerequisites
    }
}

/// In the order of deleting. Each wave is gone before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wave {
    /// A teardown may wait for their end.
    Freezes,
    Resources,
    /// Sources, and the Receivers and Notifiers through which a teardown may be approved.
    Supports,
    /// While the operators that clear their finalizers still run.
    CustomResources(std::cmp::Reverse<Stage>),
    BuiltIn(std::cmp::Reverse<Stage>),
}

pub fn wave(id: &ObjectId) -> Wave {
    let stage = std::cmp::Reverse(stage(id));
    if id.is_resource() {
        match role_of(id) {
            Some(Role::Freeze) => Wave::Freezes,
            Some(Role::Gated | Role::Policy) => Wave::Resources,
            _ => Wave::Supports,
        }
    } else if is_built_in(&id.group) {
        Wave::BuiltIn(stage)
    } else {
        Wave::CustomResources(stage)
    }
}
