//! The samples, and the table that holds their medians to the targets.

use std::collections::HashMap;

#[derive(Default)]
pub struct Samples(HashMap<String, Vec<f64>>);

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

/// What a figure may be at most.
enum Target {
    None,
    Figure(f64),
    /// So many times another figure, and what to call that.
    Times(f64, &'static str, &'static str),
    /// Flux's figure is shown beside it, and may have to be at least so many times as large.
    BesideFlux(Option<f64>),
}

const F: &str = "F(1,000)";
/// The case, the figure, its unit and its target.
const ROWS: &[(&str, &str, &str, Target)] = &[
    ("F(1,000): a bare client applies 1,000 objects", "floor", "s", Target::None),
    ("F(4,000)", "many floor", "s", Target::None),
    ("F(10,000)", "large floor", "s", Target::None),
    ("A bare client's dry run of 1,000", "dry run", "s", Target::None),
    ("`kubectl apply --server-side --validate=false`, 1,000", "kubectl", "s", Target::None),
    ("First sync, 1,000 objects", "sync", "s", Target::Times(2.2, "floor", F)),
    ("", "sync", "s", Target::Times(1.0, "kubectl", "× kubectl")),
    ("", "sync requests", "requests", Target::None),
    ("First sync, 10,000 objects", "large sync", "s", Target::Times(12.0, "sync", "× 1,000")),
    ("", "large cpu", "s of the daemon's CPU", Target::None),
    ("", "large memory", "MiB", Target::Figure(150.0)),
    ("One of 10,000 changes, from the push hook until it is live", "commit", "ms", Target::Times(0.2, "floor", F)),
    ("", "commit requests", "requests", Target::Figure(12.0)),
    ("A hand edit, until it is repaired", "repair", "ms", Target::Times(0.1, "floor", F)),
    ("Intervals in which nothing changed", "interval requests", "requests", Target::Figure(0.0)),
    ("A restart with 10,000 objects in sync", "restart", "s", Target::Times(0.5, "large floor", "F(10,000)")),
    ("", "restart writes", "writes", Target::Figure(0.0)),
    ("1,000 Kustomizations of four objects", "many sync", "s", Target::Times(5.0, "many floor", "F(4,000)")),
    ("", "many cpu", "s of the daemon's CPU", Target::None),
    ("", "many memory", "MiB", Target::Figure(64.0)),
    ("", "many requests", "requests", Target::None),
    ("One of those changes, from the push hook until it is live", "many commit", "ms", Target::Times(0.3, "floor", F)),
    ("", "writes ahead", "status writes of others before it", Target::None),
    ("A pull request changes one of those, from its hook until its comment", "pull request", "ms", Target::Figure(2.0)),
    ("", "pull request requests", "requests", Target::Figure(20.0)),
    ("A parent applies those 1,000 Kustomizations as they are written", "written out", "s", Target::None),
    ("A ResourceSet of 1,000 inputs makes them", "set sync", "s", Target::Times(1.2, "written out", "× written out")),
    ("One of its inputs changes", "set requests", "requests", Target::Figure(30.0)),
    ("A policy covers 1,000 workloads", "covering", "s", Target::None),
    ("While nothing is due for them", "resting requests", "requests", Target::Figure(0.0)),
    ("From their time to sleep until all have no replicas", "sleep", "s", Target::Times(3.0, "floor", F)),
    ("", "sleep requests", "requests", Target::None),
    ("", "sleep memory", "MiB", Target::Figure(96.0)),
    ("A chain of ten dependencies", "chain", "ms", Target::Times(1.0, "floor", F)),
    ("Idle", "idle memory", "MiB", Target::Figure(25.0)),
    ("", "idle cpu", "% of a core", Target::Figure(0.1)),
    ("Idle beside 20,000 objects that are not its own", "crowded memory", "MiB", Target::Figure(25.0)),
    ("", "crowded cpu", "% of a core", Target::Figure(0.1)),
    ("First sync of 200 plain apps", "plain sync", "s", Target::BesideFlux(Some(6.0))),
    ("", "plain requests", "requests each", Target::Figure(11.0)),
    ("", "plain memory", "MiB", Target::BesideFlux(None)),
    ("One of them changes", "plain commit", "s", Target::BesideFlux(None)),
    ("First sync of 200 kustomize apps", "kustomize sync", "s", Target::BesideFlux(Some(6.0))),
    (
        "A restart with them",
        "kustomize restart cpu",
        "s of the daemon's CPU",
        Target::Times(0.15, "kustomize cpu", "× first sync"),
    ),
    ("First sync of 100 releases", "chart sync", "s", Target::BesideFlux(Some(5.0))),
    ("", "chart requests", "requests each", Target::Figure(19.0)),
    ("", "chart memory", "MiB", Target::BesideFlux(None)),
    (
        "A commit to one of 100 apps with `wait` and a Secret",
        "waiting writes",
        "status writes of others",
        Target::Figure(99.0),
    ),
    ("", "waiting writes ahead", "of those before it is live", Target::Figure(0.0)),
    ("", "waiting requests", "other requests", Target::Figure(15.0)),
    ("A commit to a repository of 50,000 files", "tree commit", "ms", Target::None),
    ("", "tree written", "kB written", Target::None),
    ("`check` of 216 directories", "check", "s", Target::Times(1.5, "builds", "× building each")),
    ("`migrate` of them", "migrate", "s", Target::Times(3.0, "builds", "× building each")),
    ("Real charts are installed", "real install", "s", Target::Times(1.3, "real floor", "× a bare client")),
    ("", "real install", "s", Target::BesideFlux(None)),
    ("They are upgraded", "real upgrade", "s", Target::BesideFlux(Some(10.0))),
    ("At the peak", "real peak", "MiB", Target::Figure(150.0)),
    ("20 s later", "real settled", "MiB", Target::Figure(50.0)),
    ("First sync of 10,000 apps", "huge sync", "s", Target::None),
    ("One of them changes", "huge commit", "ms", Target::Times(2.0, "hundred commit", "× one of 100")),
    ("At the peak", "huge peak", "MiB", Target::None),
    ("Afterwards", "huge settled", "MiB", Target::Figure(256.0)),
    ("A module: `init`, `plan`, `show` and `apply` by hand", "tofu", "ms", Target::None),
    ("A commit to it, until the status says applied", "module", "ms", Target::None),
];

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

