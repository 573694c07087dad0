//! `handover`: stops Flux's resources so that their counterparts take over, or starts them again.

mod estate;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use self::estate::{Estate, Theirs};
use super::Result;
use super::locate::{explain, path_of};
use super::output::say;
use crate::api::names::{annotation, manager};
use crate::api::peers::{FLUX_SYSTEM, HELM_RELEASE, KUSTOMIZATION};
use crate::api::{GoDuration, ObjectId, Reason};
use crate::cluster::{Client, Patch, Store};
use crate::daemon::Target;
use crate::engine::Resource;
use crate::kinds::has_moved_on_from_helm;
use crate::plan::{list, plural, printable};
use crate::process::blocking;

const POLL: Duration = Duration::from_millis(500);
/// The exit code that says that some resource is not ready yet.
const NOT_ALL_READY: u8 = 2;

#[derive(Args)]
pub struct Flags {
    /// One of Flux's Kustomizations, with all below it [default: everything]
    #[arg(value_name = "NAME")]
    kustomization: Option<String>,
    /// That Kustomization's namespace
    #[arg(short, long, default_value = FLUX_SYSTEM)]
    namespace: String,
    /// Resume what this command has suspended
    #[arg(long)]
    back: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// How long to wait for moorline's resources
    #[arg(long, default_value = "10m", value_name = "DURATION")]
    timeout: GoDuration,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

fn tell(line: impl AsRef<str>) {
    say(printable(line.as_ref()));
}

async fn is_confirmed(question: &str) -> Result<bool> {
    eprint!("\n{question} [y/N] ");
    let answer = blocking(|| std::io::stdin().lines().next().transpose()).await?;
    Ok(answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
}

pub async fn handover(flags: &Flags) -> Result {
    let client = Target::from_environment(flags.context.as_deref()).await?.client(manager::CLI, 4)?;
    let estate = Estate::read(&client).await.map_err(explain)?;
    let top = flags
        .kustomization
        .as_ref()
        .map(|name| ObjectId::new(KUSTOMIZATION.group, KUSTOMIZATION.kind, &flags.namespace, name));
    if let Some(top) = top.as_ref().filter(|top| !estate.0.contains_key(top)) {
        return Err(format!("Flux has no {top}; see `flux get kustomizations -A`").into());
    }
    let chosen = estate.tree(top.as_ref());
    if chosen.is_empty() {
        return Err("this cluster has none of Flux's resources".into());
    }
    if flags.back { go_back(&client, &chosen, flags).await } else { take_over(&client, &estate, &chosen, flags).await }
}

async fn successor(client: &Client, theirs: &Theirs) -> Result<Option<Resource>> {
    Ok(client.get(&path_of(&theirs.successor())?).await.map_err(explain)?.as_ref().map(Resource::read))
}

async fn set_switch(client: &Client, theirs: &Theirs, is_stopped: bool) -> Result<()> {
    let mark = is_stopped.then(|| format!("{:.0}", Timestamp::now()));
    let patch = json!({"metadata": {"annotations": {annotation::HANDED_OVER: mark}}, "spec": {theirs.switch(): is_stopped.then_some(true)}});
    client
        .patch(&theirs.path, Patch::Merge, &patch)
        .await
        .map_err(|error| format!("could not change {}: {error}", theirs.id))?;
    Ok(())
}

/// What taking it over would do.
fn outlook(theirs: &Theirs, own: &Resource) -> String {
    let has_objects = [KUSTOMIZATION.kind, HELM_RELEASE.kind].contains(&theirs.id.kind.as_str());
    let outlook = match &own.status.take_over {
        Some(changes) if changes.is_empty() => "nothing changes but labels".to_owned(),
        Some(changes) => format!("waits for approval, since it would:\n    {}", changes.join("\n    ")),
        None if own.is_ready() || !has_objects => "nothing changes".to_owned(),
        None => format!("not planned yet: {}", own.status.message()),
    };
    if theirs.is_at_rest() && !theirs.is_handed_over() {
        format!("Flux has it suspended already; {outlook}")
    } else {
        outlook
    }
}

async fn take_over(client: &Client, estate: &Estate, chosen: &[&Theirs], flags: &Flags) -> Result {
    let (mut moving, mut later, mut observes) = (Vec::new(), Vec::new(), false);
    for theirs in chosen {
        let Some(own) = successor(client, theirs).await? else {
            tell(format!(
                "{}: moorline has no {} yet; it stays with Flux unless one appears",
                theirs.id,
                theirs.successor()
            ));
            later.push(*theirs);
            continue;
        };
        format!("{}: {}", theirs.id, outlook(theirs, &own)).lines().for_each(tell);
        observes |=
            own.is_observe_only() || own.status.reason() == Reason::DriftDetected && own.status.take_over.is_some();
        moving.push(*theirs);
    }
    if moving.is_empty() {
        return Err(
            "moorline has nothing to take their place; run the daemon with --flux, and see `moorline get -A`".into()
        );
    }
    check_dependencies(estate, chosen)?;
    if flags.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if observes {
        return Err("the daemon only observes, so nothing would take over; run it without --observe".into());
    }
    let running = chosen.iter().filter(|theirs| !theirs.is_at_rest()).count();
    if running > 0
        && !flags.yes
        && !is_confirmed(&format!("Suspend up to {} of Flux?", plural(running, "resource"))).await?
    {
        return Err("nothing was changed; --yes does not ask".into());
    }
    hand_over(client, [moving, later].concat(), flags.timeout.into()).await
}

/// moorline's resources wait for moorline's, and Flux's for Flux's.
fn check_dependencies(estate: &Estate, chosen: &[&Theirs]) -> Result<()> {
    let is_chosen = |id: &ObjectId| chosen.iter().any(|one| one.id == *id);
    let stays = |id: &ObjectId| estate.0.get(id).is_some_and(|other| !other.is_at_rest()) && !is_chosen(id);
    let needed: BTreeSet<_> = chosen.iter().flat_map(|one| one.dependencies()).filter(stays).collect();
    if !needed.is_empty() {
        return Err(
            format!("they depend on {}, which Flux still runs; hand that over first", list(needed, ", ")).into()
        );
    }
    for other in estate.0.values().filter(|other| stays(&other.id)) {
        for on in other.dependencies().filter(is_chosen) {
            tell(format!("warning: Flux's {} depends on {on}, and may wait until it is handed over too", other.id));
        }
    }
    Ok(())
}

/// Stops each as soon as it has a successor, which a parent may make only once it has taken over itself.
async fn hand_over(client: &Client, mut ahead: Vec<&Theirs>, timeout: Duration) -> Result {
    let (deadline, mut held, mut stopped) = (Instant::now() + timeout, Vec::new(), BTreeSet::new());
    loop {
        let (is_late, mut is_moving) = (Instant::now() >= deadline, false);
        for theirs in std::mem::take(&mut ahead) {
            let Some(own) = successor(client, theirs).await? else {
                ahead.push(theirs);
                continue;
            };
            is_moving = true;
            if !theirs.is_at_rest() && stopped.insert(&theirs.id) {
                set_switch(client, theirs, true).await?;
            }
            let is_behind_one_held = own.status.waiting_for.iter().any(|wait| held.contains(&wait.id()));
            let needs_a_person = own.status.pending_plan().is_some() || own.is_suspended(Timestamp::now());
            if own.is_ready() && own.status.take_over.is_none() {
                tell(format!("{} is taken over", own.id));
            } else if needs_a_person || is_behind_one_held || is_late {
                tell(format!("{} is not ready: {}", own.id, own.status.message()));
                held.push(own.id);
            } else {
                ahead.push(theirs);
            }
        }
        if !is_moving {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    ahead.iter().for_each(|theirs| {
        tell(format!("{} stays with Flux, since moorline has no {}", theirs.id, theirs.successor()))
    });
    if !held.is_empty() {
        tell(format!(
            "{} left. See to them, and run this again; or go back with --back.",
            plural(held.len(), "resource")
        ));
        return Ok(ExitCode::from(NOT_ALL_READY));
    }
    tell("Done. Point your Git host's webhooks at moorline. Until Flux is removed, --back gives it all back.");
    Ok(ExitCode::SUCCESS)
}

async fn go_back(client: &Client, chosen: &[&Theirs], flags: &Flags) -> Result {
    let store = Store::new(client.clone());
    for theirs in chosen.iter().filter(|theirs| theirs.is_at_rest()) {
        let own = successor(client, theirs).await?.filter(|_| theirs.id.kind == HELM_RELEASE.kind);
        let outlook = match own {
            _ if !theirs.is_handed_over() => "stays suspended, since this command did not suspend it",
            Some(own) if has_moved_on_from_helm(&store, &own.uid).await? => {
                "Flux will upgrade it again, and run its hooks"
            }
            _ => "goes back to Flux",
        };
        tell(format!("{}: {outlook}", theirs.id));
    }
    let stopped: Vec<_> = chosen.iter().filter(|theirs| theirs.is_handed_over()).collect();
    if flags.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if !stopped.is_empty()
        && !flags.yes
        && !is_confirmed(&format!("Resume {} of Flux?", plural(stopped.len(), "resource"))).await?
    {
        return Err("nothing was changed; --yes does not ask".into());
    }
    for theirs in &stopped {
        set_switch(client, theirs, false).await?;
    }
    tell(format!("Resumed {}. moorline leaves alone what they manage.", plural(stopped.len(), "resource")));
    Ok(ExitCode::SUCCESS)
}
