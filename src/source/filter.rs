//! Which files are left out: the defaults, `.sourceignore` files and `spec.ignore`, in rising precedence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::tarball::Member;
use crate::text;

pub const IGNORE_FILE: &str = ".sourceignore";

/// The configuration of tools that live beside manifests.
const DEFAULTS: &str = ".circleci/\n.github/\n.gitlab-ci.yml\n.drone.yml\n.travis.yml\nappveyor.yml\ncloudbuild.yaml\n\
    codeship-services.yml\ncodeship-steps.yml\n.flux.yaml\n.goreleaser.yml\n.sops.yaml\n";

#[derive(Debug, thiserror::Error)]
#[error("{origin}:{line}: {source}")]
pub struct BadPattern {
    origin: String,
    line: usize,
    source: ignore::Error,
}

/// The rules in force in one directory of a walk. Paths are relative to the root and have no leading slash.
#[derive(Clone)]
pub struct Filter {
    /// Each with the directory that it is relative to, weakest first.
    layers: Vec<(String, Gitignore)>,
    /// If there are any, all outside these directories is left out.
    only: Vec<PathBuf>,
}

impl Filter {
    pub fn new(spec_ignore: &str) -> Result<Self, BadPattern> {
        let layers = [rules("defaults", DEFAULTS)?, rules("spec.ignore", spec_ignore)?];
        Ok(Self { layers: layers.map(|rules| (String::new(), rules)).into(), only: Vec::new() })
    }

    pub fn within(self, directories: &[String]) -> Self {
        let plain = |directory: &String| directory.split('/').filter(|part| !["", "."].contains(part)).collect();
        Self { only: directories.iter().map(plain).collect(), ..self }
    }

    /// Adds the `.sourceignore` of `directory`, which is empty or ends with a slash.
    pub fn with(&self, directory: &str, content: &[u8]) -> Result<Self, BadPattern> {
        let rules = rules(&format!("{directory}{IGNORE_FILE}"), &text::decode_lossy(content))?;
        let mut layers = self.layers.clone();
        layers.insert(layers.len() - 1, (directory.to_owned(), rules));
        Ok(Self { layers, only: self.only.clone() })
    }

    /// Unlike Git, and like Flux, a rule can bring back a path whose parent directory is left out.
    pub fn excludes(&self, path: &str, is_directory: bool) -> bool {
        let verdict = self.layers.iter().rev().find_map(|(directory, rules)| {
            let found = rules.matched_path_or_any_parents(Path::new(path.strip_prefix(directory)?), is_directory);
            (!found.is_none()).then(|| found.is_ignore())
        });
        let is_wanted = |only: &PathBuf| Path::new(path).starts_with(only) || is_directory && only.starts_with(path);
        verdict.unwrap_or(false) || !self.only.is_empty() && !self.only.iter().any(is_wanted)
    }
}

/// Removes the files of an archive that the rules leave out.
pub fn leave_out_ignored(members: &mut BTreeMap<String, Member>, spec_ignore: &str) -> Result<(), BadPattern> {
    let own_rules = members.iter().filter_map(|(path, member)| Some((path.strip_suffix(IGNORE_FILE)?, member)));
    let mut own_rules: Vec<_> = own_rules.filter(|(above, _)| above.is_empty() || above.ends_with('/')).collect();
    own_rules.sort_by_key(|(above, _)| above.len());
    let filter = own_rules
        .iter()
        .try_fold(Filter::new(spec_ignore)?, |filter, (above, rules)| filter.with(above, &rules.content))?;
    members.retain(|path, _| !filter.excludes(path, false));
    Ok(())
}

fn rules(origin: &str, text: &str) -> Result<Gitignore, BadPattern> {
    let failed = |line, source| BadPattern { origin: origin.to_owned(), line, source };
    let mut builder = GitignoreBuilder::new(".");
    for (index, line) in text.lines().enumerate() {
        builder.add_line(None, line).map_err(|source| failed(index + 1, source))?;
    }
    builder.build().map_err(|source| failed(1, source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spec_beats_deeper_files_which_beat_shallower_ones() {
        let filter = Filter::new("!keep.md").unwrap().with("", b"\xef\xbb\xbf*.md\r\n*.txt\r\n").unwrap();
        let filter = filter.with("app/", b"!/notes.txt\n").unwrap();
        let paths = ["app/a.md", "app/keep.md", "app/notes.txt", "app/x/notes.txt", "app/logo.png", "app/a.yaml"];
        assert_eq!(paths.map(|path| filter.excludes(path, false)), [true, false, false, true, false, false]);
    }

    #[test]
    fn a_nested_directory_can_be_brought_back() {
        let filter = Filter::new("/*\n!/deploy/prod/\n").unwrap();
        assert!(!filter.excludes("deploy/prod/a.yaml", false));
        assert!(filter.excludes("deploy/test/a.yaml", false));
    }
}
