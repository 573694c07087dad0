//! The resources of Flux, tofu-controller and Hybernate, as moorline's own. All of it is pure, and works on what was rendered
//! or, for `migrate`, on files.

mod children;
mod controllers;
mod fields;
pub mod lockdown;
mod notifications;
pub mod patches;
mod references;
mod reshape;
mod rules;
pub mod start;
mod translate;
mod translation;
pub mod version;

use std::fmt;

pub use self::children::{Member, Parent, translate_children, translate_together};
pub use self::notifications::RENAMED;
pub use self::references::{AUTOMATION, needed_by_flux, provider_named_by, source_of};
pub use self::translate::{concerns, is_kept, mark_as_kept, translate};
pub use self::translation::{Remark, Translation};
use crate::api::ObjectId;
use crate::api::peers::NOTIFICATION;
use crate::render::{Manifest, Problem};

/// How the peers' resources are read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// As any other object.
    #[default]
    Own,
    /// As moorline's own.
    Flux,
}

impl Dialect {
    pub fn of(flux: Option<bool>) -> Self {
        if flux == Some(true) { Self::Flux } else { Self::Own }
    }
}

/// A remark on a resource, with where that is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    pub resource: ObjectId,
    pub remark: Remark,
}

impl Finding {
    pub fn about(manifest: &Manifest, remark: Remark) -> Self {
        let (file, line) = manifest.origin();
        Self { file: file.to_string(), line, resource: manifest.id.clone(), remark }
    }

    /// Nothing is deployed wrongly for want of a notification or a webhook.
    pub fn stops_the_rest(&self) -> bool {
        self.resource.group != NOTIFICATION
    }

    pub fn as_problem(&self) -> Problem {
        if self.resource.name.is_empty() {
            self.placed(self.remark.to_string())
        } else {
            self.placed(format!("{} is not carried: {}", self.resource, self.remark))
        }
    }

    pub fn as_notice(&self) -> Problem {
        self.placed(format!("{}: {}", self.resource, self.remark.text))
    }

    fn placed(&self, cause: String) -> Problem {
        Problem { file: self.file.clone(), line: Some(self.line).filter(|line| *line > 0), cause }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.text)
    }
}

/// What there is to say about a rendered set.
#[derive(Clone, Default)]
pub struct Findings {
    /// What is not carried.
    pub gaps: Vec<Finding>,
    /// What is done differently.
    pub notes: Vec<Finding>,
    /// All of the peers' resources, each in its namespace.
    pub seen: Vec<ObjectId>,
}

impl Findings {
    pub fn add(&mut self, more: &Self) {
        self.gaps.extend_from_slice(&more.gaps);
        self.notes.extend_from_slice(&more.notes);
    }

    pub fn retain(&mut self, keep: impl Fn(&Finding) -> bool) {
        self.gaps.retain(&keep);
        self.notes.retain(&keep);
    }
}
