//! Errors, as the problem documents of RFC 9457.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::engine::decisions::RecordError;
use crate::plan::truncate;

pub const HTML: &str = "text/html; charset=utf-8";
const PROBLEM: &str = "application/problem+json";

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self { status, detail: truncate(&detail.to_string(), 4000) }
    }

    pub fn bad_request(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    /// `unwritten` says what to make of a missing resource, and of the API server's refusal.
    pub fn of_decision(error: RecordError, unwritten: impl FnOnce(RecordError) -> Self) -> Self {
        match error {
            RecordError::TooLong => Self::bad_request(error),
            RecordError::Rejected(_) => Self::new(StatusCode::CONFLICT, format!("{error}, with overrideRejection")),
            RecordError::NothingPending(_)
            | RecordError::OtherPending(..)
            | RecordError::Overruled(_)
            | RecordError::Full(_) => Self::new(StatusCode::CONFLICT, error),
            RecordError::Missing(_) | RecordError::Api(_) => unwritten(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, detail } = self;
        let document = json!({"type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail});
        let mut response = reply(status, PROBLEM, format!("{document}\n"));
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

pub fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body).into_response()
}

pub fn json(status: StatusCode, body: &Value) -> Response {
    reply(status, "application/json", format!("{body}\n"))
}

/// The router's own refusals have no body, or a plain one.
pub async fn for_bare_errors(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == PROBLEM || kind == HTML)
    {
        return response;
    }
    let detail = match status {
        StatusCode::NOT_FOUND => "there is no such route; /api/v1/openapi.json lists them",
        StatusCode::METHOD_NOT_ALLOWED => "the route does not take this method; the Allow header lists those it takes",
        _ => "the path or the query could not be read",
    };
    let mut problem = Problem::new(status, detail).into_response();
    problem.headers_mut().extend(response.headers().get(header::ALLOW).map(|allow| (header::ALLOW, allow.clone())));
    problem
}
