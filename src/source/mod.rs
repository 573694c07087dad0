//! From a URL and a reference to an artifact, the files of one revision.

mod access;
mod artifact;
mod bundle;
mod cache;
pub mod charts;
mod directory;
mod filter;
pub mod git;
pub mod github_app;
mod memory;
mod missing;
pub mod oci;
pub mod paths;
pub mod tarball;
mod versions;

use std::io;

pub use access::{Access, FetchError};
pub use artifact::Artifact;
pub use bundle::Bundle;
pub use cache::{Cache, remove_all_but};
pub use directory::Directory;
pub use filter::leave_out_ignored;
pub use memory::Memory;
pub use missing::Missing;
use serde::{Deserialize, Serialize};
pub use versions::{Range, compare_versions};

/// Files to render, from an artifact or from a working copy.
pub trait Tree: Send + Sync {
    /// Sorted by path.
    fn files(&self) -> &[File];
    fn read(&self, file: &File) -> io::Result<Vec<u8>>;
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct File {
    pub path: String,
    pub size: u64,
    /// Stands for the content: the same hash, the same bytes.
    pub hash: String,
    /// A symbolic link; its content is its target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub link: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    offset: u64,
}
