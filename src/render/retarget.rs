//! What moves along when `targetNamespace` moves objects, as under kustomize.

use std::collections::HashSet;
use std::sync::Arc;

use super::Manifest;

/// Renames a Namespace, and points role bindings at the service accounts that moved. The objects' own namespaces are
/// set later, once it is known which kinds have one.
pub fn references(manifests: &mut [Arc<Manifest>], namespace: &str) {
    let accounts: HashSet<_> =
        manifests.iter().map(|manifest| manifest.id.clone()).filter(|id| id.is("", "ServiceAccount")).collect();
    for manifest in manifests {
        let id = manifest.id.clone();
        if id.is_namespace() {
            *manifest = manifest.edited(|object| object["metadata"]["name"] = namespace.into());
        } else if id.group == "rbac.authorization.k8s.io" && id.kind.ends_with("RoleBinding") {
            *manifest = manifest.edited(|binding| {
                for subject in binding.get_mut("subjects").and_then(|list| list.as_array_mut()).into_iter().flatten() {
                    let from = subject["namespace"].as_str().unwrap_or_default();
                    let moved = accounts.iter().any(|account| {
                        subject["name"] == account.name
                            && (from.is_empty() || account.namespace.is_empty() || from == account.namespace)
                    });
                    if subject["kind"] == "ServiceAccount" && moved {
                        subject["namespace"] = namespace.into();
                    }
                }
            });
        }
    }
}
