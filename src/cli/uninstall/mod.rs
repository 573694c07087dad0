//! `uninstall`: takes moorline out of a cluster, and leaves what it has applied.
//!
//! Each step reads the cluster afresh and can be repeated. None needs a daemon, and none relies on there being none.

mod daemons;
mod paused;
mod resources;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::Value;

use super::Result;
use super::locate::explain;
use super::output::{go_on, say};
use super::progress::Progress;
use crate::api::names::{HOME_NAMESPACE, manager};
use crate::api::workload::Phase;
use crate::api::{GoDuration, Reason};
use crate::cluster::{Client, Store};
use crate::daemon::Target;
use crate::engine::Resource;
use crate::plan::{list, printable};

const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub struct Flags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long each step may wait, such as for an apply to end
    #[arg(long, default_value = "10m", value_name = "DURATION")]
    timeout: GoDuration,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub async fn uninstall(flags: &Flags) -> Result {
    let target = Target::from_environment(flags.context.as_deref()).await?;
    let client = target.client(manager::CLI, 8)?;
    let found = resources::read(&resources::all(&client).await.map_err(explain)?);
    keep_rescued_states(&client, &found).await?;
    say(format!("This removes moorline from {target}, with every shard and its {} resources.", found.len()));
    say("What they have applied stays, and so do Terraform states.");
    found.iter().filter_map(consequence).for_each(|line| say(printable(&line)));
    if !flags.yes {
        go_on("Do you want to go on?").await?;
    }
    remove(&client, flags.timeout)
        .await
        .map_err(|error| format!("{error}\nmoorline is partly removed; run `moorline uninstall` again to go on"))?;
    say(format!(
        "moorline is removed. Namespace {HOME_NAMESPACE} stays, with the audit log, and any credentials and states that it holds."
    ));
    Ok(ExitCode::SUCCESS)
}

fn consequence(resource: &Resource) -> Option<String> {
    let (id, workload) = (&resource.id, &resource.status.workload);
    match &workload.pause {
        _ if matches!(workload.phase, Some(Phase::Destroying | Phase::Destroyed)) => {
            Some(format!("The target of {id} was destroyed, and is not made again."))
        }
        Some(pause) => Some(format!("The target of {id} gets its {} replicas back.", pause.previous_replicas)),
        None => resource.deleted_at.map(|_| format!("The teardown of {id} is not finished.")),
    }
}

async fn remove(client: &Client, limit: GoDuration) -> Result<()> {
    let mut leaders = daemons::Leaders::default();
    // A daemon would otherwise put back what goes, itself included, and pause what is resumed.
    wait(limit, async || {
        let busy = resources::suspend(client, &leaders.now(client).await?).await?;
        Ok(naming(busy, "the daemon to end its work on"))
    })
    .await?;
    keep_rescued_states(client, &resources::read(&resources::all(client).await?)).await?;

    // Its rights stay until the Pods have gone: tofu may yet have a state to save.
    daemons::stop(client).await?;
    wait(limit, async || Ok(naming(daemons::pods(client).await?, "the end of"))).await?;
    // A teardown that waits for dependents would go ahead when those vanish.
    wait(limit, async || {
        let ending = resources::in_teardown(client, &leaders.now(client).await?).await?;
        Ok(naming(ending, "you to stop the daemon, which would tear down"))
    })
    .await?;

    // Only the resources know how many replicas there were.
    for resource in resources::read(&resources::all(client).await?) {
        paused::restore(client, &resource).await?;
    }
    wait(limit, async || Ok(naming(resources::remove(client).await?, "the deletion of"))).await?;

    let store = Store::new(client.clone());
    for owner in store.owners().await? {
        store.purge(&owner).await?;
    }
    if !leaders.now(client).await?.is_empty() {
        eprintln!("warning: a daemon may still run outside the cluster. Stop it: its next start installs it all again");
    }
    daemons::remove_the_rest(client).await
}

/// The only copy of such a state is on a disk that goes with the Pod.
async fn keep_rescued_states(client: &Client, resources: &[Resource]) -> Result<()> {
    let Some(module) = resources.iter().find(|one| one.status.reason() == Reason::StateNotSaved) else {
        return Ok(());
    };
    if daemons::pods(client).await?.is_empty() {
        return Ok(());
    }
    let (id, args) = (&module.id, module.id.cli_args());
    Err(format!(
        "{id} has a state that only the daemon's Pod holds; see `moorline why {args}`. \
         Have it pushed, or copy it out of the Pod and delete the Deployment"
    )
    .into())
}

fn naming(things: Vec<String>, what: &str) -> Option<String> {
    (!things.is_empty()).then(|| format!("{what} {}", list(things, ", ")))
}

/// Repeats `step` until it names nothing that it waits for.
async fn wait(limit: GoDuration, mut step: impl AsyncFnMut() -> Result<Option<String>>) -> Result<()> {
    let (began, mut progress) = (Instant::now(), Progress::start());
    while let Some(what) = step().await? {
        if began.elapsed() > limit.0 {
            return Err(format!("waited {limit} for {what}").into());
        }
        progress.show(&format!("waiting for {what}"));
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
