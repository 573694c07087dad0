//! The data directory: `cache/`, which may be deleted at any time, and `state/`, which may not.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not use the data directory {0}: {1}; choose another with --data-dir")]
    Unusable(PathBuf, io::Error),
    #[error("another moorline is using the data directory {0}; stop it, or choose another with --data-dir")]
    InUse(PathBuf),
}

/// Locked for as long as it lives.
pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let unusable = |error| Error::Unusable(path.to_owned(), error);
        // The cache holds the repository, and so any Secrets that are in it.
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path.join("cache")).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.canonicalize().map_err(unusable)?, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path.to_owned())),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Emptied, since a daemon that was killed may have left decrypted files there.
    pub fn scratch(&self) -> PathBuf {
        let scratch = self.path.join("cache/scratch");
        let _ = fs::remove_dir_all(&scratch);
        scratch
    }

    /// For planning pull requests.
    pub fn requests(&self) -> PathBuf {
        self.path.join("cache/requests")
    }

    pub fn sources(&self) -> PathBuf {
        self.path.join("cache/sources")
    }
}
