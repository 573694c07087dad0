//! A running `moorline run`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    http::{Reply, request},
    until,
};

pub struct Daemon {
    process: Child,
    log: PathBuf,
}

impl Daemon {
    /// Returns once it has started. `log` is appended to.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        Self::start_until(command, log, " started ")
    }

    pub fn start_until(command: &mut Command, log: &Path, words: &str) -> Self {
        let starts = |text: &str| text.matches(words).count();
        let before = starts(&fs::read_to_string(log).unwrap_or_default());
        let file = fs::OpenOptions::new().create(true).append(true).open(log).unwrap();
        if command.get_args().all(|arg| arg != "--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let process = command.args(["--log-level", "debug"]).stderr(file).spawn().unwrap();
        let mut daemon = Self { process, log: log.to_owned() };
        let read = || {
            assert_eq!(daemon.process.try_wait().unwrap(), None, "{}", daemon.log());
            daemon.log()
        };
        until(read, |text| starts(text) > before);
        daemon
    }

    /// Any other command that runs until it is ended.
    pub fn of(command: &mut Command, log: &Path) -> Self {
        Self { process: command.spawn().unwrap(), log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_log(&self, words: &str) {
        until(|| self.log(), |log| log.contains(words));
    }

    pub fn http(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let log = self.log();
        request(log.rsplit("listening on ").next().unwrap().lines().next().unwrap(), line, headers, body).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn ask_to_stop(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn terminate(self) -> Option<i32> {
        self.ask_to_stop();
        self.exit_code()
    }

    pub fn exit_code(mut self) -> Option<i32> {
        until(|| self.process.try_wait().unwrap(), Option::is_some).unwrap().code()
    }
}

/// Dropping it is a SIGKILL.
impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
