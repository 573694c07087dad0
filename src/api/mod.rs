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
mod terraform;
pub mod workload;

pub use common::{Dependency, DriftDetection, DriftMode, InputKind, LocalRef, SourceRef, Window, WindowKind};
pub use duration::{Delay, GoDuration, InvalidDuration};
pub use git_repository::{AccessFrom, GitRef, GitRepository, GitRepositorySpec, NamespaceSelector};
pub use kustomization::{
    DeletionPolicy, HealthCheck, HealthCheckExpr, IgnoreRule, Kustomization, KustomizationSpec, PostBuild, Selector,
    SubstituteFrom, SubstituteStrategy,
};
pub use notifier::{Notifier, NotifierSpec, NotifierType, Severity, Subject};
pub use receiver::{Receiver, ReceiverSpec, ReceiverType, Target};
pub use status::{
    Artifact, Channel, Commit, Condition, ConditionStatus, HistoryEntry, Lifecycle, PlanStatus, Requeue, State, Status,
};
pub(crate) use terraform::state_secret;
pub use terraform::{
    BackendConfig, EnvFrom, EnvVar, FileLocation, FileMapping, ForceUnlock, Inventory, InventoryEntry, KeyRef,
    KeysFrom, LockStatus, NamedInput, OptionalRef, OutputsSecret, Probe, ProbeType, Remediation, RetryStrategy,
    RunnerPodSpec, RunnerPodTemplate, SecretKey, SecretRef, StateLocking, Terraform, TerraformSpec, ValueFrom,
    Variable, VarsFrom,
};
