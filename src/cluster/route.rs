//! The paths at which the API server serves objects.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::discovery::ApiResource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::crd::{KindInfo, kind_info};
use crate::api::{InputKind, ObjectId, group_of, names};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// Where the API server serves a kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub is_watchable: bool,
}

impl Route {
    fn known(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        let (api_version, kind, plural) = (api_version.into(), kind.into(), plural.into());
        Self { api_version, kind, plural, namespaced, has_status: true, is_watchable: true }
    }

    pub fn of<K: k8s_openapi::Resource<Scope: 'static>>() -> Self {
        let namespaced =
            std::any::TypeId::of::<K::Scope>() == std::any::TypeId::of::<kube::core::NamespaceResourceScope>();
        Self::known(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT, namespaced)
    }

    pub fn of_input(kind: InputKind) -> Self {
        match kind {
            InputKind::Secret => Self::of::<Secret>(),
            InputKind::ConfigMap => Self::of::<ConfigMap>(),
        }
    }

    pub fn moorline(info: &KindInfo) -> Self {
        Self::known(names::API_VERSION, info.kind, info.plural, true)
    }

    /// The path of a moorline resource, if its kind exists.
    pub fn of_resource(id: &ObjectId) -> Option<String> {
        Some(Self::moorline(kind_info(&id.kind)?).object(&id.namespace, &id.name))
    }

    pub fn base(api_version: &str) -> String {
        let parts: Vec<_> = api_version.split('/').map(|part| utf8_percent_encode(part, ESCAPED).to_string()).collect();
        format!("/{}/{}", if parts.len() == 1 { "api" } else { "apis" }, parts.join("/"))
    }

    /// With an empty namespace, across all of them.
    pub fn collection(&self, namespace: &str) -> String {
        let base = Self::base(&self.api_version);
        if self.namespaced && !namespace.is_empty() {
            format!("{base}/namespaces/{}/{}", utf8_percent_encode(namespace, ESCAPED), self.plural)
        } else {
            format!("{base}/{}", self.plural)
        }
    }

    pub fn object(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), utf8_percent_encode(name, ESCAPED))
    }

    /// In a namespace, or with `""` in all.
    pub(super) fn api<K>(&self, client: kube::Client, namespace: &str) -> kube::Api<K>
    where
        K: kube::Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        match namespace {
            "" => kube::Api::all_with(client, &self.api_resource()),
            _ => kube::Api::namespaced_with(client, namespace, &self.api_resource()),
        }
    }

    pub fn api_resource(&self) -> ApiResource {
        ApiResource {
            group: group_of(&self.api_version).to_owned(),
            version: self.api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            plural: self.plural.clone(),
        }
    }
}
