//! How tofu is run, for `run` and for `preview`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Deserialize;

use super::Result;
use crate::api::GoDuration;
use crate::process::Confinement;
use crate::terraform;
use crate::workload::quantity;

const DEFAULT_CONCURRENCY: u16 = 4;
const DEFAULT_GRACE: GoDuration = GoDuration::seconds(300);

#[derive(Args, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[command(next_help_heading = "Terraform")]
pub struct TofuFlags {
    /// tofu, terraform, or the path of either [default: tofu]
    #[arg(long = "terraform-program", env = "MOORLINE_TERRAFORM_PROGRAM", value_name = "PROGRAM")]
    program: Option<PathBuf>,
    /// A further program, for modules that ask for it with spec.version; may be repeated
    #[arg(
        long = "terraform-other-program",
        env = "MOORLINE_TERRAFORM_OTHER_PROGRAM",
        value_delimiter = ',',
        value_name = "PROGRAM"
    )]
    other_program: Option<Vec<PathBuf>>,
    /// The memory that all modules together may take, such as 3Gi [default: the container's limit, less 512Mi]
    #[arg(long = "terraform-memory", env = "MOORLINE_TERRAFORM_MEMORY", value_name = "QUANTITY")]
    memory: Option<String>,
    /// Take providers only from this directory, laid out as tofu's filesystem_mirror
    #[arg(long = "terraform-mirror", env = "MOORLINE_TERRAFORM_MIRROR", value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Let trusted modules read and run this file, or all in this directory; may be repeated
    #[arg(
        long = "terraform-allow-read",
        env = "MOORLINE_TERRAFORM_ALLOW_READ",
        value_delimiter = ',',
        value_name = "PATH"
    )]
    allow_read: Option<Vec<PathBuf>>,
    /// The same, and write
    #[arg(
        long = "terraform-allow-write",
        env = "MOORLINE_TERRAFORM_ALLOW_WRITE",
        value_delimiter = ',',
        value_name = "PATH"
    )]
    allow_write: Option<Vec<PathBuf>>,
    /// Pass this environment variable on to trusted modules, or with a closing * all that begin so; may be repeated
    #[arg(
        long = "terraform-allow-env",
        env = "MOORLINE_TERRAFORM_ALLOW_ENV",
        value_delimiter = ',',
        value_name = "NAME"
    )]
    allow_env: Option<Vec<String>>,
    /// Let modules reach all that moorline can, its credentials included; for kernels without Landlock
    #[arg(long = "terraform-unconfined", env = "MOORLINE_TERRAFORM_UNCONFINED", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    unconfined: Option<bool>,
    /// How many modules may run at once, from 1 to 256 [default: 4]
    #[arg(id = "modules", long = "terraform-concurrency", env = "MOORLINE_TERRAFORM_CONCURRENCY", value_name = "N")]
    concurrency: Option<u16>,
    /// How long tofu has to end after an interrupt, before it is killed [default: 5m]
    #[arg(long = "terraform-grace", env = "MOORLINE_TERRAFORM_GRACE", value_name = "DURATION")]
    grace: Option<GoDuration>,
}

impl TofuFlags {
    pub fn or(self, other: Self) -> Self {
        Self {
            program: self.program.or(other.program),
            other_program: self.other_program.or(other.other_program),
            memory: self.memory.or(other.memory),
            mirror: self.mirror.or(other.mirror),
            allow_read: self.allow_read.or(other.allow_read),
            allow_write: self.allow_write.or(other.allow_write),
            allow_env: self.allow_env.or(other.allow_env),
            unconfined: self.unconfined.or(other.unconfined),
            concurrency: self.concurrency.or(other.concurrency),
            grace: self.grace.or(other.grace),
        }
    }

    pub fn into_settings(self) -> Result<terraform::Settings> {
        let real = |flag: &str, path: PathBuf| {
            path.canonicalize().map_err(|error| format!("--terraform-{flag} {}: {error}", path.display()))
        };
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        if !(1..=256).contains(&concurrency) {
            return Err("--terraform-concurrency must be from 1 to 256".into());
        }
        let program = |flag, program: PathBuf| {
            if matches!(program.to_str(), Some("tofu" | "terraform")) { Ok(program) } else { real(flag, program) }
        };
        let others = self.other_program.into_iter().flatten().map(|other| program("other-program", other));
        let mib = |text: String| {
            quantity(&text.into()).map(|bytes| (bytes / f64::from(1 << 20)) as u32).filter(|mib| *mib > 0)
        };
        let memory_mib = self.memory.map(|text| mib(text).ok_or("--terraform-memory must be a size such as 3Gi"));
        Ok(terraform::Settings {
            program: program("program", self.program.unwrap_or_else(|| "tofu".into()))?,
            other_programs: others.collect::<std::result::Result<_, _>>()?,
            memory_mib: memory_mib.transpose()?,
            mirror: self.mirror.map(|path| real("mirror", path)).transpose()?,
            allowed: Confinement {
                read: allowed_paths("terraform-allow-read", self.allow_read)?,
                write: allowed_paths("terraform-allow-write", self.allow_write)?,
                offline: false,
            },
            variables: self.allow_env.unwrap_or_default(),
            unconfined: self.unconfined.unwrap_or(false),
            grace: self.grace.unwrap_or(DEFAULT_GRACE).into(),
            concurrency,
        })
    }
}

/// Links are not resolved: the one to a mounted token leads elsewhere after each rotation.
pub fn allowed_paths(flag: &str, paths: Option<Vec<PathBuf>>) -> Result<Vec<PathBuf>> {
    let existing = |path: PathBuf| {
        let found = path.metadata().and_then(|_| std::path::absolute(&path));
        found.map_err(|error| format!("--{flag} {}: {error}", path.display()).into())
    };
    paths.into_iter().flatten().map(existing).collect()
}
