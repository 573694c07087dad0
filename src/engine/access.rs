//! As whom a resource acts, and in which cluster.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};

use super::connection::{connection_in, kube_config_input};
use super::topics::{Site, Topic};
use super::{Context, Engine, Failure, Resource};
use crate::api::crd::kind_info;
use crate::api::names::HOME_NAMESPACE;
use crate::api::{KubeConfig, ObjectId, Reason};
use crate::cloud::{Identities, Standing};
use crate::cluster::{ApiError, Client, Cluster, Right, Route};
use crate::ownership::{Member, Trust};
use serde_json::Value;

/// Every namespace has it, and it has no rights until someone grants them.
const FALLBACK_ACCOUNT: &str = "default";

impl Engine {
    /// The account that a resource with this `serviceAccountName` acts as, unless a parent vouches for it. `None` is
    /// the daemon itself.
    fn account_in<'a>(&'a self, namespace: &str, named: Option<&'a str>) -> Option<&'a str> {
        let is_open = self.settings.trusts_all_namespaces || self.is_trusted_namespace(namespace);
        named.or(self.settings.default_service_account.as_deref()).or((!is_open).then_some(FALLBACK_ACCOUNT))
    }

    fn is_trusted_namespace(&self, namespace: &str) -> bool {
        namespace == HOME_NAMESPACE || self.settings.trusted_namespaces.iter().any(|trusted| trusted == namespace)
    }

    /// Whether it acts as the daemon only if a parent with the daemon's rights has applied its spec.
    pub(super) fn needs_voucher(&self, namespace: &str, named: Option<&str>) -> bool {
        named.is_none() && self.settings.default_service_account.is_none() && self.account_in(namespace, None).is_some()
    }

    fn account<'a>(&'a self, resource: &'a Resource) -> Option<&'a str> {
        let (namespace, named) = (&resource.id.namespace, resource.common.service_account.as_deref());
        let is_vouched = self.needs_voucher(namespace, named)
            && resource.parent.is_some()
            && self.ownership.read().is_vouched(&resource.id, resource.essence());
        self.account_in(namespace, named).filter(|_| !is_vouched)
    }

    pub(super) fn home_of(&self, resource: &Resource) -> Cluster {
        let policy = self.policy_of(resource);
        let principal = policy.as_deref().unwrap_or(resource);
        self.cluster.acting_as(&principal.id.namespace, self.account(principal))
    }

    /// What the ownership model needs to know of a resource.
    pub(super) fn member(&self, resource: &Resource) -> Member {
        let (namespace, named) = (&resource.id.namespace, resource.common.service_account.as_deref());
        let trust = if self.is_trusted_namespace(namespace) || self.account_in(namespace, named).is_none() {
            Trust::Given
        } else if resource.parent.is_some() && self.needs_voucher(namespace, None) {
            Trust::IfVouched(resource.essence().to_owned())
        } else {
            Trust::None
        };
        resource.member(trust, self.settings.allow_cross_namespace_refs)
    }

    /// For the daemon's cluster, as the resource's account.
    pub fn client_for(&self, resource: &Resource) -> Client {
        self.home_of(resource).client
    }

    fn identities_of(&self, resource: &Resource) -> Identities {
        let (namespace, account) = (resource.id.namespace.clone(), self.account(resource));
        // A token changes nothing, so it needs no Lease.
        let daemon = self.cluster.client.within(None);
        let standing = Standing {
            is_trusted: account.is_none() || self.is_trusted_namespace(&namespace),
            client: self.cluster.acting_as(&namespace, account).client.within(None),
            account: account.map(str::to_owned),
            namespace,
            daemon,
        };
        Identities { clouds: self.settings.clouds.clone(), standing }
    }

    /// Whether a resource may be told what happens in other namespaces than its own.
    pub fn sees_all_namespaces(&self, resource: &Resource) -> bool {
        let is_unbound = self.account(resource).is_none();
        resource.id.namespace == HOME_NAMESPACE || self.settings.allow_cross_namespace_refs && is_unbound
    }

