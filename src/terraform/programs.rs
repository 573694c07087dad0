//! The installed tofu and terraform programs, and which of them a module asks for.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::Error;
use crate::cluster::text;
use crate::process::{self, blocking};
use crate::source::Range;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Programs {
    /// Each is a name on `PATH`, or a path.
    default: PathBuf,
    others: Vec<PathBuf>,
    installed: OnceCell<Vec<Installed>>,
}

struct Installed {
    path: PathBuf,
    version: String,
}

pub fn is_tofu(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().contains("tofu"))
}

async fn locate(program: &Path) -> Result<PathBuf, Error> {
    let program = program.to_owned();
    let found = blocking(move || match program.to_str() {
        Some("tofu") => process::locate("tofu", "opentofu"),
        Some("terraform") => process::locate("terraform", "terraform"),
        _ => Ok(program),
    });
    Ok(found.await?)
}

impl Installed {
    async fn at(program: &Path) -> Result<Self, Error> {
        let path = locate(program).await?;
        let mut command = process::command(&path);
        command.args(["version", "-json"]).env("CHECKPOINT_DISABLE", "1").current_dir("/");
        let said: Value =
            serde_json::from_slice(&process::run(command, b"", PATIENCE).await?.stdout).unwrap_or_default();
        Ok(Self { path, version: text(&said, "/terraform_version").to_owned() })
    }

    fn name(&self) -> &'static str {
        if is_tofu(&self.path) { "tofu" } else { "terraform" }
    }
}

impl Programs {
    pub fn new(default: PathBuf, others: Vec<PathBuf>) -> Self {
        Self { default, others, installed: OnceCell::new() }
    }

    /// The first that fits `spec.version`.
    pub async fn choose(&self, wanted: Option<&str>) -> Result<PathBuf, Error> {
        let Some(wanted) = wanted else { return locate(&self.default).await };
        let name = ["tofu", "terraform"].into_iter().find(|name| wanted.starts_with(name));
        let range = Some(wanted[name.map_or(0, str::len)..].trim()).filter(|range| !range.is_empty());
        let range = Range::parse(range.unwrap_or("*")).map_err(|why| Error::Spec(format!("spec.version: {why}")))?;
        let all = [&self.default].into_iter().chain(&self.others);
        let installed =
            self.installed.get_or_try_init(|| futures::future::try_join_all(all.map(|one| Installed::at(one)))).await?;
        let fits = |one: &&Installed| name.is_none_or(|name| name == one.name()) && range.admits(&one.version);
        installed.iter().find(fits).map(|one| one.path.clone()).ok_or_else(|| {
            let known =
                Vec::from_iter(installed.iter().map(|one| format!("{} {}", one.name(), one.version))).join(", ");
            Error::Spec(format!(
                "spec.version asks for {wanted:?}, and the daemon has {known}; see --terraform-other-program"
            ))
        })
    }
}
