//! What the daemon counts and times. The state of resources is not here: that is read when it is asked for.

use std::sync::LazyLock;
use std::time::Duration;

use http::{Method, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::api::ObjectId;
use crate::api::crd::{TERRAFORM, kind_info};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const SECONDS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];
/// A delivery may wait days for its approval.
const LONG_SECONDS: [f64; 12] = [1.0, 2.5, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0];

pub type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    passes: Family<Labels, Counter>,
    pass_times: Histograms,
    fetch_times: Histograms,
    delivery_times: Histograms,
    repairs: Family<Labels, Counter>,
    requests: Family<Labels, Counter>,
    request_times: Histograms,
}

/// Not `namespace`, which a scrape sets to the daemon's own.
pub fn labels_of(resource: &ObjectId) -> Labels {
    vec![
        ("kind", resource.kind.clone()),
        ("resource_namespace", resource.namespace.clone()),
        ("name", resource.name.clone()),
    ]
}

impl Metrics {
    fn new() -> Self {
        let times = || Histograms::new_with_constructor(|| Histogram::new(SECONDS));
        Self {
            passes: Family::default(),
            pass_times: times(),
            fetch_times: times(),
            delivery_times: Histograms::new_with_constructor(|| Histogram::new(LONG_SECONDS)),
            repairs: Family::default(),
            requests: Family::default(),
            request_times: times(),
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("reconciles", "Passes over a resource, by how they ended", self.passes.clone());
        registry.register("reconcile_duration_seconds", "How long a reconcile took", self.pass_times.clone());
        registry.register("fetch_duration_seconds", "How long a source took to fetch", self.fetch_times.clone());
        registry.register(
            "commit_to_applied_seconds",
            "From a commit to the end of its apply, approval included",
            self.delivery_times.clone(),
        );
        registry.register("drift_corrections", "Plans that undid drift", self.repairs.clone());
        registry.register(
            "api_requests",
            "The daemon's own requests to the API server, without watches",
            self.requests.clone(),
        );
        registry.register(
            "api_request_duration_seconds",
            "How long the API server took to answer",
            self.request_times.clone(),
        );
    }

    pub fn passed(&self, resource: &ObjectId, result: &str, took: Duration) {
        let kind = ("kind", resource.kind.clone());
        // They start at zero, or `increase` would miss their first event.
        if kind_info(&resource.kind).is_some_and(|info| info.applies_objects || info.kind == TERRAFORM.kind) {
            drop(self.repairs.get_or_create(&labels_of(resource)));
            drop(self.delivery_times.get_or_create(&vec![kind.clone()]));
        }
        self.passes.get_or_create(&vec![kind.clone(), ("result", result.to_owned())]).inc();
        self.pass_times.get_or_create(&vec![kind]).observe(took.as_secs_f64());
    }

    pub fn fetched(&self, source: &ObjectId, has_succeeded: bool, took: Duration) {
        let result = if has_succeeded { "succeeded" } else { "failed" };
        self.fetch_times
            .get_or_create(&vec![("kind", source.kind.clone()), ("result", result.to_owned())])
            .observe(took.as_secs_f64());
    }

    pub fn delivered(&self, resource: &ObjectId, seconds: f64) {
        self.delivery_times.get_or_create(&vec![("kind", resource.kind.clone())]).observe(seconds.max(0.0));
    }

    pub fn repaired(&self, resource: &ObjectId) {
        self.repairs.get_or_create(&labels_of(resource)).inc();
    }

    pub fn forget(&self, resource: &ObjectId) {
        self.repairs.remove(&labels_of(resource));
    }

    /// Without a code, there was no answer.
    pub fn requested(&self, method: &Method, is_dry_run: bool, code: Option<StatusCode>, took: Duration) {
        let (method, code) =
            (("method", method.to_string()), code.map_or("none".to_owned(), |code| code.as_u16().to_string()));
        self.requests.get_or_create(&vec![method.clone(), ("code", code), ("dry_run", is_dry_run.to_string())]).inc();
        self.request_times.get_or_create(&vec![method]).observe(took.as_secs_f64());
    }
}
