//! The identity of a Kubernetes object, or of a resource in a module.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::api::names::GROUP;

/// No API group can have this name.
const TERRAFORM: &str = "(terraform)";

/// Group, kind, namespace and name. The API version is no part of an object's identity.
///
/// A reconcile looks up each of its objects several times, so an id carries its hash. Equal ids share their memory.
#[derive(Clone, Deserialize)]
#[serde(from = "Parts")]
pub struct ObjectId(Arc<(Parts, u64)>);

#[derive(Debug, Hash, Deserialize, Serialize)]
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

/// Whether kube-apiserver itself serves the group. Some CRDs, such as the Gateway API's, end in `k8s.io` too.
pub fn is_built_in(group: &str) -> bool {
    const NAMED: [&str; 13] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| NAMED.contains(&name))
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Parts { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }.into()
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
        self.kind == kind && self.group == group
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

    /// Whether every object of its kind holds data, or other objects.
    pub fn contains_data(&self) -> bool {
        self.is_namespace() || self.is_crd() || self.is("", "PersistentVolume") || self.is("", "PersistentVolumeClaim")
    }

    /// How to name this resource on moorline's command line.
    pub fn cli_args(&self) -> String {
        format!("{}/{} -n {}", self.kind.to_lowercase(), self.name, self.namespace)
    }
}

impl From<Parts> for ObjectId {
    fn from(parts: Parts) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        static KNOWN: LazyLock<Mutex<HashSet<ObjectId>>> = LazyLock::new(Mutex::default);
        let hash = KEY.hash_one(&parts);
        let (new, mut known) = (Self(Arc::new((parts, hash))), KNOWN.lock());
        if let Some(same) = known.get(&new) {
            return same.clone();
        }
        if known.len() == known.capacity() {
            known.retain(|id| Arc::strong_count(&id.0) > 1);
            let in_use = known.len();
            known.reserve(in_use);
        }
        known.insert(new.clone());
        new
    }
}

/// On some processors `memcmp` is very slow for an empty string, whose pointer dangles, and groups are often empty.
fn compare(a: &str, b: &str) -> Ordering {
    if a.is_empty() || b.is_empty() { a.len().cmp(&b.len()) } else { a.cmp(b) }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.group, &other.group)
            .then_with(|| self.kind.cmp(&other.kind))
            .then_with(|| compare(&self.namespace, &other.namespace))
            .then_with(|| self.name.cmp(&other.name))
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.1 == other.0.1 && self.cmp(other).is_eq()
    }
}

impl Eq for ObjectId {}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.1);
    }
}

impl Serialize for ObjectId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.0.serialize(serializer)
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

impl Deref for ObjectId {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0.0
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_ids_share_their_memory_and_those_not_in_use_are_let_go() {
        let id = |name: &str| ObjectId::new("", "Shared", "a", name);
        let (kept, dropped) = (id("kept"), Arc::downgrade(&id("dropped").0));
        assert!((0..10_000_000).map(|index| id(&index.to_string())).any(|_| dropped.strong_count() == 0));
        assert!(Arc::ptr_eq(&kept.0, &id("kept").0));
    }
}
