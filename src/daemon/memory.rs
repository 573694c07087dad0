//! Gives memory back to the system.

use std::time::Duration;

use crate::os;
use crate::process::blocking;

const PERIOD: Duration = Duration::from_secs(5);

/// It does not return.
pub async fn give_back() {
    os::tune_allocator();
    loop {
        tokio::time::sleep(PERIOD).await;
        blocking(os::give_memory_back).await;
    }
}
