//! The driver for `ExternalArtifact`.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::api::crd::{EXTERNAL_ARTIFACT, KindInfo};
use crate::api::{Artifact, ExternalArtifactSpec, Reason};
use crate::engine::{Context, Failure, SourceDriver};
use crate::process::blocking;
use crate::render::{ComposeError, compose};
use crate::source::Tree;

pub struct ExternalArtifacts;

/// The last artifact made, with the generation of the spec and the digests of the sources that it was made from.
#[derive(Default)]
pub struct State(Option<(Artifact, (i64, Vec<String>))>);

impl SourceDriver for ExternalArtifacts {
    const KIND: &'static KindInfo = &EXTERNAL_ARTIFACT;
    const WORKERS: usize = 4;
    type Spec = ExternalArtifactSpec;
    type State = State;

    async fn fetch(&self, cx: &Context, spec: &ExternalArtifactSpec, state: &mut State) -> Result<Artifact, Failure> {
        let (cache, resource) = (&cx.artifacts(), &cx.resource);
        let (mut trees, mut digests, mut followed) = (HashMap::new(), Vec::new(), None);
        for (source, id) in spec.sources.iter().zip(&resource.common.upstreams) {
            let (tree, described) = cx.artifact_of(id).await?;
            digests.push(tree.digest.clone());
            if trees.insert(source.alias.clone(), tree).is_some() {
                return Err(Failure::invalid_spec(format!("spec.sources has the alias {} twice", source.alias)));
            }
            if spec.revision.as_ref().is_some_and(|named| named.trim_start_matches('@') == source.alias) {
                followed = Some(described);
            }
        }
        if spec.revision.is_some() && followed.is_none() {
            return Err(Failure::invalid_spec("spec.revision names no alias in spec.sources"));
        }
        let inputs = (resource.generation, digests);
        if let Some((known, _)) = state.0.as_ref().filter(|(_, made_from)| *made_from == inputs)
            && cache.contains(&resource.uid, &known.digest).await
        {
            return Ok(known.clone());
        }

        let operations = spec.copy.clone();
        let composed =
            blocking(move || compose(&operations, |alias| trees.get(alias).map(|tree| &**tree as &dyn Tree)));
        let members = match composed.await {
            Ok(composition) => composition.members,
            Err(error @ ComposeError::Copy(..)) => return Err(Failure::permanent(Reason::BuildFailed, error)),
            Err(ComposeError::Tree(error)) => {
                for (id, digest) in resource.common.upstreams.iter().zip(&inputs.1) {
                    cx.fetch_anew(id, digest).await;
                }
                return Err(Failure::at_once(Reason::ArtifactFailed, format!("could not read a source: {error}")));
            }
        };
        // With the key in it, the digest is no means to guess a file. Readers know a new revision by a new digest.
        let revision = followed.as_ref().map_or("", |followed| &followed.revision);
        let origin = cx.key().digest([resource.uid.as_bytes(), revision.as_bytes()]);
        let (digest, size) = cache.write(&resource.uid, origin, members).await.map_err(|error| {
            Failure::transient(Reason::FetchFailed, format!("could not store the artifact: {error}"))
        })?;
        let (revision, commit) = followed.map_or((format!("latest@{digest}"), None), |it| (it.revision, it.commit));
        let last_update_time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let artifact = Artifact { revision, digest, size: size.cast_signed(), last_update_time, commit };
        Ok(state.0.insert((artifact, inputs)).0.clone())
    }

    /// It can be had again for as long as its files in the sources are unchanged.
    async fn fetch_again(&self, cx: &Context, spec: &ExternalArtifactSpec, _: &str) -> Result<String, Failure> {
        self.fetch(cx, spec, &mut State::default()).await.map(|artifact| artifact.digest)
    }
}
