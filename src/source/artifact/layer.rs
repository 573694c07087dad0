//! An artifact that has only what differs from its base. In the place of the index it has a checksum, and then a [`Layer`].

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FORMAT, Index, MOST_BYTES, MOST_FILES, Pack, Writer, damaged, digest_of, sha256, too_large};
use crate::source::File;

/// In bytes. A smaller artifact is written whole in no time.
const SMALLEST_BASE: u64 = 1 << 20;
/// Each layer repeats the one before it, so once that is more than this part of the base, the next is whole again.
const LARGEST_SHARE: u64 = 32;
const CHECKSUM_LENGTH: usize = 64;

#[derive(Deserialize, Serialize)]
pub(super) struct Layer {
    digest: String,
    pub base: String,
    files: Vec<File>,
    /// Each stands for a file, or for all in a directory.
    removed: Vec<String>,
}

impl Layer {
    /// `None` if the pack is whole.
    pub fn read(pack: &Pack, digest: &str) -> io::Result<Option<Self>> {
        if pack.read(pack.index.start..pack.index.start + 1)? == b"{" {
            return Ok(None);
        }
        let bytes = pack.read(pack.index.clone())?;
        let (checksum, json) = bytes.split_at_checked(CHECKSUM_LENGTH).ok_or_else(damaged)?;
        let layer: Self = serde_json::from_slice(json)?;
        if sha256(json).as_bytes() == checksum && layer.digest == digest { Ok(Some(layer)) } else { Err(damaged()) }
    }

    /// The files of both. Its own contents begin at `offset`.
    pub fn over(&self, mut files: Vec<File>, offset: u64) -> Vec<File> {
        let mut is_kept = vec![true; files.len()];
        for path in &self.removed {
            if let Ok(index) = files.binary_search_by(|file| file.path.cmp(path)) {
                is_kept[index] = false;
            }
            let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
            let start = files.partition_point(|file| file.path < prefix);
            let count = files[start..].partition_point(|file| file.path.starts_with(&prefix));
            is_kept[start..start + count].fill(false);
        }
        let mut is_kept = is_kept.into_iter();
        files.retain(|_| is_kept.next() == Some(true));
        files.extend(self.files.iter().map(|file| File { offset: file.offset + offset, ..file.clone() }));
        // Unlike the unstable sort, this makes use of what is in order already.
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }
}

/// Blocks. The digest of the artifact that this one needs beside it.
pub fn base_of(directory: &Path, digest: &str) -> Option<String> {
    Some(Layer::read(&Pack::open(directory, digest).ok()?, digest).ok()??.base)
}

/// A whole artifact that a layer can be written over.
pub struct Base {
    digest: String,
    index: Index,
}

impl Base {
    /// The one for the artifact that comes after `previous`. `None` if that is to be whole.
    pub fn after(directory: &Path, previous: &str) -> Option<Self> {
        let last = Pack::open(directory, previous).ok()?;
        let (digest, layer_size) = match Layer::read(&last, previous).ok()? {
            Some(layer) => (layer.base, last.index.end),
            None => (previous.to_owned(), 0),
        };
        let pack = Pack::open(directory, &digest).ok()?;
        if pack.index.end < SMALLEST_BASE || layer_size > pack.index.end / LARGEST_SHARE {
            return None;
        }
        Some(Self { index: pack.read_index(&digest).ok()?, digest })
    }

    /// The raw commit that it was made from.
    pub fn commit(&self) -> &str {
        &self.index.commit
    }
}

impl Writer {
    pub fn remove(&mut self, path: &str) {
        self.removed.push(path.trim_end_matches('/').to_owned());
    }

    /// As [`Self::finish`], for what was added to the base and removed from it.
    pub fn finish_over(mut self, base: Base, commit: String) -> io::Result<(String, u64)> {
        let (files, removed) = (std::mem::take(&mut self.files), std::mem::take(&mut self.removed));
        let mut layer = Layer { digest: String::new(), base: base.digest, files, removed };
        // Git's order is that of the paths, unless a name had to be changed.
        let paths = base.index.files.iter().chain(&layer.files).map(|file| &file.path);
        if let Some(path) = paths.chain(&layer.removed).find(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(io::Error::other(format!("{path} is not UTF-8")));
        }
        let (mut files, mut size) = (layer.over(base.index.files, 0), 0);
        for (count, file) in files.iter_mut().enumerate() {
            (file.offset, size) = (size, size + file.size);
            if size > MOST_BYTES || count == MOST_FILES {
                return Err(too_large(&file.path));
            }
        }
        layer.digest = digest_of(&serde_json::to_vec(&Index { format: FORMAT, commit, files })?);
        // After a force-push it may be the base itself.
        if layer.digest != layer.base {
            let json = serde_json::to_vec(&layer)?;
            self.persist(&[sha256(&json).as_bytes(), &json].concat(), &layer.digest)?;
        }
        Ok((layer.digest, size))
    }
}
