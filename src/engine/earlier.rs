//! Revisions that a source has moved on from, and that a resource still applies.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::{Context, Failure, Reconciler, Resource};
use crate::api::{Reason, Version};
use crate::source::{Artifact, Cache};

/// For this long, all readers get the same failure, and do not each wait for the remote.
const REMEMBER_FAILURE: Duration = Duration::from_secs(10);

/// By the source's UID.
#[derive(Default)]
pub struct Earlier(Mutex<HashMap<String, Arc<Revisions>>>);

#[derive(Default)]
struct Revisions {
    /// An artifact stays readable for as long as a reader has it open, so no file is kept.
    open: Mutex<HashMap<Key, Weak<Artifact>>>,
    /// Held during a fetch.
    failures: tokio::sync::Mutex<HashMap<Key, (Instant, Failure)>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    generation: i64,
    revision: String,
}

impl Key {
    fn of(source: &Resource, version: &Version) -> Self {
        Self { generation: source.generation, revision: version.id().to_owned() }
    }
}

impl Earlier {
    fn of(&self, source: &Resource) -> Arc<Revisions> {
        self.0.lock().entry(source.uid.clone()).or_default().clone()
    }

    /// Notes the latest artifact, so that a reader which stays at it need not fetch it again.
    pub fn keep(&self, source: &Resource, version: &Version, artifact: &Arc<Artifact>) {
        let revisions = self.of(source);
        let mut open = revisions.open.lock();
        open.retain(|_, artifact| artifact.strong_count() > 0);
        open.insert(Key::of(source, version), Arc::downgrade(artifact));
    }

    pub fn forget(&self, source_uid: &str) {
        self.0.lock().remove(source_uid);
    }
}

impl Context {
    /// For a fetch with the source's own credentials, beside those that it makes itself.
    fn of_source(&self, source: &Arc<Resource>) -> Result<(&dyn Reconciler, Self), Failure> {
        let kind = self.engine.kinds.iter().find(|kind| kind.reconciler.kind().kind == source.id.kind);
        let kind = kind.ok_or_else(|| Failure::invalid_spec("spec.sourceRef names no source"))?;
        let mut cx = Self::new(self.engine.clone(), source.clone());
        cx.cache_key = Cache::key_for_earlier(&source.uid);
        Ok((&*kind.reconciler, cx))
    }

    pub(super) async fn earlier_artifact(
        &self,
        source: &Arc<Resource>,
        version: &Version,
    ) -> Result<Arc<Artifact>, Failure> {
        let (revisions, key) = (self.engine.earlier.of(source), Key::of(source, version));
        if source.status.reason() == Reason::VerificationFailed {
            // A key may have been taken out, so each revision is verified again.
            revisions.open.lock().clear();
        }
        let at_hand = || revisions.open.lock().get(&key).and_then(Weak::upgrade);
        if let Some(artifact) = at_hand() {
            return Ok(artifact);
        }
        let mut failures = revisions.failures.lock().await;
        if let Some(artifact) = at_hand() {
            return Ok(artifact);
        }
        failures.retain(|_, (at, _)| at.elapsed() < REMEMBER_FAILURE && !self.is_requested());
        if let Some((_, failure)) = failures.get(&key) {
            return Err(failure.clone());
        }
        let fetched = self.fetch_earlier(source, &version.revision).await;
        match &fetched {
            Ok(artifact) => self.engine.earlier.keep(source, version, artifact),
            Err(failure) => _ = failures.insert(key, (Instant::now(), failure.clone())),
        }
        fetched
    }

    /// Fails unless its source would accept that revision now, if the source asks for signatures.
    pub async fn verify_earlier(&self, revision: &str) -> Result<(), Failure> {
        let source = self.resource.common.source.as_ref().and_then(|id| self.lookup(id));
        let verifies = |source: &Arc<Resource>| source.spec::<Value>().is_ok_and(|spec| spec["verify"].is_object());
        let Some(source) = source.filter(verifies) else { return Ok(()) };
        let revisions = self.engine.earlier.of(&source);
        let _alone = revisions.failures.lock().await;
        self.fetch_earlier(&source, revision).await.map(drop)
    }

    async fn fetch_earlier(&self, source: &Arc<Resource>, revision: &str) -> Result<Arc<Artifact>, Failure> {
        let ((kind, cx), cache) = (self.of_source(source)?, &self.engine.artifacts);
        let digest = kind.fetch_again(&cx, revision).await?;
        let opened = cache.open(&cx.cache_key, &digest).await;
        cache.discard(&cx.cache_key, &digest).await;
        cache.collect(&cx.cache_key, &[]).await;
        let artifact = opened.map_err(|error| Failure::transient(Reason::ArtifactFailed, error))?;
        artifact.ok_or_else(|| Failure::transient(Reason::ArtifactFailed, "its artifact is gone"))
    }

    /// See [`super::SourceDriver::find_earlier`].
    pub(super) async fn find_earlier(&self, source: &Arc<Resource>, from: &str, word: &str) -> Result<String, Failure> {
        let (revisions, (kind, cx)) = (self.engine.earlier.of(source), self.of_source(source)?);
        let _alone = revisions.failures.lock().await;
        kind.find_earlier(&cx, from, word).await
    }
}
