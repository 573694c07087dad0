//! The one-word causes that conditions, history entries and events carry.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

/// The names are public: users' alerts and scripts match on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, Display, EnumString, IntoStaticStr)]
pub enum Reason {
    Accepted,
    Progressing,
    Succeeded,
    Suspended,

    SourceNotFound,
    ArtifactNotReady,
    DependencyNotReady,
    DeletionBlocked,
    PruneWaiting,
    AwaitingPromotion,
    RollingOut,
    RolloutStopped,
    InputsFailed,
    DriftDetected,
    DriftCorrected,
    AwaitingApproval,
    PlanApplied,
    DecisionWithdrawn,
    ApprovalVoided,
    PlanApproved,
    PlanRejected,
    WindowClosed,
    Frozen,
    WindowOverridden,

    AccessDenied,
    InvalidSpec,
    BuildFailed,
    DependencyCycle,
    QuotaExceeded,

    InputNotFound,
    DecryptionFailed,
    HookFailed,
    RolledBack,
    RollingBack,
    RollbackImpossible,
    PromotionImpossible,
    ReleaseAdopted,
    InitFailed,
    OutputsFailed,
    StateLocked,
    StateNotSaved,
    StateUnusable,
    RetryLimitReached,

    InternalError,
    TimedOut,
    UpdateFailed,
    StorageFailed,
    ArtifactFailed,
    HelperFailed,
    FetchFailed,
    AuthenticationFailed,
    VerificationFailed,
    RefNotFound,
    ClusterUnreachable,
    NewerFormat,
    PlanFailed,
    ApplyFailed,
    PruneFailed,
    HealthCheckFailed,
    OwnershipConflict,
    PolicyRefused,
    PolicyCheckFailed,
    DeliveryFailed,

    TargetNotFound,
    DuplicateTarget,
    SignalMissing,
    ClaimsAtRisk,
    TransitionFailed,
    DryRun,
    ReplicasChanged,
    ForecastPhaseChanged,
    Anomaly,
    RegimeChange,
    #[strum(serialize = "PVCRetentionExpiring")]
    PvcRetentionExpiring,
    #[strum(serialize = "PVCsCleaned")]
    PvcsCleaned,
    Managed,
    IdleEnded,
    IdleDetected,
    Pausing,
    Paused,
    Resuming,
    Resumed,
    Scaling,
    Scaled,
    Destroying,
    Destroyed,
    AsExpected,
    GracePeriod,
    NotIdle,

    AlwaysDiffers,
    NothingToReplace,
    ModuleWarning,
    UnsetVariable,
    TestFailed,
    LockReleased,
    StateRecovered,
    RecordsAdopted,
    Deleted,
    FileSkipped,
    AppliedWithWarning,
    NotCarried,
    PullRequestsFailed,
    LeftInPlace,

    /// No reason, or one that another version of moorline wrote.
    #[serde(other)]
    Other,
}

impl Reason {
    /// Reads a reason from a stored status.
    pub fn of(word: &str) -> Self {
        word.parse().unwrap_or(Self::Other)
    }

    /// Whether it says that a step was tried and went wrong.
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::BuildFailed
                | Self::InputsFailed
                | Self::DecryptionFailed
                | Self::HookFailed
                | Self::InitFailed
                | Self::OutputsFailed
                | Self::UpdateFailed
                | Self::StorageFailed
                | Self::ArtifactFailed
                | Self::HelperFailed
                | Self::FetchFailed
                | Self::AuthenticationFailed
                | Self::VerificationFailed
                | Self::PlanFailed
                | Self::ApplyFailed
                | Self::PruneFailed
                | Self::HealthCheckFailed
                | Self::PolicyCheckFailed
                | Self::DeliveryFailed
                | Self::TransitionFailed
        )
    }

    /// Whether it says that a plan needs no further approval, and may not be applied yet.
    pub fn awaits_opening(self) -> bool {
        matches!(self, Self::WindowClosed | Self::Frozen)
    }

    /// Whether it says that the gate holds a plan.
    pub fn is_gated(self) -> bool {
        self.awaits_opening() || matches!(self, Self::AwaitingApproval | Self::PlanRejected)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
