//! The values that `postBuild` names, and the keys that `decryption` does.

use std::collections::BTreeSet;

use crate::api::{InputKind, KustomizationSpec};
use crate::cloud::Standing;
use crate::cluster::{InputError, Inputs};
use crate::render::{Keys, Variables};

pub fn references(spec: &KustomizationSpec) -> BTreeSet<(InputKind, String)> {
    let values =
        spec.post_build.iter().flat_map(|post| &post.substitute_from).map(|from| (from.kind, from.name.clone()));
    let keys = spec.decryption.iter().flat_map(|with| &with.secret_ref);
    values.chain(keys.map(|secret| (InputKind::Secret, secret.name.clone()))).collect()
}

/// The service account whose cloud identity sops gets. With nothing else to go by, it is the one that the resource acts as.
pub fn sops_account<'a>(spec: &'a KustomizationSpec, standing: &'a Standing) -> Option<&'a str> {
    let with = spec.decryption.as_ref()?;
    let own = standing.account.as_deref().filter(|_| with.secret_ref.is_none() && !standing.is_trusted);
    with.service_account_name.as_deref().or(own)
}

pub fn resolve(
    spec: &KustomizationSpec,
    objects: &Inputs,
    standing: &Standing,
) -> Result<(Option<Variables>, Keys), InputError> {
    let account = sops_account(spec, standing).map(str::to_owned);
    let keys = match spec.decryption.as_ref().map(|with| &with.secret_ref) {
        None => Keys::None,
        Some(None) => Keys::Given { secret: Default::default(), account },
        Some(Some(named)) => {
            Keys::Given { secret: objects.keys(InputKind::Secret, &named.name, false)?.clone(), account }
        }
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
