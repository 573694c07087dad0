//! The part of an object that two versions of it are compared by.

use serde_json::Value;

use super::pointer::remove;

/// An object without what the server keeps for itself.
pub fn comparable(mut object: Value) -> Value {
    for field in ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"] {
        remove(&mut object, &format!("/metadata/{field}"));
    }
    remove(&mut object, "/status");
    remove(&mut object, "/apiVersion");
    object
}
