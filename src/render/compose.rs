//! The files of an ExternalArtifact, copied from its sources.

use std::collections::BTreeMap;
use std::io;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::json;

use super::helm::merge;
use super::paths::{join, split};
use super::yaml;
use crate::api::{CopyOperation, CopyStrategy};
use crate::source::paths::{find, in_directory};
use crate::source::tarball::{self, Member};
use crate::source::{File, Tree};

const MOST_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ComposeError {
    #[error("spec.copy[{0}]: {1}")]
    Copy(usize, String),
    #[error("could not read a source's files: {0}")]
    Tree(#[from] io::Error),
}

#[derive(Default)]
pub struct Composition {
    pub members: BTreeMap<String, Member>,
    /// The path in its source of each file that was copied as it is.
    pub origins: BTreeMap<String, String>,
    copied_bytes: usize,
}

/// Blocks. `source` gives the tree of an alias.
pub fn compose<'a>(
    operations: &[CopyOperation],
    source: impl Fn(&str) -> Option<&'a dyn Tree>,
) -> Result<Composition, ComposeError> {
    let mut composition = Composition::default();
    for (index, operation) in operations.iter().enumerate() {
        let refuse = |why: String| ComposeError::Copy(index, why);
        let (alias, pattern) = operation.from.trim_start_matches('@').split_once('/').unwrap_or_default();
        let tree = source(alias).ok_or_else(|| refuse(format!("spec.sources has no alias {alias}")))?;
        let chosen = composition.choose(tree, pattern, operation).map_err(refuse)?;
        for (file, to) in chosen {
            let member = Member { content: tree.read(file)?, link: file.link, executable: file.executable };
            composition
                .copy(file, member, to, operation.strategy)
                .map_err(|why| refuse(format!("{}: {why}", file.path)))?;
        }
    }
    Ok(composition)
}

fn plain(path: &str) -> Result<String, String> {
    if path.split('/').any(|part| part == "..") {
        Err(format!("{path} has .. in it"))
    } else {
        Ok(crate::source::paths::plain(path))
    }
}

fn glob(pattern: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| error.to_string())
}

/// Its directories from the top down, and then the path itself.
fn way_to(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

fn below<'a>(directory: &str, path: &'a str) -> &'a str {
    path.strip_prefix(directory).unwrap_or(path).trim_start_matches('/')
}

fn is_archive(file: &File) -> bool {
    [".tgz", ".tar.gz"].iter().any(|ending| file.path.ends_with(ending))
}

impl Composition {
    fn is_directory(&self, path: &str) -> bool {
        let prefix = format!("{path}/");
        self.members.range(prefix.clone()..).next().is_some_and(|(other, _)| other.starts_with(&prefix))
    }

    /// The files that an operation copies, each with where it goes.
    fn choose<'a>(
        &self,
        tree: &'a dyn Tree,
        pattern: &str,
        operation: &CopyOperation,
    ) -> Result<Vec<(&'a File, String)>, String> {
        let (from, to) = (plain(pattern)?, plain(operation.to.trim_start_matches("@artifact"))?);
        // `top` is the part of a path that the copy does not keep.
        let (top, mut files): (&str, Vec<_>) = if from.contains(['*', '?', '[']) {
            let matcher = glob(&from)?;
            let files = tree.files().iter().filter(|file| way_to(&file.path).any(|path| matcher.is_match(path)));
            (from.strip_suffix("/**").filter(|top| !top.contains(['*', '?', '['])).unwrap_or(""), files.collect())
        } else {
            (split(&from).0, find(tree, &from).into_iter().chain(in_directory(tree, &from)).collect())
        };
        files.retain(|file| operation.strategy != CopyStrategy::Extract || is_archive(file));

        let patterns = operation.exclude.iter().map(|pattern| glob(pattern)).collect::<Result<Vec<_>, _>>()?;
        let is_named = |path: &str| {
            let forms = [path, below(top, path), below(&from, path), split(path).1];
            patterns.iter().any(|pattern| forms.iter().any(|form| !form.is_empty() && pattern.is_match(form)))
        };
        files.retain(|file| !way_to(&file.path).filter(|path| path.len() > top.len()).any(is_named));
        // Taken for nothing, a mistyped path would have its objects pruned.
        if files.is_empty() {
            return Err(format!("{} matches no file", operation.from));
        }
        let names_a_file = !operation.to.ends_with('/') && !to.is_empty() && !self.is_directory(&to);
        let place = |file: &File| {
            if operation.strategy == CopyStrategy::Extract || (names_a_file && file.path == from) {
                to.clone()
            } else {
                join(&to, below(top, &file.path))
            }
        };
        Ok(files.into_iter().map(|file| (file, place(file))).collect())
    }

    fn copy(&mut self, file: &File, mut member: Member, to: String, strategy: CopyStrategy) -> Result<(), String> {
        if strategy == CopyStrategy::Extract {
            let unpacked = tarball::unpack(&member.content)?;
            return unpacked.into_iter().try_for_each(|(path, member)| self.put(join(&to, &path), member));
        }
        match self.members.get(&to).filter(|_| strategy == CopyStrategy::Merge) {
            Some(there) => member.content = merged(&there.content, &member.content)?,
            None => drop(self.origins.insert(to.clone(), file.path.clone())),
        }
        self.put(to, member)
    }

    fn put(&mut self, path: String, member: Member) -> Result<(), String> {
        self.copied_bytes += member.content.len();
        if self.copied_bytes > MOST_BYTES {
            return Err("the copies are above the limit of 256 MiB".into());
        }
        if self.is_directory(&path) || way_to(split(&path).0).any(|above| self.members.contains_key(above)) {
            return Err(format!("a file and a directory would have the same name at {path}"));
        }
        self.members.insert(path, member);
        Ok(())
    }
}

