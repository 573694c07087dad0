//! What the tests stand on.

mod api;
pub mod audit;
pub mod browser;
mod callers;
pub mod charts;
pub mod clouds;
mod daemon;
pub mod far;
pub mod front;
pub mod git_servers;
pub mod http;
pub mod manifests;
pub mod modules;
mod plane;
pub mod proxy;
pub mod registry;
mod repo;
mod requests;
pub mod services;
pub mod stand_in;
mod tofu_text;
pub mod workloads;
mod world;

use std::{
    fmt::Debug,
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    time::{Duration, Instant},
};

pub use api::Api;
pub use callers::{Account, TOKEN};
pub use daemon::Daemon;
pub use plane::control_plane;
pub use repo::Repo;
pub use serde_json::{Value, json};
pub use world::World;

pub const MOORLINE: &str = env!("CARGO_BIN_EXE_moorline");
pub const HOME: &str = "moorline-system";
const DEADLINE: Duration = Duration::from_secs(90);

/// Polls `read` until `holds`, and returns what was read.
#[track_caller]
pub fn until<T: Debug>(mut read: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    let (deadline, mut pause) = (Instant::now() + DEADLINE, Duration::from_millis(10));
    loop {
        let value = read();
        if holds(&value) {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out; last saw {value:#?}");
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(200));
    }
}

#[track_caller]
pub fn eventually(holds: impl FnMut() -> bool) {
    until(holds, |held| *held);
}

/// A command that sees nothing of the user's configuration, and dies with the thread that starts it.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
    command.env("HOME", env!("CARGO_TARGET_TMPDIR")).env("GIT_CONFIG_NOSYSTEM", "1");
    // No test needs the system's authorities, and OpenSSL parses them all for each client that is made.
    command.env("SSL_CERT_FILE", "/dev/null");
    #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
    // SAFETY: one async-signal-safe system call.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?));
    }
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn error(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

pub fn run(command: &mut Command) -> Ran {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run the tests with scripts/test"));
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
}

/// Says so where the test runner does not hide it.
pub fn skip(why: &str) {
    use std::io::Write;
    let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Skips for want of a program, unless the caller has promised that all are there.
#[track_caller]
pub fn missing(program: &str) {
    let why = format!("{program} is not installed");
    assert!(std::env::var_os("MOORLINE_TEST_NEEDS_PROGRAMS").is_none(), "{why}");
    skip(&why);
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in: {}", text.as_ref());
}

/// Reads a moorline resource.
pub trait Status {
    fn ready(&self) -> &Value;
    fn reason(&self) -> &str;
    fn message(&self) -> &str;
    fn pending(&self) -> String;
    fn uid(&self) -> String;
    /// Lifecycle and requeue.
    fn standing(&self) -> [&str; 2];
    fn is_stalled(&self) -> bool;
}

fn condition<'a>(resource: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

impl Status for Value {
    fn ready(&self) -> &Value {
        condition(self, "Ready")
    }

    fn reason(&self) -> &str {
        let observed = self["status"]["observedGeneration"] == self["metadata"]["generation"];
        self.ready()["reason"].as_str().filter(|_| observed).unwrap_or_default()
    }

    fn message(&self) -> &str {
        self.ready()["message"].as_str().unwrap_or_default()
    }

    fn pending(&self) -> String {
        self["status"]["plan"]["pending"].as_str().unwrap_or_default().to_owned()
    }

    fn uid(&self) -> String {
        self["metadata"]["uid"].as_str().expect("the object exists").to_owned()
    }

    fn standing(&self) -> [&str; 2] {
        ["lifecycle", "requeue"].map(|field| self["status"][field].as_str().unwrap_or_default())
    }

    fn is_stalled(&self) -> bool {
        condition(self, "Stalled")["status"] == "True"
    }
}
