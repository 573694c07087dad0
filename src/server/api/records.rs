//! What the command line reads from Secrets, for those of its users who may only read the resource.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::Reply;
use crate::engine::Resource;
use crate::insight::{Origin, contents, stored_log, stored_plan, versions};
use crate::server::Server;
use crate::server::address::Address;
use crate::server::caller::Caller;
use crate::server::problem::{self, Problem};

const MOST_READS: usize = 1000;

#[derive(Deserialize)]
pub struct Which {
    record: String,
}

#[derive(Deserialize)]
pub struct About {
    /// Its id, as JSON.
    object: Option<String>,
}

pub async fn one(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    Path(Which { record }): Path<Which>,
    Query(About { object }): Query<About>,
) -> Reply {
    // Records are found by the UID that the caller could read, so they are never those of another resource.
    let (engine, resource) = (&server.backend()?.engine, Resource::read(&caller.client.read(&at.path()).await?));
    let found = match record.as_str() {
        "plan" => stored_plan(&engine.store, &resource).await.map(|plan| json!(plan)),
        "log" => stored_log(&engine.store, &resource).await.map(|log| json!(log)),
        "objects" => {
            let items = contents(&engine.store, &caller.client, &engine.cluster.discovery, &resource, MOST_READS);
            items.await.map(|items| json!(items))
        }
        "images" => versions::images(&engine.store, &resource).await.map(|images| json!(images)),
        "origin" => {
            let object = serde_json::from_str(&object.unwrap_or_default()).map_err(Problem::bad_request)?;
            Origin::of(&engine.store, &resource, &object).await.map(|origin| json!(origin))
        }
        _ => return Err(Problem::new(StatusCode::NOT_FOUND, "the records are plan, log, objects, images and origin")),
    };
    Ok(problem::json(StatusCode::OK, &found.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?))
}
