//! Input that would take all of the daemon's memory or descriptors.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use crate::support::{manifests::*, *};

#[test]
fn aliases_are_limited_for_a_whole_directory_and_large_data_is_passed_over() {
    let w = World::new();
    let level = |n: usize| format!("  l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 7].join(","));
    let levels: String = (1..5).map(level).collect();
    for index in 0..60 {
        let head = format!(
            "apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w{index}}}\nspec:\n  l0: &l0 {{a: b}}\n"
        );
        w.repo.write(&format!("aliases/{index}.yaml"), head + &levels);
    }
    w.deploy("aliases", json!({}));
    assert_has(w.wait("ks/aliases", "BuildFailed").message(), "with the files before it, aliases expand to more than");

    w.repo.write("data/a.yaml", config_map("a", "1"));
    w.repo.write("data/data.json", format!("[{}{{}}]", r#"{"kind":0},"#.repeat(500_000)));
    fs::create_dir(w.repo.0.join("data").join(OsStr::from_bytes(b"caf\xe9"))).unwrap();
    fs::write(w.repo.0.join("data").join(OsStr::from_bytes(b"caf\xe9/b\xff.yaml")), config_map("b", "1").to_string())
        .unwrap();
    assert_has(run(w.command(MOORLINE).arg("check").arg(w.repo.0.join("data"))).ok(), "2 objects");
    assert_eq!(w.synced("data", json!({}))["status"]["plan"]["summary"], "2 to create");
}

#[test]
fn many_inputs_share_one_watch_and_a_change_to_any_is_still_seen() {
    let w = World::new();
    let descriptors = || fs::read_dir(format!("/proc/{}/fd", w.daemon_id())).unwrap().count();
    let from = Vec::from_iter(
        (0..300).map(|index| json!({"kind": "Secret", "name": format!("s{index:03}"), "optional": true})),
    );
    let before = descriptors();
    w.repo.write("app/a.yaml", config_map("a", "${v:=none}"));
    w.synced("app", json!({"postBuild": {"substituteFrom": from}}));
    assert!(descriptors() < before + 100, "{before}, then {}", descriptors());
    w.create(secret("s299", json!({"v": "late"})));
    w.wait_value("a", "late");
}

#[test]
fn a_setting_without_a_value_is_refused() {
    let w = World::without_daemon();
    for name in ["approve", "observe"] {
        fs::write(w.file("settings.yaml"), format!("repo: {}\n{name}:\n", w.repo.url())).unwrap();
        let ran = run(w.command(MOORLINE).args(["run", "--once", "--config"]).arg(w.file("settings.yaml")));
        assert_has(ran.error(), &format!("{name} has no value"));
    }
}
