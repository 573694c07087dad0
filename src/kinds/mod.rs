//! One small driver for each kind.

mod git_repository;
mod kustomization;
mod notifier;
mod receiver;

use std::sync::Arc;

pub use git_repository::Trust;
pub use kustomization::preview;
pub use notifier::Courier;
pub use receiver::Tokens;

use crate::{
    api::crd::{KINDS, kind_info},
    engine::{Failure, Fetching, Integrating, Managed, Reconciler},
    plan::list,
};

pub fn all(trust: Trust, tokens: Arc<Tokens>, courier: Arc<dyn Courier>) -> Vec<Box<dyn Reconciler>> {
    vec![
        Box::new(Fetching(git_repository::GitRepositories(trust))),
        Box::new(Managed(kustomization::Kustomizations)),
        Box::new(Integrating(receiver::Receivers(tokens))),
        Box::new(Integrating(notifier::Notifiers(courier))),
    ]
}

fn check_kind(index: usize, kind: &str) -> Result<(), Failure> {
    let kinds = || list(KINDS.map(|info| info.kind), ", ");
    let unknown = || Failure::invalid_spec(format!("spec.resources[{index}].kind must be one of {}", kinds()));
    kind_info(kind).map(drop).ok_or_else(unknown)
}
