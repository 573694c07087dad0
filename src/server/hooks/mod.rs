//! `POST /hooks/{namespace}/{receiver}`.

mod push;
mod signature;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{debug, warn};

use self::signature::Proof;
use super::listen::Peer;
use super::problem::{self, Problem};
use super::rate::Limiter;
use super::{Backend, Server, body};
use crate::api::crd::{KINDS, RECEIVER};
use crate::api::names::manager;
use crate::api::{Channel, ObjectId, ReceiverSpec, ReceiverType};
use crate::cluster::{ApiError, Client, concurrently};
use crate::engine::Engine;
use crate::engine::Resource;
use crate::engine::decisions::{self, RecordError};
use crate::gate::{Decider, Decision, TokenHolder, Verb};
use crate::plan::{printable, truncate};

/// In MiB. GitHub and GitLab send up to 25 MB.
const LARGEST_FROM_GIT_HOST: usize = 32;

#[derive(Default)]
pub struct Hooks {
    /// Counted apart from the unverified ones, so that a stranger cannot use up a Receiver's allowance.
    verified: Limiter<ObjectId, 50, 500>,
    unverified: Limiter<IpAddr, 5, 100>,
    pacer: push::Pacer,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Approval {
    kind: String,
    name: String,
    plan: String,
    decision: Answer,
    approver: String,
    comment: Option<String>,
    #[serde(default)]
    override_rejection: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Approve,
    Reject,
}

pub async fn receive(
    State(server): State<Arc<Server>>,
    Extension(Peer(peer)): Extension<Peer>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let (backend, id) = (server.backend()?, ObjectId::resource(RECEIVER.kind, &namespace, &name));
    let known = find(backend, &id).await;
    let mut proof = known
        .as_ref()
        .map_or_else(Proof::impossible, |(_, spec, token)| Proof::begin(spec.kind, token, &headers, Timestamp::now()));
    // The limit goes by the request, not by the Receiver, or it would tell which Receivers exist.
    let is_push = signature::is_from_git_host(&headers) && !headers.contains_key("x-signature");
    let mut kept = Vec::new();
    let take = |piece: &[u8]| {
        proof.take(piece);
        kept.extend_from_slice(if is_push { &[] } else { piece });
    };
    body::stream(body, if is_push { LARGEST_FROM_GIT_HOST } else { 1 }, take).await?;
    let holds = proof.holds();
    let Some((receiver, spec, token)) = known.filter(|_| holds) else {
        server.hooks.unverified.spend(peer, "requests without a valid signature")?;
        warn!(%peer, "refused a request for {}: no such Receiver is ready, or the signature is wrong", printable(&truncate(&id.to_string(), 200)));
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "the signature is missing or wrong, or there is no such Receiver",
        ));
    };
    server.hooks.verified.spend(id.clone(), "requests to this Receiver")?;
    if receiver.is_suspended(Timestamp::now()) || receiver.is_observe_only() {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            format!("{id} is suspended, or its parent has not applied it"),
        ));
    }
    let client = &backend.engine.client_for(&receiver).within(None).managing_as(manager::RECEIVER);
    let answer = match spec.kind {
        ReceiverType::Approval => approve(backend, client, &id, &spec, &token, body::parse(&kept)?).await?,
        _ => request_all(&server, client, &id, &spec, signature::event(spec.kind, &headers)).await?,
    };
    debug!(resource = %id, %answer, "took a request");
    Ok(problem::json(StatusCode::ACCEPTED, &answer))
}

async fn find(backend: &Backend, id: &ObjectId) -> Option<(Arc<Resource>, ReceiverSpec, Arc<str>)> {
    let receiver = backend.engine.resource(id).filter(|receiver| receiver.deleted_at.is_none())?;
    let (spec, token) = (receiver.spec().ok()?, backend.tokens.of(&receiver).await?);
    Some((receiver, spec, token))
}

fn may_touch(engine: &Engine, receiver: &ObjectId, spec: &ReceiverSpec, id: &ObjectId) -> bool {
    spec.resources.iter().any(|target| {
        let namespace = target.namespace.as_ref().unwrap_or(&receiver.namespace);
        (&target.kind, namespace) == (&id.kind, &id.namespace)
            && ["*", &id.name].contains(&&*target.name)
            && engine.has_labels(id, &target.match_labels)
    })
}

fn not_stored(error: &ApiError) -> Problem {
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        format!("it could not be stored in the cluster; send it again: {error}"),
    )
}

async fn approve(
    backend: &Backend,
    client: &Client,
    receiver: &ObjectId,
    spec: &ReceiverSpec,
    token: &str,
    body: Approval,
) -> Result<Value, Problem> {
    let Approval { kind, name, plan, decision, approver, comment, override_rejection } = body;
    if approver.trim().is_empty() {
        return Err(Problem::bad_request("approver must name someone"));
    }
    let kind = KINDS.map(|info| info.kind).into_iter().find(|known| known.eq_ignore_ascii_case(&kind)).unwrap_or(&kind);
    let id = ObjectId::resource(kind, &receiver.namespace, &name);
    if !may_touch(&backend.engine, receiver, spec, &id) {
        return Err(Problem::new(StatusCode::FORBIDDEN, format!("{id} is not among the resources of {receiver}")));
    }
    let verb = match decision {
        Answer::Approve => Verb::Approve,
        Answer::Reject => Verb::Reject,
    };
    let by = Decider::unnamed(Channel::Webhook, format!("webhook Receiver/{}", receiver.name)).claiming(Some(approver));
    let engine = &backend.engine;
    let holder =
        TokenHolder { name: receiver.name.clone(), token: engine.key.digest(["voter", token].map(str::as_bytes)) };
    let decision = Decision::new(verb, &plan, Decider { receiver: Some(holder), ..by }, &comment.unwrap_or_default());
    let recorded = match engine.resource(&id) {
        Some(_) => decisions::record(client, &id, &decision, &override_rejection.into(), Some(&engine.key)).await,
        None => Err(RecordError::Missing(id.clone())),
    };
    recorded.map_err(|error| {
        Problem::of_decision(error, |error| match &error {
            RecordError::Api(error) => not_stored(error),
            _ => Problem::new(StatusCode::CONFLICT, error),
        })
    })?;
    Ok(json!({"kind": kind, "name": name, "plan": decision.plan, "decision": verb}))
}

async fn request_all(
    server: &Server,
    client: &Client,
    receiver: &ObjectId,
    spec: &ReceiverSpec,
    event: &str,
) -> Result<Value, Problem> {
    let engine = &server.backend()?.engine;
    let wanted = spec.events.is_empty() || spec.events.iter().any(|wanted| wanted.eq_ignore_ascii_case(event));
    let mut targets = engine.resources();
    targets.retain(|target| wanted && may_touch(engine, receiver, spec, &target.id));
    targets.sort_by(|a, b| a.id.cmp(&b.id));
    let ids: Vec<_> = targets.iter().map(|target| target.id.clone()).collect();
    let request = |id: ObjectId| async move { server.hooks.pacer.request(engine, client, &id).await };
    let results = concurrently(client, ids.clone(), request).await;
    if let Some(error) = results.into_iter().filter_map(Result::err).find(|error| !error.is_missing_object()) {
        return Err(not_stored(&error));
    }
    Ok(json!({"requested": ids.iter().map(|id| format!("{}/{}", id.kind, id.name)).collect::<Vec<_>>()}))
}
