//! Promotion, ResourceSets and their waves. Previews are among the tests of pull requests.

mod example;
mod promotion;
mod sets;
mod waves;

use crate::support::{manifests::*, *};

const NAME: &str = "${{ inputs.name }}";

fn of_repo() -> Value {
    json!({"sourceRef": {"kind": "GitRepository", "name": "repo"}})
}

fn hash(revision: &str) -> &str {
    revision.rsplit(':').next().unwrap()
}

/// Waits until the message of `Ready` has these words.
#[track_caller]
fn says(w: &World, what: &str, words: &str) -> Value {
    w.until(what, |resource| !resource.reason().is_empty() && resource.message().contains(words))
}
