//! `get`.

use std::process::ExitCode;

use super::Result;
use super::locate::{Scope, parse_kind};
use super::output::{as_list, resource_table, say, structured};
use crate::api::ObjectId;
use crate::api::crd::KINDS;
use crate::engine::Resource;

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
