//! Splits what Helm has written into objects, and knows which file each is from.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::render::RenderError;
use crate::render::yaml::{self, Reader};

/// What Helm has written. That may be megabytes of CRDs, so it is parsed once, and kept as JSON text.
#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Printed {
    text: Arc<str>,
    #[serde(skip)]
    parsed: OnceLock<Documents>,
}

#[derive(Clone, Default)]
pub struct Documents(Arc<[Document]>);

struct Document {
    template: Arc<str>,
    json: Box<RawValue>,
}

impl From<String> for Printed {
    fn from(text: String) -> Self {
        Self { text: text.into(), parsed: OnceLock::new() }
    }
}

impl Printed {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn documents(&self) -> Result<Documents, RenderError> {
        if let Some(parsed) = self.parsed.get() {
            return Ok(parsed.clone());
        }
        let parsed = Documents::parse(&self.text, Reader::Helm)?;
        Ok(self.parsed.get_or_init(|| parsed).clone())
    }
}

impl Documents {
    pub fn parse(text: &str, reader: Reader) -> Result<Self, RenderError> {
        let mut all = Vec::new();
        split(text, reader, |template, object| {
            all.push(Document { template, json: to_raw_value(&object).unwrap_or_default() });
        })?;
        Ok(Self(all.into()))
    }

    /// Each with the template that it came from.
    pub fn all(&self) -> impl Iterator<Item = (Arc<str>, Value)> {
        self.0.iter().map(Document::placed)
    }

    pub fn in_crds(&self) -> impl Iterator<Item = (Arc<str>, Value)> {
        self.0.iter().filter(|one| is_in_crds(&one.template)).map(Document::placed)
    }

    pub fn in_templates(&self) -> impl Iterator<Item = (Arc<str>, Value)> {
        self.0.iter().filter(|one| !is_in_crds(&one.template)).map(Document::placed)
    }
}

impl Document {
    fn placed(&self) -> (Arc<str>, Value) {
        (self.template.clone(), serde_json::from_str(self.json.get()).unwrap_or_default())
    }
}

/// For a text that is read only once.
pub fn documents(text: &str) -> Result<Vec<(Arc<str>, Value)>, RenderError> {
    let mut all = Vec::new();
    split(text, Reader::Helm, |template, object| all.push((template, object)))?;
    Ok(all)
}

fn split(text: &str, reader: Reader, mut take: impl FnMut(Arc<str>, Value)) -> Result<(), RenderError> {
    let pairs = text.lines().zip(text.lines().skip(1)).zip(2..);
    let sources = pairs.filter_map(|((before, line), number)| {
        Some((number, Arc::from(line.strip_prefix("# Source: ").filter(|_| before == "---")?)))
    });
    let sources: Vec<(usize, Arc<str>)> = sources.collect();
    let source_of = |line: usize| {
        sources[..sources.partition_point(|(start, _)| *start <= line)]
            .last()
            .map_or_else(|| "the chart".into(), |(_, name)| name.clone())
    };
    yaml::stream_output(text.as_bytes(), reader, &mut |document| take(source_of(document.line), document.value))
        .map_err(|error| RenderError::in_files(format!("{}: {}", source_of(error.line), error.cause)))
}

/// `chart/crds/…`, or the same in a chart below it.
pub fn is_in_crds(path: &str) -> bool {
    path.split('/').skip(1).step_by(2).find(|directory| *directory != "charts") == Some("crds")
}

/// A file that Helm wrote, with each document marked as being from `path`. Helm copies a CRD's comments, and one that
/// was made by `helm template` claims to be from a template.
pub fn attributed(path: &str, text: &str) -> String {
    let mut before = "";
    let mut marked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        if before.trim_end() == "---" && line.starts_with("# Source: ") {
            marked.extend(["# Source: ", path, "\n"]);
        } else {
            marked.push_str(line);
        }
        before = line;
    }
    marked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charts_own_crds_directory_counts() {
        let paths =
            ["a/crds/x.yaml", "a/charts/b/crds/x.yaml", "a/templates/crds/x.yaml", "a/charts/crds/templates/x.yaml"];
        assert_eq!(paths.map(is_in_crds), [true, true, false, false]);
    }
}
