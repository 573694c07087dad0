//! `diff`.

use std::process::ExitCode;

use clap::{Args, ValueEnum};

use super::Result;
use super::locate::Place;
use super::output::{Colour, Format, say, show, structured};
use crate::api::ObjectId;
use crate::api::crd::{TERRAFORM, kind_info};
use crate::api::names::HOME_NAMESPACE;
use crate::cluster::{Client, Store, StoreError};
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::plan::{Plan, TofuPlan, printable};

#[derive(Args)]
pub struct Flags {
    /// Such as kustomization/root or ks/root
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    #[command(flatten)]
    place: Place,
    /// Print data, or for a module what tofu itself shows
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Output {
    Json,
    Yaml,
    Tofu,
    TofuJson,
}

pub async fn stored_plan(client: &Client, resource: &Resource) -> Result<Option<Plan>> {
    match Store::new(client.clone()).load::<Plan>(PLAN_DOCUMENT, &resource.uid).await {
        Err(StoreError::Api(error)) if error.source.code() == Some(403) => Err(ask_the_daemon(&resource.id).into()),
        other => Ok(other?.1.filter(|plan| resource.is_current(plan))),
    }
}

pub async fn diff(flags: &Flags) -> Result {
    let finder = flags.place.connect().await?;
    let resource = Resource::read(&finder.one(&flags.resource).await?);
    let plan = stored_plan(&finder.client, &resource).await?;
    let plan_view = resource.plan_view(plan.as_ref());
    match flags.output {
        Some(Output::Json) => structured(Format::Json, &plan_view.json())?,
        Some(Output::Yaml) => structured(Format::Yaml, &plan_view.json())?,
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

fn ask_the_daemon(id: &ObjectId) -> String {
    let plural = kind_info(&id.kind).map_or("", |info| info.plural);
    format!(
        "plans are kept in Secrets in {HOME_NAMESPACE}, which you may not read. The daemon shows this one on its \
         pages, and to your token at /api/v1/namespaces/{}/{plural}/{}/plan",
        id.namespace, id.name
    )
}
