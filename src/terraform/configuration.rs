//! A module and all that it calls, as they lie on disk after `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use regex::Regex;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::sync::LazyLock;

use super::hcl::{Arguments, Blocks, PROVIDERS, is_configuration};
use super::secrets::sounds_secret;

const LARGEST_FILE: u64 = 8 << 20;
const MOST_STEPS: usize = 32;
const REPEATS: [&str; 2] = ["count", "for_each"];

/// An entry of the list that `init` writes.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Call {
    /// The names of the calls that lead to it, with dots between.
    key: String,
    source: String,
    dir: String,
}

impl Call {
    /// Blocks. `data` is the directory of what `init` makes.
    pub fn all(data: &Path) -> Vec<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct List {
            modules: Vec<Call>,
        }
        // There is none if the module calls no other.
        let list = fs::read(data.join("modules/modules.json")).unwrap_or_default();
        let root = || vec![Self { key: String::new(), source: String::new(), dir: ".".into() }];
        serde_json::from_slice::<List>(&list).map_or_else(|_| root(), |list| list.modules)
    }

    /// Whether it is in Git at a branch: at no commit, and at nothing that looks like a version.
    pub fn follows_branch(&self) -> bool {
        static PINNED: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"[?&]ref=([0-9a-f]{7,64}|[^&]*\d+\.\d+\.\d+[^&]*|v\d+(\.\d+)*)(&|$)").ok());
        self.source.starts_with("git::") && !PINNED.as_ref().is_some_and(|pinned| pinned.is_match(&self.source))
    }
}

#[derive(Default)]
pub struct Configuration {
    /// By the beginning of its resources' addresses, such as `module.a.module.b.`.
    modules: BTreeMap<String, Blocks>,
    /// Of the modules that `init` has fetched. Git says only where those are from.
    pub fetched: Option<[u8; 32]>,
}

impl Configuration {
    /// Blocks.
    pub fn read(root: &Path, data: &Path) -> io::Result<Self> {
        let (mut configuration, mut fetched) = (Self::default(), BTreeSet::new());
        for call in Call::all(data) {
            let directory = root.join(&call.dir);
            fetched.extend(commit_of(data, &call).map(|commit| format!("{} {commit}", call.key)));
            for entry in fs::read_dir(&directory)? {
                let (path, name) =
                    entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
                if is_configuration(&name)
                    && path.metadata().is_ok_and(|about| about.is_file() && about.len() <= LARGEST_FILE)
                {
                    let content = fs::read(path)?;
                    configuration.add(&call.key, &name, &content);
                    if directory.starts_with(data) {
                        fetched.insert(format!("{} {name} {}", call.key, hex::encode(Sha256::digest(content))));
                    }
                }
            }
        }
        configuration.fetched =
            (!fetched.is_empty()).then(|| Sha256::digest(Vec::from_iter(fetched).join("\n")).into());
        Ok(configuration)
    }

    pub fn add(&mut self, key: &str, name: &str, content: &[u8]) {
        let prefix = key.split('.').filter(|call| !call.is_empty()).map(|call| format!("module.{call}.")).collect();
        self.modules.entry(prefix).or_default().read(name, content, sounds_secret);
    }

    /// `address` has no keys of instances.
    pub fn arguments(&self, address: &str) -> Option<(&str, &Arguments)> {
        let mut modules = self.modules.iter();
        modules.find_map(|(prefix, blocks)| Some((prefix.as_str(), blocks.get(address.strip_prefix(prefix)?)?)))
    }

    /// What the providers are configured with, other than credentials.
    pub fn reached_by_providers(&self) -> BTreeSet<String> {
        let of_module = |(prefix, blocks): (&String, &Blocks)| {
            let references = blocks.get(PROVIDERS).into_iter().flat_map(|arguments| arguments.values().flatten());
            self.reached(prefix, references.cloned())
        };
        self.modules.iter().flat_map(of_module).collect()
    }

