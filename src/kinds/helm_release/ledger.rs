//! What a release has been through, so that each hook runs once however often the daemon restarts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, ChartStatus, HelmAction, HelmReleaseSpec};
use crate::cluster::{Slot, Store, StoreError};
use crate::kinds::objects::sync::Kept;

pub const DOCUMENT: &str = "release";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Install,
    Upgrade,
    /// Helm has made this very release, and run its hooks.
    Adopt,
    Rollback,
    Delete,
}

impl Operation {
    pub fn action(self, spec: &HelmReleaseSpec) -> &HelmAction {
        if self == Self::Install { &spec.install.action } else { &spec.upgrade.action }
    }

    /// The name of its hooks' events, unless it runs none.
    pub fn event(self, spec: &HelmReleaseSpec) -> Option<&'static str> {
        let (name, is_disabled) = match self {
            Self::Install => ("install", spec.install.action.disable_hooks),
            Self::Upgrade => ("upgrade", spec.upgrade.action.disable_hooks),
            Self::Rollback => ("rollback", spec.rollback.disable_hooks),
            Self::Delete => ("delete", spec.uninstall.disable_hooks),
            Self::Adopt => return None,
        };
        (!is_disabled).then_some(name)
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Release {
    /// Under another name or in another namespace, it is another release.
    pub identity: api::Release,
    /// The digest of its desired state.
    pub inputs: String,
    /// The key of its render.
    pub render: String,
    pub chart: ChartStatus,
    pub operation: Operation,
    /// Those for a rollback or a teardown, when the chart may be gone.
    pub hooks: Vec<Kept>,
    /// The hooks that have run for it, for the next plan to compare with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ran: Vec<Kept>,
}

/// An operation whose hooks have begun.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub key: String,
    pub is_past_pre_hooks: bool,
    pub attempt: Option<Attempt>,
}

/// One try at the hooks of one event.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// On the objects that it makes.
    pub mark: String,
    pub succeeded: usize,
    pub has_made_next: bool,
}

/// The failures of one operation.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failures {
    pub key: String,
    pub count: i64,
    pub last_at: Timestamp,
    /// What the last one was, if that was a hook's.
    pub of_hook: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entries {
    /// They are a copy of another resource's, whose objects this one has yet to take over.
    pub is_borrowed: bool,
    /// What comes next is an install, whatever it was rendered as.
    pub was_uninstalled: bool,
    pub completed: Option<Release>,
    /// An install whose objects are live, and that is not complete.
    pub begun: Option<Release>,
    /// Those that a rollback may lead to.
    pub earlier: Vec<Release>,
    pub run: Option<Run>,
    pub failures: Option<Failures>,
}

pub struct Ledger {
    pub entries: Entries,
    slot: Slot,
}

impl Ledger {
    pub async fn load(store: &Store, uid: &str) -> Result<Self, StoreError> {
        Self::load_unless(false, store, uid).await
    }

    pub async fn load_unless(is_new: bool, store: &Store, uid: &str) -> Result<Self, StoreError> {
        let (slot, entries) = store.load_unless(is_new, DOCUMENT, uid).await?;
        Ok(Self { entries: entries.unwrap_or_default(), slot })
    }

    pub async fn edit(&mut self, store: &Store, edit: impl FnOnce(&mut Entries)) -> Result<(), StoreError> {
        edit(&mut self.entries);
        store.save(&mut self.slot, self.entries.clone()).await
    }
}

impl Entries {
    /// The release whose objects are live.
    pub fn live(&self) -> Option<&Release> {
        self.begun.as_ref().or(self.completed.as_ref())
    }

    pub fn is_installed(&self, identity: &api::Release) -> bool {
        self.completed.as_ref().is_some_and(|release| release.identity == *identity)
    }

    pub fn run_of(&self, key: &str) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.key == key)
    }

    /// Whether these inputs are released, with nothing else begun since.
    pub fn is_at(&self, inputs: &str) -> bool {
        self.run.is_none()
            && self.begun.is_none()
            && self.completed.as_ref().is_some_and(|release| release.inputs == inputs)
    }

    /// `None` if it is uninstalled. `is_wanted` says which earlier releases to keep.
    pub fn complete(&mut self, release: Option<Release>, is_wanted: impl Fn(&str) -> bool) {
        (self.is_borrowed, self.was_uninstalled) = (false, release.is_none());
        self.earlier.extend(self.completed.take().map(|last| Release { ran: Vec::new(), ..last }));
        self.earlier.retain(|earlier| {
            is_wanted(&earlier.inputs) && release.as_ref().is_none_or(|new| new.inputs != earlier.inputs)
        });
        (self.completed, self.begun, self.run) = (release, None, None);
    }
}
