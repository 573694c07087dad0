//! Documents of any size, kept as gzipped JSON in Secrets in the daemon's namespace.
//!
//! A large one can be *amended*: it lies wholly in the further parts, and the head holds a second, small document that says what has
//! changed since. A change then costs one small write.

use std::collections::HashSet;
use std::io::BufWriter;

use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use kube::runtime::watcher::{Config, Event};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::parts::{self, Chunks, Head, gunzip};
use super::{Client, Metadata, Patch, Route, follow};
use crate::api::ObjectId;
use crate::api::names::{HOME_NAMESPACE, annotation};
use crate::plan::DigestKey;
use crate::process::blocking;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Map;
use std::sync::Arc;

const FORMAT: &str = "1";
pub(super) const OWNER_LABEL: &str = "moorline.dev/state-of";
/// `KIND/NAMESPACE/NAME`. By this a resource finds its documents again when it has a new UID.
pub(super) const RESOURCE_ANNOTATION: &str = "moorline.dev/resource";
/// The fingerprint of the key that the document's digests were made with.
pub(super) const KEY_ANNOTATION: &str = "moorline.dev/key";
pub(super) const WRITTEN_ANNOTATION: &str = "moorline.dev/written-at";
/// Stands for a UID in the labels of the copies of keys.
pub(super) const KEYS: &str = "keys";
pub const SECRET_TYPE: &str = "moorline.dev/state";
/// Compressed sizes: from which a document is laid out for amendments, and up to which one is taken.
const AMENDABLE_FROM: usize = 128 << 10;
const LARGEST_AMENDMENT: usize = 256 << 10;
pub(super) const KEY_SECRET: &str = "moorline-digest-key";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Api(#[from] parts::Error),
    #[error("Secret {HOME_NAMESPACE}/{0} was written by a newer moorline, and is left as it is; upgrade this one")]
    Newer(String),
    #[error("Secret {HOME_NAMESPACE}/{0} is damaged; restore it, or delete it to start afresh")]
    Damaged(String),
}

/// A document's place, and what was last read from it or written to it.
pub struct Slot {
    name: String,
    owner_uid: String,
    head: Head,
    is_amendable: bool,
}

impl Slot {
    fn new(document: &str, owner_uid: &str) -> Self {
        let name = format!("{document}-{owner_uid}");
        Self { name, owner_uid: owner_uid.to_owned(), head: Head::default(), is_amendable: false }
    }

    pub fn is_amendable(&self) -> bool {
        self.is_amendable
    }

    async fn pack<T: Serialize + Send + 'static>(&self, value: T) -> Result<Vec<u8>, StoreError> {
        let packed = blocking(move || {
            let mut gzip = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
            serde_json::to_writer(&mut gzip, &value)?;
            gzip.into_inner()?.finish()
        });
        packed.await.map_err(|_| StoreError::Damaged(self.name.clone()))
    }
}

#[derive(Clone)]
pub struct Store {
    chunks: Chunks,
    /// The annotations that say whose the documents are.
    stamp: Arc<Mutex<Map<String, Value>>>,
}

impl Store {
    pub fn new(client: Client) -> Self {
        Self { chunks: Chunks { client, namespace: HOME_NAMESPACE.to_owned(), key: "content" }, stamp: Arc::default() }
    }

    /// A store that marks what it writes as this resource's.
    pub fn of(&self, resource: &ObjectId) -> Self {
        let stamp = Map::from_iter([(RESOURCE_ANNOTATION.to_owned(), resource.to_string().into())]);
        Self { chunks: self.chunks.clone(), stamp: Arc::new(stamp.into()) }
    }

    /// From now on it says that its documents' digests were made with this key.
    pub fn note_key(&self, key: &DigestKey) {
        self.stamp.lock().insert(KEY_ANNOTATION.to_owned(), key.fingerprint().into());
    }

    fn template(&self, slot: &Slot) -> Value {
        let mut secret = secret(&slot.name, Some(&slot.owner_uid));
        if let Some(annotations) = secret["metadata"]["annotations"].as_object_mut() {
            annotations.extend(self.stamp.lock().clone());
            annotations.insert(WRITTEN_ANNOTATION.to_owned(), format!("{:.0}", Timestamp::now()).into());
        }
        secret
    }