    /// Waiting for a resource shows how it stands, so in another namespace that takes the right to read it.
    pub(super) async fn may_depend(&self, resource: &Resource, on: &ObjectId) -> Result<bool, ApiError> {
        let is_open = on.namespace == resource.id.namespace || self.settings.allow_cross_namespace_refs;
        match kind_info(&on.kind).filter(|_| !is_open) {
            Some(kind) => {
                self.home_of(resource)
                    .may(Right::to("get", &Route::moorline(kind), &on.namespace).named(&on.name))
                    .await
            }
            None => Ok(true),
        }
    }
}

impl Context {
    /// Settles where the reconcile acts. What fails here is reported later, once the resource has declared its claims.
    pub(super) async fn connect(&mut self) {
        let resource = self.resource.clone();
        if let Some(named) = &resource.common.kube_config {
            match self.open(named).await {
                Ok((site, cluster)) => (self.site, self.cluster) = (site, cluster),
                Err(failure) => (self.cluster, self.unconnected) = (self.home.severed(&failure.message), Some(failure)),
            }
        }
        for id in resource.common.depends_on.iter().chain(&resource.common.stages) {
            let message = match self.engine.may_depend(&resource, id).await {
                Ok(true) => continue,
                Ok(false) => format!("to depend on {id}, its service account needs the verb get on that"),
                Err(error) => format!("could not ask whether it may depend on {id}: {error}"),
            };
            self.overreach = Some(Failure::transient(Reason::AccessDenied, message));
        }
    }

    async fn open(&self, named: &KubeConfig) -> Result<(Site, Cluster), Failure> {
        let (Resource { id, common, .. }, (kind, name)) = (&*self.resource, kube_config_input(named)?);
        let inputs = self.read_inputs([(kind, name.clone())].into()).await?;
        let connection = connection_in(&inputs, named, &self.identities()).await?;
        let remote = self.engine.remotes.open(connection).await.map_err(|why| {
            Failure::invalid_spec(format!("the kubeconfig in {} is refused: {why}", inputs.id(kind, &name)))
        })?;
        self.follow(Topic::Link(remote.cluster.place.clone()));
        // Not the default account, which is about the daemon's rights: these credentials are the resource's own.
        let cluster = remote.cluster.acting_as(&id.namespace, common.service_account.as_deref());
        Ok((Site(Some(remote)), cluster))
    }

    /// Fails if the cluster where its objects go is known to be out of reach.
    pub(super) fn check_reach(&self) -> Result<(), Failure> {
        let down = |why| {
            Failure::transient(Reason::ClusterUnreachable, format!("{} does not answer: {why}", self.cluster.place))
        };
        self.unconnected.clone().or_else(|| self.cluster.client.outage().map(down)).map_or(Ok(()), Err)
    }

    /// Whether its account or its kubeconfig has gone with its namespace, and so will never be back.
    pub(super) async fn has_lost_access(&self) -> bool {
        let (Resource { id, common, .. }, client) = (&*self.resource, &self.engine.cluster.client);
        let account = self.engine.account(&self.resource);
        let needs = account.map(|name| (Route::of::<ServiceAccount>(), name)).into_iter();
        let input = common.kube_config.as_ref().and_then(KubeConfig::input);
        for (route, name) in needs.chain(input.iter().map(|(kind, name)| (Route::of_input(*kind), name.as_str()))) {
            if let Ok(None) = client.get(&route.object(&id.namespace, name)).await {
                return self.is_namespace_terminating().await.unwrap_or(false);
            }
        }
        false
    }

    /// The resources that depend on this one, may do so, and are in no cycle with it. A change to those wakes it.
    pub async fn dependents(&self) -> Vec<Arc<Resource>> {
        let own = &self.resource.id;
        self.follow(Topic::Dependents(own.clone()));
        let (found, mut dependents) = (self.ownership().dependents(own), Vec::new());
        for other in found.iter().filter_map(|id| self.engine.registry.get(id)) {
            // Or a tenant could hold up anything by naming it.
            if other.common.source.as_ref() == Some(own) || self.engine.may_depend(&other, own).await.unwrap_or(true) {
                dependents.push(other);
            }
        }
        dependents
    }

