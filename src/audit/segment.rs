//! One Secret of a log.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Entry;
use crate::api::names::{HOME_NAMESPACE, annotation};
use crate::cluster::parts::gunzip;
use crate::cluster::{ApiError, Client, Route, SECRET_TYPE, text};
use crate::process::blocking;

const FORMAT: &str = "1";
const LABEL: &str = "moorline.dev/audit-log";
/// A [`Segment`] as JSON, so that a list of the Secrets' metadata tells all about a log but its entries.
const INDEX: &str = "moorline.dev/audit-segment";
const KEY: &str = "entries";
const LARGEST_UNPACKED: u64 = 64 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("could not {0} the audit log in {HOME_NAMESPACE}: {1}")]
    Api(&'static str, ApiError),
    #[error("Secret {HOME_NAMESPACE}/{0} of the audit log is damaged; `moorline audit --verify` says more")]
    Damaged(String),
    #[error("the write to the audit log was cut short")]
    CutShort,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    pub log: String,
    pub shard: Option<String>,
    /// The numbers of its entries.
    pub first: i64,
    pub last: i64,
    /// Of its last entry.
    pub hash: String,
    pub written: Timestamp,
    /// Compressed, in bytes.
    pub size: u64,
}

/// An entry, and the line that it is stored as.
pub struct Line {
    pub text: String,
    pub entry: Entry,
}

pub(super) fn hash(line: &str) -> String {
    hex::encode(Sha256::digest(line))
}

impl Segment {
    /// By log, and the oldest first. The second list names the Secrets whose index cannot be read.
    pub async fn list(client: &Client) -> Result<(Vec<Self>, Vec<String>), Error> {
        let listed = client
            .list_metadata(&Route::of::<Secret>(), HOME_NAMESPACE, LABEL)
            .await
            .map_err(|error| Error::Api("list", error))?;
        let (mut segments, mut unreadable) = (Vec::new(), Vec::new());
        for metadata in listed {
            let (name, annotations) = (metadata.name.unwrap_or_default(), metadata.annotations.unwrap_or_default());
            let index =
                annotations.get(INDEX).filter(|_| annotations.get(annotation::FORMAT).is_some_and(|own| own == FORMAT));
            match index
                .and_then(|index| serde_json::from_str::<Self>(index).ok())
                .filter(|segment| segment.name() == name)
            {
                Some(segment) => segments.push(segment),
                None => unreadable.push(name),
            }
        }
        segments.sort_by_key(Self::name);
        Ok((segments, unreadable))
    }

    pub fn name(&self) -> String {
        format!("audit-{}-{:010}", self.log, self.first)
    }

    pub(super) fn path(&self) -> String {
        Route::of::<Secret>().object(HOME_NAMESPACE, &self.name())
    }

    pub(super) fn secret(&self, packed: &[u8], version: Option<&str>) -> Value {
        let annotations = json!({annotation::FORMAT: FORMAT, INDEX: json!(self).to_string()});
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": SECRET_TYPE,
            "metadata": {"name": self.name(), "resourceVersion": version, "labels": {LABEL: self.log}, "annotations": annotations},
            "data": {KEY: BASE64_STANDARD.encode(packed)},
        })
    }

    /// `None` if it is gone. It may have grown since it was listed.
    pub(super) async fn fetch(&self, client: &Client) -> Result<Option<Stored>, Error> {
        let Some(secret) = client.get(&self.path()).await.map_err(|error| Error::Api("read", error))? else {
            return Ok(None);
        };
        let damaged = || Error::Damaged(self.name());
        let index =
            secret["metadata"]["annotations"][INDEX].as_str().and_then(|index| serde_json::from_str(index).ok());
        Ok(Some(Stored {
            segment: index.ok_or_else(damaged)?,
            packed: BASE64_STANDARD.decode(secret["data"][KEY].as_str().unwrap_or_default()).map_err(|_| damaged())?,
            version: Some(text(&secret, "/metadata/resourceVersion").to_owned()),
        }))
    }

    /// Empty if it has expired since it was listed.
    pub async fn lines(&self, client: &Client) -> Result<Vec<Line>, Error> {
        match self.fetch(client).await? {
            Some(stored) => stored.lines().await,
            None => Ok(Vec::new()),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Stored {
    pub segment: Segment,
    /// Each entry is a gzip member of its own, so that one is added without reading the others.
    pub packed: Vec<u8>,
    /// `None` until it is written.
    pub version: Option<String>,
}

impl Stored {
    pub async fn lines(&self) -> Result<Vec<Line>, Error> {
        let packed = self.packed.clone();
        let lines = blocking(move || {
            let all = String::from_utf8(gunzip(&packed, LARGEST_UNPACKED).ok()?).ok()?;
            all.lines()
                .map(|text| Some(Line { entry: serde_json::from_str(text).ok()?, text: text.to_owned() }))
                .collect()
        });
        let lines: Option<_> = lines.await;
        lines.ok_or_else(|| Error::Damaged(self.segment.name()))
    }
}
