//! A resource's directory. The module has had its hands on all below `tree/` and `data/`, so we touch those only
//! while confined ourselves.
//!
//! | In it | What |
//! |---|---|
//! | `tree/` | the module's files, and whatever it makes beside them |
//! | `data/` | what `init` makes |
//! | `run-*/` | all that is secret, for the length of one session; `tree/` has only links to it |
//! | `written`, `initialised` | ours: the paths that we put into `tree/`, and what `init` last ran for |

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Backend, Job,
    hcl::{self, Outline, is_configuration},
    module::{LOCK_FILE, join},
};
use crate::{
    process::{Confinement, blocking},
    source::{
        paths::{find, resolve},
        remove_all_but,
    },
};

/// tofu-controller's name for it, and so its place among the module's own `.auto.tfvars` files.
const VARIABLES_FILE: &str = "generated.auto.tfvars.json";
const RESCUE_LINK: &str = "errored.tfstate";
/// The path of a provider's socket must fit into 108 bytes.
const LONGEST_TEMPORARY: usize = 50;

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
    is_confined: bool,
    scratch: Vec<TempDir>,
}

enum Entry {
    Content(Vec<u8>),
    Secret(Vec<u8>),
}

pub fn workspace_in_json(file: &str) -> String {
    format!("{file}: with the state in the cluster, only a .tf file can refer to a workspace other than default")
}

/// As a file that tofu loads by itself, in every command, and after all others.
pub fn var_file_copy(index: usize, path: &str) -> String {
    format!("zzz-moorline-{index:02}.auto.tfvars{}", if path.ends_with(".json") { ".json" } else { "" })
}

