//! The pages. They are made here and work without a script, which only keeps them up to date.

mod audit;
mod changes;
mod chart;
mod cookies;
mod decide;
mod diff;
mod frame;
mod graph;
mod layout;
mod overview;
mod plan;
mod pull_request;
mod resource;
mod savings;
mod session;
mod sleep;
mod versions;
mod visibility;
mod waiting;

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};

pub use self::session::{Guesses, SignIn};
pub use self::visibility::RightsCache;
use super::problem::{Problem, reply};
use super::{Server, oidc, origin};

pub fn routes(server: &Arc<Server>) -> Router<Arc<Server>> {
    let asset = |content_type, content: &'static str| {
        get(async move || reply(StatusCode::OK, content_type, content.to_owned()))
    };
    Router::new()
        .route("/", get(overview::page))
        .route("/plans", get(waiting::page).post(waiting::approve))
        .route("/graph", get(graph::page))
        .route("/versions", get(versions::page))
        .route("/savings", get(savings::page))
        .route("/audit", get(audit::page))
        .route("/audit/{log}/{number}", get(audit::entry))
        .route("/resources/{namespace}/{plural}/{name}", get(resource::page))
        .route("/resources/{namespace}/{plural}/{name}/plan", get(plan::page).post(decide::decide))
        .route("/resources/{namespace}/{plural}/{name}/pulls/{number}", get(pull_request::page))
        .route("/resources/{namespace}/{plural}/{name}/pulls/{number}/{index}", get(pull_request::page))
        .route("/resources/{namespace}/{plural}/{name}/pending", get(plan::pending))
        .route("/resources/{namespace}/{plural}/{name}/reconcile", post(decide::reconcile))
        .route("/resources/{namespace}/{plural}/{name}/sleep", post(sleep::submit))
        .route_layer(from_fn_with_state(server.clone(), session::require))
        .route("/sign-in", get(session::by_link).post(session::by_form))
        .route("/sign-in/provider", get(session::to_provider))
        .route(oidc::CALLBACK, get(session::from_provider))
        .route("/sign-out", post(session::end))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/page.js", asset("text/javascript; charset=utf-8", include_str!("assets/page.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route_layer(from_fn(origin::refuse_other_sites))
        .route_layer(from_fn(frame::finish))
        .fallback(unknown.layer(from_fn(frame::finish_for_browser)))
}

async fn unknown() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "there is nothing at this address; /api/v1/openapi.json lists the routes for programs",
    )
}
