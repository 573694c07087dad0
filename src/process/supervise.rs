//! Runs a program that must be allowed to finish what it has begun: it is interrupted once, and then awaited.
//!
//! Its output goes to files, since a pipe that closes with our death would kill it. It leaves a trace on disk, by which
//! our successor finds it.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Error, Observer, Output, blocking, name_of, pid_of, spawn};

const POLL: Duration = Duration::from_millis(100);
/// When memory runs out the kernel is to pick the child, whose failure we can report.
const OOM_SCORE: &str = "500";

pub struct Limits {
    pub deadline: Duration,
    /// From the interrupt to the kill.
    pub grace: Duration,
    /// For each stream.
    pub most_bytes: u64,
    pub stop: CancellationToken,
    pub observer: Option<Arc<Observer>>,
}

/// Why it was interrupted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Deadline,
    Stopped,
    TooMuchOutput,
}

/// Where to leave the trace, and a directory that is to be removed if we cannot.
pub struct Trace<'a> {
    pub file: &'a Path,
    pub scratch: &'a Path,
}

pub async fn supervise(
    mut command: Command,
    trace: Trace<'_>,
    limits: &Limits,
) -> Result<(Output, Option<Ending>), Error> {
    let program = name_of(&command);
    let failed = |source| Error::Pipe { program: program.clone(), source };
    let directory = trace.file.parent().unwrap_or(trace.scratch).to_owned();
    let open = move || Ok([tempfile::tempfile_in(&directory)?, tempfile::tempfile_in(&directory)?]);
    let streams = blocking(open).await.map_err(failed)?;
    command.stdout(streams[0].try_clone().map_err(failed)?).stderr(streams[1].try_clone().map_err(failed)?);
    let mut child = spawn(&mut command)?;
    let pid = pid_of(&child).ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    let (file, scratch) = (trace.file.to_owned(), trace.scratch.to_owned());
    // It runs already, so a full disk must not stop us from awaiting it.
    let _ = blocking(move || Orphan::note(pid, &file, scratch)).await;

    if let Some(observer) = &limits.observer
        && let Ok(output) = streams[0].try_clone()
    {
        observer.follow(output);
    }
    let overflow = async {
        let mut polls = 0;
        while streams.iter().all(|stream| stream.metadata().is_ok_and(|about| about.len() <= limits.most_bytes)) {
            sleep(POLL).await;
            polls += 1;
            if let Some(observer) = limits.observer.clone().filter(|_| polls % 4 == 0) {
                blocking(move || observer.measure(pid)).await;
            }
        }
    };
    let ending = tokio::select! {
        _ = child.wait() => None,
        () = sleep(limits.deadline) => Some(Ending::Deadline),
        () = limits.stop.cancelled() => Some(Ending::Stopped),
        () = overflow => Some(Ending::TooMuchOutput),
    };
    if ending.is_some() {
        let _ = kill_process(pid, Signal::INT);
        let _ = timeout(limits.grace, child.wait()).await;
    }
    // Also whatever it left running.
    let _ = kill_process_group(pid, Signal::KILL);
    let status = child.wait().await.map_err(failed)?;
    let (file, most_bytes) = (trace.file.to_owned(), limits.most_bytes);
    let output = blocking(move || collect(&file, status, streams, most_bytes)).await.map_err(failed)?;
    Ok((output, ending))
}

fn collect(trace: &Path, status: ExitStatus, streams: [File; 2], most_bytes: u64) -> io::Result<Output> {
    let _ = fs::remove_file(trace);
    let [stdout, stderr] = streams.map(|mut stream| {
        let mut bytes = Vec::new();
        stream.rewind()?;
        stream.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)
    });
    Ok(Output { status, stdout: stdout?, stderr: stderr? })
}

/// A program that an earlier daemon started and did not see the end of.
#[derive(Deserialize, Serialize)]
pub struct Orphan {
    pid: i32,
    /// Tells it from a later process with the same id.
    birth: String,
    scratch: PathBuf,
}

/// The boot and the tick at which a process began, unless it has ended.
fn birth_of(pid: i32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    fields.get(19).filter(|_| fields[0] != "Z").map(|tick| format!("{} {tick}", boot.trim()))
}

impl Orphan {
    fn note(pid: Pid, file: &Path, scratch: PathBuf) -> io::Result<()> {
        let pid = pid.as_raw_nonzero().get();
        let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), OOM_SCORE);
        fs::write(file, serde_json::to_vec(&Self { pid, birth: birth_of(pid).unwrap_or_default(), scratch })?)
    }

    fn lives(&self) -> bool {
        birth_of(self.pid).is_some_and(|birth| birth == self.birth)
    }

    async fn end(&self) {
        while self.lives() {
            sleep(POLL).await;
        }
    }

    /// Waits for the program that left `trace`, if any did, within the same limits as for one of our own. Returns false
    /// if it is left running because we are stopping.
    pub async fn outwait(trace: &Path, limits: &Limits) -> bool {
        let Ok(bytes) = tokio::fs::read(trace).await else { return true };
        if let Ok(orphan) = serde_json::from_slice::<Self>(&bytes) {
            let pid = Pid::from_raw(orphan.pid).filter(|_| orphan.lives());
            let outwait = async |pid| {
                if timeout(limits.deadline, orphan.end()).await.is_err() {
                    let _ = kill_process(pid, Signal::INT);
                    let _ = timeout(limits.grace, orphan.end()).await;
                }
                let _ = kill_process_group(pid, Signal::KILL);
                orphan.end().await;
            };
            if let Some(pid) = pid
                && limits.stop.run_until_cancelled(outwait(pid)).await.is_none()
            {
                return false;
            }
            let _ = tokio::fs::remove_dir_all(&orphan.scratch).await;
        }
        let _ = tokio::fs::remove_file(trace).await;
        true
    }
}
