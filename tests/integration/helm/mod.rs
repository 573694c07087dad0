//! `HelmRelease`, with the real helm.

mod adoption;
mod hooks;
mod release;
mod remediation;
mod sources;
mod succession;

use crate::support::{charts::*, manifests::*, *};

const RANDOM: &str =
    "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\nstringData:\n  password: {{ randAlphaNum 20 }}";

/// What the daemon did to Jobs, ServiceAccounts and the ConfigMap `app` while `work` ran, such as `patch migrate`.
fn writes(w: &World, work: impl FnOnce()) -> Vec<String> {
    let is_of_interest =
        |uri: &str| ["/jobs/", "/serviceaccounts/", "/configmaps/app"].iter().any(|part| uri.contains(part));
    let requests =
        w.requests_during(work).into_iter().filter(|request| request.writes() && is_of_interest(&request.uri));
    requests
        .map(|request| {
            format!("{} {}", request.verb, request.uri.split('?').next().unwrap().rsplit('/').next().unwrap())
        })
        .collect()
}

/// Ends the Pod of a Job that the node simulator leaves pending.
fn finish(w: &World, job: &str, phase: &str) {
    let path = format!("{}?labelSelector=job-name={job}&fieldSelector=status.phase=Pending", w.path("pods"));
    let pods = until(|| w.api.list(&path), |pods| !pods.is_empty());
    w.patch(
        &format!("{}/{}/status", w.path("pods"), pods[0]["metadata"]["name"].as_str().unwrap()),
        json!({"status": {"phase": phase}}),
    );
}
