//! `render`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;

use super::{
    Result,
    output::{Format, as_list, say, structured},
};
use crate::{
    plan::{plural, printable},
    render::{self, Rendered, Renderer},
    source::Directory,
};

#[derive(Args)]
pub struct Flags {
    /// A directory, or one file
    path: PathBuf,
    /// yaml prints one document for each object; json prints one v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub fn render(Flags { path, output }: &Flags) -> Result {
    let unreadable = |error| format!("could not read {}: {error}", path.display());
    let (tree, inside) = Directory::open(path).map_err(unreadable)?;
    let Rendered { manifests, mut problems, skipped, .. } =
        Renderer::default().render(&tree, &inside, None).map_err(unreadable)?;
    for notice in skipped {
        eprintln!("skipped {}", printable(&notice.to_string()));
    }
    problems.extend(render::duplicates(manifests.iter().map(|manifest| (&manifest.id, &**manifest))));
    if !problems.is_empty() {
        let lines: Vec<_> = problems.iter().map(|problem| format!("\n  {}", printable(&problem.to_string()))).collect();
        return Err(format!("{}:{}", plural(problems.len(), "problem"), lines.concat()).into());
    }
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
