//! Documents of any size, kept as gzipped JSON in Secrets in the daemon's namespace.
//!
//! A document's first part lives in its *head* Secret, which names the further parts. Those are written first, under
//! new names, and the head is swapped with a precondition: a reader sees the old document or the new one.

use std::{collections::HashSet, io};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, api::ListParams, core::PartialObjectMeta};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{ApiError, Client, Route, text};
use crate::{api::names::HOME_NAMESPACE, plan::DigestKey, process::blocking};

const FORMAT: &str = "1";
const FORMAT_ANNOTATION: &str = "moorline.dev/format";
const PARTS_ANNOTATION: &str = "moorline.dev/parts";
const OWNER_LABEL: &str = "moorline.dev/state-of";
const SECRET_TYPE: &str = "moorline.dev/state";
const KEY_SECRET: &str = "moorline-digest-key";
const PART_SIZE: usize = 900 << 10;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("could not {verb} Secret {HOME_NAMESPACE}/{name}: {source}")]
    Api { verb: &'static str, name: String, source: ApiError },
    #[error("Secret {HOME_NAMESPACE}/{0} was written by a newer moorline, and is left as it is; upgrade this one")]
    Newer(String),
    #[error("Secret {HOME_NAMESPACE}/{0} is damaged; restore it, or delete it to start afresh")]
    Damaged(String),
}

fn failed(verb: &'static str, name: &str) -> impl FnOnce(ApiError) -> StoreError {
    move |source| StoreError::Api { verb, name: name.to_owned(), source }
}

/// A document's place, and what was last read from it or written to it.
pub struct Slot {
    name: String,
    owner_uid: String,
    version: Option<String>,
    parts: Vec<String>,
}

#[derive(Clone)]
pub struct Store {
    client: Client,
    route: Route,
}

impl Store {
    pub fn new(client: Client) -> Self {
        Self { client, route: Route::of::<Secret>() }
    }

    pub async fn load<T>(&self, document: &str, owner_uid: &str) -> Result<(Slot, Option<T>), StoreError>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let name = format!("{document}-{owner_uid}");
        let mut slot = Slot { name, owner_uid: owner_uid.to_owned(), version: None, parts: Vec::new() };
        let Some(head) = self.read(&slot.name).await? else { return Ok((slot, None)) };
        slot.version = Some(text(&head, "/metadata/resourceVersion").to_owned());
        let parts = head["metadata"]["annotations"][PARTS_ANNOTATION].as_str().unwrap_or_default();
        slot.parts = parts.split_whitespace().map(str::to_owned).collect();

