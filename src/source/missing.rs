//! Stands in for content that Git keeps elsewhere, so that no reader takes it for empty.
//!
//! In an artifact it is a link that leads nowhere. Every reader refuses such a link, and its target says why.

use std::io;

use super::{File, Tree};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
const LARGEST_POINTER: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Missing {
    #[error("it is a submodule; set spec.recurseSubmodules on the source, or leave it out with spec.ignore")]
    Submodule,
    #[error("it is in Git LFS, which is not fetched; commit the file itself, or leave it out with spec.ignore")]
    Lfs,
}

impl Missing {
    pub(super) fn target(self) -> &'static [u8] {
        match self {
            Self::Submodule => b"/(submodule)",
            Self::Lfs => b"/(git-lfs)",
        }
    }

    pub(super) fn is_lfs_pointer(content: &[u8]) -> bool {
        content.len() < LARGEST_POINTER && content.starts_with(LFS_POINTER)
    }

    pub fn of(tree: &dyn Tree, file: &File) -> io::Result<Option<Self>> {
        let target = if file.link { tree.read(file)? } else { Vec::new() };
        Ok([Self::Submodule, Self::Lfs].into_iter().find(|missing| missing.target() == target))
    }

    /// The stand-in that `path` is, or leads through, with its own path.
    pub fn on_the_way<'a>(tree: &'a dyn Tree, path: &str) -> io::Result<Option<(&'a str, Self)>> {
        let mut links = Vec::new();
        super::paths::resolve_through(tree, path, &mut links)?;
        let Some(last) = links.last() else { return Ok(None) };
        Ok(Self::of(tree, last)?.map(|missing| (last.path.as_str(), missing)))
    }
}
