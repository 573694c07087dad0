//! A resource's directory. The module has had its hands on all below `tree/` and `data/`, so we touch those only
//! while confined ourselves.
//!
//! | In it | What |
//! |---|---|
//! | `tree/` | the module's files, and whatever it makes beside them |
//! | `data/` | what `init` makes |
//! | `run-*/` | all that is secret, for the length of one session; `tree/` has only links to it |
//! | `identity-*/` | the tokens of its cloud identity, which it may only read |
//! | `written`, `initialised` | ours: the paths that we put into `tree/`, and what `init` last ran for |

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::configuration::{Call, Configuration};
use super::hcl::{Outline, is_configuration};
use super::layout::{Entry, Layout, RESCUE_FILE, with_workspace};
use super::module::LOCK_FILE;
use crate::process::{Confinement, blocking};
use crate::source::remove_all_but;
use std::io::Read;

/// The path of a provider's socket must fit into 108 bytes.
const LONGEST_TEMPORARY: usize = 50;

const LARGEST_LOCK_FILE: u64 = 1 << 20;

/// As in a checkout, since an archive of the files records their modes.
const PLAIN: u32 = 0o644;
const EXECUTABLE: u32 = 0o755;
/// What ssh asks of a key.
const SECRET: u32 = 0o600;

pub struct Workdir {
    top: PathBuf,
    /// The root module's directory.
    pub module: PathBuf,
    pub run: PathBuf,
    pub temporary: PathBuf,
    pub identity: PathBuf,
    /// The one in Git.
    lock_file: Option<Vec<u8>>,
    is_confined: bool,
    scratch: Vec<TempDir>,
}

