//! `render`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::Result;
use super::local_files::{self, BuildFlags};
use super::output::{Format, as_list, say, structured};
use crate::api::crd::RESOURCE_SET;
use crate::api::names::GROUP;
use crate::flux::{self, Dialect, Finding, Parent};
use crate::render::{self, Recipe, Rendered, Renderer};

#[derive(Args)]
pub struct Flags {
    /// A directory, or one file
    path: PathBuf,
    /// yaml prints one document for each object; json prints one v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    build: BuildFlags,
}

/// Blocks, and needs a runtime.
pub fn render(Flags { path, output, build }: &Flags) -> Result {
    let (tree, inside) = local_files::open(path)?;
    let rendered = Renderer::default().render(&tree, &Recipe::plain(&inside), &build.sandbox());
    let Rendered { mut manifests, mut problems, mut skipped, .. } =
        rendered.map_err(|error| format!("could not read {}: {error}", path.display()))?;
    if build.dialect() == Dialect::Flux {
        let findings = flux::translate_children(&Parent::root(), Dialect::Flux, &BTreeSet::new(), &mut manifests);
        problems.extend(findings.gaps.iter().map(Finding::as_problem));
    }
    for set in Vec::from_iter(manifests.iter().filter(|one| one.id.is(GROUP, RESOURCE_SET.kind)).cloned()) {
        let made = render::set::see_through(&set, &tree);
        manifests.extend(made.manifests);
        problems.extend(made.problems);
        skipped.extend(made.skipped);
    }
    local_files::tell_skipped(&skipped);
    problems.extend(render::duplicates(manifests.iter().map(|manifest| (&manifest.id, &**manifest))));
    local_files::refuse(&problems)?;
    let objects = manifests.iter().map(|manifest| manifest.value());
    match output {
        Format::Json => structured(Format::Json, &as_list(objects.collect()))?,
        Format::Yaml => {
            for object in objects {
                say("---");
                structured(Format::Yaml, &object)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
