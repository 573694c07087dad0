//! A Kustomization's plan for a change that is not committed.

use std::collections::BTreeSet;

use super::{inputs, rules};
use crate::api::{Allowance, InputKind, KustomizationSpec};
use crate::cloud::Identities;
use crate::engine::{Failure, Resource};
use crate::kinds::objects::{Objects, Peers, Preview};
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::ownership::Claims;
use crate::process::blocking;
use crate::render::{ErrorKind, Keys, Problem, Recipe, Renderer};

pub fn references(resource: &Resource, with_keys: bool) -> Result<BTreeSet<(InputKind, String)>, Failure> {
    let mut spec: KustomizationSpec = resource.spec()?;
    spec.decryption.take_if(|_| !with_keys);
    Ok(inputs::references(&spec))
}

/// Returns the files that were skipped.
pub async fn render(subject: &Subject, material: &Material, objects: &mut Objects) -> Result<Vec<Problem>, Unplanned> {
    let (access, mut spec) = (&subject.access, subject.resource.spec::<KustomizationSpec>()?);
    let is_withheld = spec.decryption.take_if(|_| !access.allows(Allowance::Sops)).is_some();
    let named = |spec: &KustomizationSpec| spec.decryption.as_ref()?.service_account_name.clone();
    let live = subject.live.as_ref().and_then(|live| named(&live.spec().ok()?));
    if named(&spec).is_some_and(|account| Some(account) != live) {
        return Err(Unplanned::skipped("it decrypts as a service account that the live resource does not name"));
    }
    let Identities { standing, .. } = &access.identities;
    let (variables, keys) = inputs::resolve(&spec, &material.inputs, standing)?;
    let grant = inputs::sops_account(&spec, standing).map(|account| access.identities.grant(account));
    let mut renderer = Renderer::default();
    renderer.supply(variables, if is_withheld { Keys::Withheld } else { keys });

    let (recipe, tree, access) = (Recipe::of(&spec), material.tree.clone(), access.clone());
    let rendered = blocking(move || {
        let unreadable = |error| Unplanned::failed(format!("could not read the files: {error}"));
        if access.sandbox.allows_remote_bases && recipe.reads(&*tree).map_err(unreadable)?.is_remote {
            access.require(Allowance::RemoteBases, "fetch a remote base")?;
        }
        renderer.render(&*tree, &recipe, &access.sandbox.granting(grant)).map_err(unreadable)
    });
    let rendered = rendered.await?;
    if is_withheld && rendered.error_kind == ErrorKind::Keys {
        return Err(Unplanned::not_allowed(Allowance::Sops, "decrypt a file"));
    }
    objects.propose(subject, spec.target_namespace.as_deref(), rendered).await
}

pub fn claims(resource: &Resource, objects: &Objects) -> Result<Claims, Failure> {
    Ok(objects.proposed_claims(resource, rules(&resource.spec()?)))
}

pub async fn plan(subject: &Subject, objects: &mut Objects, peers: &Peers) -> Result<Preview, Unplanned> {
    objects.preview(subject, rules(&subject.resource.spec()?), peers).await
}
