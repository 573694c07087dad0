//! HTTP in: the probes.

use axum::{Router, http::StatusCode, routing::get};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Ready from when `started` is set until `stopping` is.
pub async fn serve(listener: TcpListener, started: CancellationToken, stopping: CancellationToken) {
    let readiness = move || async move {
        match (started.is_cancelled(), stopping.is_cancelled()) {
            (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
            (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
            (true, false) => (StatusCode::OK, "ok\n"),
        }
    };
    let routes = Router::new().route("/healthz", get(|| async { "ok\n" })).route("/readyz", get(readiness));
    // It retries failed accepts for ever, and so never returns.
    let _ = axum::serve(listener, routes).await;
}
