//! Finds files in a tree. Neither a path nor a link can lead out of it.

use std::io;

use super::{File, Tree};

const MOST_LINKS: usize = 16;

pub fn find<'a>(tree: &'a dyn Tree, path: &str) -> Option<&'a File> {
    let files = tree.files();
    files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|index| &files[index])
}

pub fn in_directory<'a>(tree: &'a dyn Tree, directory: &str) -> &'a [File] {
    let prefix = if directory.is_empty() { String::new() } else { format!("{directory}/") };
    let files = tree.files();
    let rest = &files[files.partition_point(|file| file.path < prefix)..];
    &rest[..rest.partition_point(|file| file.path.starts_with(&prefix))]
}

/// The path without `.`, `..` or links; `None` if it leaves the tree or loops.
pub fn resolve(tree: &dyn Tree, path: &str) -> io::Result<Option<String>> {
    resolve_through(tree, path, &mut Vec::new())
}

/// Also adds the links that it passed to `links`.
pub fn resolve_through<'a>(tree: &'a dyn Tree, path: &str, links: &mut Vec<&'a File>) -> io::Result<Option<String>> {
    let mut ahead: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
    let mut behind: Vec<String> = Vec::new();
    while let Some(part) = ahead.pop() {
        match part.as_str() {
            "" | "." => continue,
            ".." if behind.pop().is_some() => continue,
            ".." => return Ok(None),
            _ => behind.push(part),
        }
        if let Some(link) = find(tree, &behind.join("/")).filter(|file| file.link) {
            let target = String::from_utf8_lossy(&tree.read(link)?).into_owned();
            links.push(link);
            if target.starts_with('/') || links.len() > MOST_LINKS {
                return Ok(None);
            }
            behind.pop();
            ahead.extend(target.rsplit('/').map(str::to_owned));
        }
    }
    Ok(Some(behind.join("/")))
}

/// Without `.` and empty steps.
pub fn plain(path: &str) -> String {
    Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part))).join("/")
}

/// The paths that only one tree has, or that have another content in each.
pub fn differences(old: &dyn Tree, new: &dyn Tree) -> Vec<String> {
    let (mut old, mut paths) = (old.files().iter().peekable(), Vec::new());
    for file in new.files() {
        while let Some(gone) = old.next_if(|before| before.path < file.path) {
            paths.push(gone.path.clone());
        }
        if old.next_if(|before| before.path == file.path).is_none_or(|before| before.hash != file.hash) {
            paths.push(file.path.clone());
        }
    }
    paths.extend(old.map(|gone| gone.path.clone()));
    paths
}
