//! Commits, approvals, teardowns and drift without a pause, to see whether anything grows.

use std::{
    fs,
    time::{Duration, Instant},
};

use super::{
    estate::{Estate, WORKS},
    report, seed, setting,
};
use crate::support::*;

const MEASURES: [&str; 4] = ["resident KiB", "descriptors", "threads", "disk KiB"];
/// By how much each may be higher in the last quarter than in the second. The first is for warming up.
const SLACK: [u64; 4] = [2048, 8, 4, 256];

fn measure(w: &World) -> [u64; 4] {
    let process = format!("/proc/{}", w.daemon_id());
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let number = |text: &str| text.split_whitespace().next().unwrap().parse().unwrap();
    let field = |name: &str| number(status.split_once(name).unwrap().1);
    let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count() as u64;
    [field("VmRSS:"), descriptors, field("Threads:"), number(&run(command("du").arg("-sk").arg(w.file("data"))).stdout)]
}

#[test]
#[ignore = "it takes 20 minutes; run it with scripts/soak"]
fn memory_descriptors_and_disk_stay_flat() {
    let length = Duration::from_mins(setting("MOORLINE_SOAK_MINUTES", 20));
    let (mut estate, mut quarters) = (Estate::new(World::without_daemon(), seed()), [const { Vec::new() }; 4]);
    let began = Instant::now();
    for work in WORKS.into_iter().cycle() {
        estate.prepare(work);
        estate.begin(work);
        estate.drift();
        estate.settle();
        let Some(quarter) = quarters.get_mut((began.elapsed().div_duration_f64(length) * 4.0) as usize) else { break };
        quarter.push(measure(&estate.w));
    }
    let rounds: usize = quarters.iter().map(Vec::len).sum();
    report(&format!("{rounds} rounds, {} commits", estate.w.repo.git("rev-list --count HEAD")));
    let medians: [[u64; 4]; 4] = std::array::from_fn(|index| {
        quarters.each_mut().map(|samples| {
            samples.sort_by_key(|sample| sample[index]);
            samples[samples.len() / 2][index]
        })
    });
    MEASURES
        .iter()
        .zip(medians)
        .for_each(|(name, medians)| report(&format!("{name}, median of each quarter: {medians:?}")));
    for ((name, [_, second, _, last]), slack) in MEASURES.iter().zip(medians).zip(SLACK) {
        assert!(last <= second + slack, "{name} grew from {second} to {last}");
    }
}
