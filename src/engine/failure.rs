//! Why a reconcile failed, and when it is worth trying again.

use crate::api::Reason;
use crate::cloud;
use crate::cluster::{InputError, StoreError};
use crate::render::{ErrorKind, RenderError};
use crate::source::FetchError;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    /// moorline's own bookkeeping failed.
    AtOnce,
    Later,
    /// The driver has a back-off of its own.
    After(Duration),
    /// Nothing was tried: an earlier failure stands, and this much of its back-off is left.
    NotBefore(Duration),
    /// Nothing but a change to an input can help.
    OnChange,
    /// The same, and the resource is `Stalled`.
    Permanent,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    pub retry: Retry,
}

impl Failure {
    pub fn at_once(reason: Reason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string(), retry: Retry::AtOnce }
    }

    pub fn transient(reason: Reason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string(), retry: Retry::Later }
    }

    /// For a source whose artifact is withdrawn. Other shards and ExternalArtifacts go by the reason.
    pub fn unverified(self) -> Self {
        if self.reason == Reason::VerificationFailed {
            return self;
        }
        let message = format!("it has no artifact that is verified, and {self}");
        Self { reason: Reason::VerificationFailed, message, retry: self.retry }
    }

    pub fn permanent(reason: Reason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string(), retry: Retry::Permanent }
    }

    pub fn access_denied(message: impl ToString) -> Self {
        Self { reason: Reason::AccessDenied, message: message.to_string(), retry: Retry::OnChange }
    }

    pub fn invalid_spec(message: impl ToString) -> Self {
        Self::permanent(Reason::InvalidSpec, message)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Api(_) => Self::at_once(Reason::StorageFailed, error),
            StoreError::Newer(_) | StoreError::Damaged(_) => Self::transient(Reason::StorageFailed, error),
        }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::transient(Reason::InputNotFound, error)
    }
}

impl From<FetchError> for Failure {
    fn from(error: FetchError) -> Self {
        match error {
            FetchError::Invalid(_) => Self::invalid_spec(error),
            FetchError::Authentication(_) => Self::transient(Reason::AuthenticationFailed, error),
            FetchError::NotFound(_) => Self::transient(Reason::RefNotFound, error),
            FetchError::Failed(_) => Self::transient(Reason::FetchFailed, error),
            FetchError::Limited(_, wait) => {
                Self { retry: Retry::After(wait), ..Self::transient(Reason::FetchFailed, error) }
            }
            FetchError::Unverified(_) => Self::transient(Reason::VerificationFailed, error),
        }
    }
}

impl From<cloud::Error> for Failure {
    fn from(error: cloud::Error) -> Self {
        match error {
            cloud::Error::Invalid(_) => Self::invalid_spec(error),
            cloud::Error::SignIn(_) => Self::transient(Reason::AuthenticationFailed, error),
        }
    }
}

impl From<RenderError> for Failure {
    fn from(RenderError { error_kind, cause }: RenderError) -> Self {
        match error_kind {
            ErrorKind::Files => Self::permanent(Reason::BuildFailed, cause),
            ErrorKind::Circumstances => Self::transient(Reason::BuildFailed, cause),
            ErrorKind::Keys => Self::transient(Reason::DecryptionFailed, cause),
            ErrorKind::Program => Self::at_once(Reason::HelperFailed, cause),
        }
    }
}
