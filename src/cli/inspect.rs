//! `get`, `diff` and `logs`.

use std::process::ExitCode;

use super::Result;
use super::locate::{Named, Scope, parse_kind};
use super::output::{Colour, as_list, resource_table, say, show, structured};
use crate::api::ObjectId;
use crate::api::crd::{KINDS, TERRAFORM, kind_info};
use crate::api::names::HOME_NAMESPACE;
use crate::cluster::{Client, Store, StoreError};
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::kinds::{LOG_DOCUMENT, Log};
use crate::plan::{Plan, printable};

pub async fn get(what: Option<&str>, is_watching: bool, scope: &Scope) -> Result {
    let finder = scope.place.connect().await?;
    let one = what.filter(|what| what.contains('/'));
    let mut objects = Vec::new();
    match (one, what) {
        (Some(one), _) => objects.push(finder.one(one).await?),
        (None, Some(kind)) => objects = finder.all(parse_kind(kind)?).await?,
        (None, None) => {
            for kind in KINDS {
                objects.extend(finder.all(kind).await?);
            }
        }
    }
    for metadata in objects.iter_mut().filter_map(|object| object["metadata"].as_object_mut()) {
        metadata.remove("managedFields");
    }
    if is_watching {
        let kinds = what
            .map(|what| parse_kind(what.split('/').next().unwrap_or(what)))
            .transpose()?
            .map_or(KINDS.to_vec(), |kind| vec![kind]);
        let only = one.map(|_| ObjectId::of(&objects[0]));
        return super::watch::watch(&finder, &kinds, objects, only, scope.output).await;
    }
    match scope.output {
        Some(format) if one.is_some() => structured(format, &objects[0])?,
        Some(format) => structured(format, &as_list(objects))?,
        None if objects.is_empty() => eprintln!(
            "No resources in {}{}",
            finder.describe_scope(),
            if finder.namespaces == [""] { "." } else { "; -A looks in all." }
        ),
        None => say(resource_table(&objects.iter().map(Resource::read).collect::<Vec<_>>())),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn stored_plan(client: &Client, resource: &Resource) -> Result<Option<Plan>> {
    match Store::new(client.clone()).load::<Plan>(PLAN_DOCUMENT, &resource.uid).await {
        Err(StoreError::Api(error)) if error.source.code() == Some(403) => Err(ask_the_daemon(&resource.id).into()),
        other => Ok(other?.1),
    }
}

pub async fn diff(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    let plan = stored_plan(&client, &resource).await?;
    let plan_view = resource.plan_view(plan.as_ref());
    match named.scope.output {
        Some(format) => structured(format, &plan_view.json())?,
        None if plan.is_none() => say(format!("{}: {}", plan_view.heading, printable(resource.status.message()))),
        None => show(&plan_view, Colour::Auto),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn logs(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    if resource.id.kind != TERRAFORM.kind {
        return Err(format!("only a Terraform has logs; see `moorline why {}`", resource.id.cli_args()).into());
    }
    let (_, log) = Store::new(client).load::<Log>(LOG_DOCUMENT, &resource.uid).await?;
    let log = log.ok_or_else(|| format!("tofu has not run for {}: {}", resource.id, resource.status.message()))?;
    match named.scope.output {
        Some(format) => structured(format, &serde_json::json!(log))?,
        None => {
            log.text.lines().for_each(|line| say(printable(&line.replace('\t', "    "))));
            say(format!("The run ended at {:.0}.", log.ended));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn ask_the_daemon(id: &ObjectId) -> String {
    let plural = kind_info(&id.kind).map_or("", |info| info.plural);
    format!(
        "plans are kept in Secrets in {HOME_NAMESPACE}, which you may not read. The daemon shows this one on its \
         pages, and to your token at /api/v1/namespaces/{}/{plural}/{}/plan",
        id.namespace, id.name
    )
}
