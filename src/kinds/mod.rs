//! One small driver for each kind.

mod git_repository;
mod kustomization;

pub use git_repository::Trust;

use crate::engine::{Fetching, Managed, Reconciler};

pub fn all(trust: Trust) -> Vec<Box<dyn Reconciler>> {
    vec![Box::new(Fetching(git_repository::GitRepositories(trust))), Box::new(Managed(kustomization::Kustomizations))]
}
