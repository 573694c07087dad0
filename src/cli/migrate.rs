//! `migrate`: rewrites Flux's resources in a working copy as moorline's own.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::output::{Format, say, structured};
use super::{Result, local_files};
use crate::flux::Finding;
use crate::migrate::{self, Report};
use crate::plan::{plural, printable};
use crate::process::Sandbox;
use crate::render::Problem;

/// The exit code that says that some resources are left as they were.
const SOME_ARE_LEFT: u8 = 2;

#[derive(Args)]
pub struct Flags {
    /// A directory, or one file
    path: PathBuf,
    /// Say what would be carried and what not, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Confirm that `moorline handover` is done in every cluster that reads these files. Without it nothing is written
    #[arg(long)]
    handed_over: bool,
    /// Print carried, notCarried, differences and files in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Fetch the bases that kustomizations name by URL, so that what is built from them is compared too
    #[arg(long)]
    allow_remote_bases: bool,
}

/// Blocks, and needs a runtime.
pub fn migrate(flags: &Flags) -> Result {
    if !flags.dry_run && !flags.handed_over {
        return Err("a Flux that still runs would prune its resources once they are rewritten, and uninstall their releases. \
                    Run `moorline handover` in every cluster that reads these files, and then pass --handed-over; or pass --dry-run"
            .into());
    }
    let (tree, inside) = local_files::open(&flags.path)?;
    let sandbox = Sandbox::new(env::temp_dir(), flags.allow_remote_bases);
    let report = local_files::with_progress(&sandbox, || Report::make(&tree, &inside, &sandbox));
    let report = report.map_err(|error| format!("could not read {}: {error}", flags.path.display()))?;
    if !flags.dry_run && report.is_proven {
        migrate::write(tree.root(), &report.files).map_err(|error| format!("could not write: {error}"))?;
    }
    local_files::tell_skipped(&Vec::from_iter(report.skipped.clone()));
    match flags.output {
        Some(format) => structured(format, &json(&report))?,
        None => tell(&report, flags.dry_run),
    }
    match (flags.dry_run, report.is_proven, report.not_carried.is_empty()) {
        (false, false, _) => Err("nothing was written, since the result would not render the same".into()),
        (false, true, false) => Ok(ExitCode::from(SOME_ARE_LEFT)),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn json(report: &Report) -> Value {
    let listed = |findings: &BTreeSet<Finding>, key: &str| -> Vec<_> {
        let entry = |Finding { file, line, resource, remark }: &Finding| {
            let (kind, namespace, name) = (&resource.kind, &resource.namespace, &resource.name);
            json!({"file": file, "line": line, "kind": kind, "namespace": namespace, "name": name, "field": remark.field, key: remark.text})
        };
        findings.iter().map(entry).collect()
    };
    json!({
        "carried": report.carried,
        "waiting": report.waiting,
        "notCompared": Vec::from_iter(report.skipped.iter().map(Problem::to_string)),
        "notCarried": listed(&report.not_carried, "advice"),
        "differences": listed(&report.differences, "difference"),
        "canWrite": report.is_proven,
        "files": Vec::from_iter(report.files.keys()),
    })
}

fn tell(report: &Report, is_dry: bool) {
    let mut alike = BTreeMap::<_, BTreeSet<_>>::new();
    for Finding { file, line, resource, remark } in &report.differences {
        // Without the positions in lists.
        let field: String = remark.field.split(['[', ']']).step_by(2).collect();
        alike.entry(format!("{} {field}: {}", resource.kind, remark.text)).or_default().insert((file, line));
    }
    let sections: [(_, Vec<_>); 2] = [
        (
            "What differs:",
            alike.iter().map(|(what, all)| format!("{what} ({})", plural(all.len(), "resource"))).collect(),
        ),
        ("Left as they are:", report.not_carried.iter().map(|finding| finding.as_problem().to_string()).collect()),
    ];
    for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        say(heading);
        lines.iter().for_each(|line| say(format!("  {}", printable(line))));
    }
    let verb = if is_dry || !report.is_proven { "Would carry" } else { "Carried" };
    say(format!("{verb} {}, rewriting {}.", plural(report.carried, "resource"), plural(report.files.len(), "file")));
    if report.waiting > 0 {
        say(format!("{} more would not run, as their sources are not carried.", report.waiting));
    }
    if !report.skipped.is_empty() {
        say(format!("{} could not be compared, and may come out differently.", plural(report.skipped.len(), "item")));
    }
    if !report.is_proven {
        say("Nothing can be written while anything would come out differently.");
    } else if !is_dry && !report.files.is_empty() {
        say(
            "Without --flux, the daemon and `check` need --allow-cross-namespace-refs and --allow-remote-bases if you use those.",
        );
    }
}
