//! The inputs that the cluster and the Git host give. The last good list of each is stored, and stands in for one that
//! fails.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use crate::api::{
    GitRepositorySpec, InputsFrom, KubeConfigInputs, ObjectId, PullRequestInputs, Reason, ResourceSetSpec,
};
use crate::cluster::{Route, Slot, Store, StoreError};
use crate::engine::{Context, Failure, Resource};
use crate::git_host::{PullRequest, State};
use crate::kinds::objects::sync::Inventory;
use crate::kinds::subscription::{Listing, Subscriber};
use crate::render::set::{Input, MOST_INPUTS, TIMES, input_of};

const DOCUMENT: &str = "inputs";

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    /// By what each was asked for.
    pub lists: BTreeMap<String, Vec<Input>>,
    /// The pull requests that are known to want no preview any more, and whose objects are not gone yet.
    pub ended: BTreeSet<u64>,
    /// By the number of the request.
    pub comments: BTreeMap<u64, Announcement>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Announcement {
    pub id: u64,
    pub text: String,
}

pub struct Lists {
    pub record: Record,
    slot: Slot,
    /// The poll that this reconcile has gone by.
    pub listing: Option<Arc<Listing>>,
    /// The requests whose authors may not write, and how each stood when that was asked.
    refused: HashMap<u64, Timestamp>,
}

fn key_of(provider: &InputsFrom, source: Option<&ObjectId>) -> Option<String> {
    match (&provider.kube_configs, &provider.pull_requests) {
        (Some(wanted), None) => Some(json!(wanted).to_string()),
        (None, Some(wanted)) => Some(json!([source?.to_string(), wanted.labels]).to_string()),
        _ => None,
    }
}

impl Record {
    pub fn list_of(&self, provider: &InputsFrom, source: Option<&ObjectId>) -> Option<Vec<Input>> {
        self.lists.get(&key_of(provider, source)?).cloned()
    }

    /// The lists as they would be if the only open request were one that does not exist.
    pub fn with_imagined_request(&self, spec: &ResourceSetSpec, source: Option<&ObjectId>) -> Self {
        let mut lists = self.lists.clone();
        for provider in spec.providers() {
            if let (Some(wanted), Some(key)) = (&provider.pull_requests, key_of(provider, source)) {
                lists.insert(key, vec![Input::of_imagined_request(&wanted.labels)]);
            }
        }
        Self { lists, ..Self::default() }
    }
}

/// The pull request that an object with this origin was made for.
pub fn request_of(file: &str) -> Option<u64> {
    input_of(file)?.split(TIMES).find_map(|key| key.strip_prefix('#')?.parse().ok())
}

impl Lists {
    pub async fn load(store: &Store, resource: &Resource, is_new: bool) -> Result<Self, StoreError> {
        let (slot, record) = store.load_unless(is_new, DOCUMENT, &resource.uid).await?;
        Ok(Self { record: record.unwrap_or_default(), slot, listing: None, refused: HashMap::new() })
    }

    pub async fn save(&mut self, cx: &Context, record: Record) -> Result<(), Failure> {
        if record != self.record {
            cx.records.save(&mut self.slot, record.clone()).await?;
            self.record = record;
        }
        Ok(())
    }

    /// Returns why a list is not up to date, if one is not. Fails if that has never been listed.
    pub async fn refresh(
        &mut self,
        cx: &Context,
        spec: &ResourceSetSpec,
        subscriber: &dyn Subscriber,
        inventory: &Inventory,
    ) -> Result<Option<Failure>, Failure> {
        let (mut record, mut stale) = (Record { lists: BTreeMap::new(), ..self.record.clone() }, None);
        self.listing = None;
        for provider in spec.providers() {
            let Some(key) = key_of(provider, cx.resource.common.source.as_ref()) else { continue };
            let before = self.record.lists.get(&key).cloned();
            let found = match (&provider.kube_configs, &provider.pull_requests) {
                (Some(wanted), _) => kube_configs(cx, wanted).await.map(Some),
                (_, Some(wanted)) => {
                    self.requests(cx, subscriber, wanted, before.as_deref().unwrap_or_default(), &mut record.ended)
                        .await
                }
                _ => continue,
            };
            let found = found.and_then(|found| match found {
                Some(all) if all.len() > MOST_INPUTS => Err(format!("a list has more than {MOST_INPUTS} inputs")),
                found => Ok(found),
            });
            let list = match (found, before) {
                (Ok(Some(list)), _) | (Ok(None), Some(list)) => list,
                (Err(why), Some(list)) => {
                    stale = Some(Failure::transient(Reason::InputsFailed, format!("{why}; the last good inputs stay")));
                    list
                }
                (Err(why), None) => return Err(Failure::transient(Reason::InputsFailed, why)),
                (Ok(None), None) => {
                    return Err(Failure::transient(
                        Reason::InputNotFound,
                        "its source has yet to list its pull requests",
                    ));
                }
            };
            record.lists.insert(key, list);
        }
        let open: HashSet<_> = record.lists.values().flatten().filter_map(|input| input.request).collect();
        let left: HashSet<_> = inventory.files().filter_map(request_of).collect();
        record.ended.retain(|number| left.contains(number) && !open.contains(number));
        self.save(cx, record).await.map(|()| stale)
    }