    /// Those of its `dependsOn` that exist, if it may depend on them all. A change to those wakes it.
    pub fn dependencies(&self) -> Vec<Arc<Resource>> {
        let named = self.resource.common.depends_on.iter().filter(|_| self.overreach.is_none());
        named.filter_map(|id| self.lookup(id)).collect()
    }

    /// The account that it acts as. `None` is the daemon itself.
    pub fn account(&self) -> Option<&str> {
        self.engine.account(&self.principal)
    }

    /// The same for a child of a resource that acts as an account.
    pub fn account_in<'a>(&'a self, namespace: &str, named: Option<&'a str>) -> Option<&'a str> {
        self.engine.account_in(namespace, named)
    }

    /// Whether a child in that namespace that names no account gets the daemon's rights through this resource.
    pub fn vouches_in(&self, namespace: &str) -> bool {
        !self.home.is_bound() && self.cluster.is_home() && self.engine.needs_voucher(namespace, None)
    }

    /// The parent that has yet to say whether it vouches for this spec. Until then it is not known as whom to act.
    pub(super) fn awaited_voucher(&self) -> Option<ObjectId> {
        let Resource { id, common, parent, .. } = &*self.principal;
        if parent.is_none() || !self.engine.needs_voucher(&id.namespace, common.service_account.as_deref()) {
            return None;
        }
        let parents = self.ownership().vouching_parents(id);
        parents.iter().for_each(|(parent, _)| self.follow_claims(parent));
        parents.into_iter().find(|(_, is_open)| *is_open && self.home.is_bound()).map(|(parent, _)| parent)
    }

    /// Whether a source that it has read since the reconcile began has cost it the daemon's rights.
    pub(super) fn has_lost_voucher(&self) -> bool {
        !self.home.is_bound() && self.account().is_some()
    }

    /// Whether `other` acts as the same account in the same cluster, and so may be given this resource's secrets.
    pub fn acts_alike(&self, other: &Resource) -> bool {
        let target = |one: &Resource| one.common.kube_config.clone().map(|named| (one.id.namespace.clone(), named));
        self.engine.client_for(other).account() == self.home.client.account() && target(other) == target(&self.resource)
    }

    /// For reading the credentials of the source that it reads, as that source's account.
    pub fn source_identities(&self, source: &Resource) -> Identities {
        self.engine.identities_of(source)
    }

    pub fn identities(&self) -> Identities {
        self.engine.identities_of(&self.principal)
    }

    pub fn sees_all_namespaces(&self) -> bool {
        self.engine.sees_all_namespaces(&self.resource)
    }

    pub fn chosen_bounds(&self) -> Option<Vec<&'static str>> {
        self.engine.settings.chosen_bounds.clone()
    }

    pub fn allows_cross_namespace_refs(&self) -> bool {
        self.engine.settings.allow_cross_namespace_refs
    }

    /// The peer's resource of the same namespace and name. Few tenants may read those, so it is read with the daemon's rights.
    pub async fn read_namesake(&self, route: &Route) -> Result<Option<Value>, ApiError> {
        self.engine.cluster.client.get(&route.object(&self.resource.id.namespace, &self.resource.id.name)).await
    }

    pub async fn is_namespace_terminating(&self) -> Result<bool, ApiError> {
        let path = Route::of::<Namespace>().object("", &self.resource.id.namespace);
        Ok(self.engine.cluster.client.read(&path).await?["metadata"]["deletionTimestamp"].is_string())
    }

    /// Whether its programs may have the variables and files that the operator lends them.
    pub fn is_trusted(&self) -> bool {
        !self.home.is_bound() || self.engine.is_trusted_namespace(&self.resource.id.namespace)
    }
}
