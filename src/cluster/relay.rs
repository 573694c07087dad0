//! Lets one run of Helm read the cluster, without giving it any credentials.
//!
//! It listens on loopback, at a path that only the run knows, and passes on nothing but reads.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::store::SECRET_TYPE;
use super::{Client, Recent, items, text};
use crate::plan::secret_values;
use std::collections::BTreeMap;

const JSON: &str = "application/json";

#[derive(Clone, Default)]
pub struct Relayed {
    /// Whether the result rests on more than the cluster's kinds and version, or on a request that failed.
    pub may_differ_later: bool,
    /// The values of the Secrets that were read.
    pub secrets: Vec<String>,
    /// What was looked up, by path. An object that does not exist is null.
    pub lookups: BTreeMap<String, Value>,
    pub has_refused_lookup: bool,
}

struct Shared {
    client: Client,
    replies: Recent,
    prefix: String,
    /// CRDs whose kinds are to seem served already.
    upcoming: Vec<Value>,
    allows_lookups: bool,
    relayed: Mutex<Relayed>,
    closed: CancellationToken,
}

pub struct Relay {
    pub address: String,
    shared: Arc<Shared>,
    _closer: DropGuard,
}

impl Relay {
    pub async fn start(
        client: Client,
        replies: Recent,
        upcoming: Vec<Value>,
        allows_lookups: bool,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (prefix, closed) = (format!("/{}", hex::encode(rand::random::<[u8; 24]>())), CancellationToken::new());
        let address = format!("http://{}{prefix}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            client,
            replies,
            prefix,
            upcoming,
            allows_lookups,
            relayed: Mutex::default(),
            closed: closed.clone(),
        });
        let routes = Router::new().fallback(answer).with_state(shared.clone());
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(closed.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { address, shared, _closer: closed.drop_guard() })
    }

    pub fn relayed(&self) -> Relayed {
        self.shared.relayed.lock().clone()
    }
}

fn refusal(code: StatusCode, message: &str) -> Response {
    let status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": message});
    (code, [(header::CONTENT_TYPE, JSON)], status.to_string()).into_response()
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (prefix, path) = request.uri().path().split_at_checked(shared.prefix.len()).unwrap_or_default();
    if shared.closed.is_cancelled()
        || !bool::from(prefix.as_bytes().ct_eq(shared.prefix.as_bytes()))
        || request.method() != Method::GET
    {
        return refusal(StatusCode::FORBIDDEN, "a chart may only read");
    }
    let is_discovery = path.matches('/').count() <= if path.starts_with("/apis") { 3 } else { 2 };
    if !is_discovery && !shared.allows_lookups {
        shared.relayed.lock().has_refused_lookup = true;
        return refusal(StatusCode::FORBIDDEN, "lookups are not allowed here");
    }
    let accept = request.headers().get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    // Without its query, which could make it a watch.
    let reply = if is_discovery {
        shared.replies.get(&shared.client, path, accept.unwrap_or(JSON)).await
    } else {
        shared.client.relay(path, JSON).await
    };
    let has_failed = !reply.as_ref().is_ok_and(|(code, ..)| !code.is_server_error());
    shared.relayed.lock().may_differ_later |= !is_discovery || has_failed;
    let (code, content_type, mut body) = match reply {
        Ok(reply) => reply,
        Err(error) => return refusal(StatusCode::BAD_GATEWAY, &error.to_string()),
    };
    if path == "/apis"
        && !shared.upcoming.is_empty()
        && let Ok(mut discovery) = serde_json::from_slice::<Value>(&body)
        && let Some(groups) = discovery["items"].as_array_mut()
    {
        shared.upcoming.iter().for_each(|crd| announce(crd, groups));
        body = discovery.to_string().into_bytes();
    }
    if !is_discovery && let Ok(mut found) = serde_json::from_slice::<Value>(&body) {
        let is_ours = |secret: &Value| secret["type"] == SECRET_TYPE;
        if found["kind"] == "Secret" && is_ours(&found) {
            return refusal(StatusCode::FORBIDDEN, "a chart may not read moorline's own records");
        }
        if found["kind"] == "SecretList" {
            found["items"] = items(&found["items"]).filter(|secret| !is_ours(secret)).cloned().collect();
            body = found.to_string().into_bytes();
        }
        if code.is_success() || code == StatusCode::NOT_FOUND {
            let looked_up = if code.is_success() { found.clone() } else { Value::Null };
            shared.relayed.lock().lookups.insert(path.to_owned(), looked_up);
        }
        if found["kind"] == "Secret" || found["kind"] == "SecretList" {
            let values = items(&found["items"]).chain([&found]).flat_map(secret_values);
            shared.relayed.lock().secrets.extend(values.map(|value| String::from_utf8_lossy(&value).into_owned()));
        }
    }
    (code, [(header::CONTENT_TYPE, content_type.unwrap_or(header::HeaderValue::from_static(JSON)))], body)
        .into_response()
}

/// Adds a CRD's kind to the groups of an `APIGroupDiscoveryList`.
fn announce(crd: &Value, groups: &mut Vec<Value>) {
    fn entry<'a>(list: &'a mut Vec<Value>, pointer: &str, new: Value) -> &'a mut Value {
        let index = list.iter().position(|known| known.pointer(pointer) == new.pointer(pointer)).unwrap_or(list.len());
        list.extend((index == list.len()).then_some(new));
        &mut list[index]
    }
    let (group, names) = (text(crd, "/spec/group"), &crd["spec"]["names"]);
    let in_group = entry(groups, "/metadata/name", json!({"metadata": {"name": group}, "versions": []}));
    let Some(versions) = in_group["versions"].as_array_mut() else { return };
    for version in items(&crd["spec"]["versions"]).filter(|version| version["served"] == true) {
        let resource = json!({
            "resource": names["plural"],
            "responseKind": {"group": group, "version": version["name"], "kind": names["kind"]},
            "scope": crd["spec"]["scope"],
            "verbs": ["get", "list"],
        });
        let in_version = entry(versions, "/version", json!({"version": version["name"], "freshness": "Current"}));
        in_version["resources"] = items(&in_version["resources"]).cloned().chain([resource]).collect();
    }
}
