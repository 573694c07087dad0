//! `/metrics`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Server;
use super::listen::Peer;
use super::problem::{self, Problem};
use crate::api::Reason;
use crate::api::crd::KINDS;
use crate::api::workload::WorkloadKind;
use crate::engine::Engine;
use crate::insight::Standing;
use crate::metrics::{Labels, METRICS, labels_of};
use crate::process::blocking;
use crate::workload::{Rules, cost};
use axum::extract::Request;
use axum::middleware::Next;

/// The main port is exposed for webhooks, and the metrics name every resource.
pub async fn refuse_strangers(request: Request, next: Next) -> Result<Response, Problem> {
    let is_relayed =
        ["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| request.headers().contains_key(*name));
    if is_relayed || !Peer::of(&request).to_canonical().is_loopback() {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "on this port, metrics are for this machine alone; see --metrics-listen",
        ));
    }
    Ok(next.run(request).await)
}

pub async fn serve(State(server): State<Arc<Server>>) -> Result<Response, Problem> {
    let engine = server.backend()?.engine.clone();
    let text = blocking(move || {
        let (mut registry, mut text) = (Registry::with_prefix("moorline"), String::new());
        METRICS.register(&mut registry);
        describe(&engine, &mut registry);
        encode(&mut text, &registry).map(|()| text)
    });
    let text = text.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(problem::reply(StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}

fn describe(engine: &Engine, registry: &mut Registry) {
    let mut gauge = |name: &str, help: &str| {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        registry.register(name, help, family.clone());
        move |labels: Labels, value: f64| {
            family.get_or_create(&labels).set(value);
        }
    };
    gauge("build_info", "The version of the daemon")(vec![("version", env!("CARGO_PKG_VERSION").to_owned())], 1.0);
    let shard = vec![("shard", engine.shard().unwrap_or_default().to_owned())];
    gauge("leader", "Whether this replica holds its shard's Lease")(shard, u8::from(engine.may_write()).into());
    let (depth, queued) = (gauge("queue_depth", "Resources whose pass is due and has not begun"), engine.queued());
    for kind in KINDS.map(|info| info.kind) {
        depth(vec![("kind", kind.to_owned())], queued.iter().filter(|id| id.kind == kind).count() as f64);
    }
    let state = gauge("resource_state", "1 for each resource, with how it stands");
    let ready = gauge("resource_ready", "Whether live equals desired");
    let drifted = gauge("resource_drifted", "Whether a difference is reported and left");
    let skipped = gauge("resource_skipped_objects", "Objects that an annotation keeps from being what Git says");
    let plan_age = gauge("pending_plan_age_seconds", "How long a plan has waited");
    let phase = gauge("workload_phase", "1 for each ManagedWorkload, with its phase");
    let savings = gauge("workload_estimated_monthly_savings", "In the currency of its rates");
    let saved = gauge("workload_saved_this_month", "What it has saved in this calendar month, in UTC");
    let unpriced = gauge(
        "workload_without_requests",
        "1 if it lacks a request for CPU or memory, and so saves more than is counted",
    );
    let suggested = gauge("policy_suggested_monthly_savings", "What a policy's suggestions would save");
    let cores = gauge("workload_freed_cpu_cores", "The requests that are freed now");
    let bytes = gauge("workload_freed_memory_bytes", "The requests that are freed now");
    // Each resource is reported once, by the replica that serves it.
    for resource in engine.served() {
        let (status, standing) = (&resource.status, Standing::of(&resource));
        let with = |more: &[(&'static str, String)]| [labels_of(&resource.id).as_slice(), more].concat();
        // A status can be written by hand, and label values are not escaped.
        let why = ("reason", status.reason_text().chars().filter(char::is_ascii_alphanumeric).take(64).collect());
        state(
            with(&[
                ("state", standing.name().to_owned()),
                ("lifecycle", format!("{:?}", status.lifecycle)),
                why.clone(),
            ]),
            1.0,
        );
        ready(with(&[]), u8::from(resource.is_ready()).into());
        if status.reason() == Reason::DriftDetected && standing == Standing::Drifted {
            drifted(with(&[]), 1.0);
        }
        if !status.skipped.is_empty() {
            skipped(with(&[]), status.skipped.len() as f64);
        }
        if let Some(since) = status.plan.as_ref().and_then(|plan| plan.pending_since) {
            plan_age(with(&[why]), Timestamp::now().duration_since(since).as_secs() as f64);
        }
        status.workload.phase.inspect(|now| phase(with(&[("phase", format!("{now:?}"))]), 1.0));
        if let Some(cost) = &status.workload.cost
            && let Some(rules) = resource.spec().ok().and_then(|spec| Rules::new(spec).ok())
        {
            let now = Timestamp::now();
            saved(with(&[]), cost::saved(cost, rules.prices, now).remove(&cost::month_of(now)).unwrap_or_default());
            if rules.spec.target.kind != WorkloadKind::CronJob && cost::lacks_requests(cost) {
                unpriced(with(&[]), 1.0);
            }
        }
        if !status.policy.suggestions.is_empty() {
            suggested(with(&[]), status.policy.suggestions.iter().map(|one| one.monthly_savings).sum());
        }
        if let Some(cost) = &status.workload.cost {
            savings(with(&[]), cost.estimated_monthly_savings);
            cores(with(&[]), cost.resource_reduction.cpu_millis as f64 / 1000.0);
            bytes(with(&[]), cost.resource_reduction.memory_bytes as f64);
        }
    }
}
