//! What every kind's preview is made from, and why there may be none.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Allowance, Reason};
use crate::cloud::Identities;
use crate::cluster::{Catalog, Cluster, InputError, Inputs, Store, StoreError};
use crate::engine::{Failure, Resource, Retry};
use crate::flux::Dialect;
use crate::plan::DigestKey;
use crate::process::Sandbox;
use crate::source::Tree;
use crate::terraform::Runner;

/// As whom, and with what, a resource is planned. It comes from a live resource, and never from the change.
#[derive(Clone)]
pub struct Access {
    /// In both, every write is a dry run.
    pub home: Cluster,
    pub cluster: Cluster,
    pub store: Store,
    /// That of the resource's records. Only the daemon has it at hand.
    pub key: Option<DigestKey>,
    /// Only the daemon has one.
    pub catalog: Option<Arc<Catalog>>,
    pub sandbox: Arc<Sandbox>,
    pub runner: Arc<Runner>,
    pub dialect: Dialect,
    pub is_trusted: bool,
    pub identities: Identities,
    pub allowed: Vec<Allowance>,
}

/// A resource as the change would leave it.
pub struct Subject {
    pub resource: Arc<Resource>,
    /// `None` for a new one.
    pub live: Option<Arc<Resource>>,
    pub access: Access,
}

/// What it would be rendered from.
pub struct Material {
    pub source: Arc<Resource>,
    /// For reading the source's credentials.
    pub source_identities: Identities,
    pub tree: Arc<dyn Tree>,
    pub revision: String,
    pub inputs: Inputs,
}

/// Why a resource has no preview.
#[derive(Clone, Debug, Deserialize, Serialize, thiserror::Error)]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
pub struct Unplanned {
    pub message: String,
    /// Its plan failed. Otherwise it cannot be made, or may not be, before the change is merged.
    pub is_failure: bool,
    #[serde(skip)]
    pub is_transient: bool,
}

impl Unplanned {
    pub fn skipped(message: impl ToString) -> Self {
        Self { message: message.to_string(), is_failure: false, is_transient: false }
    }

    pub fn failed(message: impl ToString) -> Self {
        Self { is_failure: true, ..Self::skipped(message) }
    }

    pub fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    /// `what` is what it would have to do, such as "run tofu".
    pub fn not_allowed(allowance: Allowance, what: &str) -> Self {
        Self::skipped(format!(
            "it would have to {what}; add {allowance} to spec.allowInPullRequests, for what is new on its parent"
        ))
    }
}

impl From<Failure> for Unplanned {
    fn from(failure: Failure) -> Self {
        // The same change may bring the Secret, by way of an operator.
        let is_failure =
            ![Reason::InputNotFound, Reason::AuthenticationFailed, Reason::AccessDenied].contains(&failure.reason);
        let is_transient = is_failure && !matches!(failure.retry, Retry::Permanent | Retry::OnChange);
        Self { message: failure.message, is_failure, is_transient }
    }
}

impl From<InputError> for Unplanned {
    fn from(error: InputError) -> Self {
        Failure::from(error).into()
    }
}

impl From<StoreError> for Unplanned {
    fn from(error: StoreError) -> Self {
        Failure::from(error).into()
    }
}

impl Access {
    pub fn allows(&self, allowance: Allowance) -> bool {
        self.allowed.contains(&allowance)
    }

    pub fn require(&self, allowance: Allowance, what: &str) -> Result<(), Unplanned> {
        if self.allows(allowance) { Ok(()) } else { Err(Unplanned::not_allowed(allowance, what)) }
    }
}
