//! Reads the audit log for a caller, who sees the entries of the resources that they may get.

use std::collections::HashMap;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Mutex, Semaphore};

use super::Server;
use super::caller::Caller;
use super::problem::Problem;
use crate::api::crd::{KINDS, kind_info};
use crate::api::names::GROUP;
use crate::api::{AuditPosition, ObjectId};
use crate::audit::{self, Filter, Record, parse_time};

pub const DEFAULT_LIMIT: usize = 100;
const MOST_RECORDS: usize = 200;
/// A search may unpack the whole log.
static SEARCHES: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub object: String,
    pub by: String,
    pub since: String,
    pub before: String,
    /// `LOG/NUMBER`.
    pub entry: String,
    pub limit: Option<usize>,
}

impl Search {
    fn filter(&self) -> Result<Filter, String> {
        let time = |text: &str| (!text.is_empty()).then(|| parse_time(text)).transpose();
        let kind = KINDS.iter().map(|info| info.kind).chain([""]).find(|kind| kind.eq_ignore_ascii_case(&self.kind));
        Ok(Filter {
            namespaces: Vec::from_iter(Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty())),
            kind: kind.ok_or_else(|| format!("{:?} is not a kind", self.kind))?.to_owned(),
            name: self.name.clone(),
            object: self.object.clone(),
            by: self.by.clone(),
            since: time(&self.since)?,
            before: time(&self.before)?,
            position: (!self.entry.is_empty()).then(|| self.entry.parse::<AuditPosition>()).transpose()?,
        })
    }

    pub async fn run(&self, server: &Server, caller: &Caller) -> Result<Vec<Record>, Problem> {
        let (engine, filter) = (&server.backend()?.engine, self.filter().map_err(Problem::bad_request)?);
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MOST_RECORDS).contains(limit));
        let limit = limit.ok_or_else(|| Problem::bad_request(format!("limit must be from 1 to {MOST_RECORDS}")))?;
        let rights = Rights { caller, name: &self.name, known: Mutex::default(), failure: Mutex::default() };
        let _turn = SEARCHES.acquire().await;
        let records = audit::read(&engine.cluster.client, &filter, limit, |resource| rights.may_see(resource)).await;
        if let Some(failure) = rights.failure.into_inner() {
            return Err(failure);
        }
        let mut records = records.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
        for record in &mut records {
            let resource = record.entry.resource.as_ref().and_then(|id| engine.resource(id));
            record.confirm(resource.as_ref().map(|resource| &resource.status));
        }
        Ok(records)
    }
}

struct Rights<'a> {
    caller: &'a Caller,
    /// Of the one resource that is asked about, for which a right may be given by name.
    name: &'a str,
    /// By plural and namespace.
    known: Mutex<HashMap<(&'static str, String), bool>>,
    failure: Mutex<Option<Problem>>,
}

impl Rights<'_> {
    /// An entry about the log itself is for those who may get every resource.
    async fn may_see(&self, resource: Option<ObjectId>) -> bool {
        let plural = resource.as_ref().and_then(|id| kind_info(&id.kind)).map_or("*", |kind| kind.plural);
        for namespace in [String::new()].into_iter().chain(resource.map(|id| id.namespace.clone())) {
            let mut known = self.known.lock().await;
            let key = (plural, namespace);
            if !known.contains_key(&key) {
                let wanted =
                    json!({"group": GROUP, "resource": plural, "verb": "get", "namespace": key.1, "name": self.name});
                let answer = self.caller.client.review(wanted).await;
                known.insert(key.clone(), answer.as_ref().is_ok_and(|may| *may));
                if let Err(error) = answer {
                    *self.failure.lock().await = Some(error.into());
                }
            }
            if known[&key] {
                return true;
            }
        }
        false
    }
}