fn merged(base: &[u8], top: &[u8]) -> Result<Vec<u8>, String> {
    let mut all = json!({});
    for text in [base, top] {
        let documents = yaml::load_leniently(text).map_err(|error| format!("line {}: {}", error.line, error.cause))?;
        if documents.len() > 1 || documents.iter().any(|document| !document.value.is_object()) {
            return Err("only files with one map each can be merged".into());
        }
        documents.into_iter().for_each(|document| merge(&mut all, document.value));
    }
    Ok(format!("{all:#}\n").into_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::source::Bundle;

    fn composed(operations: Value) -> Result<Composition, String> {
        let tree = Bundle::from_texts(&[
            ("apps/a.yaml", "a: {b: 1, c: [1]}"),
            ("apps/more/b.yaml", "a: {c: [2]}"),
            ("apps/more/README.md", ""),
            ("top.yaml", "top: 1"),
        ]);
        let operations: Vec<_> = serde_json::from_value(operations).unwrap();
        compose(&operations, |alias| (alias == "git").then_some(&tree as &dyn Tree)).map_err(|error| error.to_string())
    }

    #[test]
    fn copies_go_where_cp_would_put_them() {
        for (from, to, exclude, paths) in [
            ("top.yaml", "x/y.yaml", "", "x/y.yaml"),
            ("apps/a.yaml", "x/", "", "x/a.yaml"),
            ("apps/more/", "x", "", "x/more/README.md x/more/b.yaml"),
            ("apps/**", "", "*.md", "a.yaml more/b.yaml"),
            ("apps/**", "x/", "more", "x/a.yaml"),
            ("apps/*.yaml", "x/", "", "x/apps/a.yaml"),
            ("", "", "**/more/**", "apps/a.yaml top.yaml"),
            ("**", "x/", "apps", "x/top.yaml"),
        ] {
            let one = json!([{"from": format!("@git/{from}"), "to": format!("@artifact/{to}"), "exclude": [exclude]}]);
            assert_eq!(Vec::from_iter(composed(one).unwrap().members.into_keys()).join(" "), paths, "{from} to {to}");
        }
    }

    #[test]
    fn a_merge_joins_maps_and_replaces_lists() {
        let both = ["a.yaml", "more/b.yaml"]
            .map(|file| json!({"from": format!("@git/apps/{file}"), "to": "@artifact/v.yaml", "strategy": "Merge"}));
        let content = composed(json!(both)).unwrap().members.remove("v.yaml").unwrap().content;
        assert_eq!(serde_json::from_slice::<Value>(&content).unwrap(), json!({"a": {"b": 1, "c": [2]}}));
    }

    #[test]
    fn a_copy_that_finds_nothing_or_leads_outside_is_refused() {
        for (from, to, why) in [
            ("@git/aps/**", "@artifact/", "matches no file"),
            ("@other/apps/**", "@artifact/", "no alias other"),
            ("@git/top.yaml", "@artifact/../x", "has .. in it"),
            ("@git/top.yaml", "@artifact/first/x", "a file and a directory"),
        ] {
            let two = json!([{"from": "@git/top.yaml", "to": "@artifact/first"}, {"from": from, "to": to}]);
            let error = composed(two).err().unwrap();
            assert!(error.starts_with("spec.copy[1]: ") && error.contains(why), "{error}");
        }
    }
}
