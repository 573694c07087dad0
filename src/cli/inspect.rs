//! `get` and `diff`.

use std::process::ExitCode;

use serde_json::json;

use super::{
    Result,
    locate::{Named, Scope, parse_kind},
    output::{as_list, resource_table, say, structured},
};
use crate::{
    api::crd::KINDS,
    cluster::Store,
    engine::{PLAN_DOCUMENT, Resource},
    plan::{Plan, Purpose, printable, summary},
};

pub async fn get(what: Option<&str>, scope: &Scope) -> Result {
    let finder = scope.connect().await?;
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
    match scope.output {
        Some(format) if one.is_some() => structured(format, &objects[0])?,
        Some(format) => structured(format, &as_list(objects))?,
        None if objects.is_empty() => eprintln!("No resources in {}.", finder.describe_scope()),
        None => say(resource_table(&objects.iter().map(Resource::read).collect::<Vec<_>>())),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn diff(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    let (_, plan) = Store::new(client).load::<Plan>(PLAN_DOCUMENT, &resource.uid).await?;
    let id = plan.as_ref().filter(|plan| plan.purpose != Purpose::Report).map(|plan| &plan.id);
    if let Some(format) = named.scope.output {
        let changes = plan.as_ref().map_or(&[][..], |plan| &plan.changes);
        structured(format, &json!({"plan": id, "summary": summary(changes), "changes": changes}))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(plan) = &plan else {
        say(format!("No plan waits for {}: {}", resource.id, printable(resource.status.message())));
        return Ok(ExitCode::SUCCESS);
    };
    let heading = match plan.purpose {
        Purpose::Sync => format!("{} for {}", plan.id, resource.id),
        Purpose::Teardown => format!("{} tears down {}", plan.id, resource.id),
        Purpose::Report => format!("{} differs from Git, and is left as it is", resource.id),
    };
    say(format!("{heading}: {}\n", summary(&plan.changes)));
    plan.changes.iter().for_each(say);
    match id {
        Some(_) if plan.started => say("It is approved; this is what remained at the last try."),
        Some(id) => say(format!("To apply it: moorline approve {} {id}", resource.id.cli_args())),
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}