    /// `None` if the source has not polled yet.
    async fn requests(
        &mut self,
        cx: &Context,
        subscriber: &dyn Subscriber,
        wanted: &PullRequestInputs,
        before: &[Input],
        ended: &mut BTreeSet<u64>,
    ) -> Result<Option<Vec<Input>>, String> {
        let Some(source) = cx.resource.common.source.as_ref().and_then(|id| cx.lookup(id)) else { return Ok(None) };
        if !source.spec().is_ok_and(|spec: GitRepositorySpec| spec.pull_requests.is_some()) {
            return Err(format!("{} needs spec.pullRequests", source.id));
        }
        // It comments with the source's token.
        if source.id.namespace != cx.resource.id.namespace || !cx.serves(&source) {
            return Err(format!("for its pull requests, {} must be in this namespace and on this shard", source.id));
        }
        let failed = |why: &dyn ToString| format!("could not list the pull requests: {}", why.to_string());
        let Some(listing) = subscriber.listing(&source.uid, &cx.resource.id) else { return Ok(None) };
        let listing = self.listing.insert(listing.map_err(|why| failed(&why))?).clone();

        let known = BTreeSet::from_iter(before.iter().filter_map(|input| input.request));
        let mut requests = BTreeMap::from_iter(listing.open.clone());
        // Pages shift when a request closes between two of them, so one that is missing is asked for.
        for number in known.iter().filter(|number| !listing.open.contains_key(number)) {
            requests.insert(*number, listing.repository.request(*number).await.map_err(|error| failed(&error))?);
        }
        self.refused.retain(|number, at| requests.get(number).is_some_and(|request| request.updated_at == *at));
        let mut inputs = Vec::new();
        for request in requests.values() {
            let has_label = |label: &String| request.labels.iter().any(|own| own.eq_ignore_ascii_case(label));
            let is_open = request.state == State::Open && request.base_branch == listing.subscription.branch;
            if !is_open || request.is_fork || !wanted.labels.iter().all(has_label) {
                ended.extend(known.get(&request.number));
            } else if known.contains(&request.number)
                || self.trusts(&listing, request).await.map_err(|it| failed(&it))?
            {
                inputs.push(Input::of_request(request));
            }
        }
        Ok(Some(inputs))
    }

    /// A label stays through later pushes, so it vouches for no commit.
    async fn trusts(&mut self, listing: &Listing, request: &PullRequest) -> Result<bool, crate::git_host::Error> {
        let is_trusted = listing.subscription.settings.names(&request.author.name)
            || !self.refused.contains_key(&request.number) && listing.repository.may_write(&request.author).await?;
        self.refused.extend((!is_trusted).then_some((request.number, request.updated_at)));
        Ok(is_trusted)
    }
}

async fn kube_configs(cx: &Context, wanted: &KubeConfigInputs) -> Result<Vec<Input>, String> {
    let (route, namespace) = (Route::of::<Secret>(), &cx.resource.id.namespace);
    let selector = Vec::from_iter(wanted.match_labels.iter().map(|(name, value)| format!("{name}={value}"))).join(",");
    cx.follow_labels(&route, namespace);
    let found = cx.home.client.list_metadata(&route, namespace, &selector).await;
    let found = found.map_err(|error| format!("could not list the Secrets with {selector}: {error}"))?;
    let input = |secret: kube::core::ObjectMeta| {
        let key = secret.name.unwrap_or_default();
        let values = Map::from_iter([("name".into(), json!(key)), ("labels".into(), json!(secret.labels))]);
        Input { key, values, ..Input::default() }
    };
    Ok(found.into_iter().map(input).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_record_of_the_first_format_opens_whole() {
        let stored: Value = serde_json::from_str(include_str!("../../../tests/formats/inputs-1.json")).unwrap();
        let record = Record::deserialize(&stored).unwrap();
        assert_eq!(json!(record), stored);
        let source = ObjectId::resource("GitRepository", "shop", "repo");
        for (provider, key) in [
            (json!({"kubeConfigs": {"matchLabels": {"fleet": "shop"}}}), "eu"),
            (json!({"pullRequests": {"labels": ["preview"], "url": "https://example.com"}}), "#7"),
        ] {
            assert_eq!(record.list_of(&serde_json::from_value(provider).unwrap(), Some(&source)).unwrap()[0].key, key);
        }
    }
}
