//! Restricts a program, and all that it starts, to listed paths, with Landlock.

use std::io;
use std::path::PathBuf;

use tokio::process::Command;
use tokio::sync::oneshot;

use crate::os::FileRules;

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

    fn rules(&self) -> io::Result<FileRules> {
        FileRules::new(&self.read, &self.write, self.offline)
    }

    #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
    pub fn apply_to(&self, command: &mut Command) -> io::Result<()> {
        let mut rules = Some(self.rules()?);
        // SAFETY: the rules are built; enforcing them is a `prctl`, one more system call and a `close`, with no allocation.
        unsafe {
            command.pre_exec(move || match rules.take().map(FileRules::enforce) {
                Some(Ok(())) => Ok(()),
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
            let confined = self.rules().and_then(FileRules::enforce);
            let _ = sender.send(confined.and_then(|()| work()));
        })?;
        receiver.await.map_err(io::Error::other)?
    }
}
