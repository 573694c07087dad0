//! Gives memory back to the system. glibc would keep what a large chart has needed for a moment.

#![expect(unsafe_code, reason = "the allocator has only a C interface")]

use std::time::Duration;

use crate::process::blocking;

const PERIOD: Duration = Duration::from_secs(5);
/// Blocks of this size are mapped by themselves. Left to itself, glibc raises the limit up to 32 MiB.
const LARGE: i32 = 256 << 10;
/// What one arena has free is of no use to another, and glibc would make eight for each core.
const ARENAS: i32 = 2;

/// It does not return.
pub async fn give_back() {
    // SAFETY: both only set a number, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        libc::mallopt(libc::M_ARENA_MAX, ARENAS);
    }
    loop {
        tokio::time::sleep(PERIOD).await;
        // SAFETY: it takes the allocator's locks, and touches no memory that is in use.
        blocking(|| unsafe { libc::malloc_trim(0) }).await;
    }
}
