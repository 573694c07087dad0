//! Reads the objects that a reconcile rests on, such as Secrets.
//!
//! One that its watch says is unchanged comes from memory. That only ever shows that there is nothing to do: before
//! anything is written, the server is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::context::objects;
use super::topics::{Known, Site, Topic};
use super::{Context, Failure};
use crate::api::{InputKind, LocalRef, Reason};
use crate::cluster::{ApiError, Client, InputError, Inputs, Route, keys_of, text};

/// In case a watch has missed something.
const LONGEST_MEMORY: Duration = Duration::from_hours(1);

fn version_of(object: Option<&Value>) -> &str {
    object.map_or("", |object| text(object, "/metadata/resourceVersion"))
}

impl Context {
    /// Always asks the server.
    pub async fn read_object(&self, route: &Route, namespace: &str, name: &str) -> Result<Option<Value>, ApiError> {
        self.ask(&self.home.client, route, namespace, name).await
    }

    async fn ask(
        &self,
        client: &Client,
        route: &Route,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        let topic = objects(Site::default(), route, namespace, Some(name));
        self.follow(topic.clone());
        let object = client.get(&route.object(namespace, name)).await;
        // The watch is the daemon's, and a pass that it causes would tell of a change.
        if object.as_ref().is_err_and(|error| error.code() == Some(403)) {
            self.unfollow(&topic);
        }
        object
    }

    pub(super) async fn read_watched(
        &self,
        client: &Client,
        route: &Route,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        // An account may lose its right to read at any moment.
        if client.account().is_some() {
            return self.ask(client, route, namespace, name).await;
        }
        let (topics, topic) = (&self.engine.topics, objects(Site::default(), route, namespace, Some(name)));
        self.follow(topic.clone());
        if let Some(known) = topics.known(&topic).filter(|known| self.may_go_by(known))
            && let Ok(object) = serde_json::from_str::<Option<Value>>(&known.object)
        {
            self.unconfirmed.lock().entry(topic).or_insert_with(|| version_of(object.as_ref()).to_owned());
            return Ok(object);
        }
        let read_at = Instant::now();
        let mut object = self.ask(client, route, namespace, name).await?;
        object.as_mut().and_then(|object| object.pointer_mut("/metadata/managedFields")).map(Value::take);
        topics.keep(&topic, Known { object: serde_json::json!(object).to_string().into(), read_at });
        Ok(object)
    }

    fn may_go_by(&self, known: &Known) -> bool {
        self.resource.is_ready()
            && !self.is_requested()
            && known.read_at.elapsed() < LONGEST_MEMORY
            && self.dependencies_seen_at().all(|seen_at| seen_at < known.read_at)
    }

    /// Whether anything that it has taken from memory may have changed. The reconcile must then start over.
    pub(super) async fn has_stale_inputs(&self) -> bool {
        let (unconfirmed, mut is_stale) = (std::mem::take(&mut *self.unconfirmed.lock()), false);
        for (topic, version) in unconfirmed {
            let Topic::Objects { route, namespace, name: Some(name), .. } = &topic else { continue };
            let now = self.engine.cluster.client.get(&route.object(namespace, name)).await;
            if !now.is_ok_and(|now| version_of(now.as_ref()) == version) {
                self.engine.topics.fire(&topic);
                is_stale = true;
            }
        }
        is_stale
    }

    /// Those of the Secrets and ConfigMaps in the resource's own namespace that exist.
    pub async fn read_own(&self, wanted: BTreeSet<(InputKind, String)>) -> Result<Inputs, InputError> {
        let namespace = &self.resource.id.namespace;
        let read = |kind, name: String| async move {
            self.read_watched(&self.home.client, &Route::of_input(kind), namespace, &name).await
        };
        Inputs::read_with(namespace, wanted, read).await
    }

    /// The same, for those that go into what it applies.
    pub async fn read_inputs(&self, wanted: BTreeSet<(InputKind, String)>) -> Result<Inputs, Failure> {
        wanted.iter().for_each(|(kind, name)| self.note_input(*kind, name));
        Ok(self.read_own(wanted).await?)
    }

    /// The credentials in a Secret of the resource's own namespace.
    pub async fn read_keys(&self, name: &str) -> Result<BTreeMap<String, String>, Failure> {
        let namespace = &self.resource.id.namespace;
        let failed =
            |why: &str| Failure::transient(Reason::AuthenticationFailed, format!("Secret/{namespace}/{name} {why}"));
        let secret = self.read_watched(&self.home.client, &Route::of_input(InputKind::Secret), namespace, name).await;
        let secret = secret.map_err(|error| failed(&format!("could not be read: {error}")))?;
        let secret = secret.ok_or_else(|| failed("does not exist"))?;
        crate::text::decode_values(&keys_of(InputKind::Secret, &secret)).map_err(|error| failed(&error.to_string()))
    }

    /// The proxy that a `proxySecretRef` leads to.
    pub async fn read_proxy(&self, secret: Option<&LocalRef>) -> Result<Option<url::Url>, Failure> {
        let Some(LocalRef { name }) = secret else { return Ok(None) };
        let unusable = |why| {
            Failure::transient(
                Reason::AuthenticationFailed,
                format!("Secret/{}/{name} {why}", self.resource.id.namespace),
            )
        };
        crate::outbound::proxy_in(&self.read_keys(name).await?).map(Some).map_err(unusable)
    }
}
