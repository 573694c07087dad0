//! Sorts what is below a path into manifest files and directories for kustomize.

use std::collections::HashSet;
use std::io;

use super::kustomize::files_read;
use super::paths::{self, is_kustomization, join, kustomizations_in, split};
use super::{Problem, Rendered, read_document};
use crate::source::paths::{find, in_directory, resolve};
use crate::source::{File, Missing, Tree};

#[derive(Default)]
pub struct Survey<'a> {
    /// The directory that the path is, or is in.
    pub top: String,
    /// It has a kustomization file, which says all the rest.
    pub is_kustomized: bool,
    /// Each with the file that has its content.
    pub files: Vec<(&'a str, &'a File)>,
    /// Directories below it that have a kustomization file.
    pub kustomized: Vec<&'a str>,
    /// What is wrong or is skipped.
    pub findings: Rendered,
}

fn is_chart(tree: &dyn Tree, directory: &str) -> bool {
    find(tree, &join(directory, "Chart.yaml")).is_some()
        && (!in_directory(tree, &join(directory, "templates")).is_empty()
            || find(tree, &join(directory, "values.yaml")).is_some())
}

fn is_component(tree: &dyn Tree, file: &File) -> io::Result<bool> {
    Ok(read_document(&tree.read(file)?).ok().flatten().is_some_and(|fields| fields["kind"] == "Component"))
}

pub fn survey<'a>(tree: &'a dyn Tree, path: &str, is_like_flux: bool) -> io::Result<Survey<'a>> {
    let mut survey = Survey::default();
    let mut ahead = match paths::below(tree, path)? {
        Ok(files) => files,
        Err(problem) => {
            survey.findings.problems.push(problem);
            return Ok(survey);
        }
    };
    let resolved = resolve(tree, path)?.unwrap_or_default();
    let is_file = find(tree, &resolved).is_some();
    survey.top = if is_file { split(&resolved).0.to_owned() } else { resolved.clone() };
    survey.is_kustomized =
        if is_file { is_kustomization(&resolved) } else { kustomizations_in(tree, &resolved).next().is_some() };
    if !is_file && !survey.is_kustomized && is_chart(tree, &resolved) {
        survey.findings.problems.push(Problem::in_file(path, "it is a Helm chart, which takes a HelmRelease"));
        return Ok(survey);
    }
    let mut plain = "";
    while let Some(file) = ahead.first().filter(|_| !survey.is_kustomized) {
        let directory = split(&file.path).0;
        let ends = directory.match_indices('/').map(|(end, _)| end).chain([directory.len()]);
        let mut above = ends.filter(|end| *end > survey.top.len() && directory != plain).map(|end| &directory[..end]);
        let Some(whole) = above.find(|above| kustomizations_in(tree, above).next().is_some() || is_chart(tree, above))
        else {
            let is_read_by_flux = !file.link && [".yaml", ".yml"].iter().any(|end| file.path.ends_with(end));
            if is_read_by_flux || !is_like_flux {
                survey.add_file(tree, file)?;
            } else if is_manifest_name(&file.path) {
                survey
                    .findings
                    .skipped
                    .push(Problem::in_file(&file.path, "Flux reads only .yaml and .yml files, and no links"));
            }
            (plain, ahead) = (directory, &ahead[1..]);
            continue;
        };
        match kustomizations_in(tree, whole).next() {
            None => survey.findings.skipped.push(Problem::in_file(whole, "a Helm chart")),
            Some(file) if is_component(tree, file)? => {
                survey.findings.skipped.push(Problem::in_file(whole, "a kustomize component"))
            }
            Some(_) => survey.kustomized.push(whole),
        }
        ahead = &ahead[in_directory(tree, whole).len()..];
    }
    Ok(survey)
}

