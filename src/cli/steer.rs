//! The commands that change a resource: `approve`, `reject`, `reconcile`, `replace`, `suspend`, `resume`, `wake` and `unlock`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Result;
use super::diff::stored_plan;
use super::locate::{Named, Scope, path_of};
use super::output::{Colour, say, show, structured};
use super::progress::Progress;
use crate::api::crd::{MANAGED_WORKLOAD, TERRAFORM, kind_info};
use crate::api::names::annotation;
use crate::api::workload::ManagedWorkloadSpec;
use crate::api::{ApprovalMode, Channel, GoDuration, Lifecycle, Reason};
use crate::cluster::{Client, Patch};
use crate::engine::decisions::{self, RecordError};
use crate::engine::{Resource, request_reconcile};
use crate::gate::{Decider, Decision, Verb};
use crate::plan::{PlanView, printable, summary};
use crate::process::blocking;

const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct DecisionArgs {
    #[command(flatten)]
    named: Named,
    /// The whole id, as `moorline diff` shows it. Without one, the plan is shown and you are asked
    #[arg(value_name = "PLAN-ID")]
    plan: Option<String>,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

#[derive(Args)]
pub struct Reconcile {
    #[command(flatten)]
    named: Named,
    /// How long to wait for the result
    #[arg(long, default_value = "2m", value_name = "DURATION")]
    timeout: GoDuration,
    /// Ask, and do not wait for the result
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args)]
pub struct Unlock {
    #[command(flatten)]
    named: Named,
    /// The whole id, as `moorline why` shows it
    #[arg(value_name = "LOCK-ID")]
    lock: String,
    /// How long to wait for the result
    #[arg(long, default_value = "2m", value_name = "DURATION")]
    timeout: GoDuration,
}

#[derive(Args)]
pub struct Replace {
    #[command(flatten)]
    named: Named,
    /// As for tofu's -replace
    #[arg(value_name = "ADDRESS", required_unless_present = "cancel")]
    addresses: Vec<String>,
    /// Take back a request that has not been applied
    #[arg(long, conflicts_with = "addresses")]
    cancel: bool,
}

#[derive(Args)]
pub struct Wake {
    /// The name of the ManagedWorkload
    name: String,
    /// For how long, from now
    #[arg(long = "for", default_value = "1h", value_name = "DURATION")]
    duration: GoDuration,
    #[command(flatten)]
    scope: Scope,
}

/// The UID makes sure that it is the resource that was read, and not a new one of that name.
async fn patch(client: &Client, resource: &Resource, annotations: Value, spec: Value) -> Result<Value> {
    let patch = json!({"metadata": {"uid": resource.uid, "annotations": annotations}, "spec": spec});
    Ok(client.patch(&path_of(&resource.id)?, Patch::Merge, &patch).await?)
}

