//! Measures the release binary against a real control plane, beside kubectl and a bare client. Run `scripts/bench`. Its
//! arguments choose among the groups in `main`, and a number among them is the count of runs.

#![expect(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

mod apps;
mod cases;
mod charts;
mod footprint;
mod git_host;
mod git_server;
mod module;
mod report;
mod rig;
mod sleep;
mod tool;
mod working_copy;
mod workload;

use self::report::Samples;

const RUNS: usize = 3;
const ROOT: &str = "/apis/moorline.dev/v1/namespaces/moorline-system";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let runs = arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(RUNS);
    let chosen: Vec<_> = arguments.iter().filter(|argument| argument.parse::<usize>().is_err()).collect();
    let wants = |group: &str| chosen.is_empty() || chosen.iter().any(|one| *one == group);

    let mut samples = Samples::default();
    // Interleaved, so that a machine that slows down does so for every case. The others are measured against `small`.
    for _ in 0..runs {
        if ["small", "large", "many", "sleep"].into_iter().any(wants) {
            cases::small(&mut samples).await;
        }
        if wants("large") {
            cases::large(&mut samples).await;
        }
        if wants("many") {
            cases::many(&mut samples).await;
        }
        if wants("set") {
            cases::set(&mut samples).await;
        }
        if wants("sleep") {
            sleep::measure(&mut samples).await;
        }
        if wants("apps") {
            apps::compare(&mut samples).await;
            apps::waiting(&mut samples).await;
        }
        if wants("tree") {
            apps::large_tree(&mut samples).await;
            working_copy::measure(&mut samples);
        }
        if let Some(directory) = std::env::var_os("MOORLINE_CHARTS").filter(|_| wants("charts")) {
            charts::compare(directory.as_ref(), &mut samples).await;
        }
    }
    if wants("huge") {
        apps::huge(&mut samples).await;
    }
    if wants("idle") {
        cases::idle(&mut samples, runs).await;
    }
    if wants("module") {
        module::compare(&rig::Rig::start().await, &mut samples).await;
    }
    println!("Medians of {runs} runs\n\n{}", samples.table());
}
