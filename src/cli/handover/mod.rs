//! `handover`: stops Flux's resources so that their counterparts take over, or starts them again.

mod estate;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::json;
use tokio::time::Instant;

use self::estate::{Estate, Theirs};
use super::Result;
use super::locate::{explain, path_of};
use super::output::{go_on, say};
use crate::api::names::{HOME_NAMESPACE, annotation, lease_name, manager};
use crate::api::peers::{FLUX_SYSTEM, HELM_RELEASE, Handover, KUSTOMIZATION, counterpart};
use crate::api::{ApprovalMode, DriftMode, GoDuration, ObjectId, Reason, crd};
use crate::cluster::{ApiError, Client, Patch, Route, Store};
use crate::daemon::Target;
use crate::engine::Resource;
use crate::kinds::has_moved_on_from_helm;
use crate::plan::{list, plural, printable};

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

async fn mark(client: &Client, theirs: &Theirs, handover: Handover) -> Result<()> {
    let mut patch = json!({"metadata": {"annotations": {annotation::HANDED_OVER: handover}}});
    match (handover, theirs.handover()) {
        (Handover::Suspended, _) => patch["spec"] = json!({theirs.switch(): true}),
        (Handover::GivenBack, Some(Handover::Suspended)) => patch["spec"] = json!({theirs.switch(): null}),
        _ => {}
    }
    client
        .patch(&theirs.path, Patch::Merge, &patch)
        .await
        .map_err(|error| format!("could not change {}: {error}", theirs.id))?;
    Ok(())
}

/// Fails unless the daemon that serves the shard renews its Lease.
async fn check_daemon(client: &Client, shard: Option<&str>) -> Result<()> {
    let path = Route::of::<Lease>().object(HOME_NAMESPACE, &lease_name(shard));
    let renewed = async || Ok::<_, ApiError>(client.get(&path).await?.unwrap_or_default()["spec"].take());
    let first = renewed().await?;
    let deadline = Instant::now() + Duration::from_secs(first["leaseDurationSeconds"].as_u64().unwrap_or_default());
    while Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
        if renewed().await?["renewTime"] != first["renewTime"] {
            return Ok(());
        }
    }
    Err("the daemon is not running, so nothing would take over".into())
}

/// What only observes by its own annotation may just wait for its parent.
async fn is_observing(client: &Client) -> Result<bool> {
    let all = client.list(&Route::moorline(&crd::KUSTOMIZATION).collection("")).await.map_err(explain)?;
    let would_write = |own: &Resource| {
        !own.is_observe_only() && own.mode() != ApprovalMode::Disable && own.common.drift != DriftMode::Warn
    };
    Ok(all.iter().map(Resource::read).any(|own| own.status.reason() == Reason::DriftDetected && would_write(&own)))
}

/// What taking it over would do.
fn outlook(theirs: &Theirs, own: &Resource) -> String {
    let has_objects = [KUSTOMIZATION.kind, HELM_RELEASE.kind].contains(&theirs.id.kind.as_str());
    let outlook = match &own.status.take_over {
        Some(changes) if changes.is_empty() => "nothing changes but labels".to_owned(),
        Some(changes) => format!("waits for approval, since it would:\n    {}", changes.join("\n    ")),
        None if own.is_ready() || !has_objects => "nothing changes".to_owned(),
        None if own.status.reason() == Reason::DriftDetected => {
            format!("takes over no object; `moorline diff {}` shows the rest", own.id.cli_args())
        }
        None => format!("not planned yet: {}", own.status.message()),
    };
    if theirs.is_at_rest() && !theirs.is_handed_over() {
        format!("Flux has it suspended already; {outlook}")
    } else {
        outlook
    }
}

async fn take_over(client: &Client, estate: &Estate, chosen: &[&Theirs], flags: &Flags) -> Result {
    let (mut moving, mut later, mut shards) = (Vec::new(), Vec::new(), BTreeSet::new());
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
        shards.insert(own.shard.clone());
        moving.push(*theirs);
    }
    if moving.is_empty() {
        return Err(
            "moorline has nothing to take their place; the daemon needs --flux, and reads only what flux-system or --repo leads to".into()
        );
    }
    check_dependencies(estate, chosen)?;
    if flags.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    for shard in &shards {
        check_daemon(client, shard.as_deref()).await?;
    }
    if is_observing(client).await? {
        return Err("the daemon only observes, so nothing would take over; run it without --observe".into());
    }
    let running = chosen.iter().filter(|theirs| !theirs.is_handed_over()).count();
    if running > 0 && !flags.yes {
        go_on(&format!("Suspend and take over up to {} of Flux?", plural(running, "resource"))).await?;
    }
    hand_over(client, [moving, later].concat(), flags.timeout.into()).await
}

