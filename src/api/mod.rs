//! The resource types of `moorline.dev/v1`.

mod common;
pub(crate) mod crd;
mod duration;
mod git_repository;
mod kustomization;
pub(crate) mod names;
mod status;

pub use common::{Dependency, DriftDetection, DriftMode, LocalRef, SourceRef};
pub use duration::{GoDuration, InvalidDuration};
pub use git_repository::{AccessFrom, GitRef, GitRepository, GitRepositorySpec, NamespaceSelector};
pub use kustomization::{
    DeletionPolicy, HealthCheck, HealthCheckExpr, IgnoreRule, Kustomization, KustomizationSpec, Selector,
};
pub use status::{Artifact, Condition, ConditionStatus, HistoryEntry, Lifecycle, PlanStatus, Requeue, State, Status};
