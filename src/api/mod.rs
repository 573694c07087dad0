//! The resource types of `moorline.dev/v1`.

mod common;
pub(crate) mod crd;
mod duration;
mod git_repository;
mod kustomization;
pub(crate) mod names;
mod notifier;
mod receiver;
mod status;

pub use common::{Dependency, DriftDetection, DriftMode, LocalRef, SourceRef, Window, WindowKind};
pub use duration::{GoDuration, InvalidDuration};
pub use git_repository::{AccessFrom, GitRef, GitRepository, GitRepositorySpec, NamespaceSelector};
pub use kustomization::{
    DeletionPolicy, HealthCheck, HealthCheckExpr, IgnoreRule, Kustomization, KustomizationSpec, Selector,
};
pub use notifier::{Notifier, NotifierSpec, NotifierType, Severity, Subject};
pub use receiver::{Receiver, ReceiverSpec, ReceiverType, Target};
pub use status::{
    Artifact, Channel, Commit, Condition, ConditionStatus, HistoryEntry, Lifecycle, PlanStatus, Requeue, State, Status,
};
