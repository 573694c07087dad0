//! `trace`: which resource, file and commit a live object came from.

use std::process::ExitCode;

use futures::future::join_all;
use kube::api::ListParams;
use serde_json::{Value, json};

use super::Result;
use super::locate::{Finder, Scope, explain, path_of};
use super::output::{say, structured, table};
use super::records::Records;
use crate::api::names::annotation;
use crate::api::{ObjectId, group_of};
use crate::cluster::{Client, Discovery, Route, items, owner_of, text};
use crate::engine::Resource;
use crate::insight::{Origin, sentence};
use crate::plan::list;

const MOST_OWNERS: usize = 10;

/// By kind, plural or short name, perhaps with `.group`, as kubectl takes it.
async fn find_kind(client: &Client, word: &str) -> Result<(String, String)> {
    let (name, group) = word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
    let groups = client.read("/apis").await.map_err(explain)?;
    let versions =
        ["v1"].into_iter().chain(items(&groups["groups"]).map(|one| text(one, "/preferredVersion/groupVersion")));
    let versions: Vec<_> = versions.filter(|version| group.is_none_or(|group| group_of(version) == group)).collect();
    let lists =
        join_all(versions.iter().map(async |version| client.read(&Route::base(version)).await.unwrap_or_default()))
            .await;
    let is_it = |one: &&Value| {
        let mut names =
            ["name", "kind", "singularName"].map(|field| &one[field]).into_iter().chain(items(&one["shortNames"]));
        !text(one, "/name").contains('/')
            && names.any(|known| known.as_str().is_some_and(|known| known.eq_ignore_ascii_case(name)))
    };
    let found = versions.iter().zip(&lists).find_map(|(version, list)| {
        Some(((*version).to_owned(), text(items(&list["resources"]).find(is_it)?, "/kind").to_owned()))
    });
    Ok(found.ok_or_else(|| format!("the cluster has no kind {word:?}; `kubectl api-resources` lists them"))?)
}

async fn find_object(finder: &Finder, discovery: &Discovery, named: &str) -> Result<Value> {
    let (word, name) =
        named.split_once('/').ok_or_else(|| format!("write {named:?} as KIND/NAME, such as deploy/web"))?;
    let (version, kind) = find_kind(&finder.client, word).await?;
    let route = discovery.route(&version, &kind).await?.ok_or("the kind has just gone")?;
    let mut namespaces = finder.namespaces.clone();
    if route.namespaced && namespaces == [""] {
        let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
        let all = finder.client.list_with(&route.collection(""), &by_name).await.map_err(explain)?;
        namespaces = all.iter().map(|object| text(object, "/metadata/namespace").to_owned()).collect();
        if namespaces.len() > 1 {
            return Err(format!("{kind}/{name} exists in {}; choose one with -n", list(namespaces, ", ")).into());
        }
    }
    for namespace in &namespaces {
        if let Some(object) = finder.client.get(&route.object(namespace, name)).await.map_err(explain)? {
            return Ok(object);
        }
    }
    Err(format!("there is no {kind}/{name} in {}; choose another namespace with -n, or -A", finder.describe_scope())
        .into())
}

/// The object, and the controllers above it as far as one that moorline applied.
async fn lineage(client: &Client, discovery: &Discovery, mut object: Value) -> Result<(Vec<ObjectId>, Value)> {
    let mut chain = vec![ObjectId::of(&object)];
    // A controller may copy its own labels down, so its word counts first.
    while let Some(above) = items(&object["metadata"]["ownerReferences"]).next().filter(|_| chain.len() < MOST_OWNERS) {
        let Some(route) = discovery.route(text(above, "/apiVersion"), text(above, "/kind")).await? else { break };
        match client.get(&route.object(text(&object, "/metadata/namespace"), text(above, "/name"))).await? {
            Some(above) if owner_of(&above).is_some() || owner_of(&object).is_none() => object = above,
            _ => break,
        }
        chain.push(ObjectId::of(&object));
    }
    Ok((chain, object))
}

pub async fn trace(named: &str, scope: &Scope) -> Result {
    let finder = scope.place.connect().await?;
    let (client, discovery) = (&finder.client, Discovery::new(finder.client.clone()));
    let (chain, top) = lineage(client, &discovery, find_object(&finder, &discovery, named).await?).await?;
    let Some(owner) = owner_of(&top) else {
        let is_hook = top["metadata"]["annotations"][annotation::HOOK_RUN].is_string();
        let what = if is_hook {
            "is a hook that a HelmRelease ran, and is not managed"
        } else {
            "was not applied by moorline"
        };
        return Err(format!("{} {what}", ObjectId::of(&top)).into());
    };
    let gone = || format!("{owner} applied {}, and no longer exists", ObjectId::of(&top));
    let resource = Resource::read(&client.get(&path_of(&owner)?).await.map_err(explain)?.ok_or_else(gone)?);
    let source = match &resource.common.source {
        Some(source) => client.get(&path_of(source)?).await.ok().flatten().unwrap_or_default(),
        None => Value::Null,
    };
    let origin = Records::new(&finder).origin(&resource, &ObjectId::of(&top)).await;
    let unknown = origin
        .as_ref()
        .map_or_else(|why| format!("not known: {why}"), |_| "none: the resource no longer has it".into());
    let Origin { file, revision: changed_at, commits } = origin.unwrap_or_default();
    if let Some(format) = scope.output {
        let trace = json!({
            "object": chain[0].to_string(),
            "ownedBy": Vec::from_iter(chain[1..].iter().map(ObjectId::to_string)),
            "resource": owner.to_string(),
            "source": resource.common.source.as_ref().map(ObjectId::to_string),
            "url": source["spec"]["url"],
            "file": file,
            "changedAt": changed_at,
            "commit": commits.first(),
            "commits": commits,
            "appliedRevision": resource.status.revision(),
        });
        structured(format, &trace)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut rows = vec![("Object", Some(chain[0].to_string()))];
    rows.extend(chain[1..].iter().map(|above| ("Owned by", Some(above.to_string()))));
    rows.extend([
        ("Applied by", Some(owner.to_string())),
        ("Source", resource.common.source.as_ref().map(|id| format!("{id}  {}", text(&source, "/spec/url")))),
        ("File", Some(file.unwrap_or(unknown))),
        ("Changed at", changed_at),
    ]);
    for (index, commit) in commits.iter().enumerate() {
        let link = commit.url.as_deref().unwrap_or_default();
        rows.push((if index == 0 { "Commit" } else { "Or commit" }, Some(format!("{commit}  {link}"))));
    }
    rows.push(("Now", Some(sentence(&resource))));
    say(table(&Vec::from_iter(rows.into_iter().filter_map(|(name, text)| Some(vec![format!("{name}:"), text?])))));
    Ok(ExitCode::SUCCESS)
}