        let damaged = || StoreError::Damaged(slot.name.clone());
        let mut packed = content(&head).ok_or_else(damaged)?;
        for part in &slot.parts {
            packed.extend(self.read(part).await?.as_ref().and_then(content).ok_or_else(damaged)?);
        }
        let unpack = move || serde_json::from_slice(io::read_to_string(GzDecoder::new(&*packed)).ok()?.as_bytes()).ok();
        let value = blocking(unpack).await.ok_or_else(damaged)?;
        Ok((slot, Some(value)))
    }

    /// Fails if anyone else has written the document since `slot` last saw it.
    pub async fn save<T: Serialize + Send + 'static>(&self, slot: &mut Slot, value: T) -> Result<(), StoreError> {
        let pack = move || {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            io::Write::write_all(&mut gzip, &serde_json::to_vec(&value)?)?;
            gzip.finish()
        };
        let packed = blocking(pack).await.map_err(|_| StoreError::Damaged(slot.name.clone()))?;
        let mut chunks = packed.chunks(PART_SIZE);
        let first = chunks.next().unwrap_or_default();
        let batch = hex::encode(rand::random::<[u8; 4]>());
        let mut parts = Vec::new();
        let written = async {
            for chunk in chunks {
                let name = format!("{}-{batch}-{}", slot.name, parts.len() + 1);
                self.create(&secret(&name, Some(&slot.owner_uid), chunk)).await?;
                parts.push(name);
            }
            let mut head = secret(&slot.name, Some(&slot.owner_uid), first);
            head["metadata"]["annotations"][PARTS_ANNOTATION] = parts.join(" ").into();
            let Some(version) = &slot.version else { return self.create(&head).await };
            head["metadata"]["resourceVersion"] = version.as_str().into();
            self.client.replace(&self.path(&slot.name), &head).await.map_err(failed("write", &slot.name))
        };
        match written.await {
            Ok(head) => {
                slot.version = Some(text(&head, "/metadata/resourceVersion").to_owned());
                self.delete_all(&std::mem::replace(&mut slot.parts, parts)).await
            }
            // Without a clear refusal the head may have been swapped, and its parts must stay.
            Err(StoreError::Api { verb, name, source }) if source.code().is_some_and(|code| code < 500) => {
                let _ = self.delete_all(&parts).await;
                Err(StoreError::Api { verb, name, source })
            }
            Err(error) => Err(error),
        }
    }

    pub async fn remove(&self, slot: &mut Slot) -> Result<(), StoreError> {
        if let Some(version) = &slot.version {
            let preconditions = json!({"resourceVersion": version});
            self.client.delete(&self.path(&slot.name), preconditions).await.map_err(failed("delete", &slot.name))?;
            slot.version = None;
        }
        self.delete_all(&std::mem::take(&mut slot.parts)).await
    }

    /// Removes everything stored for one resource.
    pub async fn purge(&self, owner_uid: &str) -> Result<(), StoreError> {
        let names: Vec<_> = self.list(&format!("{OWNER_LABEL}={owner_uid}")).await?.map(|(name, _)| name).collect();
        self.delete_all(&names).await
    }

    /// The UIDs of all resources that have something stored.
    pub async fn owners(&self) -> Result<HashSet<String>, StoreError> {
        Ok(self.list(OWNER_LABEL).await?.map(|(_, owner_uid)| owner_uid).collect())
    }

    /// Made on first use. It lives in the cluster so that plan ids survive the loss of the disk.
    pub async fn digest_key(&self) -> Result<DigestKey, StoreError> {
        let stored = match self.read(KEY_SECRET).await? {
            Some(stored) => stored,
            None => self.create(&secret(KEY_SECRET, None, &rand::random::<[u8; 64]>())).await?,
        };
        let key = content(&stored).and_then(|bytes| <[u8; 64]>::try_from(bytes).ok());
        Ok(DigestKey::new(&key.ok_or_else(|| StoreError::Damaged(KEY_SECRET.into()))?))
    }

    fn path(&self, name: &str) -> String {
        self.route.object(HOME_NAMESPACE, name)
    }

    async fn read(&self, name: &str) -> Result<Option<Value>, StoreError> {
        match self.client.get(&self.path(name)).await.map_err(failed("read", name))? {
            Some(stored) if stored["metadata"]["annotations"][FORMAT_ANNOTATION] != FORMAT => {
                Err(StoreError::Newer(name.to_owned()))
            }
            stored => Ok(stored),
        }
    }

    async fn create(&self, secret: &Value) -> Result<Value, StoreError> {
        let created = self.client.create(&self.route.collection(HOME_NAMESPACE), secret).await;
        created.map_err(failed("write", text(secret, "/metadata/name")))
    }

    async fn list(&self, selector: &str) -> Result<impl Iterator<Item = (String, String)> + use<>, StoreError> {
        let api = Api::<PartialObjectMeta<Secret>>::namespaced(self.client.kube(), HOME_NAMESPACE);
        let list =
            api.list(&ListParams::default().labels(selector)).await.map_err(|e| failed("list", "*")(e.into()))?;
        Ok(list.into_iter().filter_map(|item| Some((item.metadata.name?, item.metadata.labels?.remove(OWNER_LABEL)?))))
    }

    async fn delete_all(&self, names: &[String]) -> Result<(), StoreError> {
        for name in names {
            self.client.delete(&self.path(name), json!({})).await.map_err(failed("delete", name))?;
        }
        Ok(())
    }
}

fn secret(name: &str, owner_uid: Option<&str>, content: &[u8]) -> Value {
    let labels = owner_uid.map_or_else(|| json!({}), |uid| json!({OWNER_LABEL: uid}));
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": SECRET_TYPE,
        "metadata": {"name": name, "labels": labels, "annotations": {FORMAT_ANNOTATION: FORMAT}},
        "data": {"content": BASE64_STANDARD.encode(content)},
    })
}

fn content(secret: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret["data"]["content"].as_str()?).ok()
}
