//! `approve`, `reject` and `override`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use serde_json::Value;

use super::Result;
use super::diff::{show_once, waiting};
use super::locate::{Finder, Named, Scope, Selection, path_of};
use super::output::{as_list, ask, say, structured};
use super::records::Records;
use crate::api::{Channel, Status};
use crate::cluster::{Client, User};
use crate::engine::Resource;
use crate::engine::decisions::{self, Overrule, RecordError, standing_rejections};
use crate::gate::{Decider, Decision, Verb, ledger};
use crate::insight::alike::alike;
use crate::plan::{Plan, PlanId, plural, printable, summary};

/// How long to give the daemon to count a vote.
const COUNTING: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct Flags {
    /// A resource and the whole id of its plan, or only ids. Without an id, the plan is shown and you are asked
    #[arg(value_name = "KIND/NAME|PLAN-ID", required_unless_present_any = ["all", "selector"])]
    plans: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
pub struct Override {
    #[command(flatten)]
    named: Named,
    /// The whole id, as `moorline diff` shows it
    #[arg(value_name = "PLAN-ID")]
    plan: String,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

struct Chosen {
    resource: Resource,
    plan: String,
    /// The rejections that were on the screen when the answer was given.
    seen: Vec<String>,
}

/// Shows the plans, and returns them if the answer is yes. The decision is then on those very plans.
async fn ask_about(verb: Verb, plans: Vec<(Resource, Plan)>) -> Result<Vec<Chosen>> {
    let (word, mut chosen) = (if verb == Verb::Reject { "reject" } else { "approve" }, Vec::new());
    let (mut question, arguments) = match &plans[..] {
        [(resource, plan)] => {
            (format!("{} ({})", plan.id, summary(&plan.changes)), format!("{} {}", resource.id.cli_args(), plan.id))
        }
        _ => (
            format!("these {}", plural(plans.len(), "plan")),
            Vec::from_iter(plans.iter().map(|(_, plan)| plan.id.as_str())).join(" "),
        ),
    };
    let groups = alike(plans);
    groups.iter().for_each(|group| show_once(group, |view| view));
    for (resource, plan) in groups.into_iter().flatten() {
        let rejections = standing_rejections(&resource, plan.id.as_str());
        if verb == Verb::Reject && resource.deleted_at.is_some() && !resource.awaits_end_of_rule() {
            question += &format!(", so that {} goes and leaves its objects for good", resource.id);
        }
        for rejection in rejections.iter().filter(|_| verb != Verb::Reject) {
            question += &printable(&format!(", although {rejection}"));
        }
        chosen.push(Chosen {
            resource,
            plan: plan.id.to_string(),
            seen: rejections.iter().map(Decision::id).collect(),
        });
    }
    match ask(&format!("Do you {word} {question}?")).await? {
        Some(true) => Ok(chosen),
        Some(false) => Err("nothing was decided".into()),
        None => Err(format!("there was no answer; a script names the plan: moorline {word} {arguments}").into()),
    }
}

async fn choose(verb: Verb, flags: &Flags, finder: &Finder) -> Result<Vec<Chosen>> {
    let named = |resource: Resource, plan: &String| Chosen { resource, plan: plan.clone(), seen: Vec::new() };
    match &flags.plans[..] {
        [] | [_] if flags.selection.is_given() => {
            let plans = waiting(finder, flags.plans.first().map(String::as_str), &flags.selection).await?;
            if plans.is_empty() {
                return Err(format!("no plan waits for approval in {}", finder.describe_scope()).into());
            }
            ask_about(verb, plans).await
        }
        _ if flags.selection.is_given() => Err("--all and -l go with a kind or with nothing".into()),
        ids if ids.iter().all(|id| PlanId::is_one(id)) => {
            let all = finder.selected(None, &flags.selection).await?;
            let find = |id: &String| {
                let resource = all.iter().find(|resource| resource.status.decidable_plan() == Some(id));
                let missing = || format!("{id} does not wait in {}, so nothing was decided", finder.describe_scope());
                Ok(named(resource.ok_or_else(missing)?.clone(), id))
            };
            ids.iter().map(find).collect()
        }
        [resource, plan] => Ok(vec![named(Resource::read(&finder.one(resource).await?), plan)]),
        [resource] => {
            let resource = Resource::read(&finder.one(resource).await?);
            let plan = Records::new(finder).plan(&resource).await?;
            let plan = plan.filter(|plan| resource.status.decidable_plan() == Some(plan.id.as_str()));
            let plan = plan.ok_or_else(|| RecordError::NothingPending(resource.id.clone()))?;
            ask_about(verb, vec![(resource, plan)]).await
        }
        _ => Err("name one resource and its plan, or only the ids of several plans".into()),
    }
}

/// Under a rule: what the daemon makes of the vote.
async fn count_of(client: &Client, before: &Resource, plan: &str) -> Option<String> {
    let approvals = |status: &Status| {
        let shown = status.plan.as_ref().filter(|_| status.decidable_plan() == Some(plan));
        shown.and_then(|shown| shown.approvals.clone())
    };
    let counted = async {
        loop {
            let now = Resource::read(&client.read(&path_of(&before.id).ok()?).await.ok()?).status;
            let own =
                now.decisions_on(plan).filter(|one| before.status.decisions.iter().all(|old| old.id != one.id)).last();
            match own {
                Some(own) if let Some(why) = &own.not_counted => return Some(format!(" It does not count: {why}.")),
                // A module's status has the vote before it has the new count.
                Some(own) if own.verb != Verb::Approve || approvals(&now) != approvals(&before.status) => {
                    let is_waiting = now.pending_plan() == Some(plan);
                    return approvals(&now).filter(|_| is_waiting).map(|count| format!(" The plan has {count}."));
                }
                _ => {}
            }
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(COUNTING, counted).await.ok().flatten()
}

async fn sentence(client: &Client, decision: &Decision, recorded: &Value) -> String {
    let (Decision { verb, plan, .. }, resource) = (decision, Resource::read(recorded));
    let has_rule = resource.common.gate.approval.is_some();
    let closed = resource.closed_window(Timestamp::now());
    let caveat = match closed.filter(|_| *verb == Verb::Approve) {
        _ if *verb == Verb::Reject && resource.deleted_at.is_some() && !has_rule => {
            ". It goes all the same, and its objects stay".to_owned()
        }
        _ if resource.is_suspended(Timestamp::now()) => ", which is suspended".to_owned(),
        Some(closed) => format!("; {closed}"),
        None => String::new(),
    };
    let is_counted = has_rule || resource.status.plan.as_ref().is_some_and(|shown| shown.approvals.is_some());
    let count = if is_counted { count_of(client, &resource, plan).await } else { None };
    let done = if *verb == Verb::Reject { "Rejected" } else { "Approved" };
    format!("{done} {plan} for {}{caveat}.{}", resource.id, count.unwrap_or_default())
}

pub async fn decide(verb: Verb, flags: &Flags, overrules: bool) -> Result {
    let finder = flags.scope.place.connect().await?;
    let (client, chosen) = (&finder.client, choose(verb, flags, &finder).await?);
    // A cluster that does not say who calls still takes the decision.
    let (name, groups) = client.who_am_i().await.ok().map(|User { name, groups }| (name, groups)).unzip();
    let by = Decider { groups: groups.unwrap_or_default(), ..Decider::unnamed(Channel::Cli, ledger::COMMAND) }
        .claiming(name);
    let (is_one, mut objects, mut refusals) = (chosen.len() == 1, Vec::new(), Vec::new());
    for Chosen { resource, plan, seen } in chosen {
        let decision = Decision::new(verb, &plan, by.clone(), flags.comment.as_deref().unwrap_or_default());
        let overrule = if overrules { Overrule::All } else { Overrule::These(seen) };
        match decisions::record(client, &resource.id, &decision, &overrule, None).await {
            Ok(object) if flags.scope.output.is_some() => objects.push(object),
            Ok(object) => say(printable(&sentence(client, &decision, &object).await)),
            Err(error @ RecordError::Rejected(_)) => refusals.push(format!("{error}, with --override-rejection")),
            Err(error) => refusals.push(error.to_string()),
        }
    }
    if let Some(format) = flags.scope.output.filter(|_| !objects.is_empty()) {
        structured(format, &if is_one { objects.swap_remove(0) } else { as_list(objects) })?;
    }
    if refusals.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(refusals.join("\n").into()) }
}

pub async fn only_override(Override { named, plan, comment }: &Override) -> Result {
    let (client, resource) = named.find().await?;
    let name = client.who_am_i().await.ok().map(|user| user.name);
    let by = Decider::unnamed(Channel::Cli, ledger::COMMAND).claiming(name);
    let decision = Decision::new(Verb::Override, plan, by, comment.as_deref().unwrap_or_default());
    let object = decisions::record_override(&client, &resource, &decision).await?;
    match named.scope.output {
        Some(format) => structured(format, &object)?,
        None => say(format!("{plan} for {} no longer waits for a window or a thaw.", resource.id)),
    }
    Ok(ExitCode::SUCCESS)
}
