//! HTTP in: probes, metrics, webhooks, the API and the pages.

mod address;
mod api;
mod audit;
mod body;
mod caller;
mod hooks;
mod listen;
mod metrics;
pub mod oidc;
mod origin;
mod pages;
mod probe;
mod problem;
mod rate;
pub mod tls;

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::{from_fn, map_response};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::pages::SignIn;
pub use self::probe::Probe;
use self::problem::Problem;
use crate::cluster::Client;
use crate::engine::Engine;
use crate::kinds::Tokens;

/// What the routes need, once the daemon has started.
pub struct Backend {
    pub engine: Arc<Engine>,
    pub tokens: Arc<Tokens>,
    /// The daemon's client. What is written for a request needs no Lease, so any replica can take it.
    pub own: Client,
    /// For the same cluster, without any credentials.
    pub anonymous: Client,
    pub sign_in: SignIn,
}

pub struct Server {
    pub probe: Arc<Probe>,
    backend: OnceLock<Backend>,
    stopping: CancellationToken,
    hooks: hooks::Hooks,
    callers: caller::Callers,
    proxy_guesses: pages::Guesses,
    rights: pages::RightsCache,
}

impl Server {
    pub fn new(stopping: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            probe: Arc::default(),
            backend: OnceLock::new(),
            stopping,
            hooks: Default::default(),
            callers: Default::default(),
            proxy_guesses: Default::default(),
            rights: Default::default(),
        })
    }

    /// Until then, all but `/healthz` answers 503.
    pub fn open(&self, backend: Backend) {
        self.backend.get_or_init(|| backend);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener, tls: Option<tls::Tls>) {
        let routes = Router::new()
            .route("/healthz", get(async |State(server): State<Arc<Self>>| answer(server.probe.unhealthy())))
            .route(
                "/readyz",
                get(async |State(server): State<Arc<Self>>| {
                    server.backend().and_then(|_| answer(server.probe.unready()))
                }),
            )
            .route("/hooks/{namespace}/{receiver}", post(hooks::receive))
            .route("/metrics", get(metrics::serve).layer(from_fn(metrics::refuse_strangers)))
            .nest("/api/v1", api::routes(&self).layer(from_fn(origin::refuse_other_sites)))
            .merge(pages::routes(&self))
            .layer(map_response(problem::for_bare_errors));
        listen::serve(listener, routes.with_state(self), tls.map(Arc::new)).await;
    }

    /// Nothing but the metrics, for a port that only the monitoring reaches.
    pub async fn serve_metrics(self: Arc<Self>, listener: TcpListener) {
        listen::serve(listener, Router::new().route("/metrics", get(metrics::serve)).with_state(self), None).await;
    }

    fn backend(&self) -> Result<&Backend, Problem> {
        let unavailable = |what| Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("the daemon is {what}"));
        match self.backend.get() {
            _ if self.stopping.is_cancelled() => Err(unavailable("stopping")),
            backend => backend.ok_or_else(|| unavailable("starting")),
        }
    }
}

fn answer(trouble: Option<String>) -> Result<&'static str, Problem> {
    trouble.map_or(Ok("ok\n"), |why| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, why)))
}
