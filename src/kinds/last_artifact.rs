//! Spares a source from making the same artifact again.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Artifact, Reason};
use crate::engine::{Context, Failure};
use crate::source::FetchError;
use crate::source::tarball::Member;

/// The last artifact made, and the generation of the spec that it was made under.
#[derive(Default)]
pub struct LastArtifact(Option<(Artifact, i64)>);

impl LastArtifact {
    /// `None` unless it was made under the present spec, and is on the disk.
    pub async fn at_hand(&self, cx: &Context) -> Option<Artifact> {
        let (known, _) = self.0.as_ref().filter(|(_, generation)| *generation == cx.resource.generation)?;
        cx.artifacts().contains(&cx.cache_key, &known.digest).await.then(|| known.clone())
    }

    /// The artifact of `revision`. It is made of `files` unless it is at hand.
    pub async fn or_make(
        &mut self,
        cx: &Context,
        revision: String,
        files: impl Future<Output = Result<BTreeMap<String, Member>, FetchError>>,
    ) -> Result<Artifact, Failure> {
        if let Some(known) = self.at_hand(cx).await.filter(|known| known.revision == revision) {
            return Ok(known);
        }
        let written = cx.artifacts().write(&cx.cache_key, revision.clone(), files.await?).await;
        let (digest, size) = written.map_err(|error| {
            Failure::transient(Reason::FetchFailed, format!("could not store the artifact: {error}"))
        })?;
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let artifact = Artifact { revision, digest, size: size.cast_signed(), last_update_time: now, commit: None };
        Ok(self.0.insert((artifact, cx.resource.generation)).0.clone())
    }
}