fn confirm(named: &Named, object: &Value, sentence: &str) -> Result {
    match named.scope.output {
        Some(format) => structured(format, object)?,
        None => say(printable(sentence)),
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows the plan that waits, and returns its id if the answer is yes. The decision is then on that very plan.
async fn ask(verb: Verb, client: &Client, resource: &Resource) -> Result<String> {
    let (args, word) = (resource.id.cli_args(), if verb == Verb::Reject { "reject" } else { "approve" });
    let plan =
        stored_plan(client, resource).await?.filter(|plan| resource.status.decidable_plan() == Some(plan.id.as_str()));
    let plan = plan.ok_or_else(|| RecordError::NothingPending(resource.id.clone()))?;
    show(&PlanView { closing: None, ..resource.plan_view(Some(&plan)) }, Colour::Auto);
    eprint!("\nDo you {word} {} ({})? [y/N] ", plan.id, summary(&plan.changes));
    let answer = blocking(|| std::io::stdin().lines().next().transpose()).await?;
    match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(plan.id.to_string()),
        Some(_) => Err("nothing was decided".into()),
        None => {
            eprintln!();
            Err(format!("there was no answer; a script names the plan: moorline {word} {args} {}", plan.id).into())
        }
    }
}

pub async fn decide(verb: Verb, DecisionArgs { named, plan, comment }: &DecisionArgs) -> Result {
    let (client, resource) = named.find().await?;
    let plan = match plan {
        Some(plan) => plan.clone(),
        None => ask(verb, &client, &resource).await?,
    };
    // A cluster that does not say who calls still takes the decision.
    let by = Decider::unnamed(Channel::Cli, "").claiming(client.who_am_i().await.ok());
    let decision = Decision { verb, plan: plan.clone(), by, comment: comment.clone().unwrap_or_default() };
    let object = decisions::record(&client, &resource.id, &decision, None).await?;
    let closed = resource.closed_window(Timestamp::now());
    let caveat = match closed.filter(|_| verb == Verb::Approve) {
        _ if resource.is_suspended(Timestamp::now()) => ", which is suspended".to_owned(),
        Some(closed) => format!("; {closed}"),
        None => String::new(),
    };
    let done = if verb == Verb::Reject { "Rejected" } else { "Approved" };
    confirm(named, &object, &format!("{done} {plan} for {}{caveat}.", resource.id))
}

pub async fn suspend(named: &Named, duration: Option<GoDuration>) -> Result {
    let (client, resource) = named.find().await?;
    let until =
        duration.map(|duration| (Timestamp::now() + Duration::from(duration)).round(jiff::Unit::Second)).transpose()?;
    let spec = if until.is_none() || resource.common.suspend { json!({"suspend": until.is_none()}) } else { json!({}) };
    let object = patch(&client, &resource, json!({annotation::SUSPEND_UNTIL: until}), spec).await?;
    let end = until.map_or_else(|| format!("`moorline resume {}`", resource.id.cli_args()), |until| until.to_string());
    confirm(named, &object, &format!("Suspended {} until {end}.", resource.id))
}

pub async fn wake(Wake { name, duration, scope }: Wake) -> Result {
    let named = Named::of_kind(&MANAGED_WORKLOAD, name, scope);
    let (client, resource) = named.find().await?;
    let id = &resource.id;
    if id.kind != MANAGED_WORKLOAD.kind {
        return Err("only a ManagedWorkload can be woken".into());
    }
    let spec: ManagedWorkloadSpec = resource.spec()?;
    if let Some(state) = spec.desired_state {
        return Err(format!("{id} has desiredState: {state:?}, which beats a wake; change or remove that").into());
    }
    let until = (Timestamp::now() + Duration::from(duration)).round(jiff::Unit::Second)?;
    let object = patch(&client, &resource, json!({annotation::WAKE_UNTIL: until}), json!({})).await?;
    let caveat = if resource.is_suspended(Timestamp::now()) {
        ", once it is no longer suspended"
    } else if spec.dry_run {
        ", were it not a dry run"
    } else {
        ""
    };
    confirm(&named, &object, &format!("{id} keeps its target running until {until}{caveat}."))
}

pub async fn rollback(named: &Named, cancel: bool) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args, now) = (&resource.id, resource.id.cli_args(), Timestamp::now());
    if !kind_info(&id.kind).is_some_and(|info| info.applies_objects) {
        return Err(format!("a {} cannot be rolled back; revert the commit", id.kind).into());
    }
    let (request, sentence) = match (&resource.status.rollback, cancel) {
        (Some(back), true) if back.active => {
            (format!("{} {now}", annotation::CANCEL), format!("{id} follows its latest inputs again"))
        }
        (_, true) => return Err(format!("{id} is not rolled back").into()),
        (None, false) => return Err(format!("{id} has no earlier render that was healthy").into()),
        (Some(back), false) if back.active => {
            return Err(format!("{id} is rolled back already; `moorline rollback {args} --cancel` ends that").into());
        }
        (Some(back), false) => {
            (now.to_string(), format!("{id} goes back to {}, until its inputs change", back.revision))
        }
    };
    let object = patch(&client, &resource, json!({annotation::ROLLBACK: request}), json!({})).await?;
    let caveat = match resource.mode() {
        _ if resource.is_suspended(now) => " It is suspended, so nothing happens yet.".to_owned(),
        ApprovalMode::Auto => String::new(),
        _ => format!(" That is a plan, which may wait for approval: `moorline diff {args}`."),
    };
    confirm(named, &object, &format!("{sentence}.{caveat}"))
}

