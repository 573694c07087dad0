//! Restricts a program, and all that it starts, to listed paths, with Landlock.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use tokio::process::Command;
use tokio::sync::oneshot;

/// Used as far as the kernel has it.
const WANTED: ABI = ABI::V9;
/// Linux 5.19. Before that, a confined program could not move a file to another directory.
const NEEDED: ABI = ABI::V2;

/// Programs and libraries, and what it takes to resolve names and trust certificates. Not `/proc` as a whole: it has
/// the daemon's command line.
pub const SYSTEM: &str = "/bin /lib /lib32 /lib64 /nix/store /sbin /usr /dev/random /dev/urandom \
    /etc/ca-certificates /etc/gai.conf /etc/group /etc/host.conf /etc/hosts /etc/ld.so.cache /etc/localtime \
    /etc/mime.types /etc/nsswitch.conf /etc/os-release /etc/passwd /etc/pki/ca-trust /etc/pki/tls/certs \
    /etc/protocols /etc/resolv.conf /etc/services /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts \
    /etc/ssl/cert.pem /etc/ssl/certs /etc/ssl/openssl.cnf /proc/cpuinfo /proc/meminfo /proc/stat \
    /proc/sys/kernel/hostname /proc/sys/kernel/random /sys/devices/system/cpu /sys/fs/cgroup";

/// Paths that do not exist are left out.
#[derive(Clone, Default)]
pub struct Confinement {
    /// To read and run.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// No TCP, from Linux 6.7.
    pub offline: bool,
}

impl Confinement {
    pub fn is_possible() -> bool {
        Self::default().rules().is_ok()
    }

    fn rules(&self) -> Result<RulesetCreated, RulesetError> {
        // A pipe or a device in place of a file would make us hang, or read a disk.
        let write = AccessFs::from_all(WANTED) & !(AccessFs::MakeFifo | AccessFs::MakeChar | AccessFs::MakeBlock);
        let mut rules = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(NEEDED))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(WANTED))?
            .scope(Scope::from_all(WANTED))?;
        if self.offline {
            rules = rules.handle_access(AccessNet::from_all(WANTED))?;
        }
        rules
            .create()?
            .add_rules(path_beneath_rules(&self.read, AccessFs::from_read(WANTED)))?
            .add_rules(path_beneath_rules(&self.write, write))
    }

    #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
    pub fn apply_to(&self, command: &mut Command) -> io::Result<()> {
        let mut rules = Some(self.rules().map_err(io::Error::other)?);
        // SAFETY: the rules are built; enforcing them is a `prctl`, one more system call and a `close`, with no allocation.
        unsafe {
            command.pre_exec(move || match rules.take().map(RulesetCreated::restrict_self) {
                Some(Ok(_)) => Ok(()),
                _ => Err(io::ErrorKind::PermissionDenied.into()),
            });
        }
        Ok(())
    }

    /// Does file work on a thread that is confined in the same way. In a directory that a confined program has written
    /// to, any name may be a link to something that only we can reach.
    pub async fn run<T: Send + 'static>(self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let (sender, receiver) = oneshot::channel();
        std::thread::Builder::new().spawn(move || {
            let confined = self.rules().and_then(RulesetCreated::restrict_self).map_err(io::Error::other);
            let _ = sender.send(confined.and_then(|_| work()));
        })?;
        receiver.await.map_err(io::Error::other)?
    }
}
