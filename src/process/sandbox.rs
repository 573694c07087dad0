//! Runs a program that turns files into text: in a directory with nothing but those files, and within limits.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, fs, io};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::runtime::Handle;
use tracing::debug;

use super::{
    Confinement, Error, Output, SYSTEM, Turns, command, locate, pass_variables, run_capped, variables_matching,
};
use crate::api::ObjectId;

const MOST_MEMORY: u64 = 2 << 30;
const MOST_OUTPUT: u64 = 256 << 20;
const OUTPUT_LIMIT: &str = "256 MiB of output";
/// More than the cores can run would only take memory.
static TURNS: LazyLock<Turns> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Turns::new(cores.clamp(2, 4), 8).with_share(4)
});
static BACKGROUND_TURNS: Turns = Turns::new(2, 2);
const BACKGROUND_NICENESS: i32 = 10;
/// What it takes to start a program at all.
const LIBRARIES: &str = "/lib /lib64 /usr/lib /usr/lib64 /nix/store /etc/ld.so.cache /dev/urandom /usr/share/zoneinfo";
const PROXY: [&str; 6] = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"];
const TRUST: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

#[derive(Clone, Copy)]
pub struct Program {
    pub name: &'static str,
    /// On conda-forge.
    pub package: &'static str,
}

/// Whether a run may use the network, and with it the system's programs and certificates.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Denied,
    Allowed,
}

/// What the operator lends to one program, such as a cloud identity.
#[derive(Default)]
pub struct Passthrough {
    /// Names, or their beginnings with a closing `*`.
    pub variables: Vec<String>,
    pub files: Vec<PathBuf>,
}

/// A cloud identity that is made only when a program is about to need it.
pub trait Grant: Send + Sync {
    /// Writes its files into `directory`.
    fn lay_out<'a>(&'a self, directory: &'a Path) -> BoxFuture<'a, Result<Granted, String>>;
}

