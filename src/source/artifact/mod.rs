//! One revision in one file: the contents, then an index as JSON, then the index's length.
//!
//! A revision of a large tree may instead be a *layer*, which has only what differs from an earlier one, its *base*. Its
//! digest is the one that it would have if it were whole.

mod layer;

use std::fs;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use git2::FileMode;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use self::layer::Layer;
pub(super) use self::layer::{Base, base_of};
use super::{File, Tree};

const FORMAT: u32 = 3;
const MOST_BYTES: u64 = 2 << 30;
const MOST_FILES: usize = 500_000;
pub(super) const EXTENSION: &str = "artifact";

#[derive(Deserialize, Serialize)]
struct Index {
    format: u32,
    /// The raw commit. It is part of the digest, which is then no better a means to guess a file's content than the
    /// commit id is.
    commit: String,
    files: Vec<File>,
}

/// An open artifact. It stays readable when its file is collected or the cache is deleted.
#[derive(Default)]
pub struct Artifact {
    pub digest: String,
    /// Its own, after its base's if it has one. The default has no files.
    packs: Vec<Pack>,
    /// Their offsets go on from one pack's contents to the next.
    files: Vec<File>,
}

/// One file on disk.
struct Pack {
    handle: fs::File,
    /// The contents end where this begins.
    index: Range<u64>,
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn digest_of(index: &[u8]) -> String {
    format!("sha256:{}", sha256(index))
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the cached artifact does not match its digest")
}

fn too_large(path: &str) -> io::Error {
    io::Error::other(format!(
        "the revision is above 2 GiB or {MOST_FILES} files at {path}; leave files out with spec.ignore"
    ))
}

pub(super) fn path_in(directory: &Path, digest: &str) -> PathBuf {
    // The digest comes from a status, so it must not be able to name another path.
    let hex: String = digest.trim_start_matches("sha256:").chars().filter(char::is_ascii_hexdigit).collect();
    directory.join(format!("{hex}.{EXTENSION}"))
}

impl Pack {
    fn open(directory: &Path, digest: &str) -> io::Result<Self> {
        let handle = fs::File::open(path_in(directory, digest))?;
        let end = handle.metadata()?.len().checked_sub(8).ok_or_else(damaged)?;
        let mut length = [0; 8];
        handle.read_exact_at(&mut length, end)?;
        let start = end.checked_sub(u64::from_be_bytes(length)).ok_or_else(damaged)?;
        Ok(Self { handle, index: start..end })
    }

    fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start).try_into().map_err(|_| damaged())?];
        self.handle.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }

    /// For one that is whole.
    fn read_index(&self, digest: &str) -> io::Result<Index> {
        let bytes = self.read(self.index.clone())?;
        if digest_of(&bytes) != digest {
            return Err(damaged());
        }
        Some(serde_json::from_slice::<Index>(&bytes)?).filter(|index| index.format == FORMAT).ok_or_else(damaged)
    }
}

impl Artifact {
    pub(super) fn open(directory: &Path, digest: &str) -> io::Result<Self> {
        let own = Pack::open(directory, digest)?;
        let Some(layer) = Layer::read(&own, digest)? else {
            return Ok(Self { digest: digest.to_owned(), files: own.read_index(digest)?.files, packs: vec![own] });
        };
        let base = Pack::open(directory, &layer.base).map_err(|_| damaged())?;
        let files = layer.over(base.read_index(&layer.base)?.files, base.index.start);
        Ok(Self { digest: digest.to_owned(), files, packs: vec![base, own] })
    }
}

impl Tree for Artifact {
    fn files(&self) -> &[File] {
        &self.files
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut offset = file.offset;
        for pack in &self.packs {
            if offset + file.size <= pack.index.start {
                let bytes = pack.read(offset..offset + file.size)?;
                return if sha256(&bytes) == file.hash { Ok(bytes) } else { Err(damaged()) };
            }
            offset = offset.saturating_sub(pack.index.start);
        }
        Err(damaged())
    }
}

pub(super) struct Writer {
    directory: PathBuf,
    out: BufWriter<NamedTempFile>,
    files: Vec<File>,
    /// For a layer: the base's files and directories that are gone, or are replaced.
    removed: Vec<String>,
    size: u64,
}

impl Writer {
    pub fn create(directory: &Path) -> io::Result<Self> {
        let out = BufWriter::with_capacity(1 << 16, NamedTempFile::new_in(directory)?);
        Ok(Self { directory: directory.into(), out, files: Vec::new(), removed: Vec::new(), size: 0 })
    }

    /// `mode` is Git's.
    pub fn add(&mut self, path: String, content: &[u8], mode: i32) -> io::Result<()> {
        let size = content.len() as u64;
        if self.size + size > MOST_BYTES || self.files.len() == MOST_FILES {
            return Err(too_large(&path));
        }
        self.out.write_all(content)?;
        let [link, executable] = [FileMode::Link, FileMode::BlobExecutable].map(|kind| mode == i32::from(kind));
        self.files.push(File { path, size, hash: sha256(content), link, executable, offset: self.size });
        self.size += size;
        Ok(())
    }

    /// Returns the digest and the total size of the files.
    pub fn finish(mut self, commit: String) -> io::Result<(String, u64)> {
        let (mut files, size) = (std::mem::take(&mut self.files), self.size);
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let index = serde_json::to_vec(&Index { format: FORMAT, commit, files })?;
        let digest = digest_of(&index);
        self.persist(&index, &digest)?;
        Ok((digest, size))
    }

    fn persist(mut self, index: &[u8], digest: &str) -> io::Result<()> {
        self.out.write_all(index)?;
        self.out.write_all(&(index.len() as u64).to_be_bytes())?;
        self.out.into_inner()?.persist(path_in(&self.directory, digest))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_what_was_written_and_notices_damage() {
        let directory = tempfile::tempdir().unwrap();
        let mut writer = Writer::create(directory.path()).unwrap();
        writer.add("b".into(), b"second", 0).unwrap();
        writer.add("a".into(), b"first", 0).unwrap();
        let (digest, size) = writer.finish("commit".into()).unwrap();
        let artifact = Artifact::open(directory.path(), &digest).unwrap();
        assert_eq!((artifact.read(&artifact.files()[0]).unwrap(), size), (b"first".to_vec(), 11));

        let file = fs::OpenOptions::new().write(true).open(path_in(directory.path(), &digest)).unwrap();
        file.write_all_at(b"X", 0).unwrap();
        assert!(artifact.read(&artifact.files()[1]).is_err());
        file.set_len(40).unwrap();
        assert!(Artifact::open(directory.path(), &digest).is_err());
    }
}
