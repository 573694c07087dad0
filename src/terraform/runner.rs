//! What all runs share: the program, how many may run at once, and what they may see of this machine.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Error;
use super::memory::{Budget, available_mib};
use super::programs::{Programs, is_tofu};
use super::workdir::make_private;
use crate::api::ObjectId;
use crate::process::{self, Confinement, Limits, Orphan, SYSTEM, blocking};
use crate::source::remove_all_but;
use crate::term::Term;
use std::io::Write;

const SINKS: [&str; 2] = ["/dev/null", "/dev/zero"];
/// For each stream of one run.
const MOST_OUTPUT: u64 = 512 << 20;

#[derive(Clone)]
pub struct Settings {
    /// A name on `PATH`, or a path.
    pub program: PathBuf,
    /// For `spec.version` to choose from as well.
    pub other_programs: Vec<PathBuf>,
    pub concurrency: u16,
    /// For all runs together, if it is not to be worked out.
    pub memory_mib: Option<u32>,
    /// From the interrupt to the kill.
    pub grace: Duration,
    pub mirror: Option<PathBuf>,
    pub allowed: Confinement,
    pub variables: Vec<String>,
    pub unconfined: bool,
}

pub struct Runner {
    pub(super) settings: Settings,
    cache: PathBuf,
    state: PathBuf,
    /// What no module may see.
    private: Vec<PathBuf>,
    turns: Arc<Semaphore>,
    pub(super) memory: Budget,
    pub(super) programs: Programs,
    cache_lock: Mutex<()>,
    stop: CancellationToken,
    /// For the runs under way. It is replaced once it is spent.
    interruption: parking_lot::Mutex<CancellationToken>,
    /// By the UID of a module that is at work: what interrupts it alone.
    at_work: parking_lot::Mutex<HashMap<String, CancellationToken>>,
    term: Arc<Term>,
    /// Where its runs leave their traces and rescued state.
    pub home: String,
}

impl Runner {
    /// `credentials` are the daemon's own files outside `data_dir`.
    pub fn new(
        settings: Settings,
        data_dir: &Path,
        credentials: Vec<PathBuf>,
        stop: CancellationToken,
    ) -> Result<Self, Error> {
        let private = credentials.iter().filter_map(|path| path.canonicalize().ok()).chain([data_dir.to_owned()]);
        let runner = Self {
            turns: Arc::new(Semaphore::new(settings.concurrency.into())),
            memory: Budget::new(settings.memory_mib.unwrap_or_else(available_mib)),
            programs: Programs::new(settings.program.clone(), settings.other_programs.clone()),
            cache_lock: Mutex::default(),
            cache: data_dir.join("cache/terraform"),
            state: data_dir.join("state/terraform"),
            private: private.collect(),
            interruption: stop.child_token().into(),
            at_work: Default::default(),
            term: Arc::new(Term::endless()),
            home: format!("{}:{}", process::identity::host(), data_dir.display()),
            settings,
            stop,
        };
        let Settings { allowed, mirror, .. } = &runner.settings;
        runner.check_privacy(allowed.read.iter().chain(&allowed.write).chain(mirror))?;
        Ok(runner)
    }

    /// Starts runs only while the term holds.
    pub fn within(self, term: Arc<Term>) -> Self {
        Self { term, ..self }
    }

    pub fn grace(&self) -> Duration {
        self.settings.grace
    }