pub fn make_private(directory: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

impl Workdir {
    /// Blocks.
    pub fn open(top: PathBuf, directory: &str, is_confined: bool) -> io::Result<Self> {
        remove_all_but(&top, &["tree", "data", "written", "initialised"].map(|name| top.join(name)).into());
        ["tree", "data"].iter().try_for_each(|name| make_private(&top.join(name)))?;
        let private = |prefix, within: &Path| {
            tempfile::Builder::new().prefix(prefix).permissions(fs::Permissions::from_mode(0o700)).tempdir_in(within)
        };
        let system = Some(std::env::temp_dir()).filter(|path| path.as_os_str().len() <= LONGEST_TEMPORARY);
        let system = system.unwrap_or_else(|| "/tmp".into());
        let scratch = vec![private("run-", &top)?, private("moorline-", &system)?, private("identity-", &top)?];
        let [run, temporary, identity] = [0, 1, 2].map(|index| scratch[index].path().to_owned());
        Ok(Self {
            module: top.join("tree").join(directory),
            lock_file: None,
            top,
            run,
            temporary,
            identity,
            is_confined,
            scratch,
        })
    }

    pub fn data(&self) -> PathBuf {
        self.top.join("data")
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        vec![self.top.join("tree"), self.data(), self.run.clone(), self.temporary.clone()]
    }

    async fn inside<T: Send + 'static>(&self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let confinement = Confinement { read: Vec::new(), write: self.writable(), offline: false };
        if self.is_confined { confinement.run(work).await } else { blocking(work).await }
    }

    /// Every file each time, since the module may have changed one.
    pub async fn lay_out(&mut self, layout: Layout, cli_configuration: String) -> io::Result<()> {
        let Layout { tree: entries, home, lock_file } = layout;
        self.lock_file = lock_file;
        let (list, paths) = (self.top.join("written"), BTreeSet::from_iter(entries.keys().cloned()));
        let old: BTreeSet<_> =
            serde_json::from_slice(&tokio::fs::read(&list).await.unwrap_or_default()).unwrap_or_default();
        // Both until the old ones are gone, so that a crash leaves no file of an older revision behind.
        tokio::fs::write(&list, json!(&old | &paths).to_string()).await?;
        let (stale, tree, run, module) = (&old - &paths, self.top.join("tree"), self.run.clone(), self.module.clone());
        self.inside(move || {
            for path in stale.iter().chain(entries.keys()) {
                unblock(&tree, Path::new(path))?;
                remove(&tree.join(path))?;
            }
            remove(&module.join(RESCUE_FILE))?;
            for (index, (path, entry)) in entries.into_iter().enumerate() {
                let (path, hidden) = (tree.join(path), run.join(format!("input-{index}")));
                match entry {
                    Entry::File { content, executable } => {
                        put(&path, &content, if executable { EXECUTABLE } else { PLAIN })?
                    }
                    Entry::Link(target) => link(Path::new(&target), &path)?,
                    Entry::Secret(content) => put(&hidden, &content, SECRET).and_then(|()| link(&hidden, &path))?,
                }
            }
            make_private(&run.join("home"))?;
            home.iter().try_for_each(|(path, content)| put(&run.join("home").join(path), content, SECRET))?;
            put(&run.join("cli.tfrc"), cli_configuration.as_bytes(), SECRET)
        })
        .await?;
        tokio::fs::write(list, json!(paths).to_string()).await
    }

    pub async fn is_initialised(&self, stamp: &str) -> bool {
        tokio::fs::read(self.top.join("initialised")).await.is_ok_and(|last| last == stamp.as_bytes())
    }

    /// Whether a module that `init` has fetched may have moved on.
    pub async fn follows_branch(&self) -> bool {
        let data = self.data();
        self.inside(move || Ok(Call::all(&data).iter().any(Call::follows_branch))).await.unwrap_or(true)
    }

    pub async fn configuration(&self) -> io::Result<Configuration> {
        let (module, data) = (self.module.clone(), self.data());
        self.inside(move || Configuration::read(&module, &data)).await
    }

    /// Empties `data/`, and puts the module's lock file in place. Without one in Git, that is the one which an earlier
    /// `init` has `chosen`, unless `unlocked`. Returns whether such a one is there.
    pub async fn before_init(&self, chosen: Option<String>, unlocked: bool) -> io::Result<bool> {
        tokio::fs::write(self.top.join("initialised"), "").await?;
        let (committed, data, lock) = (self.lock_file.clone(), self.data(), self.module.join(LOCK_FILE));
        self.inside(move || {
            fs::read_dir(data)?.try_for_each(|entry| remove(&entry?.path()))?;
            match (committed, chosen) {
                (Some(committed), _) => put(&lock, &committed, PLAIN).map(|()| false),
                _ if unlocked => remove(&lock).map(|()| false),
                (None, Some(chosen)) => put(&lock, chosen.as_bytes(), PLAIN).map(|()| true),
                (None, None) => Ok(lock.exists()),
            }
        })
        .await
    }

    /// The lock file that `init` has made, if Git has none.
    pub async fn chosen_versions(&self) -> io::Result<Option<String>> {
        if self.lock_file.is_some() {
            return Ok(None);
        }
        let lock = self.module.join(LOCK_FILE);
        self.inside(move || {
            Ok(fs::File::open(lock).and_then(|file| io::read_to_string(file.take(LARGEST_LOCK_FILE))).ok())
        })
        .await
    }

    /// The backend that `init` has set up, as tofu records it.
    pub async fn backend(&self) -> io::Result<Value> {
        let record = self.data().join("terraform.tfstate");
        let record = self.inside(move || Ok(fs::read(record).unwrap_or_default())).await?;
        Ok(serde_json::from_slice::<Value>(&record).unwrap_or_default()["backend"].clone())
    }

    /// Writes the workspace's name into the modules that `init` has fetched. Returns a file where that cannot be done.
    pub async fn name_workspace(&self, workspace: &str) -> io::Result<Option<PathBuf>> {
        let (mut ahead, workspace) = (vec![self.data().join("modules")], workspace.to_owned());
        self.inside(move || {
            while let Some(directory) = ahead.pop() {
                for entry in fs::read_dir(directory).into_iter().flatten() {
                    let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
                    let name = path.to_string_lossy();
                    if kind.is_dir() {
                        ahead.push(path);
                    } else if kind.is_file() && is_configuration(&name) {
                        let content = fs::read(&path)?;
                        if Outline::of(&name, &content).names_workspace {
                            if name.ends_with(".json") {
                                return Ok(Some(path));
                            }
                            put(&path, &with_workspace(content, &workspace), PLAIN)?;
                        }
                    }
                }
            }
            Ok(None)
        })
        .await
    }

    pub async fn mark_initialised(&self, stamp: &str) -> io::Result<()> {
        tokio::fs::write(self.top.join("initialised"), stamp).await
    }

    /// Has tofu write a state that it cannot save straight to `rescue`, which outlasts the cache and the daemon.
    pub async fn lead_rescue_to(&self, rescue: PathBuf) -> io::Result<()> {
        let name = self.module.join(RESCUE_FILE);
        self.inside(move || link(&rescue, &name)).await
    }
}

impl Drop for Workdir {
    fn drop(&mut self) {
        let scratch = std::mem::take(&mut self.scratch);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || drop(scratch));
        }
    }
}

/// Removes a link or a file that stands where `path` needs a directory.
fn unblock(top: &Path, path: &Path) -> io::Result<()> {
    let mut above = top.to_owned();
    for name in path.parent().into_iter().flatten() {
        above.push(name);
        if fs::symlink_metadata(&above).is_ok_and(|about| !about.is_dir()) {
            return fs::remove_file(above);
        }
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn clear_place(path: &Path) -> io::Result<()> {
    remove(path)?;
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn link(target: &Path, path: &Path) -> io::Result<()> {
    clear_place(path)?;
    symlink(target, path)
}

fn put(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let write = || {
        clear_place(path)
            .and_then(|()| fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content))
    };
    write().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
