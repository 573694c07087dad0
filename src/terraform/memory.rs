//! Starts a run only when there is memory for it. The kernel would otherwise kill one in the middle of an apply.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For the daemon, and for kustomize and helm.
const RESERVED_MIB: u64 = 512;
/// For a module that has not been measured. The AWS provider takes nearly this much.
const UNKNOWN_MIB: u32 = 1024;
const LEAST_MIB: u32 = 128;

pub struct Budget {
    total_mib: u32,
    free_mib: Arc<Semaphore>,
    /// By a module's UID.
    needs: Mutex<HashMap<String, Need>>,
}

struct Need {
    /// What `init` acted on, and so which providers were measured.
    requirements: String,
    mib: u32,
}

/// Blocks. The machine's memory or the container's limit, less what the daemon needs.
pub fn available_mib() -> u32 {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let own = read("/proc/self/cgroup").lines().find_map(|line| Some(line.strip_prefix("0::")?.to_owned()));
    let own = format!("/sys/fs/cgroup{}/memory.max", own.unwrap_or_default());
    let limits = [&own, "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|path| Some(read(path).trim().parse::<u64>().ok()? >> 20));
    let machine =
        read("/proc/meminfo").split_whitespace().nth(1).and_then(|kib| kib.parse::<u64>().ok()).map(|kib| kib >> 10);
    let least = limits.chain(machine).min().unwrap_or(u64::MAX);
    least.saturating_sub(RESERVED_MIB).try_into().unwrap_or(u32::MAX)
}

impl Budget {
    pub fn new(total_mib: u32) -> Self {
        let total_mib = total_mib.max(LEAST_MIB);
        Self { total_mib, free_mib: Semaphore::new(total_mib as usize).into(), needs: Mutex::default() }
    }

    /// A module that needs more than there is runs alone.
    pub async fn reserve(&self, uid: &str, requirements: &str) -> Option<OwnedSemaphorePermit> {
        let known = self.needs.lock().get(uid).filter(|need| need.requirements == requirements).map(|need| need.mib);
        self.free_mib.clone().acquire_many_owned(known.unwrap_or(UNKNOWN_MIB).min(self.total_mib)).await.ok()
    }

    /// Takes in the most that a run was seen to use, and allows a fifth more.
    pub fn note(&self, uid: &str, requirements: &str, peak_bytes: u64) {
        let mib = u32::try_from((peak_bytes >> 20) * 6 / 5).unwrap_or(u32::MAX).max(LEAST_MIB);
        let mut needs = self.needs.lock();
        let earlier = needs.get(uid).filter(|need| need.requirements == requirements).map_or(0, |need| need.mib);
        needs.insert(uid.to_owned(), Need { requirements: requirements.to_owned(), mib: mib.max(earlier) });
    }

    pub fn forget(&self, uid: &str) {
        self.needs.lock().remove(uid);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn as_many_run_as_fit_and_always_one() {
        let at_once = |total_mib, measured: Option<u64>, requirements| {
            let budget = Budget::new(total_mib);
            measured.into_iter().for_each(|mib| budget.note("m", "aws", mib << 20));
            let running: Vec<_> = (0..9).filter_map(|_| budget.reserve("m", requirements).now_or_never()).collect();
            running.len()
        };
        assert_eq!(
            [at_once(3584, None, "aws"), at_once(3584, Some(1400), "aws"), at_once(512, Some(1400), "aws")],
            [3, 2, 1]
        );
        assert_eq!([at_once(3584, Some(50), "aws"), at_once(3584, Some(50), "more")], [9, 3]);
    }
}
