//! Landlock, the signal at a parent's death, the boot clock, and glibc's allocator.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use rustix::process::{Pid, Signal};
use rustix::time::ClockId;
use tokio::process::Command;

/// It also runs while the machine is suspended.
pub const BOOT_CLOCK: ClockId = ClockId::Boottime;

/// Used as far as the kernel has it.
const WANTED: ABI = ABI::V9;
/// Linux 5.19. Before that, a confined program could not move a file to another directory.
const NEEDED: ABI = ABI::V2;

pub struct FileRules(RulesetCreated);

impl FileRules {
    pub fn new(read: &[PathBuf], write: &[PathBuf], offline: bool) -> io::Result<Self> {
        ruleset(read, write, offline).map(Self).map_err(io::Error::other)
    }

    /// For this thread, and all that it starts. It does not allocate, so it may run between fork and exec.
    pub fn enforce(self) -> io::Result<()> {
        self.0.restrict_self().map(drop).map_err(|_| io::ErrorKind::PermissionDenied.into())
    }
}

fn ruleset(readable: &[PathBuf], writable: &[PathBuf], offline: bool) -> Result<RulesetCreated, RulesetError> {
    // A pipe or a device in place of a file would make us hang, or read a disk.
    let write = AccessFs::from_all(WANTED) & !(AccessFs::MakeFifo | AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(NEEDED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .scope(Scope::from_all(WANTED))?;
    if offline {
        rules = rules.handle_access(AccessNet::from_all(WANTED))?;
    }
    rules
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(WANTED)))?
        .add_rules(path_beneath_rules(writable, write))
}

/// The kernel sends the signal when the spawning *thread* ends, so spawn from the runtime's own threads and never
/// from `spawn_blocking`.
#[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
pub fn signal_at_our_death(command: &mut Command, signal: Signal) {
    let parent = rustix::process::getpid();
    // SAFETY: the closure makes two async-signal-safe system calls and does not allocate.
    unsafe {
        command.pre_exec(move || signal_at_death_of(Some(parent), signal));
    }
}

/// The same, from within the child. Fails if the parent has died already.
pub fn signal_at_death_of(parent: Option<Pid>, signal: Signal) -> io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(signal))?;
    if rustix::process::getppid() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}

/// Has glibc keep less of what a large chart has needed for a moment.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "the allocator has only a C interface"))]
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: both only set a number, under the allocator's own lock.
    unsafe {
        // Blocks of this size are mapped by themselves. Left to itself, glibc raises the limit up to 32 MiB.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        // What one arena has free is of no use to another, and glibc would make eight for each core.
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// Blocks.
#[cfg_attr(target_env = "gnu", expect(unsafe_code, reason = "the allocator has only a C interface"))]
pub fn give_memory_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's locks, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
