//! `sleep` and `wake`.

use std::collections::HashSet;

use clap::Args;
use jiff::Timestamp;
use kube::api::ListParams;
use serde_json::json;

use super::Result;
use super::locate::{Finder, Scope, explain, parse_kind};
use super::steer::{Results, patch_with_comment, short_comment};
use crate::api::ObjectId;
use crate::api::crd::{MANAGED_WORKLOAD, WORKLOAD_POLICY};
use crate::api::workload::{WorkloadKind, WorkloadRef};
use crate::cluster::Client;
use crate::engine::Resource;
use crate::insight::made_by;
use crate::kinds::{Bidding, bid, in_order_of_sleep};
use crate::plan::list;
use crate::workload::scaling::route_of;

#[derive(Args)]
pub struct Flags {
    /// A ManagedWorkload, its workload such as web or deploy/web, or all of a policy such as wp/nights
    #[arg(required_unless_present_any = ["all", "selector"], conflicts_with_all = ["all", "selector"])]
    name: Option<String>,
    /// All managed workloads in the namespace
    #[arg(long)]
    all: bool,
    /// Those that this label selector picks, by the workload's labels or its ManagedWorkload's
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT", value_parser = short_comment)]
    comment: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

pub async fn run(flags: &Flags, bidding: Bidding) -> Result {
    let (finder, output) = (flags.scope.place.connect().await?, flags.scope.output);
    let found = match (&flags.name, &flags.selector) {
        (Some(name), _) => named(&finder, name).await?,
        (None, Some(selector)) => selected(&finder, selector).await?,
        (None, None) => all(&finder).await?,
    };
    if found.is_empty() {
        return Err(
            format!("no such managed workload is in {}; see `moorline get mw -A`, and `moorline why` for what a policy leaves out", finder.describe_scope()).into()
        );
    }
    let (is_one, comment) = (flags.name.is_some() && found.len() == 1, flags.comment.as_deref().unwrap_or_default());
    let act = async |client: &Client, resource: &Resource| {
        let (annotations, sentence) = bid(resource, bidding, Timestamp::now())?;
        Ok((patch_with_comment(client, resource, bidding.control(), comment, annotations, json!({})).await?, sentence))
    };
    let mut results = Results::default();
    for group in in_order_of_sleep(found) {
        results.gather(&finder.client, &group, output, act).await;
    }
    results.end(output, is_one)
}

async fn all(finder: &Finder) -> Result<Vec<Resource>> {
    Ok(finder.all(&MANAGED_WORKLOAD).await?.iter().map(Resource::read).collect())
}

async fn named(finder: &Finder, word: &str) -> Result<Vec<Resource>> {
    let (kind, name) = word.split_once('/').map_or((None, word), |(kind, name)| (Some(kind), name));
    let kinds = match kind.map(|kind| (workload_kind(kind), parse_kind(kind).map(|info| info.kind))) {
        None => match finder.one(&format!("{}/{name}", MANAGED_WORKLOAD.short_name)).await {
            Ok(object) => return Ok(vec![Resource::read(&object)]),
            Err(_) => WorkloadKind::ALL.into(),
        },
        Some((Some(kind), _)) => vec![kind],
        Some((_, Ok(kind))) if kind == MANAGED_WORKLOAD.kind => {
            return Ok(vec![Resource::read(&finder.one(word).await?)]);
        }
        Some((_, Ok(kind))) if kind == WORKLOAD_POLICY.kind => {
            return made_by(&finder.client, &Resource::read(&finder.one(word).await?)).await.map_err(explain);
        }
        Some(_) => return Err("only a ManagedWorkload, its workload or a WorkloadPolicy can sleep or be woken".into()),
    };
    let mut found = all(finder).await?;
    found.retain(|one| {
        one.common.target.as_ref().is_some_and(|target| target.name == name && kinds.contains(&target.kind))
    });
    if found.len() > 1 {
        return Err(format!("{word} could mean {}; name one", list(found.iter().map(|one| &one.id), " or ")).into());
    }
    Ok(found)
}

/// As kubectl takes it.
fn workload_kind(word: &str) -> Option<WorkloadKind> {
    match word.to_lowercase().split('.').next()? {
        "deploy" | "deployment" | "deployments" => Some(WorkloadKind::Deployment),
        "sts" | "statefulset" | "statefulsets" => Some(WorkloadKind::StatefulSet),
        "cj" | "cronjob" | "cronjobs" => Some(WorkloadKind::CronJob),
        _ => None,
    }
}

async fn selected(finder: &Finder, selector: &str) -> Result<Vec<Resource>> {
    let (mut found, mut picked) = (all(finder).await?, HashSet::new());
    let params = ListParams::default().labels(selector);
    picked.extend(finder.list(&MANAGED_WORKLOAD, &params).await?.iter().map(ObjectId::of));
    for namespace in
        finder.namespaces.iter().filter(|it| found.iter().any(|one| it.is_empty() || one.id.namespace == **it))
    {
        for kind in WorkloadKind::ALL {
            for one in finder.client.list_metadata(&route_of(kind), namespace, selector).await.map_err(explain)? {
                picked.insert(
                    WorkloadRef::new(kind, &one.name.unwrap_or_default()).id(&one.namespace.unwrap_or_default()),
                );
            }
        }
    }
    found.retain(|one| picked.contains(&one.id) || one.target().is_some_and(|target| picked.contains(&target)));
    Ok(found)
}
