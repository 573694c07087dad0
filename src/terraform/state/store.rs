//! A state in a Secret and its lock in a Lease, as tofu's `kubernetes` backend keeps them.

use std::collections::BTreeMap;

use flate2::Compression;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use super::{Lock, Place};
use crate::api::ObjectId;
use crate::cluster::parts::{self, Chunks, Head, gunzip, gzip};
use crate::cluster::{ApiError, Client, Patch, Route, text};
use crate::process::blocking;
use crate::terraform::Error;

pub(super) const LARGEST_STATE: usize = 512 << 20;
const LOCK_ANNOTATION: &str = "app.terraform.io/lock-info";

#[derive(Clone)]
pub struct StateStore {
    /// Its client outlasts the daemon's term, so that an interrupted run still saves its state and lets go.
    shelf: Chunks,
    /// This one does not.
    locker: Client,
    place: Place,
    labels: BTreeMap<String, String>,
    owner: ObjectId,
    /// Marks the locks of this resource's own runs.
    signature: String,
}

impl From<parts::Error> for Error {
    fn from(error: parts::Error) -> Self {
        Self::State(error.to_string())
    }
}

impl StateStore {
    pub fn new(client: &Client, owner: &ObjectId, uid: &str, place: &Place, labels: BTreeMap<String, String>) -> Self {
        let shelf = Chunks { client: client.within(None), namespace: owner.namespace.clone(), key: "tfstate" };
        Self {
            shelf,
            locker: client.clone(),
            place: place.clone(),
            labels,
            owner: owner.clone(),
            signature: format!("moorline {uid}"),
        }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new("", "Secret", &self.shelf.namespace, &self.place.secret())
    }

    fn labels(&self) -> Value {
        let mut labels = json!(self.labels);
        labels["tfstate"] = "true".into();
        labels["tfstateSecretSuffix"] = self.place.suffix.as_str().into();
        labels["tfstateWorkspace"] = self.place.workspace.as_str().into();
        labels["app.kubernetes.io/managed-by"] = "terraform".into();
        labels
    }

    /// `None` only if the Secret does not exist.
    pub async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        let name = self.place.secret();
        let Some(head) = self.shelf.get(&name).await? else { return Ok(None) };
        let mut packed = self.shelf.read(&head).await?.unwrap_or_default();
        for number in 1.. {
            let unpack = move || (gunzip(&packed, LARGEST_STATE as u64), packed);
            let (state, so_far) = blocking(unpack).await;
            if let Ok(state) = state {
                if state.trim_ascii().starts_with(b"{") {
                    return Ok(Some(state));
                }
                break;
            }
            // HashiCorp's Terraform splits a large state in this way.
            let part = self.shelf.get(&format!("{name}-part-{number}")).await?;
            let Some(part) = part.and_then(|part| self.shelf.content(&part)) else { break };
            packed = [so_far, part].concat();
        }
        Err(Error::State(format!("{} has no whole gzipped state in its key tfstate; restore it", self.id())))
    }

    /// Only while `lock` is held.
    pub async fn write(&self, lock: &str, state: Vec<u8>) -> Result<(), Error> {
        let name = self.place.secret();
        let pack = blocking(move || gzip(&state, Compression::default()));
        let (holder, live, packed) = tokio::join!(self.holder(), self.shelf.get(&name), pack);
        if holder?.is_none_or(|holder| holder.id != lock) {
            return Err(Error::State("its lock was released while it ran".into()));
        }
        let live = live?;
        let mut head = live.as_ref().map(Head::of).unwrap_or_default();
        let mut secret = live.unwrap_or_else(|| json!({"metadata": {"name": name}}));
        secret["metadata"]["annotations"]["encoding"] = "gzip".into();
        for (key, value) in self.labels().as_object().into_iter().flatten() {
            secret["metadata"]["labels"][key] = value.clone();
        }
        // Without tofu's labels, or it would take each part for a workspace.
        let mut part = json!({"metadata": {"labels": self.labels}});
        part["metadata"]["annotations"]["moorline.dev/part-of"] = name.into();
        Ok(self.shelf.write(&mut head, secret, &part, &packed.map_err(Error::Disk)?).await?)
    }

    fn lease_path(&self) -> String {
        Route::of::<Lease>().object(&self.shelf.namespace, &self.place.lease())
    }

    fn lease_failed(&self, error: &ApiError) -> Error {
        Error::State(format!("could not use Lease {}/{}: {error}", self.shelf.namespace, self.place.lease()))
    }

    async fn lease(&self) -> Result<Option<Value>, Error> {
        self.shelf.client.get(&self.lease_path()).await.map_err(|error| self.lease_failed(&error))
    }

    pub async fn holder(&self) -> Result<Option<Lock>, Error> {
        Ok(self.lease().await?.as_ref().and_then(holder_of))
    }

    /// A resource makes one run at a time, so a lock of its own that it finds is a dead one.
    pub fn is_own(&self, lock: &Lock) -> bool {
        lock.info == self.signature
    }

    /// Returns the lock's id.
    pub async fn lock(&self) -> Result<String, Error> {
        let lease = self.lease().await?;
        if let Some(holder) = lease.as_ref().and_then(holder_of).filter(|holder| !self.is_own(holder)) {
            return Err(Error::Locked(holder.into()));
        }
        let lock = Lock {
            id: hex::encode(rand::random::<[u8; 16]>()),
            operation: "OperationTypeApply".into(),
            info: self.signature.clone(),
            who: format!("moorline, for {}", self.owner),
            created: Some(Timestamp::now()),
        };
        let mut held = json!({
            "metadata": {"name": self.place.lease(), "labels": self.labels(), "annotations": {LOCK_ANNOTATION: json!(lock).to_string()}},
            "spec": {"holderIdentity": lock.id},
        });
        let client = &self.locker;
        let written = match lease {
            None => client.create(&Route::of::<Lease>().collection(&self.shelf.namespace), &held).await,
            Some(lease) => {
                held["metadata"]["resourceVersion"] = lease["metadata"]["resourceVersion"].clone();
                client.patch(&self.lease_path(), Patch::Merge, &held).await
            }
        };
        written.map(|_| lock.id).map_err(|error| self.lease_failed(&error))
    }

    /// Does nothing if the lock is no longer that one.
    pub async fn unlock(&self, id: &str) -> Result<(), Error> {
        let lease = self.lease().await?.filter(|lease| text(lease, "/spec/holderIdentity") == id);
        let Some(lease) = lease else { return Ok(()) };
        let free = json!({
            "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"], "annotations": {LOCK_ANNOTATION: null}},
            "spec": {"holderIdentity": null},
        });
        let patched = self.shelf.client.patch(&self.lease_path(), Patch::Merge, &free).await;
        patched.map(drop).map_err(|error| self.lease_failed(&error))
    }
}

fn holder_of(lease: &Value) -> Option<Lock> {
    let id = lease["spec"]["holderIdentity"].as_str().filter(|id| !id.is_empty())?;
    let described =
        lease["metadata"]["annotations"][LOCK_ANNOTATION].as_str().and_then(|info| serde_json::from_str(info).ok());
    Some(described.filter(|lock: &Lock| lock.id == id).unwrap_or_else(|| Lock { id: id.to_owned(), ..Lock::default() }))
}
