//! Finds the files to render, or says why not.

use std::io;

use super::Problem;
use crate::source::paths::{find, in_directory, resolve};
use crate::source::{File, Missing, Tree};

const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

pub fn is_kustomization(path: &str) -> bool {
    KUSTOMIZATION_FILES.contains(&split(path).1)
}

pub fn kustomizations_in<'a>(tree: &'a dyn Tree, directory: &str) -> impl Iterator<Item = &'a File> {
    KUSTOMIZATION_FILES.iter().filter_map(move |name| find(tree, &join(directory, name)))
}

/// The files at or below `path`.
pub fn below<'a>(tree: &'a dyn Tree, path: &str) -> io::Result<Result<&'a [File], Problem>> {
    let Some(resolved) = resolve(tree, path)? else {
        return Ok(Err(dead_end(tree, path, "the path leads outside the repository")?));
    };
    let files = find(tree, &resolved).map_or_else(|| in_directory(tree, &resolved), std::slice::from_ref);
    if files.is_empty() && !resolved.is_empty() {
        return Ok(Err(Problem::in_file(path, "the path does not exist in this revision, or is ignored")));
    }
    Ok(Ok(files))
}

/// The file that holds `file`'s content: itself, unless it is a link.
pub fn follow<'a>(tree: &'a dyn Tree, file: &'a File) -> io::Result<Result<&'a File, Problem>> {
    if !file.link {
        return Ok(Ok(file));
    }
    let target = resolve(tree, &file.path)?.and_then(|path| find(tree, &path));
    match target {
        Some(target) => Ok(Ok(target)),
        None => Ok(Err(dead_end(tree, &file.path, "the link does not lead to a file in the repository")?)),
    }
}

/// Why there is nothing at `path`.
pub fn dead_end(tree: &dyn Tree, path: &str, otherwise: &str) -> io::Result<Problem> {
    Ok(match Missing::on_the_way(tree, path)? {
        Some((path, missing)) => Problem::in_file(path, missing.to_string()),
        None => Problem::in_file(path, otherwise),
    })
}

pub fn leads_to_directory(tree: &dyn Tree, link: &File) -> io::Result<bool> {
    Ok(resolve(tree, &link.path)?.is_some_and(|path| !in_directory(tree, &path).is_empty()))
}
