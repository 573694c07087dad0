//! The result of translating one resource.

use serde_json::Value;

/// Something about a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub field: String,
    pub text: String,
}

#[derive(Default)]
pub struct Translation {
    /// With any gap they only show what was meant, and must not be applied.
    pub objects: Vec<Value>,
    /// Why it is not carried, and what to do.
    pub gaps: Vec<Remark>,
    /// What it does differently.
    pub notes: Vec<Remark>,
}

impl Translation {
    pub fn refuse(&mut self, field: impl Into<String>, advice: impl Into<String>) {
        self.gaps.push(Remark { field: field.into(), text: advice.into() });
    }

    pub fn note(&mut self, field: impl Into<String>, difference: impl Into<String>) {
        self.notes.push(Remark { field: field.into(), text: difference.into() });
    }
}