pub fn make_private(directory: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

impl Workdir {
    /// Blocks.
    pub fn open(top: PathBuf, job: &Job, is_confined: bool) -> io::Result<Self> {
        remove_all_but(&top, &["tree", "data", "written", "initialised"].map(|name| top.join(name)).into());
        ["tree", "data"].iter().try_for_each(|name| make_private(&top.join(name)))?;
        let private = |prefix, within: &Path| {
            tempfile::Builder::new()
                .prefix(prefix)
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
                .tempdir_in(within)
        };
        let system = Some(std::env::temp_dir()).filter(|path| path.as_os_str().len() <= LONGEST_TEMPORARY);
        let scratch = vec![private("run-", &top)?, private("moorline-", &system.unwrap_or_else(|| "/tmp".into()))?];
        let [run, temporary] = [0, 1].map(|index| scratch[index].path().to_owned());
        Ok(Self { module: top.join("tree").join(&job.module.directory), top, run, temporary, is_confined, scratch })
    }

    pub fn data(&self) -> PathBuf {
        self.top.join("data")
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        vec![self.top.join("tree"), self.data(), self.run.clone(), self.temporary.clone()]
    }

    async fn inside<T: Send + 'static>(&self, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let confinement = Confinement { read: Vec::new(), write: self.writable() };
        if self.is_confined { confinement.run(work).await } else { blocking(work).await }
    }

    pub async fn lay_out(&self, job: &Arc<Job>, cli_configuration: String) -> io::Result<()> {
        let (list, for_list) = (self.top.join("written"), job.clone());
        let (generated, stale) = blocking(move || {
            let generated = generated(&for_list)?;
            let paths =
                for_list.module.files.iter().map(|file| &file.path).chain(generated.iter().map(|(path, _)| path));
            let lock = join(&for_list.module.directory, LOCK_FILE);
            let paths: BTreeSet<_> = paths.filter(|path| **path != lock).cloned().collect();
            let old: BTreeSet<String> =
                serde_json::from_slice(&fs::read(&list).unwrap_or_default()).unwrap_or_default();
            // Both until the old ones are gone, so that a crash leaves no file of an older revision behind.
            fs::write(&list, json!(old.union(&paths).collect::<Vec<_>>()).to_string())?;
            Ok::<_, io::Error>((generated, (&old - &paths, json!(paths).to_string())))
        })
        .await?;
        let (job, tree, run, (stale, paths)) = (job.clone(), self.top.join("tree"), self.run.clone(), stale);
        self.inside(move || {
            stale.iter().try_for_each(|path| remove(&tree.join(path)))?;
            remove(&tree.join(&job.module.directory).join(RESCUE_LINK))?;
            copy_module(&job, &tree)?;
            for (index, (path, entry)) in generated.into_iter().enumerate() {
                match entry {
                    Entry::Content(bytes) => put(&tree.join(path), &bytes, PLAIN)?,
                    Entry::Secret(bytes) => {
                        let hidden = run.join(format!("input-{index}"));
                        put(&hidden, &bytes, SECRET)?;
                        link(&hidden, &tree.join(path))?;
                    }
                }
            }
            make_private(&run.join("home"))?;
            for (path, content) in &job.given.credentials.home_files {
                put(&run.join("home").join(path), &decode(content)?, SECRET)?;
            }
            put(&run.join("cli.tfrc"), cli_configuration.as_bytes(), SECRET)
        })
        .await?;
        tokio::fs::write(self.top.join("written"), paths).await
    }

    pub async fn is_initialised(&self, stamp: &str) -> bool {
        tokio::fs::read(self.top.join("initialised")).await.is_ok_and(|last| last == stamp.as_bytes())
    }

    /// Empties `data/`, and puts the module's lock file in place. Returns whether one is there that an earlier `init`
    /// made, as it does unless `unlocked`.
    pub async fn before_init(&self, job: &Arc<Job>, unlocked: bool) -> io::Result<bool> {
        tokio::fs::write(self.top.join("initialised"), "").await?;
        let (job, data, lock) = (job.clone(), self.data(), self.module.join(LOCK_FILE));
        self.inside(move || {
            fs::read_dir(data)?.try_for_each(|entry| remove(&entry?.path()))?;
            let tree = &*job.module.tree;
            match resolve(tree, &join(&job.module.directory, LOCK_FILE))?.and_then(|path| find(tree, &path)) {
                Some(committed) => put(&lock, &tree.read(committed)?, PLAIN).map(|()| false),
                None if unlocked => remove(&lock).map(|()| false),
                None => Ok(lock.exists()),
            }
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
                        match Outline::of(&name, &content).names_workspace {
                            true if name.ends_with(".json") => return Ok(Some(path)),
                            true => put(&path, &with_workspace(content, &workspace), PLAIN)?,
                            false => {}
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
        let name = self.module.join(RESCUE_LINK);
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

fn decode(content: &str) -> io::Result<Vec<u8>> {
    BASE64_STANDARD.decode(content).map_err(io::Error::other)
}

fn with_workspace(content: Vec<u8>, workspace: &str) -> Vec<u8> {
    String::from_utf8(content).map_or_else(|not| not.into_bytes(), |text| hcl::with_workspace(&text, workspace).into())
}

/// What is added to the root module.
fn generated(job: &Job) -> io::Result<Vec<(String, Entry)>> {
    let (module, mut entries) = (&job.module, Vec::new());
    let block = |body: &str| Entry::Content(format!("terraform {{\n{body}\n}}\n").into());
    entries.extend(match &job.options.backend {
        // Should the module have a backend after all, tofu refuses two; an override would displace it without a word.
        Backend::Cluster { .. } if !module.has_backend => {
            Some(("moorline_backend.tf".to_owned(), block("backend \"http\" {}")))
        }
        Backend::Cluster { .. } => Some(("zzz_moorline_override.tf".to_owned(), block("backend \"http\" {}"))),
        Backend::Custom(custom) => Some(("zzz_moorline_override.tf".to_owned(), block(custom))),
        Backend::Module { .. } => None,
    });
    if !job.given.variables.is_empty() {
        entries.push((VARIABLES_FILE.to_owned(), Entry::Secret(json!(job.given.variables).to_string().into())));
    }
    for (index, path) in module.var_files.iter().enumerate() {
        let file = find(&*module.tree, path).ok_or(io::ErrorKind::NotFound)?;
        entries.push((var_file_copy(index, path), Entry::Content(module.tree.read(file)?)));
    }
    for (path, content) in &job.given.module_files {
        entries.push((path.clone(), Entry::Secret(decode(content)?)));
    }
    Ok(entries.into_iter().map(|(name, entry)| (join(&module.directory, &name), entry)).collect())
}

/// Every file each time, since the module may have changed one. The lock file stays as `init` has left it.
fn copy_module(job: &Job, tree: &Path) -> io::Result<()> {
    let kept = [LOCK_FILE, RESCUE_LINK].map(|name| join(&job.module.directory, name));
    for file in job.module.files.iter().filter(|file| !kept.contains(&file.path)) {
        let (path, content) = (tree.join(&file.path), job.module.tree.read(file)?);
        let mode = if file.executable { EXECUTABLE } else { PLAIN };
        match job.options.written_workspace().filter(|_| is_configuration(&file.path) && !file.path.ends_with(".json"))
        {
            _ if file.link => link(Path::new(&*String::from_utf8_lossy(&content)), &path)?,
            Some(workspace) => put(&path, &with_workspace(content, workspace), mode)?,
            None => put(&path, &content, mode)?,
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
