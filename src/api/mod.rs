//! The resource types of `moorline.dev/v1`.

mod approval;
mod audit;
mod cloud;
mod common;
mod common_spec;
pub(crate) mod crd;
mod duration;
mod external_artifact;
mod freeze;
mod gate;
mod git_repository;
mod helm_release;
mod kind_status;
mod kustomization;
mod kustomize;
pub(crate) mod names;
mod notifier;
mod object_id;
pub(crate) mod peers;
mod promotion;
mod pull_requests;
mod reason;
mod receiver;
mod registries;
mod resource_set;
mod status;
mod terraform;
mod verification;
mod waiting;
pub mod workload;

pub use approval::{Approval, Approver, DecisionStatus, Person, Verb};
pub use audit::{AuditPosition, AuditStatus};
pub(crate) use cloud::Cloud;
pub use common::{
    Compatibility, Dependency, DriftDetection, DriftMode, InputKind, KubeConfig, KubeConfigSecret, LocalRef, SourceRef,
    Window, WindowKind,
};
pub(crate) use common_spec::Common;
pub use duration::{Delay, GoDuration, InvalidDuration};
pub use external_artifact::{AliasedSource, CopyOperation, CopyStrategy, ExternalArtifact, ExternalArtifactSpec};
pub use freeze::{Freeze, FreezeSpec};
pub(crate) use gate::{ApprovalMode, GatePolicy};
pub use git_repository::{
    AccessFrom, GitInclude, GitProvider, GitRef, GitRepository, GitRepositorySpec, GitVerification, NamespaceSelector,
    VerificationMode,
};
pub(crate) use helm_release::release::Release;
pub use helm_release::{
    ActionStrategy, ActionStrategyName, ChartRef, ChartSource, ChartSpec, ChartTemplate, CrdPolicy, HelmAction,
    HelmDriftDetection, HelmRelease, HelmReleaseSpec, HelmRemediation, HelmRollback, HelmTest, Install,
    KustomizeChanges, PostRenderer, ReconcileStrategy, Remedy, TestFilter, Uninstall, Upgrade, ValuesFrom,
};
pub use kind_status::helm_release::ChartStatus;
pub use kind_status::terraform::{Inventory, InventoryEntry, LockStatus};
pub use kustomization::{
    DeletionPolicy, HealthCheck, HealthCheckExpr, IgnoreRule, Kustomization, KustomizationSpec, PostBuild,
    SubstituteFrom, SubstituteStrategy,
};
pub use kustomize::{BuildMetadata, CommonMetadata, Decryption, Image, Patch, Rollback, Selector};
pub use notifier::{Notifier, NotifierSpec, NotifierType, Severity, Subject};
pub(crate) use object_id::{ObjectId, group_of, is_built_in};
pub use promotion::{
    NextVersion, Promotion, PromotionStatus, Rollout, RolloutStatus, Soak, Stage, Version, VersionRequest, Wave,
};
pub use pull_requests::{Allowance, GitHost, PullRequests};
pub(crate) use reason::Reason;
pub use receiver::{Receiver, ReceiverSpec, ReceiverType, Target};
pub use registries::{
    HelmRepository, HelmRepositorySpec, HelmRepositoryType, LayerOperation, LayerSelector, Login, OciRef,
    OciRepository, OciRepositorySpec,
};
pub use resource_set::{
    FileInputs, InputsFrom, KubeConfigInputs, Multiplier, PullRequestInputs, ResourceSet, ResourceSetSpec,
};
pub use status::{
    Artifact, Channel, Commit, Condition, ConditionStatus, HistoryEntry, Lifecycle, PlanStatus, Requeue,
    RollbackStatus, State, Status,
};
pub(crate) use terraform::state_secret;
pub use terraform::{
    BackendConfig, EnvFrom, EnvVar, FileLocation, FileMapping, ForceUnlock, KeyRef, KeysFrom, NamedInput, OptionalRef,
    OutputsSecret, Probe, ProbeType, Remediation, RetryStrategy, RunnerPodSpec, RunnerPodTemplate, SecretKey,
    SecretRef, StateLocking, Terraform, TerraformSpec, ValueFrom, Variable, VarsFrom,
};
pub use verification::{OciVerification, OidcIdentity};
pub use waiting::{WaitingFor, Why};
