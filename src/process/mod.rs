//! Runs another program: with a clean environment, no shell, a deadline and capped output.

mod confine;
pub mod identity;
mod observer;
mod sandbox;
mod supervise;
mod turns;
mod version;

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io};

pub use confine::{Confinement, SYSTEM};
pub use observer::Observer;
use rustix::process::{Pid, Signal};
pub use supervise::{Ending, Limits, Orphan, Trace, supervise};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

pub use self::sandbox::{Grant, Granted, Network, Passthrough, Program, Sandbox, SandboxDir};
pub use self::turns::Turns;
pub use self::version::program_digest;
use crate::api::GoDuration;
pub use crate::os::signal_at_our_death;

/// Bytes kept of each output stream.
const OUTPUT_CAP: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{program} is not on PATH; install it with `micromamba install -c conda-forge {package}`")]
    Missing { program: &'static str, package: &'static str },
    #[error("could not start {program}: {source}")]
    Start { program: String, source: io::Error },
    #[error("could not talk to {program}: {source}")]
    Pipe { program: String, source: io::Error },
    #[error("no result within {0}")]
    Deadline(GoDuration),
    #[error("{0} went above its limit of {1}")]
    Limit(&'static str, &'static str),
    #[error("could not prepare the files for a program: {0}")]
    Files(io::Error),
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Blocks, and needs a runtime. Does `work` for each item, on as many threads as there are cores.
pub fn in_parallel<I: Sync, T: Send + Sync>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let (runtime, next) = (tokio::runtime::Handle::current(), std::sync::atomic::AtomicUsize::new(0));
    let results: Vec<_> = items.iter().map(|_| std::sync::OnceLock::new()).collect();
    let take = || items.iter().zip(&results).nth(next.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let _inside = runtime.enter();
                std::iter::from_fn(take).for_each(|(item, result)| drop(result.set(work(item))));
            });
        }
    });
    results.into_iter().filter_map(std::sync::OnceLock::into_inner).collect()
}

/// Finds `program` on `PATH`. `package` is the conda-forge package that has it.
pub fn locate(program: &'static str, package: &'static str) -> Result<PathBuf, Error> {
    let runnable = |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|directory| directory.join(program))
        .find(runnable)
        .ok_or(Error::Missing { program, package })
}

/// This very binary, even if the file was replaced by an upgrade.
pub fn own_program() -> PathBuf {
    let proc = Path::new("/proc/self/exe");
    if proc.exists() { proc.into() } else { env::current_exe().unwrap_or_else(|_| "moorline".into()) }
}

/// A command that inherits no variable and no stream, and dies with us. It gets its own process group, so that Ctrl-C reaches only us
/// and we choose the order in which things stop.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = detached(program);
    signal_at_our_death(command.kill_on_drop(true), Signal::KILL);
    command
}

/// The same for this very binary, which must then call [`die_with`] itself. Doing that for it takes a fork, whose cost
/// grows with the daemon's memory.
pub fn helper() -> Command {
    let mut command = detached(own_program());
    command.kill_on_drop(true);
    command
}

/// For a [`helper`]. Fails if the parent has died already.
pub fn die_with(parent: u32) -> io::Result<()> {
    crate::os::signal_at_death_of(Pid::from_raw(parent.cast_signed()), Signal::KILL)
}

const WITHOUT_SYSTEM_GIT_FILES: [&str; 2] = ["GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM"];

/// The same, for a program that must not be cut short: it outlives us, and the future that awaits it.
pub fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    // kustomize and tofu run git, which fails on a system-wide file that it can see and the sandbox keeps it from reading.
    command.envs(WITHOUT_SYSTEM_GIT_FILES.map(|name| (name, "1")));
    command
}

/// Our own variables that have one of these names, or begin as one does that ends with `*`.
pub fn variables_matching(patterns: &[String]) -> impl Iterator<Item = (OsString, OsString)> {
    let matches =
        |name: &str, pattern: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
    env::vars_os().filter(move |(name, _)| {
        name.to_str().is_some_and(|name| patterns.iter().any(|pattern| matches(name, pattern)))
    })
}

pub fn pass_variables(command: &mut Command, names: &[&str]) {
    command.envs(names.iter().filter_map(|name| Some((name, env::var_os(name)?))));
}

fn name_of(command: &Command) -> String {
    command.as_std().get_program().to_string_lossy().into_owned()
}

pub fn spawn(command: &mut Command) -> Result<Child, Error> {
    command.spawn().map_err(|source| Error::Start { program: name_of(command), source })
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

/// Kills a process group when dropped, so that a cancelled run leaves no grandchild.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = rustix::process::kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Runs `command` to its end with `input` on its standard input. Dropping the future kills it.
pub async fn run(command: Command, input: &[u8], deadline: Duration) -> Result<Output, Error> {
    run_capped(command, input, deadline, OUTPUT_CAP).await
}

/// `cap` is for the standard output.
async fn run_capped(mut command: Command, input: &[u8], deadline: Duration, cap: u64) -> Result<Output, Error> {
    let mut child = spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let mut group = Group(pid_of(&child));
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A program that exits without reading says why in its output.
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let finish = async {
        let ((), stdout, stderr) = tokio::try_join!(feed, read_capped(stdout, cap), read_capped(stderr, OUTPUT_CAP))?;
        Ok(Output { status: child.wait().await?, stdout, stderr })
    };
    let output = tokio::time::timeout(deadline, finish).await.map_err(|_| Error::Deadline(GoDuration(deadline)))?;
    // The leader is reaped, so its id may be reused.
    group.0 = None;
    output.map_err(|source| Error::Pipe { program: name_of(&command), source })
}

async fn read_capped(stream: Option<impl AsyncRead + Unpin>, cap: u64) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    if let Some(mut stream) = stream {
        (&mut stream).take(cap).read_to_end(&mut kept).await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    }
    Ok(kept)
}

/// Asks `child` to stop, and kills it if it has not after `grace`.
pub async fn stop(child: &mut Child, grace: Duration) {
    if let Some(pid) = pid_of(child) {
        let _ = rustix::process::kill_process(pid, Signal::TERM);
    }
    if tokio::time::timeout(grace, child.wait()).await.is_err() {
        let _ = child.kill().await;
    }
}

/// Runs CPU-bound or file work off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Cancelled: the runtime is shutting down, and this task goes with it.
        Err(_) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(30);

    #[tokio::test]
    async fn the_child_inherits_no_variables() {
        let output = run(command("/usr/bin/env"), b"", LONG).await.unwrap();
        assert!(output.status.success());
        assert_eq!(String::from_utf8_lossy(&output.stdout), "GIT_ATTR_NOSYSTEM=1\nGIT_CONFIG_NOSYSTEM=1\n");
    }

    #[tokio::test]
    async fn output_is_capped_without_blocking_the_child() {
        let output = run(command("/bin/cat"), &vec![b'x'; 3 << 20], LONG).await.unwrap();
        assert!(output.status.success());
        assert_eq!(output.stdout.len() as u64, OUTPUT_CAP);
    }

    #[tokio::test]
    async fn a_deadline_ends_the_run() {
        let mut sleeper = command("/bin/sleep");
        sleeper.arg("600");
        assert!(matches!(run(sleeper, b"", Duration::from_millis(100)).await, Err(Error::Deadline(_))));
    }
}
