//! Tells every user of the cluster where the daemon answers. The command line sends their token there, so this is kept where
//! only those can change it who could act as the daemon anyway.

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use serde_json::json;
use url::Url;

use crate::api::names::{ADDRESS, HOME_NAMESPACE};
use crate::cluster::{ApiError, Client, Route};

const RBAC: &str = "rbac.authorization.k8s.io";

fn paths() -> [String; 3] {
    [Route::of::<ConfigMap>(), Route::of::<Role>(), Route::of::<RoleBinding>()]
        .map(|route| route.object(HOME_NAMESPACE, ADDRESS))
}

pub(super) async fn publish(client: &Client, url: &Url) -> Result<(), ApiError> {
    let (metadata, version) = (json!({"name": ADDRESS}), format!("{RBAC}/v1"));
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [ADDRESS], "verbs": ["get"]});
    let objects = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"url": url.as_str()}}),
        json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": [rule]}),
        json!({
            "apiVersion": version, "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": ADDRESS},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}],
        }),
    ];
    for (path, object) in paths().iter().zip(objects) {
        client.apply(path, &object).await?;
    }
    Ok(())
}

pub async fn find(client: &Client) -> Option<String> {
    Some(client.read(&paths()[0]).await.ok()?["data"]["url"].as_str()?.to_owned())
}

pub async fn withdraw(client: &Client) -> Result<(), ApiError> {
    for path in paths() {
        client.delete(&path, json!({})).await?;
    }
    Ok(())
}
