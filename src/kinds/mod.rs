//! One small driver for each kind.

mod external_artifact;
mod freeze;
mod git_include;
mod git_repository;
mod handover;
mod helm_release;
mod kustomization;
mod notifier;
pub mod objects;
mod preview;
mod receiver;
mod registries;
mod terraform;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use git_repository::Trust;
pub use helm_release::{has_moved_on_from_helm, read_chart};
pub use notifier::Courier;
pub use preview::preview;
pub use receiver::Tokens;
pub use terraform::{LOG_DOCUMENT, LOG_HEARTBEAT, Log, Modules};
pub use workload::{FORECAST_DOCUMENT, Workloads};

use crate::engine::{Fetching, Integrating, Managed, Reconciler, Stepped};
use crate::flux::Dialect;
use crate::process::Sandbox;

pub fn all(
    trust: Trust,
    sandbox: Arc<Sandbox>,
    dialect: Dialect,
    modules: Modules,
    workloads: Workloads,
    tokens: Arc<Tokens>,
    courier: Arc<dyn Courier>,
) -> Vec<Box<dyn Reconciler>> {
    vec![
        Box::new(Fetching(git_repository::GitRepositories(trust))),
        Box::new(Fetching(registries::OciRepositories)),
        Box::new(Fetching(registries::HelmRepositories)),
        Box::new(Fetching(external_artifact::ExternalArtifacts)),
        Box::new(Managed(kustomization::Kustomizations(sandbox.clone(), dialect))),
        Box::new(Managed(helm_release::HelmReleases(sandbox, dialect))),
        Box::new(Managed(modules)),
        Box::new(Stepped(workloads)),
        Box::new(Integrating(receiver::Receivers(tokens))),
        Box::new(Integrating(notifier::Notifiers(courier))),
        Box::new(Integrating(freeze::Freezes)),
    ]
}

/// The key `token` of a Secret. One that was read from a file ends with a newline, which the other side does not have.
pub fn token_in(keys: &BTreeMap<String, String>) -> Option<&str> {
    keys.get("token").map(|token| token.trim()).filter(|token| !token.is_empty())
}
