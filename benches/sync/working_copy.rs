//! `check` and `migrate` of a repository that is laid out for Flux, beside a build of each directory.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use serde_json::json;

use super::{report::Samples, rig::MOORLINE, workload};

const DIRECTORIES: usize = 216;

fn time(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn quietly(top: &Path, program: &str, args: &[&str]) {
    assert!(Command::new(program).current_dir(top).args(args).stdout(Stdio::null()).status().unwrap().success());
}

pub fn measure(samples: &mut Samples) {
    let directory = tempfile::tempdir().unwrap();
    let (top, names) = (directory.path(), Vec::from_iter((0..DIRECTORIES).map(|app| format!("app-{app}"))));
    workload::write(top, &workload::objects("apps", 4 * DIRECTORIES));
    fs::create_dir(top.join("cluster")).unwrap();
    for name in &names {
        workload::kustomize(&top.join(name));
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let object = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": "Kustomization",
            "metadata": {"name": name, "namespace": "flux-system"},
            "spec": {"interval": "1h", "sourceRef": source, "path": name, "prune": true, "targetNamespace": "apps"},
        });
        fs::write(top.join(format!("cluster/{name}.yaml")), serde_saphyr::to_string(&object).unwrap()).unwrap();
    }
    let share = DIRECTORIES.div_ceil(std::thread::available_parallelism().unwrap().get());
    let build = |names: &[String]| names.iter().for_each(|name| quietly(top, "kustomize", &["build", name]));
    let build_all =
        || std::thread::scope(|scope| names.chunks(share).for_each(|names| _ = scope.spawn(|| build(names))));
    samples.add("builds", time(build_all));
    samples.add("check", time(|| quietly(top, MOORLINE, &["check", "--flux"])));
    samples.add("migrate", time(|| quietly(top, MOORLINE, &["migrate", "--dry-run", "."])));
}
