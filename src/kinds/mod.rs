//! One small driver for each kind.

mod git_repository;
mod kustomization;
mod notifier;
mod preview;
mod receiver;
mod terraform;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

pub use git_repository::Trust;
pub use notifier::Courier;
pub use preview::preview;
pub use receiver::Tokens;
pub use terraform::{LOG_DOCUMENT, Log, Modules};
pub use workload::Workloads;

use crate::engine::{Fetching, Integrating, Managed, Reconciler, Tended};

pub fn all(
    trust: Trust,
    modules: Modules,
    workloads: Workloads,
    tokens: Arc<Tokens>,
    courier: Arc<dyn Courier>,
) -> Vec<Box<dyn Reconciler>> {
    vec![
        Box::new(Fetching(git_repository::GitRepositories(trust))),
        Box::new(Managed(kustomization::Kustomizations)),
        Box::new(Managed(modules)),
        Box::new(Tended(workloads)),
        Box::new(Integrating(receiver::Receivers(tokens))),
        Box::new(Integrating(notifier::Notifiers(courier))),
    ]
}

/// The key `token` of a Secret. One that was read from a file ends with a newline, which the other side does not have.
pub fn token_in(keys: &BTreeMap<String, String>) -> Option<&str> {
    keys.get("token").map(|token| token.trim()).filter(|token| !token.is_empty())
}
