//! For macOS, which has none of it.

use std::io;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};
use rustix::time::ClockId;
use tokio::process::Command;

pub const BOOT_CLOCK: ClockId = ClockId::Monotonic;

/// None can be made, so callers act as on a kernel without Landlock.
pub enum FileRules {}

impl FileRules {
    pub fn new(_: &[PathBuf], _: &[PathBuf], _: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn enforce(self) -> io::Result<()> {
        match self {}
    }
}

pub fn signal_at_our_death(_: &mut Command, _: Signal) {}

pub fn signal_at_death_of(_: Option<Pid>, _: Signal) -> io::Result<()> {
    Ok(())
}

pub fn tune_allocator() {}

pub fn give_memory_back() {}
