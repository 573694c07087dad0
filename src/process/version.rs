//! Tells one version of a program from another, without running it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::locate;

/// Changes whenever a file is written or replaced.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed_at: (i64, i64),
}

static KNOWN: Mutex<BTreeMap<&str, (Stamp, [u8; 32])>> = Mutex::new(BTreeMap::new());

/// Blocks. Of the file on `PATH`; `None` if there is none, or it cannot be read.
pub fn program_digest(program: &'static str) -> Option<[u8; 32]> {
    let file = fs::File::open(locate(program, program).ok()?).ok()?;
    let about = file.metadata().ok()?;
    let stamp = Stamp { inode: about.ino(), size: about.len(), changed_at: (about.ctime(), about.ctime_nsec()) };
    let mut known = KNOWN.lock();
    if let Some((_, digest)) = known.get(program).filter(|(then, _)| *then == stamp) {
        return Some(*digest);
    }
    let (mut reader, mut hash) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        let length = chunk.len();
        hash.update(chunk);
        reader.consume(length);
    }
    let digest = hash.finalize().into();
    known.insert(program, (stamp, digest));
    Some(digest)
}