    fn check_privacy<'a>(&self, allowed: impl Iterator<Item = &'a PathBuf>) -> Result<(), Error> {
        for open in allowed.filter(|_| !self.settings.unconfined) {
            let open = &open.canonicalize().unwrap_or_else(|_| open.clone());
            if let Some(private) =
                self.private.iter().find(|private| private.starts_with(open) || open.starts_with(private))
            {
                let (open, private) = (open.display(), private.display());
                return Err(Error::Unconfined(format!(
                    "modules may read {open}, which overlaps the daemon's {private}; move that, or allow less"
                )));
            }
        }
        Ok(())
    }

    /// Waits for memory, and then for a place among those that run.
    pub(super) async fn turn(&self, uid: &str, requirements: &str) -> Option<[OwnedSemaphorePermit; 2]> {
        let both = async {
            Some([self.memory.reserve(uid, requirements).await?, self.turns.clone().acquire_owned().await.ok()?])
        };
        self.stop.run_until_cancelled(both).await?.filter(|_| !self.stop.is_cancelled())
    }

    /// tofu locks the provider cache by itself. HashiCorp's Terraform does not.
    pub(super) async fn turn_at_cache(&self, program: &Path) -> Option<MutexGuard<'_, ()>> {
        if is_tofu(program) { None } else { Some(self.cache_lock.lock().await) }
    }

    pub fn is_busy(&self) -> bool {
        self.turns.available_permits() < self.settings.concurrency.into()
    }

    /// Interrupts every run, and returns when they have ended.
    pub async fn stop(&self) {
        self.stop.cancel();
        let _ = self.turns.acquire_many(self.settings.concurrency.into()).await;
    }

    /// Interrupts the runs under way, and no later one.
    pub fn interrupt(&self) {
        std::mem::replace(&mut *self.interruption.lock(), self.stop.child_token()).cancel();
    }

    /// Awaits `work`, whose runs for the module `uid` are interrupted once `cause` comes.
    pub async fn interruptible<T>(
        &self,
        uid: &str,
        work: impl Future<Output = T>,
        cause: impl Future<Output = ()>,
    ) -> T {
        let (own, mut work) = (self.interruption.lock().child_token(), std::pin::pin!(work));
        self.at_work.lock().insert(uid.to_owned(), own.clone());
        let result = tokio::select! {
            result = &mut work => result,
            () = cause => {
                own.cancel();
                work.await
            }
        };
        self.at_work.lock().remove(uid);
        result
    }

    pub(super) fn limits(&self, uid: &str, deadline: Duration) -> Limits {
        let stop = self.at_work.lock().get(uid).unwrap_or(&self.interruption.lock()).child_token();
        if !self.term.holds() {
            stop.cancel();
        }
        Limits { deadline, grace: self.settings.grace, most_bytes: MOST_OUTPUT, stop, observer: None }
    }

    /// Blocks. The confinement is `None` if the operator has turned it off.
    pub(super) fn confinement(&self, program: &Path, is_trusted: bool) -> Result<Option<Confinement>, Error> {
        if self.settings.unconfined {
            return Ok(None);
        }
        if !Confinement::is_possible() {
            return Err(Error::Unconfined(
                "this kernel has no Landlock (Linux 5.19 or later), so tofu cannot be confined and is not run. \
                 --terraform-unconfined runs it with all that the daemon can reach"
                    .into(),
            ));
        }
        let mut confinement = if is_trusted { self.settings.allowed.clone() } else { Confinement::default() };
        confinement.read.extend(SYSTEM.split_whitespace().map(PathBuf::from));
        self.check_privacy(confinement.read.iter())?;
        confinement.read.extend(self.settings.mirror.iter().cloned().chain([program.to_owned()]));
        confinement.write.extend(SINKS.map(PathBuf::from));
        Ok(Some(confinement))
    }

    /// The daemon's `PATH`, without what a run could not use, and the variables that the operator allows.
    pub(super) fn environment(&self, confinement: Option<&Confinement>, is_trusted: bool) -> Vec<(OsString, OsString)> {
        let is_open = |path: &PathBuf| {
            confinement.is_none_or(|open| open.read.iter().chain(&open.write).any(|top| path.starts_with(top)))
        };
        let own = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(env::split_paths(&own).filter(is_open).chain(["/usr/bin".into(), "/bin".into()]));
        let allowed = process::variables_matching(if is_trusted { &self.settings.variables } else { &[] });
        let passed = allowed.filter(|(name, _)| !super::inputs::is_reserved(&name.to_string_lossy()));
        [("PATH".into(), path.unwrap_or_default())].into_iter().chain(passed).collect()
    }

    pub(super) fn directory(&self, uid: &str) -> PathBuf {
        self.cache.join("modules").join(uid)
    }

    /// `init` writes programs there that other modules run, so it is shared no further than Secrets are.
    pub(super) fn provider_cache(&self, owner: &ObjectId) -> PathBuf {
        self.cache.join("providers").join(&owner.namespace)
    }

    /// By name, so that a resource that is made again finds it.
    pub(super) fn keep(&self, owner: &ObjectId) -> PathBuf {
        self.state.join(&owner.namespace).join(&owner.name)
    }

    pub(super) fn trace(&self, owner: &ObjectId) -> PathBuf {
        self.keep(owner).with_file_name(format!("{}_running", owner.name))
    }

    /// Where tofu puts a state that it could not save.
    pub(super) fn rescue(&self, owner: &ObjectId) -> PathBuf {
        self.keep(owner).join("errored.tfstate")
    }

    pub async fn rescued_state(&self, owner: &ObjectId) -> Result<Option<PathBuf>, Error> {
        let path = self.rescue(owner);
        match tokio::fs::symlink_metadata(&path).await {
            Ok(about) => Ok((about.len() > 0).then_some(path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::Disk(error)),
        }
    }

    /// Puts a rescued state that was kept elsewhere onto this disk.
    pub async fn restore_rescue(&self, owner: &ObjectId, state: String) -> Result<PathBuf, Error> {
        let (directory, path) = (self.keep(owner), self.rescue(owner));
        let write = move || {
            make_private(&directory)?;
            // Whole or not at all, and never through a link that the module has left.
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(state.as_bytes())?;
            file.persist(&path)?;
            Ok(path)
        };
        blocking(write).await.map_err(Error::Disk)
    }

    /// Waits for a run that an earlier daemon began. Returns false if this one is stopping.
    pub async fn outwait(&self, owner: &ObjectId, deadline: Duration) -> bool {
        Orphan::outwait(&self.trace(owner), &self.limits("", deadline)).await
    }

    pub async fn discard(&self, uid: &str) {
        self.memory.forget(uid);
        let _ = tokio::fs::remove_dir_all(self.directory(uid)).await;
    }

    pub async fn keep_only(&self, uids: &HashSet<String>) {
        let (all, keep) = (self.cache.join("modules"), uids.iter().map(|uid| self.directory(uid)).collect());
        blocking(move || remove_all_but(&all, &keep)).await;
    }
}
