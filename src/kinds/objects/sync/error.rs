//! What can go wrong in planning and applying.

use std::fmt;

use crate::api::ObjectId;
use crate::cluster::{ApiError, StoreError};
use crate::plan::{Masker, list, truncate};
use crate::render::{self, Manifest};
use crate::source::Tree;
use crate::source::paths::find;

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
    /// The path of the field that the server has refused.
    field: Option<String>,
    pub cause: Cause,
}

/// The server's opening words name the object again, and push the field out of sight.
fn without_preamble(message: &str) -> &str {
    let rest = match message.strip_prefix("failed to create typed patch object (") {
        Some(rest) => rest.split_once("): "),
        None => message.split_once("\" cannot be handled as a ").and_then(|(_, rest)| rest.split_once(": ")),
    };
    rest.map_or(message, |(_, rest)| rest)
}

/// A refusal by the schema names its field only in its message.
fn field_in(message: &str) -> Option<String> {
    let field = if let Some((_, rest)) = message.split_once("unknown field \"") {
        rest.split('"').next()
    } else if let Some((_, rest)) = message.split_once("Go struct field ") {
        rest.split_once('.')?.1.split(' ').next()
    } else {
        message.lines().find_map(|line| line.trim().strip_prefix('.'))?.split(": ").next()
    };
    field.map(str::to_owned)
}

impl Fault {
    pub fn new(object: &ObjectId, place: Option<String>, mut cause: Cause, masker: &Masker) -> Self {
        let mut field = None;
        if let Cause::Api(ApiError::Refused(status)) = &mut cause {
            let causes = status.details.take().map(|details| details.causes).unwrap_or_default();
            let message = without_preamble(&status.message);
            field = causes.into_iter().map(|cause| cause.field).find(|field| !field.is_empty()).or(field_in(message));
            status.message = truncate(&masker.scrub(message), 700);
        }
        Self { object: object.clone(), place, field, cause }
    }

    /// Blocks.
    pub fn point_at_field(&mut self, manifest: &Manifest, tree: &dyn Tree) {
        let (file, start) = manifest.origin();
        let bytes = find(tree, &file).and_then(|file| tree.read(file).ok());
        let line = self.field.as_ref().zip(bytes).and_then(|(field, bytes)| render::line_of(&bytes, start, field));
        if let Some(line) = line {
            self.place = Some(format!("{file}:{line}"));
        }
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
