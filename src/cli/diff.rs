//! `diff`.

use std::process::ExitCode;

use clap::{Args, ValueEnum};

use super::Result;
use super::locate::{Finder, Place, Selection};
use super::output::{Colour, Format, ViewFlags, say, show, structured};
use super::records::Records;
use crate::api::crd::TERRAFORM;
use crate::api::{ObjectId, Reason};
use crate::engine::Resource;
use crate::insight::alike::{alike, difference};
use crate::plan::{Plan, PlanView, TofuPlan, printable};

#[derive(Args)]
pub struct Flags {
    /// Such as kustomization/root or ks/root
    #[arg(value_name = "KIND/NAME", required_unless_present_any = ["all", "selector"])]
    resource: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    place: Place,
    /// Print data, or for a module what tofu itself shows
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    view: ViewFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Output {
    Json,
    Yaml,
    Markdown,
    Tofu,
    TofuJson,
}

pub async fn diff(flags: &Flags) -> Result {
    let finder = flags.place.connect().await?;
    let Some(named) = flags.resource.as_ref().filter(|_| !flags.selection.is_given()) else {
        return all_waiting(flags, &finder).await;
    };
    let resource = Resource::read(&finder.one(named).await?);
    let plan = Records::new(&finder).plan(&resource).await?;
    let plan_view = flags.view.shape(resource.plan_view(plan.as_ref()));
    match flags.output {
        Some(Output::Json) => structured(Format::Json, &plan_view.json())?,
        Some(Output::Yaml) => structured(Format::Yaml, &plan_view.json())?,
        // The closing may hold anyone's text.
        Some(Output::Markdown) => say(PlanView { closing: None, ..plan_view }.markdown().trim_end()),
        Some(Output::TofuJson) => say(&tofu_plan(&resource, plan.as_ref())?.json),
        Some(Output::Tofu) => {
            let text = tofu_plan(&resource, plan.as_ref())?.text.as_ref().ok_or_else(|| not_kept(&resource.id))?;
            text.lines().for_each(|line| say(printable(line)));
        }
        None if plan.is_none() => say(format!("{}: {}", plan_view.heading, printable(resource.status.message()))),
        None => show(&plan_view, Colour::Auto),
    }
    Ok(ExitCode::SUCCESS)
}

/// The plans that wait for approval, with their resources.
pub async fn waiting(finder: &Finder, kind: Option<&str>, selection: &Selection) -> Result<Vec<(Resource, Plan)>> {
    let (records, mut found) = (Records::new(finder), Vec::new());
    for resource in finder.selected(kind, selection).await? {
        if resource.status.reason() == Reason::AwaitingApproval
            && let Some(plan) = records.plan(&resource).await?
            && resource.status.pending_plan() == Some(plan.id.as_str())
        {
            found.push((resource, plan));
        }
    }
    Ok(found)
}

/// One of several: with the decisions on it, and no command of its own.
fn among_others<'a>(resource: &Resource, plan: &'a Plan) -> PlanView<'a> {
    let decisions = Some(resource.decision_lines(plan.id.as_str()).join("\n")).filter(|text| !text.is_empty());
    PlanView { closing: decisions, ..resource.plan_view(Some(plan)) }
}

/// Shows the first of plans that are alike, and names the others.
pub fn show_once(group: &[(Resource, Plan)], shape: impl Fn(PlanView) -> PlanView) {
    let Some(((resource, first), others)) = group.split_first() else { return };
    show(&shape(among_others(resource, first)), Colour::Auto);
    if !others.is_empty() {
        say("\nThe same changes wait in:");
    }
    for (resource, plan) in others {
        say(format!("    {} for {}{}", plan.id, resource.id, difference(first, plan)));
    }
}

async fn all_waiting(flags: &Flags, finder: &Finder) -> Result {
    let all = waiting(finder, flags.resource.as_deref(), &flags.selection).await?;
    let views = all.iter().map(|(resource, plan)| (resource, flags.view.shape(among_others(resource, plan))));
    let json = |(resource, view): (&Resource, PlanView)| {
        let mut json = view.json();
        json["resource"] = resource.id.to_string().into();
        json
    };
    match flags.output {
        Some(Output::Json) => structured(Format::Json, &views.map(json).collect())?,
        Some(Output::Yaml) => structured(Format::Yaml, &views.map(json).collect())?,
        Some(Output::Markdown) => views.for_each(|(_, view)| say(PlanView { closing: None, ..view }.markdown())),
        Some(Output::Tofu | Output::TofuJson) => return Err("tofu's own plan is shown for one module at a time".into()),
        None if all.is_empty() => say(format!("No plan waits for approval in {}.", finder.describe_scope())),
        None => {
            for group in alike(all.clone()) {
                show_once(&group, |view| flags.view.shape(view));
                say("");
            }
            let ids = Vec::from_iter(all.iter().map(|(_, plan)| plan.id.as_str())).join(" ");
            say(format!("To apply them: moorline approve {ids}{}", flags.place.flags()));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn tofu_plan<'a>(resource: &Resource, plan: Option<&'a Plan>) -> Result<&'a TofuPlan> {
    let id = &resource.id;
    match plan {
        _ if id.kind != TERRAFORM.kind => Err("only a Terraform has a plan of tofu's".into()),
        None => Err(format!("no plan waits for {id}: {}", resource.status.message()).into()),
        Some(plan) => Ok(plan.tofu.as_deref().ok_or_else(|| not_kept(id))?),
    }
}

fn not_kept(id: &ObjectId) -> String {
    format!("tofu's own words were not kept with this plan; read it with `moorline diff {}`", id.cli_args())
}
