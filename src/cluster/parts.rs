//! Bytes of any length, kept in Secrets.
//!
//! The first part lives in the *head* Secret, which names the further parts. Those are written first, under new names,
//! and the head is swapped with a precondition: a reader sees the old bytes or the new ones.

use std::io::{self, Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::{ApiError, Client, Route, text};

pub(super) const PARTS_ANNOTATION: &str = "moorline.dev/parts";
/// All that a Secret holds.
const PART_SIZE: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("could not {verb} Secret {namespace}/{name}: {source}")]
pub struct Error {
    pub verb: &'static str,
    pub namespace: String,
    pub name: String,
    pub source: ApiError,
}

/// What was last read from a head Secret or written to it.
#[derive(Default)]
pub struct Head {
    pub version: Option<String>,
    pub parts: Vec<String>,
}

impl Head {
    pub fn of(secret: &Value) -> Self {
        let parts = secret["metadata"]["annotations"][PARTS_ANNOTATION].as_str().unwrap_or_default();
        Self {
            version: Some(text(secret, "/metadata/resourceVersion").to_owned()),
            parts: parts.split_whitespace().map(str::to_owned).collect(),
        }
    }
}

#[derive(Clone)]
pub struct Chunks {
    pub client: Client,
    pub namespace: String,
    /// The key in each Secret's data.
    pub key: &'static str,
}

impl Chunks {
    pub fn failed(&self, verb: &'static str, name: &str) -> impl FnOnce(ApiError) -> Error {
        move |source| Error { verb, namespace: self.namespace.clone(), name: name.to_owned(), source }
    }

    fn path(&self, name: &str) -> String {
        Route::of::<Secret>().object(&self.namespace, name)
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        self.client.get(&self.path(name)).await.map_err(self.failed("read", name))
    }

    pub fn content(&self, secret: &Value) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(secret["data"][self.key].as_str()?).ok()
    }

    /// `None` if a part is missing.
    pub async fn read(&self, head: &Value) -> Result<Option<Vec<u8>>, Error> {
        let Some(mut bytes) = self.content(head) else { return Ok(None) };
        for name in Head::of(head).parts {
            let Some(part) = self.get(&name).await?.and_then(|part| self.content(&part)) else { return Ok(None) };
            bytes.extend(part);
        }
        Ok(Some(bytes))
    }

    /// `first` and `further` are the Secrets without their content, and `further` also without a name. Fails if anyone
    /// else has written the head since `head` saw it.
    pub async fn write(&self, head: &mut Head, first: Value, further: &Value, bytes: &[u8]) -> Result<(), Error> {
        self.write_split(head, first, further, bytes.split_at(bytes.len().min(PART_SIZE))).await
    }

    /// The same, where the caller says which bytes go into the head.
    pub async fn write_split(
        &self,
        head: &mut Head,
        first: Value,
        further: &Value,
        (front, rest): (&[u8], &[u8]),
    ) -> Result<(), Error> {
        let name = text(&first, "/metadata/name").to_owned();
        let batch = hex::encode(rand::random::<[u8; 4]>());
        let mut parts = Vec::new();
        let written = async {
            for chunk in rest.chunks(PART_SIZE) {
                let (mut part, name) =
                    (self.filled(further.clone(), chunk), format!("{name}-{batch}-{}", parts.len() + 1));
                part["metadata"]["name"] = name.as_str().into();
                self.create(&part).await?;
                parts.push(name);
            }
            self.swap(head, self.filled(first, front), &parts).await
        };
        match written.await {
            Ok(written) => self.delete_all(&std::mem::replace(head, Head::of(&written)).parts).await,
            Err(error) => {
                // Without a clear refusal the head may have been swapped, and its parts must stay.
                if error.source.code().is_some_and(|code| code < 500) {
                    let _ = self.delete_all(&parts).await;
                }
                Err(error)
            }
        }
    }

    /// Replaces the bytes in the head, and keeps the further parts.
    pub async fn write_front(&self, head: &mut Head, first: Value, front: &[u8]) -> Result<(), Error> {
        *head = Head::of(&self.swap(head, self.filled(first, front), &head.parts).await?);
        Ok(())
    }

    fn filled(&self, mut secret: Value, content: &[u8]) -> Value {
        secret["data"][self.key] = BASE64_STANDARD.encode(content).into();
        secret
    }

    async fn swap(&self, head: &Head, mut first: Value, parts: &[String]) -> Result<Value, Error> {
        first["metadata"]["annotations"][PARTS_ANNOTATION] = parts.join(" ").into();
        let Some(version) = &head.version else { return self.create(&first).await };
        first["metadata"]["resourceVersion"] = version.as_str().into();
        let name = text(&first, "/metadata/name");
        self.client.brief().replace(&self.path(name), &first).await.map_err(self.failed("write", name))
    }

    pub async fn remove(&self, name: &str, head: &mut Head) -> Result<(), Error> {
        if let Some(version) = &head.version {
            let preconditions = json!({"resourceVersion": version});
            self.client.delete(&self.path(name), preconditions).await.map_err(self.failed("delete", name))?;
        }
        self.delete_all(&std::mem::take(head).parts).await
    }

    async fn create(&self, secret: &Value) -> Result<Value, Error> {
        let created = self.client.brief().create(&Route::of::<Secret>().collection(&self.namespace), secret).await;
        created.map_err(self.failed("write", text(secret, "/metadata/name")))
    }

    pub async fn delete_all(&self, names: &[String]) -> Result<(), Error> {
        for name in names {
            self.client.delete(&self.path(name), json!({})).await.map_err(self.failed("delete", name))?;
        }
        Ok(())
    }
}

pub fn gzip(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut gzip = GzEncoder::new(Vec::new(), level);
    gzip.write_all(bytes)?;
    gzip.finish()
}

/// Fails above `limit` bytes.
pub fn gunzip(packed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(packed).take(limit).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
