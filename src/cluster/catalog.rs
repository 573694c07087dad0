//! Which documents the store holds, and for whom. It is kept current by one watch on the Secrets' metadata.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::runtime::watcher::{Config, Event};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::parts::PARTS_ANNOTATION;
use super::store::{KEY_ANNOTATION, KEY_SECRET, KEYS, OWNER_LABEL, RESOURCE_ANNOTATION, WRITTEN_ANNOTATION};
use super::{Client, Metadata, Route, follow};
use crate::api::ObjectId;
use crate::api::names::HOME_NAMESPACE;

#[derive(Default)]
pub struct Catalog {
    inner: RwLock<Inner>,
    listed: CancellationToken,
}

#[derive(Default)]
struct Inner {
    /// By the UID that they were written for.
    sets: HashMap<String, HashMap<String, Box<Entry>>>,
    /// The UIDs that each resource has had documents under.
    uids: HashMap<ObjectId, Vec<String>>,
}

#[derive(PartialEq)]
struct Entry {
    resource: Option<ObjectId>,
    key: Option<String>,
    parts: Vec<String>,
    written_at: String,
}

/// The documents that were written for one UID.
#[derive(Debug, Default)]
pub struct RecordSet {
    pub uid: String,
    /// Those of which every part is there.
    pub documents: Vec<String>,
    /// Those that do not say whose they are.
    pub unstamped: Vec<String>,
    /// The fingerprints of the keys that they were written with.
    pub keys: Vec<String>,
    written_at: String,
}

impl Catalog {
    /// Calls `arrived` with the resource and UID of each Secret that changes, or with `None` for a key. It does not return.
    pub async fn follow(&self, client: &Client, arrived: impl Fn(Option<(&ObjectId, &str)>)) {
        let mut unlisted = HashSet::new();
        let config = Config::default().labels(OWNER_LABEL);
        follow::<Metadata>(client, &Route::of::<Secret>(), HOME_NAMESPACE, config, |event| match event {
            None => {}
            Some(Event::Init) => unlisted = self.inner.read().names().collect(),
            Some(Event::Apply(secret) | Event::InitApply(secret)) => {
                let Some((uid, name)) = place(&secret.metadata) else { return };
                match self.note(&secret.metadata) {
                    Some(resource) => arrived(Some((&resource, &uid))),
                    None if uid == KEYS => arrived(None),
                    None => {}
                }
                unlisted.remove(&(uid, name));
            }
            Some(Event::InitDone) => {
                unlisted.drain().for_each(|(uid, name)| self.inner.write().remove(&uid, &name));
                self.listed.cancel();
            }
            Some(Event::Delete(secret)) => {
                if let Some((uid, name)) = place(&secret.metadata) {
                    self.inner.write().remove(&uid, &name);
                }
            }
        })
        .await;
    }

    /// Returns once all that was stored at the start is known.
    pub async fn listed(&self) {
        self.listed.cancelled().await;
    }

    /// Takes in a Secret, and returns whose it is.
    pub fn note(&self, secret: &ObjectMeta) -> Option<ObjectId> {
        let (uid, name) = place(secret)?;
        let annotation = |key: &str| secret.annotations.as_ref()?.get(key).cloned();
        let resource = annotation(RESOURCE_ANNOTATION).and_then(|text| match text.split('/').collect::<Vec<_>>()[..] {
            [kind, namespace, name] => Some(ObjectId::resource(kind, namespace, name)),
            _ => None,
        });
        let entry = Entry {
            resource: resource.clone(),
            key: annotation(KEY_ANNOTATION),
            parts: annotation(PARTS_ANNOTATION).unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
            written_at: annotation(WRITTEN_ANNOTATION).unwrap_or_default(),
        };
        let mut inner = self.inner.write();
        if let Some(resource) = &resource {
            let uids = inner.uids.entry(resource.clone()).or_insert_with(|| vec![uid.clone()]);
            if !uids.contains(&uid) {
                uids.push(uid.clone());
            }
        }
        inner.sets.entry(uid).or_default().insert(name, entry.into());
        resource
    }

    /// For a document that was just deleted, ahead of the watch.
    pub fn forget(&self, document: &str, uid: &str) {
        self.inner.write().remove(uid, &format!("{document}-{uid}"));
    }

    pub fn set(&self, uid: &str) -> RecordSet {
        let (inner, suffix) = (self.inner.read(), format!("-{uid}"));
        let mut set = RecordSet { uid: uid.to_owned(), ..RecordSet::default() };
        let Some(secrets) = inner.sets.get(uid) else { return set };
        let mut sorted = Vec::from_iter(secrets);
        sorted.sort_by_key(|(name, _)| *name);
        for (name, entry) in sorted {
            let Some(document) = name.strip_suffix(&suffix) else { continue };
            if entry.parts.iter().all(|part| secrets.contains_key(part)) {
                set.documents.push(document.to_owned());
            }
            if entry.resource.is_none() {
                set.unstamped.push(document.to_owned());
            }
            set.keys.extend(entry.key.clone());
            set.written_at = set.written_at.max(entry.written_at.clone());
        }
        set
    }

    /// The sets that the resource wrote under other UIDs than `own`, the newest first.
    pub fn earlier_sets(&self, resource: &ObjectId, own: &str) -> Vec<RecordSet> {
        let uids = self.inner.read().uids.get(resource).cloned().unwrap_or_default();
        let mut sets: Vec<_> = uids.iter().filter(|uid| *uid != own).map(|uid| self.set(uid)).collect();
        sets.sort_by(|a, b| b.written_at.cmp(&a.written_at));
        sets
    }

    /// A UID that has a document of this name.
    pub fn owner_of(&self, document: &str) -> Option<String> {
        let inner = self.inner.read();
        let has_it = |(uid, secrets): &(&String, &HashMap<_, _>)| secrets.contains_key(&format!("{document}-{uid}"));
        inner.sets.iter().filter(has_it).map(|(uid, _)| uid.clone()).min()
    }

    pub fn has_key(&self, fingerprint: &str) -> bool {
        self.inner.read().sets.get(KEYS).is_some_and(|keys| keys.contains_key(&format!("{KEY_SECRET}-{fingerprint}")))
    }

    /// Whole or not.
    pub fn has(&self, document: &str, uid: &str) -> bool {
        self.inner.read().sets.get(uid).is_some_and(|secrets| secrets.contains_key(&format!("{document}-{uid}")))
    }
}

/// The UID that a Secret was written for, and its name.
fn place(secret: &ObjectMeta) -> Option<(String, String)> {
    Some((secret.labels.as_ref()?.get(OWNER_LABEL)?.clone(), secret.name.clone()?))
}

impl Inner {
    fn names(&self) -> impl Iterator<Item = (String, String)> {
        self.sets.iter().flat_map(|(uid, secrets)| secrets.keys().map(|name| (uid.clone(), name.clone())))
    }

    fn remove(&mut self, uid: &str, name: &str) {
        let Some(secrets) = self.sets.get_mut(uid) else { return };
        let resource = secrets.remove(name).and_then(|entry| entry.resource);
        if secrets.is_empty() {
            self.sets.remove(uid);
        }
        let is_last = self.sets.get(uid).is_none_or(|secrets| secrets.values().all(|entry| entry.resource.is_none()));
        if let Some(resource) = resource.filter(|_| is_last)
            && let Some(uids) = self.uids.get_mut(&resource)
        {
            uids.retain(|other| other != uid);
            if uids.is_empty() {
                self.uids.remove(&resource);
            }
        }
    }
}
