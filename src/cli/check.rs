//! `check`: all that can be found wrong in a working copy without a cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::Result;
use super::local_files::{self, BuildFlags};
use super::output::say;
use crate::check::Report;
use crate::flux::Dialect;
use crate::plan::{plural, printable};
use crate::repository::Checkout;

#[derive(Args)]
pub struct Flags {
    /// Directories or files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    build: BuildFlags,
    /// As for `run`: a sourceRef may name a source in any namespace [default: as --flux]
    #[arg(long, env = "MOORLINE_ALLOW_CROSS_NAMESPACE_REFS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_cross_namespace_refs: Option<bool>,
}

/// Blocks, and needs a runtime.
pub fn check(flags: &Flags) -> Result {
    let Flags { paths, build, .. } = flags;
    let (mut report, sandbox, dialect) = (Report::default(), build.sandbox(), build.dialect());
    let may_cross = flags.allow_cross_namespace_refs.unwrap_or(dialect == Dialect::Flux);
    for path in paths {
        let (tree, inside) = local_files::open(path)?;
        let checkout = Checkout { tree: &tree, remotes: &tree.remotes(), sandbox: &sandbox, dialect };
        let examined = local_files::with_progress(&sandbox, || report.examine(checkout, &inside, may_cross));
        examined.map_err(|error| format!("could not read {}: {error}", path.display()))?;
    }
    let Report { mut problems, mut skipped, mut warnings, objects } = report;
    for list in [&mut problems, &mut skipped, &mut warnings] {
        list.sort();
        list.dedup();
    }
    local_files::tell_skipped(&skipped);
    warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(&warning.to_string())));
    local_files::refuse(&problems)?;
    say(format!("No problem in {}.", plural(objects, "object")));
    Ok(ExitCode::SUCCESS)
}
