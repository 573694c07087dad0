//! `/api/v1`. Every read and write of a resource is made with the caller's own token.

mod openapi;
mod records;
mod view;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Router};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};

use self::view::{Wanted, view};
use super::address::Address;
use super::audit::Search;
use super::caller::{self, Caller};
use super::problem::{self, Problem};
use super::{Server, body};
use crate::api::names::annotation;
use crate::cluster::text;
use crate::engine::decisions::{self, RecordError};
use crate::engine::{PLAN_DOCUMENT, Resource, request_reconcile, steered_by};
use crate::gate::{Decision, Verb};
use crate::plan::{Detail, Plan, PlanView};

const MOST_CONFLICTS: usize = 10;

type Reply = Result<Response, Problem>;

pub fn routes(server: &Arc<Server>) -> Router<Arc<Server>> {
    let resources = Router::new()
        .route("/", get(all))
        .route("/{name}", get(one).put(put).delete(delete))
        .route("/{name}/plan", get(plan))
        .route("/{name}/records/{record}", get(records::one))
        .route("/{name}/approve", post(|server, caller, at, body| decide(Verb::Approve, server, caller, at, body)))
        .route("/{name}/reject", post(|server, caller, at, body| decide(Verb::Reject, server, caller, at, body)))
        .route("/{name}/reconcile", post(reconcile))
        .route_layer(from_fn_with_state(server.clone(), caller::authenticate));
    Router::new()
        .route("/openapi.json", get(async || problem::json(StatusCode::OK, &openapi::DOCUMENT)))
        .route("/audit", get(audit).route_layer(from_fn_with_state(server.clone(), caller::authenticate)))
        .nest("/namespaces/{namespace}/{plural}", resources)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Page {
    label_selector: Option<String>,
    limit: Option<u32>,
    r#continue: Option<String>,
}

async fn all(Extension(caller): Extension<Caller>, at: Address, page: Result<Query<Page>, QueryRejection>) -> Reply {
    let Query(Page { label_selector, limit, r#continue }) = page.map_err(Problem::bad_request)?;
    let params = ListParams { label_selector, limit, continue_token: r#continue, ..ListParams::default() };
    let mut page = caller.client.page(&at.collection(), &params).await?;
    let items = page["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
    let next = Some(text(&page, "/metadata/continue")).filter(|token| !token.is_empty());
    Ok(problem::json(
        StatusCode::OK,
        &json!({"items": items.into_iter().map(view).collect::<Value>(), "continue": next}),
    ))
}

async fn audit(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    search: Result<Query<Search>, QueryRejection>,
) -> Reply {
    let records = search.map_err(Problem::bad_request)?.run(&server, &caller).await?;
    Ok(problem::json(StatusCode::OK, &json!({"items": records})))
}

async fn one(Extension(caller): Extension<Caller>, at: Address) -> Reply {
    Ok(problem::json(StatusCode::OK, &view(caller.client.read(&at.path()).await?)))
}

fn accepted(object: Value) -> Reply {
    Ok(problem::json(StatusCode::ACCEPTED, &view(object)))
}

async fn put(Extension(Caller { client, name, .. }): Extension<Caller>, at: Address, body: Body) -> Reply {
    let wanted: Wanted = body::read(body).await?;
    wanted.check_names(&at.id)?;
    let mut conflicts = 0;
    loop {
        let written = match client.get(&at.path()).await? {
            None if wanted.names_a_version() => {
                return Err(Problem::new(
                    StatusCode::CONFLICT,
                    format!("{} has been deleted since it was read", at.id),
                ));
            }
            None => client.create(&at.collection(), &wanted.over(&at.id, None)).await,
            Some(live) => {
                let mut object = wanted.over(&at.id, Some(live.clone()));
                let [before, after] = [&live, &object].map(|side| Resource::read(side).common);
                if (before.gate, before.suspend) != (after.gate, after.suspend) {
                    object["metadata"]["annotations"][annotation::STEERED_BY] = steered_by("spec", &name, "").into();
                }
                client.replace(&at.path(), &object).await
            }
        };
        match written {
            Err(error) if error.is_conflict() && !wanted.names_a_version() && conflicts < MOST_CONFLICTS => {
                conflicts += 1
            }
            other => return accepted(other?),
        }
    }
}

async fn delete(Extension(Caller { client, .. }): Extension<Caller>, at: Address) -> Reply {
    let deleted = client.delete_as_asked(&at.path()).await?;
    // Without a finalizer it is gone at once, and the server returns only a status.
    if deleted["kind"] == at.kind.kind {
        return accepted(deleted);
    }
    let metadata = json!({"name": at.id.name, "namespace": at.id.namespace, "deletedAt": jiff::Timestamp::now()});
    Ok(problem::json(StatusCode::ACCEPTED, &json!({"kind": at.kind.kind, "metadata": metadata})))
}

#[derive(Deserialize)]
struct Text {
    full: Option<String>,
}

async fn plan(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    headers: HeaderMap,
    Query(text): Query<Text>,
) -> Reply {
    // The plan is found by the UID that the caller could read, so it is never that of another resource.
    let resource = Resource::read(&caller.client.read(&at.path()).await?);
    let stored = server.backend()?.engine.store.load::<Plan>(PLAN_DOCUMENT, &resource.uid).await;
    let (_, plan) = stored.map_err(|error| Problem::new(StatusCode::BAD_GATEWAY, error))?;
    let detail = if text.full.is_some() { Detail::Full } else { Detail::Folded };
    let plan_view = PlanView { detail, ..resource.plan_view(plan.as_ref()) };
    Ok(match headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()) {
        Some(accept) if accept.starts_with("text/plain") => {
            problem::reply(StatusCode::OK, "text/plain; charset=utf-8", plan_view.text())
        }
        _ => {
            let mut body = plan_view.json();
            if let Some(tofu) =
                plan.as_ref().filter(|plan| resource.is_current(plan)).and_then(|plan| plan.tofu.as_ref())
            {
                body["tofu"] = json!(tofu.raw_json());
            }
            problem::json(StatusCode::OK, &body)
        }
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DecisionRequest {
    plan: String,
    comment: Option<String>,
    #[serde(default)]
    override_window: bool,
    #[serde(default)]
    override_rejection: bool,
}

async fn decide(
    verb: Verb,
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    at: Address,
    body: Body,
) -> Reply {
    let DecisionRequest { plan, comment, override_window, override_rejection } = body::read(body).await?;
    let verb = match (verb, override_window) {
        (Verb::Reject, true) => return Err(Problem::bad_request("overrideWindow goes only with an approval")),
        (_, true) => Verb::Override,
        (verb, false) => verb,
    };
    let decision = Decision::new(verb, &plan, caller.decider("the API"), &comment.unwrap_or_default());
    let key = Some(&server.backend()?.engine.key);
    let recorded = decisions::record(&caller.client, &at.id, &decision, &override_rejection.into(), key).await;
    accepted(recorded.map_err(|error| {
        Problem::of_decision(error, |error| match error {
            RecordError::Api(error) => error.into(),
            _ => Problem::new(StatusCode::NOT_FOUND, error),
        })
    })?)
}

async fn reconcile(Extension(Caller { client, .. }): Extension<Caller>, at: Address) -> Reply {
    accepted(request_reconcile(&client, &at.id).await?)
}
