//! How a request to the API server can fail.

use std::error::Error as _;

use kube::core::Status;
use kube::core::response::{StatusCause, StatusDetails};

use super::reply_limit::TooLarge;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("no answer from the API server: {0}")]
    Unreachable(String),
    #[error("no answer from the API server: the request timed out")]
    TimedOut,
    #[error("not written, because this daemon's Lease has lapsed")]
    Lapsed,
    #[error(transparent)]
    TooLarge(TooLarge),
}

impl ApiError {
    /// As the server refuses a field's value.
    pub fn invalid(field: &str, why: &str) -> Self {
        let cause = StatusCause { reason: "FieldValueInvalid".into(), message: why.into(), field: field.into() };
        let (name, group, kind, uid) = Default::default();
        let details = StatusDetails { name, group, kind, uid, causes: vec![cause], retry_after_seconds: 0 };
        Self::Refused(
            Status::failure(&format!("{field} {why}"), "Invalid").with_code(422).with_details(details).boxed(),
        )
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::Refused(status) => Some(status),
            Self::Unreachable(_) | Self::TimedOut | Self::Lapsed | Self::TooLarge(_) => None,
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut) || self.code() == Some(504) || self.says("etcdserver: request timed out")
    }

    pub fn says(&self, words: &str) -> bool {
        self.status().is_some_and(|status| status.message.contains(words))
    }

    /// The name of the admission webhook that the server could not call.
    pub fn failed_webhook(&self) -> Option<&str> {
        let status = self.status().filter(|status| status.code == 500)?;
        status.message.split_once("failed calling webhook \"")?.1.split('"').next()
    }

    /// The server knows the kind and says that this object does not exist. A bare 404 says only that nothing serves
    /// the path, which is no proof that an object is gone.
    pub fn is_missing_object(&self) -> bool {
        self.code() == Some(404)
            && self.status().and_then(|status| status.details.as_ref()).is_some_and(|details| !details.name.is_empty())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Refused(status);
        }
        match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
            Some(root) if let Some(too_large) = root.downcast_ref::<TooLarge>() => Self::TooLarge(*too_large),
            Some(root) => Self::Unreachable(root.to_string()),
            None => Self::Unreachable(error.to_string()),
        }
    }
}
