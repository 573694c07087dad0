//! Tells when what a chart has read with `lookup` has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::ObjectId;
use crate::api::names::manager;
use crate::cluster::{Client, SECRET_TYPE, concurrently, items, owner_of, text};
use crate::plan::DigestKey;

/// By path, a keyed digest of what was found.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Lookups(BTreeMap<String, String>);

impl Lookups {
    pub fn of(found: &BTreeMap<String, Value>, release: &ObjectId, key: &DigestKey) -> Self {
        Self(found.iter().map(|(path, found)| (path.clone(), digest(found, release, key))).collect())
    }

    /// What cannot be read now is taken to be as it was.
    pub async fn have_changed(&self, client: &Client, release: &ObjectId, key: &DigestKey) -> bool {
        let changes = concurrently(client, &self.0, |(path, then)| async move {
            client.get(path).await.is_ok_and(|now| digest(&now.unwrap_or_default(), release, key) != *then)
        });
        changes.await.contains(&true)
    }
}

fn digest(found: &Value, release: &ObjectId, key: &DigestKey) -> String {
    let objects: Vec<_> = if found["items"].is_array() { items(&found["items"]).collect() } else { vec![found] };
    let others = objects
        .into_iter()
        .filter(|object| !object.is_null() && object["type"] != SECRET_TYPE && !is_as_applied(object, release));
    // Statuses and annotations change all the time.
    let content = |object: &Value| {
        json!([
            object["metadata"]["name"],
            object["metadata"]["labels"],
            object["data"],
            object["binaryData"],
            object["spec"]
        ])
    };
    key.digest([json!(others.map(content).collect::<Vec<_>>()).to_string().as_bytes()])
}

/// The release's own writes are no news to it, and must not set off one render after another.
fn is_as_applied(object: &Value, release: &ObjectId) -> bool {
    let edits = |entry: &Value| {
        text(entry, "/manager") != manager::APPLIER
            && ["f:data", "f:stringData", "f:binaryData"].iter().any(|field| entry["fieldsV1"].get(field).is_some())
    };
    owner_of(object).as_ref() == Some(release) && !items(&object["metadata"]["managedFields"]).any(edits)
}
