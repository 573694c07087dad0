//! Turns a request's bearer token into a client that has the caller's rights and no others.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::api::Channel;
use crate::api::names::manager;
use crate::cluster::{ApiError, Client, User};
use crate::gate::Decider;
use crate::server::Server;
use crate::server::listen::Peer;
use crate::server::problem::Problem;
use crate::server::rate::Limiter;

const UNAUTHENTICATED: &str = "requests without a valid token";

#[derive(Default)]
pub struct Callers {
    /// By the token's hash. A token that the server has refused is forgotten.
    requests: Limiter<[u8; 32], 50, 500>,
    unauthenticated: Limiter<IpAddr, 5, 100>,
    tokens_count: OnceCell<()>,
}

#[derive(Clone)]
pub struct Caller {
    pub client: Client,
    pub name: String,
    pub groups: Vec<String>,
    /// The same for the same credentials.
    pub key: [u8; 32],
    /// For a page: the freezes that concern them, in words.
    pub freezes: Vec<String>,
}

impl Caller {
    fn new(client: Client, User { name, groups }: User, key: [u8; 32]) -> Self {
        Self { client, name, groups, key, freezes: Vec::new() }
    }

    pub fn decider(&self, via: &str) -> Decider {
        let (identity, groups) = (Some(self.name.clone()), self.groups.clone());
        Decider { identity, groups, verified: true, ..Decider::unnamed(Channel::Api, via) }
    }
}

pub async fn authenticate(State(server): State<Arc<Server>>, mut request: Request, next: Next) -> Response {
    match by_token(&server, Peer::of(&request), request.headers().get(header::AUTHORIZATION).cloned()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => {
            ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response()
        }
        Err(problem) => problem.into_response(),
    }
}

pub async fn by_token(server: &Server, peer: IpAddr, authorization: Option<HeaderValue>) -> Result<Caller, Problem> {
    match identify(server, peer, authorization).await {
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => Err(refusal(server, peer, problem)),
        result => result,
    }
}

/// Counts a failed try, and returns what to answer.
pub fn refusal(server: &Server, peer: IpAddr, problem: Problem) -> Problem {
    server.callers.unauthenticated.spend(peer, UNAUTHENTICATED).err().unwrap_or(problem)
}

/// For a caller whom the daemon vouches for. `identity` says all that sets `client` apart.
pub async fn by_client(server: &Server, client: Client, identity: &str) -> Result<Caller, Problem> {
    let key = Sha256::digest(identity).into();
    server.callers.requests.spend(key, "requests by this user")?;
    Ok(Caller::new(client.clone(), client.who_am_i().await?, key))
}

/// For a user whom a proxy or an identity provider has named.
pub async fn by_name(server: &Server, User { name, groups }: &User) -> Result<Caller, Problem> {
    let groups = Vec::from_iter(groups.iter().map(String::as_str));
    let is_plain = |name: &&str| !name.is_empty() && !name.starts_with("system:");
    let client = server.backend()?.own.managing_as(manager::API).impersonating(name, &groups);
    let client = client.filter(|_| [name.as_str()].iter().chain(&groups).all(is_plain));
    let client = client.ok_or_else(|| {
        Problem::new(StatusCode::FORBIDDEN, "a user must be named, and no user or group that begins with system:")
    })?;
    by_client(server, client, &format!("user {name:?} {groups:?}")).await
}

async fn identify(server: &Server, peer: IpAddr, authorization: Option<HeaderValue>) -> Result<Caller, Problem> {
    let (backend, callers) = (server.backend()?, &server.callers);
    let refused = |why| Problem::new(StatusCode::UNAUTHORIZED, why);
    let authorization = authorization
        .filter(is_bearer)
        .ok_or_else(|| refused("send a Kubernetes token as `Authorization: Bearer TOKEN`"))?;
    let token = authorization.to_str().unwrap_or_default().rsplit(' ').next().unwrap_or_default();
    if let Some(provider) = backend.sign_in.provider.as_ref().filter(|provider| provider.has_issued(token)) {
        return by_name(server, &provider.user_of(token).await?).await;
    }
    let key = Sha256::digest(authorization.as_bytes()).into();
    // Behind a proxy all callers share an address, so those who are known get through a stranger's flood.
    if !callers.requests.knows(&key) {
        callers.unauthenticated.check(&peer, UNAUTHENTICATED)?;
    }
    callers.requests.spend(key, "requests with this token")?;
    callers.tokens_count.get_or_try_init(|| check_tokens_count(&backend.anonymous)).await?;
    let client = backend.anonymous.on_behalf_of(authorization);
    match client.who_am_i().await {
        Ok(user) => Ok(Caller::new(client, user, key)),
        Err(error) if error.code() == Some(401) => {
            callers.requests.forget(&key);
            Err(refused("the cluster does not accept this token"))
        }
        Err(error) => Err(error.into()),
    }
}

pub fn is_bearer(authorization: &HeaderValue) -> bool {
    let words: Vec<_> = authorization.to_str().unwrap_or_default().split(' ').collect();
    matches!(words[..], [scheme, token] if scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// A proxy that adds credentials of its own, as `kubectl proxy` does, would lend them to every caller.
async fn check_tokens_count(anonymous: &Client) -> Result<(), Problem> {
    match anonymous.on_behalf_of(HeaderValue::from_static("Bearer moorline-probe")).who_am_i().await {
        Err(error) if error.code() == Some(401) => Ok(()),
        Err(error) => {
            Err(Problem::new(StatusCode::BAD_GATEWAY, format!("could not ask the cluster who calls: {error}")))
        }
        Ok(_) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the API is off: the daemon reaches its cluster through something that accepts any token",
        )),
    }
}

/// What the server tells the caller's own client, the caller may know.
impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let passed_on =
            error.code().and_then(|code| StatusCode::from_u16(code).ok()).filter(StatusCode::is_client_error);
        Self::new(passed_on.unwrap_or(StatusCode::BAD_GATEWAY), error)
    }
}
