//! The two ways to write an object: a server-side apply, or the whole object as kubectl and Helm used to send it.

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::api::ObjectId;
use crate::cluster::{ApiError, Client, Route};

/// No object has this version, and the server ignores it when it creates one. An apply with it can create an object
/// but never change one that has appeared since the plan.
const CREATE_ONLY: &str = "1";

/// Either names the version of the object that it was planned against.
pub enum Request {
    Apply(Value),
    Update(Value),
}

/// Whether the server may accept the whole object, although it has refused to apply it.
pub fn may_pass_whole(refusal: &ApiError) -> bool {
    matches!(refusal.code(), Some(422 | 500)) && refusal.failed_webhook().is_none()
}

/// For a manifest that only passes whole because of a flaw in it.
pub fn warning_for(refusal: &ApiError) -> Option<String> {
    let is_flawed = refusal.says("duplicate entries") || refusal.says("\"null\"");
    is_flawed.then(|| format!("it is sent whole, since server-side apply refuses it: {refusal}"))
}

/// A tenth of the size of the tree, which counts while many large CRDs wait for the server.
fn compact(object: Value) -> Box<RawValue> {
    to_raw_value(&object).unwrap_or_default()
}

/// A conflict means that the object exists.
pub async fn create(client: &Client, route: &Route, id: &ObjectId, mut object: Value) -> Result<Value, ApiError> {
    object["metadata"]["resourceVersion"] = CREATE_ONLY.into();
    let text = compact(object);
    match client.apply(&route.object(&id.namespace, &id.name), &text).await {
        Ok((created, _)) => Ok(created),
        // Some aggregated servers, such as Calico's, refuse any version on a new object.
        Err(refusal) if may_pass_whole(&refusal) || refusal.code() == Some(400) && refusal.says("esourceVersion") => {
            let mut object = serde_json::from_str(text.get()).unwrap_or_default();
            super::pointer::remove(&mut object, "/metadata/resourceVersion");
            client.strict().create(&route.collection(&id.namespace), &object).await
        }
        Err(refusal) => Err(refusal),
    }
}

/// A dry run of [`create`]. Returns the warnings, or `None` if the object exists.
pub async fn try_create(
    client: &Client,
    route: &Route,
    id: &ObjectId,
    object: Value,
) -> Result<Option<Vec<String>>, ApiError> {
    let object = compact(object);
    let (client, warnings) = client.dry_run().brief().noting_warnings();
    let refusal = match client.apply(&route.object(&id.namespace, &id.name), &object).await {
        Ok((_, is_new)) => return Ok(is_new.then(|| warnings.take())),
        Err(refusal) if may_pass_whole(&refusal) => refusal,
        Err(refusal) => return Err(refusal),
    };
    match client.strict().create(&route.collection(&id.namespace), &object).await {
        Ok(_) => Ok(Some(warnings.take().into_iter().chain(warning_for(&refusal)).collect())),
        Err(error) if error.is_conflict() => Ok(None),
        Err(error) => Err(error),
    }
}
