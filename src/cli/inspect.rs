//! `get` and `diff`.

use std::process::ExitCode;

use super::{
    Result,
    locate::{Named, Scope, parse_kind},
    output::{Colour, as_list, resource_table, say, show, structured},
};
use crate::{
    api::{crd::KINDS, names::reason},
    cluster::Store,
    engine::{PLAN_DOCUMENT, Resource},
    plan::{Plan, Sheet, printable},
};

pub async fn get(what: Option<&str>, scope: &Scope) -> Result {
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
    let mut sheet = Sheet::stored(&resource.id, plan.as_ref());
    if resource.status.reason() == reason::WINDOW_CLOSED {
        sheet.closing = Some(resource.status.message().to_owned());
    }
    match named.scope.output {
        Some(format) => structured(format, &sheet.json())?,
        None if plan.is_none() => say(format!("{}: {}", sheet.heading, printable(resource.status.message()))),
        None => show(&sheet, Colour::Auto),
    }
    Ok(ExitCode::SUCCESS)
}
