//! Looks at supervised programs while they run: at their output so far, and at their memory.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::process::Pid;

const LONGEST_TAIL: u64 = 2 << 20;

#[derive(Default)]
pub struct Observer {
    output: Mutex<Option<File>>,
    peak: AtomicU64,
}

impl Observer {
    pub(super) fn follow(&self, output: File) {
        *self.output.lock() = Some(output);
    }

    /// Blocks. The end of what the latest program has printed.
    pub fn output(&self) -> io::Result<Vec<u8>> {
        let Some(file) = self.output.lock().as_ref().map(File::try_clone).transpose()? else { return Ok(Vec::new()) };
        let size = file.metadata()?.len();
        let mut tail = vec![0; size.min(LONGEST_TAIL) as usize];
        file.read_exact_at(&mut tail, size.saturating_sub(LONGEST_TAIL)).map(|()| tail)
    }

    /// Blocks.
    pub(super) fn measure(&self, group: Pid) {
        let group = group.as_raw_nonzero().to_string();
        let resident = |process: fs::DirEntry| {
            process.file_name().to_str()?.parse::<u32>().ok()?;
            let stat = fs::read_to_string(process.path().join("stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            fields.get(21).filter(|_| fields[2] == group)?.parse::<u64>().ok()
        };
        let pages: u64 = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(resident).sum();
        self.peak.fetch_max(pages * rustix::param::page_size() as u64, Ordering::Relaxed);
    }

    /// The most bytes that a program and its children were seen to have resident.
    pub fn peak(&self) -> u64 {
        self.peak.load(Ordering::Relaxed)
    }
}
