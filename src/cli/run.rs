//! `run`.

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;

use super::output::{resource_table, say};
use super::settings::Flags;
use super::{PLAN_WAITS, Result, logging};
use crate::api::names::manager;
use crate::api::{Lifecycle, Reason, Requeue};
use crate::daemon::{self, DataDir, Target};
use crate::engine::Resource;
use crate::local::{self, ControlPlane, node_simulator};
use crate::plan::printable;

pub async fn run(flags: Flags) -> Result {
    let flags = flags.with_file()?;
    logging::start(flags.log_format.unwrap_or_default(), flags.log_level.unwrap_or_default());
    let settings = flags.into_settings()?;
    let once = settings.once;
    let Some(resources) = daemon::run(settings).await? else {
        return if once { Err("stopped before it was done".into()) } else { Ok(ExitCode::SUCCESS) };
    };
    say(resource_table(resources.iter().map(|resource| &**resource)));
    let mut open: Vec<&Resource> = resources.iter().map(|resource| &**resource).collect();
    open.retain(|resource| !resource.is_ready() && !resource.is_suspended(Timestamp::now()));
    open.sort_by_key(|resource| &resource.id);
    for resource in &open {
        say(format!("\n{}: {}", resource.id, printable(resource.status.message())));
    }
    let failed = |r: &&Resource| r.status.lifecycle == Lifecycle::Error || r.status.requeue == Some(Requeue::Immediate);
    let waits = |r: &&Resource| r.status.reason().is_gated() || r.status.reason() == Reason::DriftDetected;
    Ok(match (open.is_empty(), open.iter().any(failed), open.iter().any(waits)) {
        (true, ..) => ExitCode::SUCCESS,
        (false, false, true) => ExitCode::from(PLAN_WAITS),
        _ => ExitCode::FAILURE,
    })
}

/// Prints the path of the kubeconfig once it is ready, and runs until a signal.
pub async fn control_plane(data_dir: PathBuf, options: local::Options) -> Result {
    let stop = daemon::stop_signal()?;
    let data = DataDir::lock(&data_dir)?;
    let mut plane = ControlPlane::start(data.path(), &options).await?;
    tokio::spawn(node_simulator::run(Target::from_file(&plane.kubeconfig).await?.client(manager::SIMULATOR, 8)?));
    say(plane.kubeconfig.display());
    let failure = stop.run_until_cancelled(plane.failure()).await;
    plane.stop().await;
    failure.map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}