    /// The attributes of resources and data sources that these references lead to, through locals and modules.
    pub fn reached(&self, prefix: &str, references: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let mut ahead: Vec<_> = references.into_iter().map(|reference| (prefix.to_owned(), reference)).collect();
        let (mut seen, mut reached) = (BTreeSet::new(), BTreeSet::new());
        while let Some((prefix, reference)) = ahead.pop() {
            if !seen.insert((prefix.clone(), reference.clone())) {
                continue;
            }
            let block = |prefix: &str, address: &str| self.modules.get(prefix)?.get(address);
            let mut follow = |prefix: &str, arguments: Option<&Arguments>, name: &str, steps: &[&str]| {
                let references = arguments.into_iter().flat_map(|arguments| of_argument(arguments, name, steps));
                ahead.extend(references.map(|reference| (prefix.to_owned(), reference)));
            };
            match reference.split('.').collect::<Vec<_>>()[..] {
                ["local", name, ref steps @ ..] => follow(&prefix, block(&prefix, "locals"), name, steps),
                ["var", name, ref steps @ ..] => {
                    // The root's variables are among the inputs already.
                    if let Some((caller, call)) = prefix.trim_end_matches('.').rsplit_once('.') {
                        let caller = caller.strip_suffix("module").unwrap_or(caller);
                        follow(caller, block(caller, &format!("module.{call}")), name, steps);
                    }
                }
                ["module", call, ref steps @ ..] => {
                    let inner = format!("{prefix}module.{call}.");
                    let call = block(&prefix, &format!("module.{call}"));
                    // They decide which instances there are, and under what keys.
                    REPEATS.iter().for_each(|repeat| follow(&prefix, call, repeat, &[]));
                    let has_instances =
                        call.is_some_and(|call| REPEATS.iter().any(|repeat| call.contains_key(*repeat)));
                    let named = steps.get(usize::from(has_instances)..).and_then(<[_]>::split_first);
                    match named.and_then(|(name, steps)| Some((block(&inner, &format!("output.{name}"))?, steps))) {
                        Some((output, steps)) => follow(&inner, Some(output), "value", steps),
                        None => {
                            let outputs = self.modules.get(&inner).into_iter().flat_map(Blocks::outputs);
                            outputs.for_each(|output| follow(&inner, Some(output), "value", &[]));
                        }
                    }
                }
                ["each" | "count", ..] => {}
                _ => drop(reached.insert(format!("{prefix}{reference}"))),
            }
        }
        reached
    }
}

/// What the part of an argument at `steps` refers to. `each` and `count` stand for what those arguments do.
pub fn of_argument(arguments: &Arguments, name: &str, mut steps: &[&str]) -> Vec<String> {
    let mut name = name.to_owned();
    while let Some((step, rest)) =
        steps.split_first().filter(|(step, _)| arguments.contains_key(&format!("{name}.{step}")))
    {
        (name, steps) = (format!("{name}.{step}"), rest);
    }
    let mut references = match arguments.get(&format!("{name}=")).and_then(BTreeSet::first) {
        Some(alias) if steps.len() < MOST_STEPS => vec![[&[alias.as_str()], steps].concat().join(".")],
        _ => arguments.get(&name).into_iter().flatten().cloned().collect(),
    };
    if references.iter().any(|reference| reference.starts_with("each.") || reference.starts_with("count.")) {
        references.extend(REPEATS.iter().filter_map(|repeat| arguments.get(*repeat)).flatten().cloned());
    }
    references
}

/// Blocks. The commit that `init` has checked out of a module's repository. Its files are not all known to be read.
fn commit_of(data: &Path, call: &Call) -> Option<String> {
    let git = data.join("modules").join(&call.key).join(".git");
    let head = fs::read_to_string(git.join("HEAD")).ok()?;
    match head.trim().strip_prefix("ref: ") {
        Some(branch) => {
            fs::read_to_string(git.join(branch)).or_else(|_| fs::read_to_string(git.join("packed-refs"))).ok()
        }
        None => Some(head),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_followed_through_locals_variables_and_outputs() {
        let mut configuration = Configuration::default();
        let root = "locals {\n a = data.x.root.one\n b = data.x.root.two\n}\nmodule \"m\" {\n for_each = data.x.each.all\n v = [local.a, each.value]\n w = local.b\n}";
        let inner = "output \"o\" { value = [var.v, data.x.inner.id] }\noutput \"p\" { value = var.w }";
        configuration.add("", "a.tf", root.as_bytes());
        configuration.add("m", "a.tf", inner.as_bytes());
        let reached = |reference: &str| Vec::from_iter(configuration.reached("", [reference.to_owned()]));
        assert_eq!(reached("module.m.*.o"), ["data.x.each.all", "data.x.root.one", "module.m.data.x.inner.id"]);
        assert_eq!(reached("module.m").len(), 4);
    }

    #[test]
    fn only_the_part_of_an_object_that_is_used_counts_unless_that_is_in_doubt() {
        let locals = "locals {\n c = { host = data.h.h.url, token = data.t.t.token }\n n = data.s.s.outputs\n f = merge(local.c)\n}";
        let mut configuration = Configuration::default();
        configuration.add("", "a.tf", locals.as_bytes());
        let reached = |configuration: &Configuration, reference: &str| {
            Vec::from_iter(configuration.reached("", [reference.to_owned()])).join(" ")
        };
        let found = ["local.c.host", "local.n.vpc", "local.f.host"].map(|reference| reached(&configuration, reference));
        assert_eq!(found, ["data.h.h.url", "data.s.s.outputs.vpc", "data.h.h.url data.t.t.token"]);
        configuration.add("", "override.tf", b"locals {\n c = data.o.o.all\n}");
        assert!(reached(&configuration, "local.c.host").contains("data.o.o.all"));
    }

    #[test]
    fn only_a_branch_is_followed() {
        let follows = |end: &str| {
            Call { key: String::new(), source: format!("git::https://h/r.git{end}"), dir: String::new() }
                .follows_branch()
        };
        let ends = [
            "",
            "?ref=main",
            "//m?ref=release-1.2&depth=1",
            "?ref=v1.2",
            "?ref=vpc/1.2.3-rc.1",
            "?depth=1&ref=0a1b2c3d",
        ];
        assert_eq!(ends.map(follows), [true, true, true, false, false, false]);
    }
}