/// moorline's resources wait for moorline's, and Flux's for Flux's.
fn check_dependencies(estate: &Estate, chosen: &[&Theirs]) -> Result<()> {
    let is_chosen = |id: &ObjectId| chosen.iter().any(|one| one.id == *id);
    let stays = |id: &ObjectId| estate.0.get(id).is_some_and(|other| !other.is_handed_over()) && !is_chosen(id);
    let needed: BTreeSet<_> = chosen.iter().flat_map(|one| one.dependencies()).filter(stays).collect();
    if !needed.is_empty() {
        return Err(format!("they depend on {}, which Flux still has; hand that over first", list(needed, ", ")).into());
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
    let request = Timestamp::now().to_string();
    loop {
        let (is_late, mut is_moving) = (Instant::now() >= deadline, false);
        for theirs in std::mem::take(&mut ahead) {
            let Some(own) = successor(client, theirs).await? else {
                ahead.push(theirs);
                continue;
            };
            is_moving = true;
            if stopped.insert(&theirs.id) {
                if !theirs.is_handed_over() {
                    mark(client, theirs, if theirs.is_at_rest() { Handover::Accepted } else { Handover::Suspended })
                        .await?;
                }
                // Its status may be from before Flux last wrote.
                let patch = json!({"metadata": {"annotations": {annotation::REQUESTED_AT: request}}});
                client.patch(&path_of(&own.id)?, Patch::Merge, &patch).await?;
            }
            let is_answered = own.status.last_handled_reconcile_at.as_ref() == Some(&request);
            if !is_answered && !is_late && !own.is_suspended(Timestamp::now()) {
                ahead.push(theirs);
                continue;
            }
            let is_behind_one_held = own.status.waiting_for.iter().any(|wait| held.contains(&wait.id()));
            let needs_a_person = own.status.pending_plan().is_some() || own.is_suspended(Timestamp::now());
            if is_answered && own.is_ready() && own.status.take_over.is_none() {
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
    tell(
        "Done. Point your Git host's webhooks at moorline. Until you remove Flux or migrate, --back gives it all back.",
    );
    Ok(ExitCode::SUCCESS)
}

/// Flux would prune a resource that Git now has only as moorline's, and with it all that it has applied.
async fn check_not_migrated(client: &Client, theirs: &Theirs, own: &Resource) -> Result<()> {
    for child in theirs.children().filter(|child| !own.status.translated.contains(&child.to_string())) {
        let Some(heir) = counterpart(&child) else { continue };
        if client.get(&path_of(&heir)?).await?.is_some() {
            let cause = format!(
                "Git has {child} only as moorline's, so Flux's {} would prune it and all that it has applied",
                theirs.id
            );
            return Err(format!(
                "{cause}. Revert what `moorline migrate` wrote, with the daemon under --flux, and try again"
            )
            .into());
        }
    }
    Ok(())
}

async fn go_back(client: &Client, chosen: &[&Theirs], flags: &Flags) -> Result {
    let store = Store::new(client.clone());
    let stopped: Vec<_> = chosen.iter().filter(|theirs| theirs.is_handed_over()).collect();
    for theirs in &stopped {
        let own = successor(client, theirs).await?;
        if let Some(own) = &own {
            check_not_migrated(client, theirs, own).await?;
        }
        let outlook = match own.filter(|_| theirs.id.kind == HELM_RELEASE.kind) {
            _ if theirs.handover() == Some(Handover::Accepted) => {
                "goes back to Flux, and stays suspended, since this command did not suspend it"
            }
            Some(own) if has_moved_on_from_helm(&store, &own.uid).await? => {
                "Flux will upgrade it again, and run its hooks"
            }
            _ => "goes back to Flux",
        };
        tell(format!("{}: {outlook}", theirs.id));
    }
    if flags.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if !stopped.is_empty() && !flags.yes {
        go_on(&format!("Give {} back to Flux?", plural(stopped.len(), "resource"))).await?;
    }
    for theirs in &stopped {
        mark(client, theirs, Handover::GivenBack).await?;
    }
    tell(format!("Gave back {}. moorline leaves alone what they manage.", plural(stopped.len(), "resource")));
    Ok(ExitCode::SUCCESS)
}
