//! The objects that a resource manages, and their health now.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use super::Standing;
use crate::api::crd::kind_info;
use crate::api::{HealthCheckExpr, ObjectId};
use crate::cluster::health::{self, Expressions, Health};
use crate::cluster::{Client, Discovery, Store, StoreError, concurrently};
use crate::engine::Resource;
use crate::kinds::objects::sync::{DesiredSet, Inventory};
use crate::plan::Masker;
use crate::process::blocking;

/// In the order in which they want attention.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Verdict {
    Failed(String),
    Missing,
    InProgress(String),
    /// Git no longer has it, and it has yet to be deleted or handed over.
    Retired,
    Healthy,
    /// Existing is all that it has to do, or it was not looked at.
    Applied,
    /// An annotation or a hold keeps it from being applied, or it is about to be created.
    NotApplied,
    Forbidden,
}

impl Verdict {
    pub fn standing(&self) -> Standing {
        match self {
            Self::Failed(_) | Self::Missing => Standing::Failed,
            Self::InProgress(_) => Standing::Working,
            Self::Retired => Standing::Held,
            Self::Healthy | Self::Applied => Standing::Ready,
            Self::NotApplied | Self::Forbidden => Standing::Suspended,
        }
    }

    pub fn words(&self) -> (&'static str, &str) {
        match self {
            Self::Failed(why) => ("Failed", why),
            Self::Missing => ("Missing", ""),
            Self::InProgress(why) => ("Progressing", why),
            Self::Retired => ("Leaving", "the source no longer has it"),
            Self::Healthy => ("Healthy", ""),
            Self::Applied => ("Applied", ""),
            Self::NotApplied => ("Not applied", ""),
            Self::Forbidden => ("Unknown", "you may not read its health"),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub struct Item {
    pub id: ObjectId,
    /// File and line.
    pub place: Option<String>,
    pub verdict: Verdict,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    health_check_exprs: Vec<HealthCheckExpr>,
}

/// Health is read with `client`, for at most `most_reads` objects.
pub async fn contents(
    store: &Store,
    client: &Client,
    discovery: &Discovery,
    resource: &Resource,
    most_reads: usize,
) -> Result<Vec<Item>, StoreError> {
    let Spec { health_check_exprs } = resource.spec().unwrap_or_default();
    // The caller's credentials are not for that cluster.
    let most_reads = if resource.common.kube_config.is_some() { 0 } else { most_reads };
    let (mut found, mut secrets) = (Vec::new(), Vec::new());
    if kind_info(&resource.id.kind).is_some_and(|info| info.applies_objects) {
        let inventory = Inventory::load(store, &resource.uid).await?;
        secrets.extend(DesiredSet::default().secrets(&inventory));
        found.extend(inventory.ids().filter_map(|id| {
            let manifest = inventory.manifest(id)?;
            let verdict = match inventory.is_applied(id) {
                true => Verdict::Applied,
                false if inventory.is_retired(id) => Verdict::Retired,
                false => Verdict::NotApplied,
            };
            Some((
                Item { id: id.clone(), place: (!manifest.file().is_empty()).then(|| manifest.place()), verdict },
                manifest.api_version.clone(),
            ))
        }));
    }
    found.extend(resource.target().map(|id| {
        let api_version = format!("{}/v1", id.group);
        (Item { id, place: None, verdict: Verdict::Applied }, api_version)
    }));
    let expressions = blocking(move || Expressions::compile(&health_check_exprs).unwrap_or_default()).await;
    let (mut items, mut to_read, mut unserved) = (Vec::new(), Vec::new(), Vec::new());
    for (item, api_version) in found {
        let is_wanted =
            item.verdict == Verdict::Applied && to_read.len() < most_reads && !unserved.contains(&api_version);
        let route = if is_wanted { discovery.route(&api_version, &item.id.kind).await.ok().flatten() } else { None };
        unserved.extend((is_wanted && route.is_none()).then_some(api_version));
        match route.filter(|route| !health::is_trivial(route, &expressions)) {
            Some(route) => to_read.push((item, route)),
            None => items.push(item),
        }
    }
    let expressions = &expressions;
    let read = concurrently(client, to_read, |(item, route)| async move {
        let verdict = match client.get(&route.object(&item.id.namespace, &item.id.name)).await {
            Ok(Some(live)) => match health::judge(&item.id, &live, expressions) {
                Health::Current => Verdict::Healthy,
                Health::InProgress(why) => Verdict::InProgress(why),
                Health::Failed(why) => Verdict::Failed(why),
            },
            Ok(None) => Verdict::Missing,
            Err(error) if error.code() == Some(403) => Verdict::Forbidden,
            Err(error) => Verdict::InProgress(error.to_string()),
        };
        Item { verdict, ..item }
    });
    items.extend(read.await);
    mask(&mut items, secrets);
    let in_state = resource.status.inventory.iter().flat_map(|inventory| &inventory.entries);
    items.extend(in_state.map(|entry| Item {
        id: ObjectId::address(&entry.kind, &format!("{}.{}", entry.kind, entry.name)),
        place: None,
        verdict: Verdict::Applied,
    }));
    items.sort_by(|a, b| (&a.verdict, &a.id.kind, &a.id).cmp(&(&b.verdict, &b.id.kind, &b.id)));
    Ok(items)
}

/// A condition's message, or an expression's error, may quote the object.
fn mask(items: &mut [Item], secrets: Vec<Vec<u8>>) {
    let masker = LazyCell::new(|| Masker::new(secrets));
    for item in items {
        if let Verdict::Failed(why) | Verdict::InProgress(why) = &mut item.verdict {
            *why = masker.as_ref().map(|masker| masker.scrub(why)).unwrap_or_default();
        }
    }
}
