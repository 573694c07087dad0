//! The tofu process: what it is given, where it runs, where its state is, and what its plans say.

mod configuration;
mod hcl;
mod inputs;
mod job;
mod layout;
mod live_log;
mod memory;
mod module;
pub mod outputs;
pub mod probe;
mod programs;
mod proposal;
mod runner;
mod secrets;
mod session;
mod state;
mod template;
mod transcript;
mod workdir;

use std::{fmt, io};

pub use inputs::references;
pub use job::{Backend, Digests, Job, Snapshot};
pub use live_log::LiveLog;
pub use proposal::Proposal;
pub use runner::{Runner, Settings};
pub use secrets::Secrets;
pub use session::{Session, Site};
pub use state::{Facts, Lock, Place, StateStore};

use crate::api::GoDuration;
use crate::cluster::InputError;
use crate::process;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Init,
    Plan,
    Apply,
    State,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Init => "init",
            Self::Plan => "plan",
            Self::Apply => "apply",
            Self::State => "state",
        })
    }
}

/// Whatever tofu said is already masked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Spec(String),
    /// Only a change to the module's files can help.
    #[error("{0}")]
    Module(String),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("could not read the module's files: {0}")]
    Source(io::Error),
    #[error("could not use the module's directory: {0}")]
    Disk(io::Error),
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("{0}")]
    Unconfined(String),
    #[error("its cloud identity cannot be used: {0}")]
    Identity(String),
    #[error("{0} failed: {1}")]
    Failed(Step, String),
    #[error("{0} took longer than spec.timeout, {1}, and was interrupted")]
    TimedOut(Step, GoDuration),
    #[error(
        "{0} was interrupted because moorline is stopping, its Lease has lapsed, or the module moved to another shard"
    )]
    Stopped(Step),
    /// tofu or a provider ended without a chance to record what it had done.
    #[error("{0} was cut short: {1}")]
    Died(Step, String),
    #[error("the state changed after the plan was made")]
    Stale,
    #[error("the state is locked {0}")]
    Locked(Box<Lock>),
    #[error("{0}")]
    State(String),
}