impl Samples {
    /// Times are in seconds.
    pub fn add(&mut self, figure: impl Into<String>, value: f64) {
        let figure = figure.into();
        eprintln!("{figure}: {value:.3}");
        self.0.entry(figure).or_default().push(value);
    }

    pub fn table(&self) -> String {
        let figure = |name: &str| self.0.get(name).map(|samples| median(samples));
        let row = |(case, name, unit, target): &(&str, &str, &str, Target)| {
            let value = figure(name)?;
            let shown = match *unit {
                "ms" => format!("{:.0} ms", value * 1000.0),
                "s" | "s of the daemon's CPU" => format!("{value:.2} {unit}"),
                "requests each" => format!("{value:.1} {unit}"),
                "MiB" => format!("{value:.1} {unit}"),
                "% of a core" => format!("{value:.3}{unit}"),
                _ => format!("{value:.0} {unit}"),
            };
            let (shown, target) = match target {
                Target::None => (shown, None),
                Target::Figure(most) => (shown, Some((value, most))),
                Target::BesideFlux(least) => {
                    let Some(theirs) = figure(&format!("flux {name}")) else {
                        return Some(format!("| {case} | {shown} | |\n"));
                    };
                    let ratio = theirs / value;
                    let verdict =
                        least.map(|least| format!("≥ {least}: {}", verdict(ratio >= least))).unwrap_or_default();
                    return Some(format!(
                        "| {case} | {shown}; Flux {theirs:.2}, {ratio:.1} times that | {verdict} |\n"
                    ));
                }
                Target::Times(most, of, called) => {
                    let ratio = value / figure(of)?;
                    (format!("{shown}: {ratio:.2} {called}"), Some((ratio, most)))
                }
            };
            let verdict = target.map(|(value, most)| format!("≤ {most}: {}", verdict(value <= *most)));
            Some(format!("| {case} | {shown} | {} |\n", verdict.unwrap_or_default()))
        };
        ROWS.iter()
            .filter_map(row)
            .fold("| Case | Result | Target |\n|---|---|---|\n".into(), |table, row| table + &row)
    }
}
