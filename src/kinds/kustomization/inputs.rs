//! The values that `postBuild` names, and the keys that `decryption` does.

use std::collections::BTreeSet;

use crate::api::{InputKind, KustomizationSpec};
use crate::cluster::{InputError, Inputs};
use crate::render::{Keys, Variables};

pub fn references(spec: &KustomizationSpec) -> BTreeSet<(InputKind, String)> {
    let values =
        spec.post_build.iter().flat_map(|post| &post.substitute_from).map(|from| (from.kind, from.name.clone()));
    let keys = spec.decryption.iter().flat_map(|with| &with.secret_ref);
    values.chain(keys.map(|secret| (InputKind::Secret, secret.name.clone()))).collect()
}

pub fn resolve(spec: &KustomizationSpec, objects: &Inputs) -> Result<(Option<Variables>, Keys), InputError> {
    let keys = match spec.decryption.as_ref().map(|with| &with.secret_ref) {
        None => Keys::None,
        Some(None) => Keys::Secret(Default::default()),
        Some(Some(secret)) => Keys::Secret(objects.keys(InputKind::Secret, &secret.name, false)?.clone()),
    };
    Ok((variables(spec, objects)?, keys))
}

/// `None` if nothing is to be substituted.
fn variables(spec: &KustomizationSpec, objects: &Inputs) -> Result<Option<Variables>, InputError> {
    let Some(post_build) = &spec.post_build else { return Ok(None) };
    let mut variables = Variables::new(spec.compatibility);
    for from in &post_build.substitute_from {
        for (name, value) in objects.keys(from.kind, &from.name, from.optional)? {
            variables.set_bytes(name, value, objects.is_secret(from.kind, &from.name, name));
        }
    }
    Ok(variables.completed_by(post_build))
}
