//! The forecast in the daemon, and `moorline forecast`.

use std::{fs, path::Path};

use super::*;

#[test]
fn a_forecast_from_prometheus_history_scales_resumes_and_survives_a_restart() {
    let world = World::without_daemon();
    let now = jiff::Timestamp::now().as_second();
    // Four weeks in which it has used 0.45 cores, as cAdvisor counts them.
    let labels = format!(r#"{{namespace="{}",pod="web-5d4f8c7b9-abcde",container="app"}}"#, world.ns);
    let sample = |step: i64| {
        format!("container_cpu_usage_seconds_total{labels} {} {}\n", step * 405, now - 28 * 86_400 + step * 900)
    };
    let samples: String = (0..=28 * 96).map(sample).collect();
    let Some(prometheus) = services::Service::prometheus(world.directory.path(), &samples) else {
        return missing("prometheus");
    };
    world.start(&["--prometheus-url", &format!("http://{}", prometheus.address)]);
    world.create(web("app:1", 3));
    world.report_usage(9, "0", "0");
    let policy = json!({"autoResume": true, "gracePeriod": "0s"});
    world.create(managed(
        "web",
        json!({"idlePolicy": policy, "scalePolicy": {"maxReplicas": 9}, "prediction": {"history": {}}}),
    ));
    assert_has(world.event("Scaling"), "scaling from 3 to 6: the forecast expects 450m of CPU");
    assert_has(world.event("ForecastPhaseChanged"), "the weekly one Active at 100%");
    world.wait_condition("Idle", "False: the forecast expects demand");

    drop(prometheus);
    world.restart_on_empty_disk();
    world.desire(json!("Paused"));
    assert_eq!(world.phase("Paused")["status"]["prediction"]["weeklyPhase"], "Active");
    world.desire(Value::Null);
    assert_has(world.event("Resuming"), "the forecast expects demand");
    world.phase("Running");
    assert_eq!(world.replicas(), 6);

    let bearer = format!("Bearer {}", world.account("reader", "get").token);
    let page =
        world.http(&format!("GET /resources/{}/managedworkloads/web", world.ns), &[("Authorization", &bearer)], "");
    let hours = |line: &str| {
        page.text
            .split(&format!(r#"<path class="{line}""#))
            .nth(1)
            .unwrap()
            .split('>')
            .next()
            .unwrap()
            .matches('L')
            .count()
    };
    assert!(hours("demand") > 160 && hours("forecast") > hours("demand") + 20, "{}", page.text);
    assert_has(&page.text, r#"<rect class="paused""#);
}

fn forecast(file: &Path, flags: &[&str]) -> Ran {
    run(command(MOORLINE).arg("forecast").arg(file).args(flags))
}

#[test]
fn a_series_is_scored_and_drawn() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("demand.csv");
    // It begins and ends in the middle of an hour.
    let rows = |hours: i64| {
        (1..hours * 2 + 1)
            .map(|half| format!("{},{}\n", 1_767_225_600 + half * 1800, half / 2 % 24))
            .collect::<String>()
    };
    fs::write(&file, format!("timestamp,value\n{}", rows(400))).unwrap();
    let scores: Value = serde_json::from_str(&forecast(&file, &["-o", "json"]).ok()).unwrap();
    assert_eq!(
        json!([scores["wape_1h"], scores["wape_24h"], scores["hours"], scores["scored_hours"]]),
        json!([0.0, 0.0, 399, 207])
    );
    assert_has(forecast(&file, &[]).ok(), "•░░");
    fs::write(&file, rows(100)).unwrap();
    assert_has(forecast(&file, &[]).error(), "demand.csv: it has 99 whole hours");
}

#[test]
fn the_published_series_are_forecast_as_well_as_promised() {
    let Some(corpus) = std::env::var_os("MOORLINE_CORPUS") else { return skip("MOORLINE_CORPUS is not set") };
    for (name, most) in [("nyc_taxi.csv", [4.2, 7.7]), ("Twitter_volume_AMZN.csv", [15.0, 17.8])] {
        let scores: Value =
            serde_json::from_str(&forecast(&Path::new(&corpus).join("demand").join(name), &["-o", "json"]).ok())
                .unwrap();
        assert!(
            scores["wape_1h"].as_f64().unwrap() <= most[0] && scores["wape_24h"].as_f64().unwrap() <= most[1],
            "{name}: {scores}"
        );
    }
}
