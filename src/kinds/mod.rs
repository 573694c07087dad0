//! One small driver for each kind.

mod external_artifact;
mod freeze;
mod git_include;
mod git_repository;
mod handover;
mod helm_release;
mod helm_repository;
mod kustomization;
mod last_artifact;
mod notifier;
pub mod objects;
mod oci_repository;
pub mod preview;
mod receiver;
mod registry_access;
mod resource_set;
mod subject;
mod subscription;
mod terraform;
mod workload;
mod workload_policy;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use git_repository::Trust;
pub use helm_release::{ShownRender, has_moved_on_from_helm, read_chart};
pub use notifier::Courier;
pub use receiver::Tokens;
pub use subscription::{Listing, Subscriber, Subscription};
pub use terraform::{LOG_DOCUMENT, LOG_HEARTBEAT, Log, Modules};
pub use workload::{Bidding, FORECAST_DOCUMENT, bid, in_order_of_sleep};
pub use workload_policy::check_policy;

use crate::engine::{Fetching, Integrating, Managed, Reconciler, Stepped, Supervising};
use crate::flux::Dialect;
use crate::process::Sandbox;
use crate::workload::prometheus::Prometheus;

/// What the drivers are built from.
pub struct Parts {
    pub trust: Trust,
    pub sandbox: Arc<Sandbox>,
    pub dialect: Dialect,
    pub modules: Modules,
    pub prometheus: Option<Prometheus>,
    pub tokens: Arc<Tokens>,
    pub courier: Arc<dyn Courier>,
    pub subscriber: Arc<dyn Subscriber>,
}

pub fn all(parts: Parts) -> Vec<Box<dyn Reconciler>> {
    let Parts { trust, sandbox, dialect, modules, prometheus, tokens, courier, subscriber } = parts;
    let departures = Arc::new(workload_policy::Departures::default());
    vec![
        Box::new(Fetching(git_repository::GitRepositories(trust, subscriber.clone()))),
        Box::new(Fetching(oci_repository::OciRepositories(sandbox.clone()))),
        Box::new(Fetching(helm_repository::HelmRepositories)),
        Box::new(Fetching(external_artifact::ExternalArtifacts)),
        Box::new(Managed(kustomization::Kustomizations(sandbox.clone(), dialect))),
        Box::new(Managed(helm_release::HelmReleases(sandbox, dialect))),
        Box::new(Managed(resource_set::ResourceSets(subscriber))),
        Box::new(Managed(modules)),
        Box::new(Stepped(workload::Workloads { prometheus, departures: departures.clone() })),
        Box::new(Supervising(workload_policy::WorkloadPolicies(departures))),
        Box::new(Integrating(receiver::Receivers(tokens))),
        Box::new(Integrating(notifier::Notifiers(courier))),
        Box::new(Integrating(freeze::Freezes)),
    ]
}

/// The key `token` of a Secret. One that was read from a file ends with a newline, which the other side does not have.
pub fn token_in(keys: &BTreeMap<String, String>) -> Option<&str> {
    keys.get("token").map(|token| token.trim()).filter(|token| !token.is_empty())
}
