//! A commit to a module with two providers, beside the same commands run by hand.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    ROOT,
    report::{Samples, median},
    rig::{Rig, run},
};

const RUNS: usize = 11;

pub fn mirror() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/run/plugins")
}

/// Each round replaces both resources.
fn write(directory: &Path, round: usize) {
    let source = format!(
        "resource \"random_id\" \"a\" {{\n  byte_length = 8\n  keepers = {{ round = {round} }}\n}}\n\
         resource \"local_file\" \"a\" {{\n  filename = \"made\"\n  content = random_id.a.hex\n}}\n"
    );
    fs::create_dir_all(directory).unwrap();
    fs::write(directory.join("main.tf"), source).unwrap();
}

fn by_hand(rig: &Rig, round: usize) -> f64 {
    let (directory, settings) = (rig.directory().join("by-hand"), rig.directory().join("tofurc"));
    write(&directory, round);
    fs::write(&settings, format!("provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}\n", mirror()))
        .unwrap();
    let started = Instant::now();
    for args in ["init", "plan -out=plan", "show -json plan", "apply plan"] {
        run(rig.command("tofu").current_dir(&directory).env("TF_CLI_CONFIG_FILE", &settings).args(args.split(' ')));
    }
    started.elapsed().as_secs_f64()
}

pub async fn compare(rig: &Rig, samples: &mut Samples) {
    let (_daemon, repository) = (rig.daemon().await, rig.directory().join("module"));
    let [source, module] = ["gitrepositories", "terraforms"].map(|plural| format!("{ROOT}/{plural}/module"));
    let (mut bare, mut moorline) = (Vec::new(), Vec::new());
    for round in 0..=RUNS {
        bare.push(by_hand(rig, round));
        write(&repository, round);
        rig.commit(&repository);
        let before = rig.get(&module).await["status"]["lastAppliedRevision"].clone();
        let started = Instant::now();
        if round == 0 {
            rig.create(&source, "GitRepository", json!({"url": repository, "interval": "1h"})).await;
            let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "module"}, "approvePlan": "auto"});
            rig.create(&module, "Terraform", spec).await;
        } else {
            rig.patch(&source, json!({"metadata": {"annotations": {"moorline.dev/requested-at": round.to_string()}}}))
                .await;
        }
        rig.until(&module, Duration::from_millis(20), |module| module["status"]["lastAppliedRevision"] != before).await;
        moorline.push(started.elapsed().as_secs_f64());
    }
    // The first has `init` to do on both sides.
    samples.add("tofu", median(&bare[1..]));
    samples.add("module", median(&moorline[1..]));
}