    pub async fn load<T>(&self, document: &str, owner_uid: &str) -> Result<(Slot, Option<T>), StoreError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        self.load_unless(false, document, owner_uid).await
    }

    /// As [`Self::load`], but without a request if `is_new` says that the owner can have nothing stored. Were that wrong, the first
    /// write would fail.
    pub async fn load_unless<T>(
        &self,
        is_new: bool,
        document: &str,
        owner_uid: &str,
    ) -> Result<(Slot, Option<T>), StoreError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let (slot, mut layers) = self.load_layers(is_new, document, owner_uid).await?;
        Ok((slot, layers.pop()))
    }

    /// The amendment, if there is one, and then the document.
    pub async fn load_layers<T>(
        &self,
        is_new: bool,
        document: &str,
        owner_uid: &str,
    ) -> Result<(Slot, Vec<T>), StoreError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        if is_new {
            return Ok((Slot::new(document, owner_uid), Vec::new()));
        }
        let mut seen = None;
        let (mut slot, head, packed) = loop {
            let (slot, head) = self.open(document, owner_uid).await?;
            let Some(head) = head else { return Ok((slot, Vec::new())) };
            let packed = self.chunks.read(&head).await?;
            // A part is missing for a moment while its writer swaps the head.
            if packed.is_some() || seen == slot.head.version {
                break (slot, head, packed);
            }
            seen = slot.head.version;
        };
        let layers = blocking(move || {
            let json = gunzip(&packed?, u64::MAX).ok()?;
            serde_json::Deserializer::from_slice(&json).into_iter().collect::<Result<Vec<T>, _>>().ok()
        });
        let layers = layers.await.filter(|layers| matches!(layers.len(), 1 | 2));
        let layers = layers.ok_or_else(|| StoreError::Damaged(slot.name.clone()))?;
        slot.is_amendable = layers.len() == 2 || head["data"][self.chunks.key] == "";
        Ok((slot, layers))
    }

    /// Fails if anyone else has written the document since `slot` last saw it.
    pub async fn save<T: Serialize + Send + 'static>(&self, slot: &mut Slot, value: T) -> Result<(), StoreError> {
        let (packed, secret) = (slot.pack(value).await?, self.template(slot));
        Ok(self.chunks.write(&mut slot.head, secret.clone(), &secret, &packed).await?)
    }

    /// The same, so that it can be amended if it is large.
    pub async fn save_amendable<T>(&self, slot: &mut Slot, value: T) -> Result<(), StoreError>
    where
        T: Serialize + Send + 'static,
    {
        let (packed, secret) = (slot.pack(value).await?, self.template(slot));
        let is_large = packed.len() >= AMENDABLE_FROM;
        // After an error it is not known which document the head names.
        slot.is_amendable = false;
        let split = packed.split_at(if is_large { 0 } else { packed.len() });
        self.chunks.write_split(&mut slot.head, secret.clone(), &secret, split).await?;
        slot.is_amendable = is_large;
        Ok(())
    }

    /// Replaces the amendment. Returns false, and writes nothing, if the document must be saved whole instead.
    pub async fn amend<T: Serialize + Send + 'static>(&self, slot: &mut Slot, value: T) -> Result<bool, StoreError> {
        let (packed, secret) = (slot.pack(value).await?, self.template(slot));
        let fits = slot.is_amendable && packed.len() <= LARGEST_AMENDMENT;
        if fits {
            self.chunks.write_front(&mut slot.head, secret, &packed).await?;
        }
        Ok(fits)
    }

    /// For a document that is seldom read, and so has no slot in memory.
    pub async fn overwrite<T>(&self, document: &str, owner_uid: &str, value: T) -> Result<(), StoreError>
    where
        T: Serialize + Send + 'static,
    {
        self.save(&mut self.open(document, owner_uid).await?.0, value).await
    }

    pub async fn remove(&self, slot: &mut Slot) -> Result<(), StoreError> {
        Ok(self.chunks.remove(&slot.name, &mut slot.head).await?)
    }

    /// Calls `changed` with each of an owner's documents, now and whenever it is written. It does not return.
    pub async fn follow(&self, owner_uid: &str, changed: impl Fn(&str)) {
        let (config, suffix) =
            (Config::default().labels(&format!("{OWNER_LABEL}={owner_uid}")), format!("-{owner_uid}"));
        follow::<Metadata>(&self.chunks.client, &Route::of::<Secret>(), HOME_NAMESPACE, config, |event| {
            if let Some(Event::Apply(secret) | Event::InitApply(secret)) = event {
                secret.name_any().strip_suffix(&suffix).map(&changed);
            }
        })
        .await;
    }

    /// Copies a document to another owner, and replaces that one's own.
    pub async fn copy(&self, document: &str, from: &str, to: &str) -> Result<(), StoreError> {
        let (source, head) = self.open(document, from).await?;
        let damaged = || StoreError::Damaged(source.name.clone());
        let head = head.ok_or_else(damaged)?;
        let bytes = self.chunks.read(&head).await?.ok_or_else(damaged)?;
        let in_head = self.chunks.content(&head).ok_or_else(damaged)?.len();
        let mut slot = self.open(document, to).await?.0;
        let secret = self.template(&slot);
        Ok(self.chunks.write_split(&mut slot.head, secret.clone(), &secret, bytes.split_at(in_head)).await?)
    }

    pub async fn delete(&self, document: &str, owner_uid: &str) -> Result<(), StoreError> {
        self.remove(&mut self.open(document, owner_uid).await?.0).await
    }

    /// Marks a document that does not say whose it is. Returns the Secret's metadata.
    pub async fn stamp(&self, document: &str, owner_uid: &str) -> Result<Value, StoreError> {
        let name = Slot::new(document, owner_uid).name;
        let patch = json!({"metadata": {"annotations": *self.stamp.lock()}});
        let path = Route::of::<Secret>().object(HOME_NAMESPACE, &name);
        let patched = self.chunks.client.patch(&path, Patch::Merge, &patch).await;
        Ok(patched.map_err(self.chunks.failed("write", &name))?["metadata"].take())
    }

    /// Removes everything stored for one UID. Heads go before their parts, so that what is left can still be read.
    pub async fn purge(&self, owner_uid: &str) -> Result<(), StoreError> {
        let mut names: Vec<_> = self.list(&format!("{OWNER_LABEL}={owner_uid}")).await?.map(|(name, _)| name).collect();
        // With its inventory gone, a teardown that is begun again has nothing to ask approval for.
        names.sort_by_key(|name| (!name.ends_with(owner_uid), name.starts_with("plan-"), name.clone()));
        Ok(self.chunks.delete_all(&names).await?)
    }

    /// The UIDs of the resources that have something stored.
    pub async fn owners(&self) -> Result<HashSet<String>, StoreError> {
        Ok(self.list(OWNER_LABEL).await?.map(|(_, owner)| owner).collect())
    }

    /// Made on first use. It lives in the cluster so that plan ids survive the loss of the disk.
    pub async fn digest_key(&self) -> Result<DigestKey, StoreError> {
        let bytes = self.keep_key(KEY_SECRET, None, rand::random()).await?;
        // A restore does not overwrite the key that a new daemon has made. It does bring back this copy.
        let key = DigestKey::new(&bytes);
        self.keep_key(&format!("{KEY_SECRET}-{}", key.fingerprint()), Some(KEYS), bytes).await?;
        Ok(key)
    }

    pub async fn key_by_fingerprint(&self, fingerprint: &str) -> Result<DigestKey, StoreError> {
        let name = format!("{KEY_SECRET}-{fingerprint}");
        let stored = self.read_key(&name).await?;
        Ok(DigestKey::new(&stored.ok_or(StoreError::Damaged(name))?))
    }

    /// The key that a document's digests were made with.
    pub async fn key_of(&self, document: &str, owner_uid: &str) -> Result<DigestKey, StoreError> {
        let head = self.open(document, owner_uid).await?.1.unwrap_or_default();
        let current = DigestKey::new(&self.keep_key(KEY_SECRET, None, rand::random()).await?);
        match head["metadata"]["annotations"][KEY_ANNOTATION].as_str() {
            Some(fingerprint) if fingerprint != current.fingerprint() => self.key_by_fingerprint(fingerprint).await,
            _ => Ok(current),
        }
    }

    /// Returns the stored key, which is `new` if there was none.
    async fn keep_key(&self, name: &str, owner: Option<&str>, new: [u8; 64]) -> Result<[u8; 64], StoreError> {
        loop {
            if let Some(stored) = self.read_key(name).await? {
                return Ok(stored);
            }
            match self.chunks.write(&mut Head::default(), secret(name, owner), &Value::Null, &new).await {
                // Another replica was first.
                Err(error) if error.source.is_conflict() => {}
                written => return Ok(written.map(|()| new)?),
            }
        }
    }

    async fn read_key(&self, name: &str) -> Result<Option<[u8; 64]>, StoreError> {
        let Some(stored) = self.read(name).await? else { return Ok(None) };
        let key = self.chunks.content(&stored).and_then(|bytes| bytes.try_into().ok());
        key.map(Some).ok_or_else(|| StoreError::Damaged(name.to_owned()))
    }

    async fn open(&self, document: &str, owner_uid: &str) -> Result<(Slot, Option<Value>), StoreError> {
        let slot = Slot::new(document, owner_uid);
        let secret = self.read(&slot.name).await?;
        Ok((Slot { head: secret.as_ref().map(Head::of).unwrap_or_default(), ..slot }, secret))
    }

    async fn read(&self, name: &str) -> Result<Option<Value>, StoreError> {
        match self.chunks.get(name).await? {
            Some(stored) if stored["metadata"]["annotations"][annotation::FORMAT] != FORMAT => {
                Err(StoreError::Newer(name.to_owned()))
            }
            stored => Ok(stored),
        }
    }

    async fn list(&self, selector: &str) -> Result<impl Iterator<Item = (String, String)> + use<>, StoreError> {
        let list = self.chunks.client.list_metadata(&Route::of::<Secret>(), HOME_NAMESPACE, selector).await;
        let list = list.map_err(self.chunks.failed("list", "*"))?;
        // What a newer moorline has stored may be for a kind that this one does not know.
        let is_known = |item: &ObjectMeta| {
            item.annotations.as_ref().and_then(|all| all.get(annotation::FORMAT)).is_some_and(|format| format == FORMAT)
        };
        Ok(list.into_iter().filter(is_known).filter_map(|item| Some((item.name?, item.labels?.remove(OWNER_LABEL)?))))
    }
}

fn secret(name: &str, owner_uid: Option<&str>) -> Value {
    let labels = owner_uid.map_or_else(|| json!({}), |uid| json!({OWNER_LABEL: uid}));
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": SECRET_TYPE,
        "metadata": {"name": name, "labels": labels, "annotations": {annotation::FORMAT: FORMAT}},
    })
}
