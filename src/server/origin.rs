//! Refuses what another site has a browser send. A cookie, or a proxy in front, would sign it in.

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Problem;

pub async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if request.method().is_safe() || !is_from_elsewhere(request.headers()) {
        return next.run(request).await;
    }
    Problem::new(StatusCode::FORBIDDEN, "a request from another site is refused").into_response()
}

/// A browser says `Sec-Fetch-Site` only to HTTPS and to loopback, and `Origin` with every write. Other clients say neither.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            host.is_none() || ![text(header::HOST.as_str()), text("x-forwarded-host")].contains(&host)
        }
        (None, None) => false,
    }
}
