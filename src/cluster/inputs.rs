//! The Secrets and ConfigMaps that a resource takes values from.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{ApiError, Client, Route};
use crate::api::names::annotation;
use crate::api::{InputKind, ObjectId};

pub type Keys = BTreeMap<String, Vec<u8>>;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("{0} could not be read: {1}")]
    Unreadable(ObjectId, ApiError),
    #[error("{0} does not exist")]
    Missing(ObjectId),
    #[error("{0} has no key {1:?}")]
    MissingKey(ObjectId, String),
}

/// The objects of one namespace that were asked for and exist.
#[derive(Clone, Default, PartialEq)]
pub struct Inputs {
    namespace: String,
    found: BTreeMap<(InputKind, String), Keys>,
    /// The names and keys of Secrets that say that those need no mask.
    public: BTreeSet<(String, String)>,
}

impl Inputs {
    pub async fn read(
        client: &Client,
        namespace: &str,
        wanted: BTreeSet<(InputKind, String)>,
    ) -> Result<Self, InputError> {
        let read =
            |kind, name: String| async move { client.get(&Route::of_input(kind).object(namespace, &name)).await };
        Self::read_with(namespace, wanted, read).await
    }

    pub async fn read_with<F: Future<Output = Result<Option<Value>, ApiError>>>(
        namespace: &str,
        wanted: BTreeSet<(InputKind, String)>,
        read: impl Fn(InputKind, String) -> F,
    ) -> Result<Self, InputError> {
        let mut inputs = Self { namespace: namespace.to_owned(), ..Self::default() };
        let reads: Vec<_> = wanted.iter().map(|(kind, name)| read(*kind, name.clone())).collect();
        let replies = futures::future::join_all(reads).await;
        for ((kind, name), reply) in wanted.into_iter().zip(replies) {
            if let Some(object) = reply.map_err(|error| InputError::Unreadable(inputs.id(kind, &name), error))? {
                inputs.insert(kind, name, &object);
            }
        }
        Ok(inputs)
    }

    pub fn insert(&mut self, kind: InputKind, name: String, object: &Value) {
        let public = object["metadata"]["annotations"][annotation::NOT_SECRET].as_str();
        let public = public.filter(|_| kind == InputKind::Secret).into_iter().flat_map(|keys| keys.split(','));
        self.public.extend(public.map(|key| (name.clone(), key.trim().to_owned())));
        self.found.insert((kind, name), keys_of(kind, object));
    }

    #[cfg(test)]
    pub fn with(mut self, kind: InputKind, name: &str, keys: &[(&str, &str)]) -> Self {
        let keys = keys.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec()));
        self.found.insert((kind, name.to_owned()), keys.collect());
        self
    }

    pub fn is_secret(&self, kind: InputKind, name: &str, key: &str) -> bool {
        kind == InputKind::Secret && !self.public.contains(&(name.to_owned(), key.to_owned()))
    }

    pub fn id(&self, kind: InputKind, name: &str) -> ObjectId {
        ObjectId::new("", &Route::of_input(kind).kind, &self.namespace, name)
    }

    /// No keys if it is missing and may be.
    pub fn keys(&self, kind: InputKind, name: &str, optional: bool) -> Result<&Keys, InputError> {
        static NONE: Keys = Keys::new();
        let found = self.found.get(&(kind, name.to_owned())).or(optional.then_some(&NONE));
        found.ok_or_else(|| InputError::Missing(self.id(kind, name)))
    }

    /// `None` if it is missing and may be.
    pub fn key(&self, kind: InputKind, name: &str, key: &str, optional: bool) -> Result<Option<&[u8]>, InputError> {
        match self.keys(kind, name, optional)?.get(key) {
            None if !optional => Err(InputError::MissingKey(self.id(kind, name), key.to_owned())),
            value => Ok(value.map(Vec::as_slice)),
        }
    }
}

pub fn keys_of(kind: InputKind, object: &Value) -> Keys {
    let entries = |field: &str| {
        let map = object[field].as_object().into_iter().flatten();
        map.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default()))
    };
    let decoded = |field| entries(field).filter_map(|(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?)));
    let plain = |field| entries(field).map(|(key, text)| (key, text.into()));
    match kind {
        InputKind::Secret => decoded("data").chain(plain("stringData")).collect(),
        InputKind::ConfigMap => plain("data").chain(decoded("binaryData")).collect(),
    }
}
