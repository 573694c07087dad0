//! Serves one state to one run, as tofu's `http` backend.
//!
//! It listens on loopback, at a path that only the run knows. The daemon takes the lock itself, and only then is a write
//! accepted: code that runs at plan time cannot change the state.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::StateStore;
use super::store::LARGEST_STATE;
use crate::terraform::Error;

struct Shared {
    state_store: StateStore,
    path: String,
    lock: Mutex<Option<String>>,
    /// tofu reports only a status code.
    trouble: Mutex<Option<String>>,
    closed: CancellationToken,
}

pub struct Server {
    pub address: String,
    shared: Arc<Shared>,
    _closer: DropGuard,
}

impl Server {
    pub async fn start(state_store: StateStore) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (path, closed) = (format!("/{}", hex::encode(rand::random::<[u8; 24]>())), CancellationToken::new());
        let address = format!("http://{}{path}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            state_store,
            path,
            lock: Mutex::default(),
            trouble: Mutex::default(),
            closed: closed.clone(),
        });
        let routes = Router::new().fallback(answer).with_state(shared.clone());
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(closed.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { address, shared, _closer: closed.drop_guard() })
    }

    pub fn state_store(&self) -> &StateStore {
        &self.shared.state_store
    }

    /// Writes are accepted under this lock; with none, not at all. Returns the one before.
    pub fn write_under(&self, lock: Option<String>) -> Option<String> {
        std::mem::replace(&mut self.shared.lock.lock(), lock)
    }

    /// Why the last request failed, if it did.
    pub fn trouble(&self) -> Option<String> {
        self.shared.trouble.lock().clone()
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> (StatusCode, Vec<u8>) {
    // Never 404, which tofu takes for an empty state.
    let refused = (StatusCode::FORBIDDEN, Vec::new());
    if shared.closed.is_cancelled() || !bool::from(request.uri().path().as_bytes().ct_eq(shared.path.as_bytes())) {
        return refused;
    }
    let lock = shared.lock.lock().clone();
    let result = match (request.method().clone(), lock) {
        (Method::GET, _) => shared.state_store.read().await,
        (Method::POST, Some(lock)) => match to_bytes(request.into_body(), LARGEST_STATE - 1).await {
            Ok(state) => shared.state_store.write(&lock, state.into()).await.map(|()| Some(Vec::new())),
            Err(_) => Err(Error::State("the state was cut off, or is above 512 MiB".into())),
        },
        _ => return refused,
    };
    *shared.trouble.lock() = result.as_ref().err().map(Error::to_string);
    match result {
        Ok(Some(body)) => (StatusCode::OK, body),
        Ok(None) => (StatusCode::NO_CONTENT, Vec::new()),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, Vec::new()),
    }
}
