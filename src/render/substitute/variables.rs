//! The values that manifests can refer to.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::api::{Compatibility, PostBuild, SubstituteStrategy};
use crate::text;

#[derive(Clone, PartialEq)]
pub(super) struct Variable {
    /// The error is reported on use, as a Secret may also have binary keys that no manifest names.
    pub value: Result<String, text::Error>,
    pub is_secret: bool,
}

impl Serialize for Variable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.value.as_ref().ok(), self.is_secret).serialize(serializer)
    }
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Variables {
    pub(super) by_name: BTreeMap<String, Variable>,
    /// There are more in a cluster that is not at hand, so a text with one that is missing stays as it is.
    pub is_partial: bool,
    pub(super) compatibility: Option<Compatibility>,
}

impl Variables {
    pub fn new(compatibility: Option<Compatibility>) -> Self {
        Self { compatibility, ..Self::default() }
    }

    pub(super) fn is_like_flux(&self) -> bool {
        self.compatibility.is_some()
    }

    pub fn set(&mut self, name: &str, value: &str, is_secret: bool) {
        // A value that was read from a file ends with a newline that is no part of it.
        let value = Ok(if self.is_like_flux() {
            value.replace('\n', "")
        } else {
            value.trim_end_matches(['\r', '\n']).to_owned()
        });
        self.by_name.insert(name.to_owned(), Variable { value, is_secret });
    }

    pub fn set_bytes(&mut self, name: &str, value: &[u8], is_secret: bool) {
        match text::decode(value) {
            Ok(value) => self.set(name, &value, is_secret),
            Err(error) => {
                self.by_name.insert(name.to_owned(), Variable { value: Err(error), is_secret });
            }
        }
    }

    /// Adds the spec's own values to those of `substituteFrom`. `None` if nothing is to be substituted.
    pub fn completed_by(mut self, post_build: &PostBuild) -> Option<Self> {
        post_build.substitute.iter().for_each(|(name, value)| self.set(name, value, false));
        // With its optional Secret gone, `${password}` must not be applied as it is.
        let is_meant = !self.by_name.is_empty() || !post_build.substitute_from.is_empty();
        (is_meant || post_build.substitute_strategy == SubstituteStrategy::Always).then_some(self)
    }
}