/// What can be rendered by itself below `path`: each kustomization file that no other builds on, and each manifest file that none
/// reads. A file is flagged if it is below a kustomization file, which leaves it out. For a file that only kustomizations
/// elsewhere read, they stand in.
pub fn units<'a>(tree: &'a dyn Tree, path: &str) -> io::Result<Vec<(&'a str, bool)>> {
    let above = |file: &'a File| file.path.match_indices('/').map(|(end, _)| &file.path[..end]).chain([""]);
    let mut reads = Vec::new();
    for file in tree.files().iter().filter(|file| is_kustomization(&file.path)) {
        reads.push((file, HashSet::<String>::from_iter(files_read(tree, split(&file.path).0)?)));
    }
    let below = paths::below(tree, path)?.unwrap_or_default();
    let is_below = |file: &File| below.binary_search_by(|other| other.path.cmp(&file.path)).is_ok();
    let mut units = Vec::new();
    for file in below.iter().filter(|file| !above(file).any(|directory| is_chart(tree, directory))) {
        if let Some((_, own)) = reads.iter().find(|(other, _)| other.path == file.path) {
            let is_base = reads
                .iter()
                .any(|(other, read)| is_below(other) && read.contains(&file.path) && !own.contains(&other.path));
            units.extend((!is_base && !is_component(tree, file)?).then_some((file.path.as_str(), false)));
            continue;
        }
        let readers: Vec<_> = reads.iter().filter(|(_, read)| read.contains(&file.path)).map(|(by, _)| *by).collect();
        if !readers.iter().any(|reader| is_below(reader)) {
            for reader in &readers {
                units.extend((!is_component(tree, reader)?).then_some((reader.path.as_str(), false)));
            }
        }
        if readers.is_empty() && (is_manifest_name(&file.path) || is_misnamed(tree, file)?) {
            let mut within = above(file).filter(|directory| directory.len() >= path.len());
            units.push((
                file.path.as_str(),
                within.any(|directory| kustomizations_in(tree, directory).next().is_some()),
            ));
        }
    }
    let mut seen = HashSet::new();
    units.retain(|unit| seen.insert(*unit));
    Ok(units)
}

fn is_manifest_name(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Whether it has the content of a kustomization file, and nearly the name.
fn is_misnamed(tree: &dyn Tree, file: &File) -> io::Result<bool> {
    let name = split(&file.path).1.to_ascii_lowercase();
    let stem = name.rsplit_once('.').filter(|_| is_manifest_name(&name)).map_or(&*name, |(stem, _)| stem);
    if stem.contains('.') || stem != "kustomize" && strsim::damerau_levenshtein(stem, "kustomization") > 3 {
        return Ok(false);
    }
    let Ok(content) = paths::follow(tree, file)? else { return Ok(false) };
    let fields = read_document(&tree.read(content)?).ok().flatten().unwrap_or_default();
    let lists = ["resources", "bases", "components", "patches", "generators", "configMapGenerator", "secretGenerator"];
    Ok(lists.iter().any(|list| fields[list].is_array()))
}

impl<'a> Survey<'a> {
    fn add_file(&mut self, tree: &'a dyn Tree, file: &'a File) -> io::Result<()> {
        // Skipped, it would leave the files beside it to be applied as they are, and what it made to be pruned.
        if is_misnamed(tree, file)? {
            let cause = "kustomize's file must be named kustomization.yaml";
            self.findings.problems.push(Problem::in_file(&file.path, cause));
            return Ok(());
        }
        if !is_manifest_name(&file.path) {
            return if file.link { self.check_link(tree, file) } else { Ok(()) };
        }
        match paths::follow(tree, file)? {
            Ok(content) => self.files.push((&file.path, content)),
            Err(problem) => self.findings.problems.push(problem),
        }
        Ok(())
    }

    /// A link to a directory is not followed. If manifests may be behind it, skipping it would prune their objects.
    fn check_link(&mut self, tree: &dyn Tree, link: &File) -> io::Result<()> {
        let target = resolve(tree, &link.path)?;
        let behind = target.as_ref().map_or(&[][..], |target| in_directory(tree, target));
        let is_read_anyway = |file: &File| self.top.is_empty() || file.path.starts_with(&join(&self.top, ""));
        if behind.iter().any(|file| (is_manifest_name(&file.path) || file.link) && !is_read_anyway(file)) {
            let cause =
                "a link to a directory of manifests is not followed; name that directory in a kustomization file";
            self.findings.problems.push(Problem::in_file(&link.path, cause));
        } else if !behind.is_empty() {
            self.findings.skipped.push(Problem::in_file(&link.path, "a link to a directory is not followed"));
        } else if Missing::on_the_way(tree, &link.path)?.is_none_or(|(_, missing)| missing != Missing::Lfs) {
            self.findings.problems.extend(paths::follow(tree, link)?.err());
        }
        Ok(())
    }
}
