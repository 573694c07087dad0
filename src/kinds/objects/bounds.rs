//! What keeps a resource that acts as an account from reaching past it by way of moorline itself.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::ServiceAccount;

use super::Objects;
use crate::api::{ObjectId, Reason};
use crate::cluster::{ApiError, Right, Route};
use crate::engine::{Context, Failure};
use crate::kinds::objects::sync::Desired;

impl Objects {
    /// Finds the objects that it wants, has not applied, and is not known to be allowed to write. A claim on those
    /// would get in the way of whoever is.
    pub(super) async fn find_wishes(&mut self, cx: &Context) {
        let (mut wishes, mut answers) = (HashSet::new(), HashMap::new());
        let wanted = self.build.iter().filter(|_| cx.cluster.is_bound()).flat_map(|build| &build.set.objects);
        let recorded = self.inventory.ids().filter(|_| cx.cluster.is_bound());
        let recorded = recorded.filter_map(|id| Some((id, &self.inventory.manifest(id)?.api_version)));
        let all: Vec<_> = wanted.map(|desired| (&desired.id, &desired.manifest.api_version)).chain(recorded).collect();
        for (id, api_version) in all.into_iter().filter(|(id, _)| !self.inventory.has_had(id)) {
            let key = (api_version, &id.kind, &id.namespace);
            let may_write = match answers.get(&key) {
                Some(known) => *known,
                None => *answers.entry(key).or_insert(may_write(cx, id, api_version).await.unwrap_or(false)),
            };
            wishes.extend((!may_write).then(|| id.clone()));
        }
        self.wishes = wishes;
    }
}

async fn may_write(cx: &Context, id: &ObjectId, api_version: &str) -> Result<bool, ApiError> {
    match cx.cluster.discovery.route_in_any_version(api_version, &id.kind).await? {
        Some(route) => cx.cluster.may(Right::to("patch", &route, &id.namespace)).await,
        None => Ok(false),
    }
}

/// Fails if a child would act as anyone whom the parent's account may not impersonate.
pub async fn check_children(cx: &Context, children: Vec<&Desired>) -> Result<(), Failure> {
    let named = |child: &Desired| child.manifest.value()["spec"]["serviceAccountName"].as_str().map(str::to_owned);
    let children = children.into_iter().filter(|_| cx.home.is_bound());
    check_accounts(cx, children.map(|child| (child, named(child))).collect()).await
}

/// The same, given the `serviceAccountName` of each.
pub async fn check_accounts(cx: &Context, children: Vec<(&Desired, Option<String>)>) -> Result<(), Failure> {
    let parent = &cx.resource;
    let Some(own) = cx.account().filter(|_| cx.cluster.is_home()) else {
        return Ok(());
    };

    for (Desired { id, manifest }, named) in children {
        let (right, whom) = match cx.account_in(&id.namespace, named.as_deref()) {
            Some(account) if account == own && id.namespace == parent.id.namespace => continue,
            Some(account) => (
                Right::to("impersonate", &Route::of::<ServiceAccount>(), &id.namespace).named(account),
                format!("ServiceAccount/{}/{account}", id.namespace),
            ),
            None => (Right { verb: "impersonate", resource: "users".into(), ..Right::default() }, "the daemon".into()),
        };
        let why = match cx.cluster.may(right).await {
            Ok(true) => continue,
            Ok(false) => format!("which {own} may not impersonate; change its spec.serviceAccountName, or grant that"),
            Err(error) => format!("and whether {own} may impersonate that is not known: {error}"),
        };
        return Err(Failure::transient(
            Reason::AccessDenied,
            format!("{id} ({}) would act as {whom}, {why}", manifest.place()),
        ));
    }
    Ok(())
}
