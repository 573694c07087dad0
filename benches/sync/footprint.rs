//! The resident memory of processes and all their descendants, sampled.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

const PERIOD: Duration = Duration::from_millis(25);

/// It samples until it is dropped.
pub struct Footprint {
    roots: Vec<u32>,
    peak: Arc<AtomicU64>,
}

/// In bytes. Pages that processes share count for each.
fn of_tree(id: u32, parents_command: &[u8]) -> u64 {
    let command = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
    // Between fork and exec it is only a view of its parent.
    if command == parents_command {
        return 0;
    }
    let statm = fs::read_to_string(format!("/proc/{id}/statm")).unwrap_or_default();
    let pages: u64 = statm.split(' ').nth(1).map_or(0, |pages| pages.parse().unwrap());
    let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let below: u64 = children.split_whitespace().map(|child| of_tree(child.parse().unwrap(), &command)).sum();
    pages * rustix::param::page_size() as u64 + below
}

fn of_all(roots: &[u32]) -> u64 {
    roots.iter().map(|root| of_tree(*root, b"")).sum()
}

fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

impl Footprint {
    pub fn watch(roots: Vec<u32>) -> Self {
        let (peak, watched) = (Arc::new(AtomicU64::new(0)), roots.clone());
        let shared = Arc::downgrade(&peak);
        std::thread::spawn(move || {
            while let Some(peak) = shared.upgrade() {
                peak.fetch_max(of_all(&watched), Ordering::Relaxed);
                std::thread::sleep(PERIOD);
            }
        });
        Self { roots, peak }
    }

    pub fn peak(&self) -> f64 {
        mebibytes(self.peak.load(Ordering::Relaxed))
    }

    pub fn now(&self) -> f64 {
        mebibytes(of_all(&self.roots))
    }
}