pub async fn replace(Replace { named, addresses, cancel }: &Replace) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    if id.kind != TERRAFORM.kind {
        return Err("only a Terraform has resources to replace".into());
    }
    let pattern =
        regex::Regex::new(r#"^[\w-]+(\.[\w-]+(\[(\d+|"([^"\\\n]|\\.)*")\])?)+$"#).map_err(|error| error.to_string())?;
    if let Some(address) = addresses.iter().find(|address| !pattern.is_match(address)) {
        return Err(format!("{address:?} is not an address such as module.a.aws_instance.b[0]").into());
    }
    let request = (!cancel).then(|| format!("{}\n{}", Timestamp::now(), addresses.join("\n")));
    let object = patch(&client, &resource, json!({annotation::REPLACE: request}), json!({})).await?;
    let next = match resource.mode() {
        _ if *cancel => return confirm(named, &object, &format!("{id} is no longer asked to replace anything.")),
        _ if resource.is_suspended(Timestamp::now()) => "It is suspended, so nothing happens yet".to_owned(),
        ApprovalMode::Auto => {
            format!("Its gate is auto, so no one is asked; `moorline logs {args} -f` follows the run")
        }
        _ => format!("Read the plan with `moorline diff {args}`"),
    };
    confirm(named, &object, &format!("Asked {id} to replace {}. {next}.", addresses.join(", ")))
}

pub async fn resume(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    let object = patch(&client, &resource, json!({annotation::SUSPEND_UNTIL: null}), json!({"suspend": false})).await?;
    confirm(named, &object, &format!("Resumed {}.", resource.id))
}

pub async fn reconcile(Reconcile { named, timeout, no_wait }: &Reconcile) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    if resource.is_suspended(Timestamp::now()) {
        return Err(format!("{id} is suspended; `moorline resume {args}` ends that").into());
    }
    let both = async {
        // The source may be missing, or not this user's to change; the resource is reconciled all the same.
        let (mut ahead, mut sources) = (Vec::from_iter(resource.common.source.clone()), Vec::new());
        ahead.extend_from_slice(&resource.common.upstreams);
        while let Some(id) = ahead.pop() {
            if let Ok(source) = client.read(&path_of(&id)?).await.map(|object| Resource::read(&object)) {
                ahead.extend_from_slice(&source.common.upstreams);
                sources.push(source);
            }
        }
        for source in sources.iter().rev().filter(|source| !source.is_suspended(Timestamp::now())) {
            let _ = request(&client, source, *no_wait).await;
        }
        request(&client, &resource, *no_wait).await
    };
    let late = |_| format!("{id} has no result after {timeout}; is the daemon running? See `moorline why {args}`");
    let object = tokio::time::timeout((*timeout).into(), both).await.map_err(late)??;
    let status = Resource::read(&object).status;
    if *no_wait {
        return confirm(named, &object, &format!("Asked {id} to reconcile."));
    }
    let sentence = format!("{id}: {}: {}", status.reason_text(), status.message());
    if status.lifecycle == Lifecycle::Error { Err(sentence.into()) } else { confirm(named, &object, &sentence) }
}

pub async fn unlock(Unlock { named, lock, timeout }: &Unlock) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    let is_blocked = |resource: &Resource| resource.status.lock.as_ref().is_some_and(|held| held.pending == *lock);
    match &resource.status.lock {
        None => return Err(format!("no lock is in the way of {id}; see `moorline why {args}`").into()),
        Some(held) if held.pending != *lock => {
            return Err(format!("the lock in the way of {id} is {}", held.pending).into());
        }
        Some(_) if resource.is_suspended(Timestamp::now()) || resource.mode() == ApprovalMode::Disable => {
            return Err(format!("{id} is suspended or may only plan, so it releases no lock").into());
        }
        Some(_) => {}
    }
    let mut object = patch(&client, &resource, json!({annotation::UNLOCK: lock}), json!({})).await?;
    let released = async {
        let mut progress = Progress::start();
        while is_blocked(&Resource::read(&object)) {
            progress.show("waiting for the daemon to release the lock");
            tokio::time::sleep(POLL).await;
            let Some(now) = client.get(&path_of(id)?).await? else { break };
            object = now;
        }
        Result::Ok(())
    };
    let late = |_| format!("{id} has not released the lock after {timeout}; see `moorline why {args}`");
    tokio::time::timeout((*timeout).into(), released).await.map_err(late)??;
    confirm(named, &object, &format!("The lock {lock} is no longer in the way of {id}."))
}

async fn request(client: &Client, resource: &Resource, no_wait: bool) -> Result<Value> {
    let (mut object, mut progress) = (request_reconcile(client, &resource.id).await?, Progress::start());
    loop {
        let now = Resource::read(&object);
        if no_wait || now.open_request().is_none() && now.status.reason() != Reason::Progressing {
            return Ok(object);
        }
        let doing =
            if now.status.reason() == Reason::Progressing { now.status.message() } else { "waiting for its reconcile" };
        progress.show(&format!("{}: {doing}", now.id.name));
        tokio::time::sleep(POLL).await;
        object = client.read(&path_of(&resource.id)?).await?;
    }
}