#[derive(Default)]
pub struct Granted {
    pub variables: Vec<(&'static str, String)>,
    /// What is in the files.
    pub secrets: Vec<String>,
}

pub struct Sandbox {
    scratch: PathBuf,
    /// Whose files it is given.
    source: String,
    /// By the program's name.
    passthroughs: Arc<[(&'static str, Passthrough)]>,
    grant: Option<Arc<dyn Grant>>,
    /// Whether a kustomization may name bases by URL.
    pub allows_remote_bases: bool,
    /// Its programs take no place from the others', and leave them the processor.
    is_background: bool,
    /// How many programs it has run.
    runs: AtomicUsize,
}

impl Sandbox {
    pub fn new(scratch: PathBuf, allows_remote_bases: bool) -> Self {
        Self {
            scratch,
            source: String::new(),
            passthroughs: Arc::new([]),
            grant: None,
            allows_remote_bases,
            is_background: false,
            runs: 0.into(),
        }
    }

    pub fn with_passthroughs(self, passthroughs: Vec<(&'static str, Passthrough)>) -> Self {
        Self { passthroughs: passthroughs.into(), ..self }
    }

    /// The same, for the files of one source. It lends nothing unless `is_trusted`.
    pub fn for_source(&self, source: Option<&ObjectId>, is_trusted: bool) -> Arc<Self> {
        Arc::new(Self {
            source: source.map(ObjectId::to_string).unwrap_or_default(),
            passthroughs: if is_trusted { self.passthroughs.clone() } else { Arc::new([]) },
            ..self.copy()
        })
    }

    pub fn granting(&self, grant: Option<Arc<dyn Grant>>) -> Self {
        Self { grant, ..self.copy() }
    }

    pub fn in_background(&self) -> Self {
        Self { is_background: true, ..self.copy() }
    }

    /// It has run nothing yet, and has no grant.
    fn copy(&self) -> Self {
        Self {
            source: self.source.clone(),
            passthroughs: self.passthroughs.clone(),
            is_background: self.is_background,
            ..Self::new(self.scratch.clone(), self.allows_remote_bases)
        }
    }

    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    fn passthroughs_for(&self, program: Program) -> impl Iterator<Item = &Passthrough> {
        self.passthroughs.iter().filter(move |(name, _)| *name == program.name).map(|(_, passthrough)| passthrough)
    }

    pub fn passed_variables(&self, program: Program) -> Vec<(OsString, OsString)> {
        self.passthroughs_for(program).flat_map(|passthrough| variables_matching(&passthrough.variables)).collect()
    }

    /// Blocks, as do all methods of the directory.
    pub fn directory(&self, deadline: Duration) -> Result<SandboxDir<'_>, Error> {
        let make = || {
            fs::create_dir_all(&self.scratch)?;
            // It may come to hold decrypted files.
            let private = fs::Permissions::from_mode(0o700);
            tempfile::Builder::new().prefix("moorline-").permissions(private).tempdir_in(self.scratch.canonicalize()?)
        };
        Ok(SandboxDir { sandbox: self, directory: make().map_err(Error::Files)?, deadline, given: Mutex::default() })
    }
}

/// A directory that is removed when this is dropped.
pub struct SandboxDir<'a> {
    sandbox: &'a Sandbox,
    directory: TempDir,
    deadline: Duration,
    given: Mutex<Vec<PathBuf>>,
}

impl SandboxDir<'_> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Makes the directories above it too.
    fn place(&self, name: &str) -> io::Result<PathBuf> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("{name:?} is not a plain path")));
        }
        let path = self.path(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(path)
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
        self.given.lock().push(self.path(name));
        self.place(name).and_then(|path| fs::write(path, content)).map_err(Error::Files)
    }

    /// With its files deleted under it, what a program says is no verdict on them.
    fn check_is_whole(&self) -> Result<(), Error> {
        self.given.lock().iter().try_for_each(|path| path.symlink_metadata().map(drop)).map_err(Error::Files)
    }

    /// To be called after the last [`Self::put`], so that nothing is written through a link.
    pub fn link(&self, links: &[(String, String)]) -> Result<(), Error> {
        let paths: io::Result<Vec<_>> = links.iter().map(|(name, _)| self.place(name)).collect();
        let mut pairs = paths.map_err(Error::Files)?.into_iter().zip(links);
        pairs.try_for_each(|(path, (_, target))| symlink(target, path)).map_err(Error::Files)
    }

    /// Lays out the sandbox's grant here. Needs a runtime.
    pub fn take_grant(&self) -> Result<Granted, String> {
        let Some(grant) = &self.sandbox.grant else { return Ok(Granted::default()) };
        Handle::current().block_on(grant.lay_out(self.directory.path()))
    }

    /// Needs a runtime, and a thread that may block.
    pub fn run(
        &self,
        program: Program,
        network: Network,
        input: &[u8],
        prepare: impl FnOnce(&mut Command),
    ) -> Result<Output, Error> {
        let (path, home) = (locate(program.name, program.package)?, self.directory.path());
        let mut command = command(&path);
        command
            .current_dir(home)
            .env("HOME", home)
            .env("TMPDIR", home)
            // They work on one thread, and Go's others would only spin beside it.
            .env("GOMAXPROCS", "1")
            .env("GOMEMLIMIT", (MOST_MEMORY / 4 * 3).to_string());
        let mut read: Vec<_> = LIBRARIES.split(' ').map(PathBuf::from).chain([path]).collect();
        if network == Network::Allowed {
            pass_variables(&mut command, &[PROXY.as_slice(), &TRUST].concat());
            command.env("PATH", "/usr/local/bin:/usr/bin:/bin");
            read.extend(SYSTEM.split_whitespace().map(PathBuf::from));
            read.extend(TRUST.iter().filter_map(env::var_os).map(PathBuf::from));
        }
        command.envs(self.sandbox.passed_variables(program));
        read.extend(self.sandbox.passthroughs_for(program).flat_map(|passthrough| passthrough.files.clone()));
        prepare(&mut command);
        limit(&mut command, self.sandbox.is_background);
        if Confinement::is_possible() {
            let write = vec![home.to_owned(), "/dev/null".into()];
            Confinement { read, write, offline: network == Network::Denied }
                .apply_to(&mut command)
                .map_err(Error::Files)?;
        }
        debug!(program = program.name, "running");
        // This thread outlives the child, so the signal at our death does not come early.
        let turns = if self.sandbox.is_background { &BACKGROUND_TURNS } else { &*TURNS };
        let running = turns.run(&self.sandbox.source, run_capped(command, input, self.deadline, MOST_OUTPUT));
        let output = Handle::current().block_on(running)?;
        self.sandbox.runs.fetch_add(1, Ordering::Relaxed);
        self.check_is_whole()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let is_fatal = |line: &str| line.starts_with("fatal error:") && line.contains("memory");
        if !output.status.success() && complaint.lines().any(is_fatal) {
            return Err(Error::Limit(program.name, "2 GiB of memory"));
        }
        if output.stdout.len() as u64 == MOST_OUTPUT {
            return Err(Error::Limit(program.name, OUTPUT_LIMIT));
        }
        Ok(output)
    }

    /// The files that a program wrote below a directory, by their paths within that.
    pub fn gather(&self, program: Program, directory: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let top = self.path(directory);
        let (mut all, mut size, mut ahead) = (Vec::new(), 0, Vec::from_iter(top.exists().then(|| top.clone())));
        while let Some(path) = ahead.pop() {
            let about = path.symlink_metadata().map_err(Error::Files)?;
            if about.is_dir() {
                let entries = fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
                let entries: BTreeSet<_> = entries.map_err(Error::Files)?;
                ahead.extend(entries.into_iter().rev());
            } else if about.is_file() {
                size += about.len();
                if size > MOST_OUTPUT {
                    return Err(Error::Limit(program.name, OUTPUT_LIMIT));
                }
                let name = path.strip_prefix(&top).unwrap_or(&path).to_string_lossy().into_owned();
                all.push((name, fs::read(path).map_err(Error::Files)?));
            }
        }
        self.check_is_whole().map(|()| all)
    }

    /// What a program said, without this directory's name.
    pub fn relative(&self, text: &[u8], below: &str) -> String {
        let text = String::from_utf8_lossy(text);
        text.replace(&format!("{}/", self.path(below).display()), "").replace(&*self.path(below).to_string_lossy(), ".")
    }
}

/// Go reserves far more address space than it uses, so the limit is on what is writable.
#[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
fn limit(command: &mut Command, is_background: bool) {
    let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // SAFETY: three async-signal-safe system calls, with no allocation.
    unsafe {
        command.pre_exec(move || {
            // Each fails only if a lower limit is in force already.
            let _ = setrlimit(Resource::Data, limit(MOST_MEMORY));
            let _ = setrlimit(Resource::Core, limit(0));
            if is_background {
                let _ = setpriority_process(None, BACKGROUND_NICENESS);
            }
            Ok(())
        });
    }
}
