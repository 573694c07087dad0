//! Documents of any size, kept as gzipped JSON in Secrets in the daemon's namespace.
//!
//! A large one can be *amended*: it lies wholly in the further parts, and the head holds a second, small document that says what has
//! changed since. A change then costs one small write.

use std::collections::HashSet;
use std::io::BufWriter;

use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::parts::{self, Chunks, Head, gunzip};
use super::{Client, Metadata, Route, follow};
use crate::api::names::{HOME_NAMESPACE, annotation};
use crate::plan::DigestKey;
use crate::process::blocking;

const FORMAT: &str = "1";
const OWNER_LABEL: &str = "moorline.dev/state-of";
pub(super) const SECRET_TYPE: &str = "moorline.dev/state";
/// Compressed sizes: from which a document is laid out for amendments, and up to which one is taken.
const AMENDABLE_FROM: usize = 128 << 10;
const LARGEST_AMENDMENT: usize = 256 << 10;
const KEY_SECRET: &str = "moorline-digest-key";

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

    fn secret(&self) -> Value {
        secret(&self.name, Some(&self.owner_uid))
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
pub struct Store(Chunks);

impl Store {
    pub fn new(client: Client) -> Self {
        Self(Chunks { client, namespace: HOME_NAMESPACE.to_owned(), key: "content" })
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
        let (mut slot, head) = self.open(document, owner_uid).await?;
        let Some(head) = head else { return Ok((slot, Vec::new())) };
        let packed = self.0.read(&head).await?;
        let layers = blocking(move || {
            let json = gunzip(&packed?, u64::MAX).ok()?;
            serde_json::Deserializer::from_slice(&json).into_iter().collect::<Result<Vec<T>, _>>().ok()
        });
        let layers = layers.await.filter(|layers| matches!(layers.len(), 1 | 2));
        let layers = layers.ok_or_else(|| StoreError::Damaged(slot.name.clone()))?;
        slot.is_amendable = layers.len() == 2 || head["data"][self.0.key] == "";
        Ok((slot, layers))
    }

    /// Fails if anyone else has written the document since `slot` last saw it.
    pub async fn save<T: Serialize + Send + 'static>(&self, slot: &mut Slot, value: T) -> Result<(), StoreError> {
        let (packed, secret) = (slot.pack(value).await?, slot.secret());
        Ok(self.0.write(&mut slot.head, secret.clone(), &secret, &packed).await?)
    }

    /// The same, so that it can be amended if it is large.
    pub async fn save_amendable<T>(&self, slot: &mut Slot, value: T) -> Result<(), StoreError>
    where
        T: Serialize + Send + 'static,
    {
        let (packed, secret) = (slot.pack(value).await?, slot.secret());
        let is_large = packed.len() >= AMENDABLE_FROM;
        // After an error it is not known which document the head names.
        slot.is_amendable = false;
        let split = packed.split_at(if is_large { 0 } else { packed.len() });
        self.0.write_split(&mut slot.head, secret.clone(), &secret, split).await?;
        slot.is_amendable = is_large;
        Ok(())
    }

    /// Replaces the amendment. Returns false, and writes nothing, if the document must be saved whole instead.
    pub async fn amend<T: Serialize + Send + 'static>(&self, slot: &mut Slot, value: T) -> Result<bool, StoreError> {
        let (packed, secret) = (slot.pack(value).await?, slot.secret());
        let fits = slot.is_amendable && packed.len() <= LARGEST_AMENDMENT;
        if fits {
            self.0.write_front(&mut slot.head, secret, &packed).await?;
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
        Ok(self.0.remove(&slot.name, &mut slot.head).await?)
    }

    /// Calls `changed` with each of an owner's documents, now and whenever it is written. It does not return.
    pub async fn follow(&self, owner_uid: &str, changed: impl Fn(&str)) {
        let (config, suffix) =
            (Config::default().labels(&format!("{OWNER_LABEL}={owner_uid}")), format!("-{owner_uid}"));
        follow::<Metadata>(&self.0.client, &Route::of::<Secret>(), HOME_NAMESPACE, config, |event| {
            if let Some(Event::Apply(secret) | Event::InitApply(secret)) = event {
                secret.name_any().strip_suffix(&suffix).map(&changed);
            }
        })
        .await;
    }

    /// Removes everything stored for one resource.
    pub async fn purge(&self, owner_uid: &str) -> Result<(), StoreError> {
        let names: Vec<_> = self.list(&format!("{OWNER_LABEL}={owner_uid}")).await?.map(|(name, _)| name).collect();
        Ok(self.0.delete_all(&names).await?)
    }

    /// The UIDs of the resources that have something stored.
    pub async fn owners(&self) -> Result<HashSet<String>, StoreError> {
        Ok(self.list(OWNER_LABEL).await?.map(|(_, owner)| owner).collect())
    }

    /// Made on first use. It lives in the cluster so that plan ids survive the loss of the disk.
    pub async fn digest_key(&self) -> Result<DigestKey, StoreError> {
        let stored = loop {
            if let Some(stored) = self.read(KEY_SECRET).await? {
                break stored;
            }
            let key = rand::random::<[u8; 64]>();
            match self.0.write(&mut Head::default(), secret(KEY_SECRET, None), &Value::Null, &key).await {
                // Another replica was first.
                Err(error) if error.source.is_conflict() => {}
                written => return Ok(written.map(|()| DigestKey::new(&key))?),
            }
        };
        let key = self.0.content(&stored).and_then(|bytes| <[u8; 64]>::try_from(bytes).ok());
        Ok(DigestKey::new(&key.ok_or_else(|| StoreError::Damaged(KEY_SECRET.into()))?))
    }

    async fn open(&self, document: &str, owner_uid: &str) -> Result<(Slot, Option<Value>), StoreError> {
        let slot = Slot::new(document, owner_uid);
        let secret = self.read(&slot.name).await?;
        Ok((Slot { head: secret.as_ref().map(Head::of).unwrap_or_default(), ..slot }, secret))
    }

    async fn read(&self, name: &str) -> Result<Option<Value>, StoreError> {
        match self.0.get(name).await? {
            Some(stored) if stored["metadata"]["annotations"][annotation::FORMAT] != FORMAT => {
                Err(StoreError::Newer(name.to_owned()))
            }
            stored => Ok(stored),
        }
    }

    async fn list(&self, selector: &str) -> Result<impl Iterator<Item = (String, String)> + use<>, StoreError> {
        let api = Api::<PartialObjectMeta<Secret>>::namespaced(self.0.client.kube(), HOME_NAMESPACE);
        let list = api.list(&ListParams::default().labels(selector)).await;
        let list = list.map_err(|error| self.0.failed("list", "*")(error.into()))?;
        // What a newer moorline has stored may be for a kind that this one does not know.
        let is_known = |item: &PartialObjectMeta<Secret>| {
            item.annotations().get(annotation::FORMAT).is_some_and(|format| format == FORMAT)
        };
        Ok(list
            .into_iter()
            .filter(is_known)
            .filter_map(|item| Some((item.metadata.name?, item.metadata.labels?.remove(OWNER_LABEL)?))))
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
