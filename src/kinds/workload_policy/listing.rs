//! Reads the namespaces and workloads that a policy's selectors pick.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::core::{ObjectMeta, Selector, SelectorExt};

use super::refused;
use crate::api::ObjectId;
use crate::api::names::{HOME_NAMESPACE, annotation, label};
use crate::api::workload::{WorkloadKind, WorkloadPolicySpec, WorkloadRef};
use crate::cluster::Route;
use crate::engine::{Context, Failure};
use crate::workload::scaling::route_of;

/// With what is in them asleep, nothing would wake.
const SYSTEM_NAMESPACES: [&str; 2] = ["kube-system", HOME_NAMESPACE];

pub struct Selectors {
    workloads: Selector,
    namespaces: Option<Selector>,
}

impl Selectors {
    pub fn of(spec: &WorkloadPolicySpec) -> Result<Self, String> {
        let read =
            |field: &str, selector| Selector::try_from(selector).map_err(|error| format!("spec.{field}: {error}"));
        Ok(Self {
            workloads: read("selector", spec.selector.clone())?,
            namespaces: spec
                .namespace_selector
                .clone()
                .map(|selector| read("namespaceSelector", selector))
                .transpose()?,
        })
    }
}

#[derive(Default)]
pub struct Listing {
    pub namespaces: BTreeSet<String>,
    pub kinds: Vec<WorkloadKind>,
    pub picked: Vec<Picked>,
    /// All the workloads in those namespaces, picked or not, each with the value of `moorline.dev/depends-on`.
    pub present: BTreeMap<ObjectId, String>,
}

pub struct Picked {
    pub namespace: String,
    pub target: WorkloadRef,
    /// The object that would set its replicas back.
    pub controller: Option<String>,
}

fn is_picked(selector: &Selector, metadata: &ObjectMeta) -> bool {
    let none = BTreeMap::new();
    let labels = metadata.labels.as_ref().unwrap_or(&none);
    let is_ignored =
        [label::IGNORE, label::HYBERNATE_IGNORE].iter().any(|key| labels.get(*key).is_some_and(|it| it == "true"));
    !is_ignored && metadata.deletion_timestamp.is_none() && selector.matches(labels)
}

/// With `follows`, whatever changes the result wakes the policy.
pub async fn list(cx: &Context, spec: &WorkloadPolicySpec, follows: bool) -> Result<Listing, Failure> {
    let (selectors, own) = (Selectors::of(spec).map_err(Failure::invalid_spec)?, &cx.resource.id.namespace);
    let read = async |route: Route, namespace: &str| {
        if follows {
            cx.follow_labels(&route, namespace);
        }
        cx.home.client.list_metadata(&route, namespace, "").await.map_err(refused(format!("list {}", route.plural)))
    };
    let mut listing = Listing { kinds: spec.target_kinds.clone(), ..Listing::default() };
    match &selectors.namespaces {
        None if SYSTEM_NAMESPACES.contains(&own.as_str()) => {
            let message = format!("spec.namespaceSelector is missing, and no policy covers namespace {own}");
            return Err(Failure::invalid_spec(message));
        }
        None => _ = listing.namespaces.insert(own.clone()),
        Some(_) if !cx.is_trusted() => {
            let message = "spec.namespaceSelector needs a policy in moorline-system or a --trusted-namespace";
            return Err(Failure::access_denied(message));
        }
        Some(selector) => {
            let all = read(Route::of::<Namespace>(), "").await?.into_iter();
            let names = all.filter(|one| is_picked(selector, one)).filter_map(|one| one.name);
            listing.namespaces = names.filter(|name| !SYSTEM_NAMESPACES.contains(&name.as_str())).collect();
        }
    }
    let scope = if selectors.namespaces.is_some() { "" } else { own };
    for kind in WorkloadKind::ALL.into_iter().filter(|kind| spec.target_kinds.contains(kind)) {
        for one in read(route_of(kind), scope).await? {
            let Some(namespace) = one.namespace.clone().filter(|name| listing.namespaces.contains(name)) else {
                continue;
            };
            let target = WorkloadRef::new(kind, one.name.as_deref().unwrap_or_default());
            if one.deletion_timestamp.is_none() {
                let depends_on = one.annotations.as_ref().and_then(|all| all.get(annotation::DEPENDS_ON));
                listing.present.insert(target.id(&namespace), depends_on.cloned().unwrap_or_default());
            }
            if is_picked(&selectors.workloads, &one) {
                let controller = one.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
                let controller = controller.map(|owner| format!("{}/{}", owner.kind, owner.name));
                listing.picked.push(Picked { namespace, target, controller });
            }
        }
    }
    Ok(listing)
}
