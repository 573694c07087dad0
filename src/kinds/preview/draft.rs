//! A resource's desired state under a change, whatever its kind.

use std::collections::BTreeSet;

use crate::api::crd::{HELM_RELEASE, KUSTOMIZATION, RESOURCE_SET, TERRAFORM};
use crate::api::{InputKind, TerraformSpec};
use crate::engine::{Failure, Resource};
use crate::kinds::helm_release::preview::Release;
use crate::kinds::helm_release::{self, ShownRender};
use crate::kinds::objects::{Objects, Peers, Preview};
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::kinds::terraform::preview::Module;
use crate::kinds::{kustomization, resource_set};
use crate::ownership::Claims;
use crate::render::Problem;
use crate::terraform;

/// The kinds that are made from a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Kustomization,
    Set,
    Release,
    Module,
}

pub enum Draft {
    Kustomization(Box<Objects>),
    Set(Box<Objects>),
    Release(Box<Objects>, Box<Release>),
    Module(Box<Module>),
}

impl Kind {
    pub fn of(resource: &Resource) -> Option<Self> {
        let kinds = [
            (KUSTOMIZATION.kind, Self::Kustomization),
            (RESOURCE_SET.kind, Self::Set),
            (HELM_RELEASE.kind, Self::Release),
            (TERRAFORM.kind, Self::Module),
        ];
        kinds.into_iter().find(|(name, _)| *name == resource.id.kind).map(|(_, kind)| kind)
    }

    /// The Secrets and ConfigMaps that it reads. `with_keys` adds those that decrypt.
    pub fn references(self, resource: &Resource, with_keys: bool) -> Result<BTreeSet<(InputKind, String)>, Failure> {
        match self {
            Self::Kustomization => kustomization::preview::references(resource, with_keys),
            Self::Set => Ok(BTreeSet::new()),
            Self::Release => helm_release::preview::references(resource),
            Self::Module => Ok(terraform::references(&resource.spec::<TerraformSpec>()?)),
        }
    }

    pub fn claims(self, resource: &Resource, objects: &Objects) -> Result<Claims, Failure> {
        match self {
            Self::Kustomization => kustomization::preview::claims(resource, objects),
            Self::Set => resource_set::preview::claims(resource, objects),
            Self::Release => helm_release::preview::claims(resource, objects),
            Self::Module => Ok(Claims::default()),
        }
    }

    /// Also returns what was left out.
    pub async fn render(self, subject: &Subject, material: &Material) -> Result<(Draft, Vec<Problem>), Unplanned> {
        if self == Self::Module {
            return Ok((Draft::Module(Module::render(subject, material).await?.into()), Vec::new()));
        }
        let mut objects = Box::new(Objects::of_subject(subject).await?);
        if self == Self::Kustomization {
            let skipped = kustomization::preview::render(subject, material, &mut objects).await?;
            return Ok((Draft::Kustomization(objects), skipped));
        }
        if self == Self::Set {
            let skipped = resource_set::preview::render(subject, material, &mut objects).await?;
            return Ok((Draft::Set(objects), skipped));
        }
        let (release, skipped) = Box::pin(Release::render(subject, material, &mut objects)).await?;
        Ok((Draft::Release(objects, release.into()), skipped))
    }

    pub async fn tear_down(self, subject: &Subject) -> Result<Draft, Unplanned> {
        let objects = async || Objects::of_subject(subject).await.map(Box::new);
        Ok(match self {
            Self::Kustomization => Draft::Kustomization(objects().await?),
            Self::Set => Draft::Set(objects().await?),
            Self::Release => Draft::Release(objects().await?, Release::uninstall(subject).await?.into()),
            Self::Module => Draft::Module(Module::destroy(subject).await?.into()),
        })
    }
}

impl Draft {
    pub fn objects(&self) -> Option<&Objects> {
        match self {
            Self::Kustomization(objects) | Self::Set(objects) | Self::Release(objects, _) => Some(objects),
            Self::Module(_) => None,
        }
    }

    /// Whether it is what the resource has applied.
    pub fn is_applied(&self) -> bool {
        match self {
            Self::Kustomization(objects) | Self::Set(objects) => {
                objects.unapplied().next().is_none() && !objects.changes_hands()
            }
            Self::Release(_, release) => !release.is_due(),
            Self::Module(module) => module.is_applied(),
        }
    }

    pub fn take_render(&mut self) -> Option<ShownRender> {
        if let Self::Release(_, release) = self { release.render.take() } else { None }
    }

    pub async fn plan(&mut self, subject: &Subject, peers: &Peers) -> Result<Preview, Unplanned> {
        match self {
            Self::Kustomization(objects) => Box::pin(kustomization::preview::plan(subject, objects, peers)).await,
            Self::Set(objects) => Box::pin(resource_set::preview::plan(subject, objects, peers)).await,
            Self::Release(objects, release) => Box::pin(release.plan(subject, objects, peers)).await,
            Self::Module(module) => Box::pin(module.plan(subject)).await,
        }
    }
}
