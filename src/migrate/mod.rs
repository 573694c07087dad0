//! Rewrites Flux's resources in a working copy as moorline's own, and proves that the result gives the same objects.

mod proof;
mod rewriting;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::flux::{Dialect, Finding};
use crate::process::Sandbox;
use crate::render::Problem;
use crate::repository::{Checkout, Graph, Stock};
use crate::source::Directory;

pub struct Report {
    /// Those that would run.
    pub carried: usize,
    /// Those that are rewritten, and would wait for a source that is not.
    pub waiting: usize,
    pub not_carried: BTreeSet<Finding>,
    pub differences: BTreeSet<Finding>,
    /// By path, their new text.
    pub files: BTreeMap<String, String>,
    /// They give the same objects as the present ones.
    pub is_proven: bool,
    /// What could not be read or built, and so not compared.
    pub skipped: BTreeSet<Problem>,
}

impl Report {
    /// Writes nothing. Blocks, and needs a runtime.
    pub fn make(tree: &Directory, inside: &str, sandbox: &Sandbox) -> io::Result<Self> {
        let checkout = Checkout { tree, remotes: &tree.remotes(), sandbox, dialect: Dialect::Flux };
        // All of the checkout, as what is outside the path may patch what is inside.
        let before = Graph::read(checkout, "")?;
        let mut findings = before.findings();
        findings.retain(|finding| Path::new(&finding.file).starts_with(inside));
        let mut stock = Stock::take(&before, inside, &findings)?;
        let foreign = before.foreign().map(|kustomization| kustomization.id.name.as_str()).collect();
        let files = rewriting::rewrite(&mut stock, &foreign);
        let changes = if files.is_empty() {
            BTreeSet::new()
        } else {
            let tree = &proof::Rewritten(tree, &files);
            proof::differences(&before, &Graph::read(Checkout { tree, ..checkout }, "")?, &findings.gaps)
        };

        let changed: HashSet<_> = changes.iter().map(|finding| (&finding.file, finding.line)).collect();
        let carried = stock.items.iter().filter(|item| stock.is_carried(item));
        let carried = carried.filter(|item| !changed.contains(&(&stock.file_of(item).path, item.line)));
        let unbuilt = before.problems();
        let unbuilt =
            unbuilt.map(|problem| Problem { cause: format!("not compared: {}", problem.cause), ..problem.clone() });
        let unread = before.foreign().map(|foreign| {
            let cause = format!("not compared: what {} applies, as that is not known to be here", foreign.id);
            foreign.manifest.problem(cause)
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
}

/// All are written beside their originals first, so that a full disk or a missing right changes none.
pub fn write(top: &Path, files: &BTreeMap<String, String>) -> io::Result<()> {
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
