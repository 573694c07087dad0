//! Splits what Helm has written into objects, and knows which file each is from.

use std::sync::Arc;

use serde_json::Value;

use crate::render::{RenderError, yaml};

/// Each with the template that it came from.
pub fn documents(text: &str) -> Result<Vec<(Arc<str>, Value)>, RenderError> {
    documents_by(text, yaml::load_output)
}

pub fn documents_by(
    text: &str,
    load: fn(&[u8]) -> Result<Vec<yaml::Document>, yaml::Error>,
) -> Result<Vec<(Arc<str>, Value)>, RenderError> {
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
    let all = load(text.as_bytes());
    let all = all.map_err(|error| RenderError::in_files(format!("{}: {}", source_of(error.line), error.cause)))?;
    Ok(all.into_iter().map(|document| (source_of(document.line), document.value)).collect())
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
