//! What can go wrong in planning and applying.

use std::fmt;

use crate::api::ObjectId;
use crate::cluster::{ApiError, StoreError};
use crate::plan::{Masker, list, truncate};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", list(.0, "; "))]
    Planning(Vec<Fault>),
    #[error("{}", list(.0, "; "))]
    Applying(Vec<Fault>),
    #[error("{}", list(.0, "; "))]
    Pruning(Vec<Fault>),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the Secrets are too large to mask: {0}")]
    Masking(#[from] aho_corasick::BuildError),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("the cluster does not serve this kind in {0}; is its CustomResourceDefinition installed?")]
    UnknownKind(String),
    #[error("its API is unavailable: {0}")]
    Unavailable(String),
    #[error("both {0} and {1} define it; remove it from one")]
    Contested(ObjectId, ObjectId),
    #[error("Flux's {0} manages it; `moorline handover` takes it over")]
    Kept(ObjectId),
    #[error("it keeps changing while it is read")]
    Restless,
}

impl Cause {
    pub fn exceeds_quota(&self) -> bool {
        matches!(self, Self::Api(error) if error.code() == Some(403) && error.says("exceeded quota"))
    }
}

/// A failure on one object. What the server said is already masked.
#[derive(Clone, Debug)]
pub struct Fault {
    pub object: ObjectId,
    /// File and line, if the object is in the source.
    place: Option<String>,
    pub cause: Cause,
}

impl Fault {
    pub fn new(object: &ObjectId, place: Option<String>, mut cause: Cause, masker: &Masker) -> Self {
        if let Cause::Api(ApiError::Refused(status)) = &mut cause {
            status.details = None;
            status.message = truncate(&masker.scrub(&status.message), 700);
        }
        Self { object: object.clone(), place, cause }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{} ({place}): {}", self.object, self.cause),
            None => write!(f, "{}: {}", self.object, self.cause),
        }
    }
}
