//! `migrate`: rewrites Flux's resources in a working copy as moorline's own.

mod proof;
mod rewriting;
mod stock;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use clap::Args;
use serde_json::{Value, json};

pub use self::stock::Stock;
use super::output::{Format, say, structured};
use super::sites::Surveyor;
use super::{Result, local_files};
use crate::flux::{Dialect, Finding};
use crate::plan::{plural, printable};
use crate::process::Sandbox;
use crate::render::Problem;
use crate::source::{Directory, Tree};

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

struct Report {
    /// Those that would run.
    carried: usize,
    /// Those that are rewritten, and would wait for a source that is not.
    waiting: usize,
    not_carried: BTreeSet<Finding>,
    differences: BTreeSet<Finding>,
    /// By path, their new text.
    files: BTreeMap<String, String>,
    /// They give the same objects as the present ones.
    is_proven: bool,
    /// What could not be read or built, and so not compared.
    skipped: BTreeSet<Problem>,
}

/// Blocks, and needs a runtime.
pub fn migrate(flags: &Flags) -> Result {
    if !flags.dry_run && !flags.handed_over {
        return Err("a Flux that still runs would prune its resources once they are rewritten, and uninstall their releases. \
                    Run `moorline handover` in every cluster that reads these files, and then pass --handed-over; or pass --dry-run"
            .into());
    }
    let (tree, inside) = local_files::open(&flags.path)?;
    let report = Report::make(&tree, &inside, &Sandbox::new(env::temp_dir(), flags.allow_remote_bases));
    let report = report.map_err(|error| format!("could not read {}: {error}", flags.path.display()))?;
    if !flags.dry_run && report.is_proven {
        write(tree.root(), &report.files).map_err(|error| format!("could not write: {error}"))?;
    }
    local_files::tell_skipped(&Vec::from_iter(report.skipped.clone()));
    match flags.output {
        Some(format) => structured(format, &report.json())?,
        None => report.tell(flags.dry_run),
    }
    match (flags.dry_run, report.is_proven, report.not_carried.is_empty()) {
        (false, false, _) => Err("nothing was written, since the result would not render the same".into()),
        (false, true, false) => Ok(ExitCode::from(SOME_ARE_LEFT)),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// All are written beside their originals first, so that a full disk or a missing right changes none.
fn write(top: &Path, files: &BTreeMap<String, String>) -> io::Result<()> {
    let mut ready = Vec::new();
    for (path, text) in files {
        let path = top.join(path);
        let prepare = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(top))?;
            file.write_all(text.as_bytes())?;
            file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
            io::Result::Ok(file.into_temp_path())
        };
        ready.push((prepare().map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?, path));
    }
    ready.into_iter().try_for_each(|(file, path)| Ok(file.persist(path)?))
}

impl Report {
    fn make(tree: &Directory, inside: &str, sandbox: &Sandbox) -> io::Result<Self> {
        // All of the checkout, as what is outside the path may patch what is inside.
        let survey = |files: &dyn Tree| Surveyor::new(files, tree.remotes(), sandbox, Dialect::Flux).sites("");
        let mut before = survey(tree)?;
        before.iter_mut().for_each(|site| site.findings.retain(|finding| Path::new(&finding.file).starts_with(inside)));
        let mut stock = Stock::take(tree, inside, &before)?;
        let foreign: HashSet<_> =
            before.iter().flat_map(|site| &site.foreign).map(|applier| applier.id.name.as_str()).collect();
        let files = rewriting::rewrite(&mut stock, &foreign);
        let changes = if files.is_empty() {
            BTreeSet::new()
        } else {
            proof::differences(&before, &survey(&proof::Rewritten(tree, &files))?)
        };

        let changed: HashSet<_> = changes.iter().map(|finding| (&finding.file, finding.line)).collect();
        let carried = stock.items.iter().filter(|item| {
            let yaml_file = &stock.yaml_files[item.yaml_file];
            stock.is_carried(item) && !changed.contains(&(&yaml_file.path, yaml_file.documents[item.document].0))
        });
        let unbuilt = before.iter().flat_map(|site| &site.problems);
        let unbuilt =
            unbuilt.map(|problem| Problem { cause: format!("not compared: {}", problem.cause), ..problem.clone() });
        let unread = before.iter().flat_map(|site| &site.foreign).map(|applier| {
            applier
                .manifest
                .problem(format!("not compared: what {} applies, as that is not known to be here", applier.id))
        });
        Ok(Self {
            carried: carried.clone().filter(|item| !item.is_stranded).count(),
            waiting: carried.filter(|item| item.is_stranded).count(),
            differences: stock.differences(),
            is_proven: changes.is_empty(),
            not_carried: &stock.not_carried() | &changes,
            skipped: unbuilt.chain(unread).chain(stock.skipped).collect(),
            files,
        })
    }

    fn json(&self) -> Value {
        let listed = |findings: &BTreeSet<Finding>, key: &str| -> Vec<_> {
            let entry = |Finding { file, line, resource, remark }: &Finding| {
                let (kind, namespace, name) = (&resource.kind, &resource.namespace, &resource.name);
                json!({"file": file, "line": line, "kind": kind, "namespace": namespace, "name": name, "field": remark.field, key: remark.text})
            };
            findings.iter().map(entry).collect()
        };
        json!({
            "carried": self.carried,
            "waiting": self.waiting,
            "notCompared": Vec::from_iter(self.skipped.iter().map(Problem::to_string)),
            "notCarried": listed(&self.not_carried, "advice"),
            "differences": listed(&self.differences, "difference"),
            "canWrite": self.is_proven,
            "files": Vec::from_iter(self.files.keys()),
        })
    }

    fn tell(&self, is_dry: bool) {
        let mut alike = BTreeMap::<_, BTreeSet<_>>::new();
        for Finding { file, line, resource, remark } in &self.differences {
            // Without the positions in lists.
            let field: String = remark.field.split(['[', ']']).step_by(2).collect();
            alike.entry(format!("{} {field}: {}", resource.kind, remark.text)).or_default().insert((file, line));
        }
        let sections: [(_, Vec<_>); 2] = [
            (
                "What differs:",
                alike.iter().map(|(what, all)| format!("{what} ({})", plural(all.len(), "resource"))).collect(),
            ),
            ("Left as they are:", self.not_carried.iter().map(|finding| finding.as_problem().to_string()).collect()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            say(heading);
            lines.iter().for_each(|line| say(format!("  {}", printable(line))));
        }
        let verb = if is_dry || !self.is_proven { "Would carry" } else { "Carried" };
        say(format!("{verb} {}, rewriting {}.", plural(self.carried, "resource"), plural(self.files.len(), "file")));
        if self.waiting > 0 {
            say(format!("{} more would not run, as their sources are not carried.", self.waiting));
        }
        if !self.skipped.is_empty() {
            say(format!("{} could not be compared, and may come out differently.", plural(self.skipped.len(), "item")));
        }
        if !self.is_proven {
            say("Nothing can be written while anything would come out differently.");
        } else if !is_dry && !self.files.is_empty() {
            say(
                "Without --flux, the daemon and `check` need --allow-cross-namespace-refs and --allow-remote-bases if you use those.",
            );
        }
    }
}
