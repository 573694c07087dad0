//! The identity of a Kubernetes object, or of a resource in a module.

use std::{fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::names::GROUP;

/// No API group can have this name.
const TERRAFORM: &str = "(terraform)";

/// Group, kind, namespace and name. The API version is no part of an object's identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub struct ObjectId(Arc<Parts>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Parts {
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self(Arc::new(Parts { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }))
    }

    /// The id of a moorline resource.
    pub fn resource(kind: &str, namespace: &str, name: &str) -> Self {
        Self::new(GROUP, kind, namespace, name)
    }

    /// The id of something in a module's state. Its kind is the resource's type.
    pub fn address(kind: &str, address: &str) -> Self {
        Self::new(TERRAFORM, kind, "", address)
    }

    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Self::new(group_of(text("/apiVersion")), text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        if self.namespace == namespace {
            self.clone()
        } else {
            Self::new(&self.group, &self.kind, namespace, &self.name)
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_resource(&self) -> bool {
        self.group == GROUP
    }

    pub fn is_address(&self) -> bool {
        self.group == TERRAFORM
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// How to name this resource on moorline's command line.
    pub fn cli_args(&self) -> String {
        format!("{}/{} -n {}", self.kind.to_lowercase(), self.name, self.namespace)
    }
}

impl Deref for ObjectId {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" if self.is_address() => f.write_str(&self.name),
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}
