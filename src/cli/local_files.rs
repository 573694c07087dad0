//! What the commands that read a working copy share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use clap::Args;
use clap::builder::BoolishValueParser;

use super::Result;
use crate::cluster::items;
use crate::flux::Dialect;
use crate::plan::{plural, printable};
use crate::process::Sandbox;
use crate::render::{Problem, is_kustomization, read_document};
use crate::source::Directory;

#[derive(Args)]
pub struct BuildFlags {
    /// Let a kustomization name bases and files by URL
    #[arg(long, env = "MOORLINE_ALLOW_REMOTE_BASES", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_remote_bases: Option<bool>,
    /// Read Flux's resources as moorline's own, as `run --flux` does. It allows remote bases
    #[arg(long, env = "MOORLINE_FLUX", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    flux: Option<bool>,
}

impl BuildFlags {
    pub fn sandbox(&self) -> Arc<Sandbox> {
        Arc::new(Sandbox::new(env::temp_dir(), self.allow_remote_bases.or(self.flux).unwrap_or(false)))
    }

    pub fn dialect(&self) -> Dialect {
        Dialect::of(self.flux)
    }
}

/// Says meanwhile how far the builds are.
pub fn with_progress<T>(sandbox: &Sandbox, work: impl FnOnce() -> T) -> T {
    super::progress::during(|| format!("building: {} so far", plural(sandbox.runs(), "build")), work)
}

/// Blocks. Also returns where `path` lies within the tree.
pub fn open(path: &Path) -> Result<(Directory, String)> {
    let opened = path.canonicalize().and_then(|real| Directory::open(&real, &bases_of(&real)));
    Ok(opened.map_err(|error| format!("could not read {}: {error}", path.display()))?)
}

/// The directories that the kustomization at `path` builds on. Outside a checkout nothing else says where the top is.
fn bases_of(path: &Path) -> Vec<PathBuf> {
    let (mut found, mut ahead) = (BTreeSet::new(), vec![path.to_owned()]);
    while let Some(directory) = ahead.pop() {
        let files = fs::read_dir(&directory).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in files.filter(|file| is_kustomization(&file.to_string_lossy())) {
            let fields = fs::read(file).ok().and_then(|text| read_document(&text).ok()?).unwrap_or_default();
            let entries = ["resources", "bases", "components"].into_iter().flat_map(|name| items(&fields[name]));
            let relative = entries.filter_map(|entry| entry.as_str()).filter(|entry| !entry.starts_with('/'));
            let bases =
                relative.filter_map(|entry| directory.join(entry).canonicalize().ok()).filter(|base| base.is_dir());
            ahead.extend(bases.filter(|base| found.insert(base.clone())));
        }
    }
    found.into_iter().collect()
}

pub fn tell_skipped(skipped: &[Problem]) {
    skipped.iter().for_each(|notice| eprintln!("skipped {}", printable(&notice.to_string())));
}

pub fn refuse(problems: &[Problem]) -> Result<()> {
    let lines: Vec<_> = problems.iter().map(|problem| format!("\n  {}", printable(&problem.to_string()))).collect();
    if problems.is_empty() {
        Ok(())
    } else {
        Err(format!("{}:{}", plural(problems.len(), "problem"), lines.concat()).into())
    }
}
