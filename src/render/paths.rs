//! Finds files in a tree. Neither a path nor a link can lead out of it.

use std::io;

use super::Problem;
use crate::source::{File, Tree};

const MOST_LINKS: usize = 16;

/// The files at or below `path`.
pub fn below<'a>(tree: &'a dyn Tree, path: &str) -> io::Result<Result<&'a [File], Problem>> {
    let Some(resolved) = resolve(tree, path)? else {
        return Ok(Err(Problem::in_file(path, "the path leads outside the repository")));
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
    Ok(target.ok_or_else(|| Problem::in_file(&file.path, "the link does not lead to a file in the repository")))
}

pub fn leads_to_directory(tree: &dyn Tree, link: &File) -> io::Result<bool> {
    Ok(resolve(tree, &link.path)?.is_some_and(|path| !in_directory(tree, &path).is_empty()))
}

fn find<'a>(tree: &'a dyn Tree, path: &str) -> Option<&'a File> {
    let files = tree.files();
    files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|index| &files[index])
}

fn in_directory<'a>(tree: &'a dyn Tree, directory: &str) -> &'a [File] {
    let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
    let files = tree.files();
    let rest = &files[files.partition_point(|file| file.path < prefix)..];
    &rest[..rest.partition_point(|file| file.path.starts_with(&prefix))]
}

/// The path without `.`, `..` or links; `None` if it leaves the tree or loops.
fn resolve(tree: &dyn Tree, path: &str) -> io::Result<Option<String>> {
    let mut ahead: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
    let mut behind: Vec<String> = Vec::new();
    let mut links = 0;
    while let Some(part) = ahead.pop() {
        match part.as_str() {
            "" | "." => continue,
            ".." if behind.pop().is_some() => continue,
            ".." => return Ok(None),
            _ => behind.push(part),
        }
        if let Some(link) = find(tree, &behind.join("/")).filter(|file| file.link) {
            let target = String::from_utf8_lossy(&tree.read(link)?).into_owned();
            links += 1;
            if target.starts_with('/') || links > MOST_LINKS {
                return Ok(None);
            }
            behind.pop();
            ahead.extend(target.rsplit('/').map(str::to_owned));
        }
    }
    Ok(Some(behind.join("/")))
}
