//! Directories that go through the real kustomize.

use std::fs;

use crate::support::{git_servers::HttpGit, manifests::*, *};

fn overlay(repo: &Repo) {
    repo.write("base/web.yaml", deployment("web", "app:1")).write("base/settings.env", "MODE=yes\r\nLEVEL=004\r");
    repo.write("base/Données réelles.YAML", "\u{feff}---\r\n# nothing\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: data}\r\ndata: {value: yes, sha: 1234e567}\r");
    repo.write("base/kustomization.yml", json!({"resources": ["web.yaml", "Données réelles.YAML"], "configMapGenerator": [{"name": "settings", "envs": ["settings.env"]}]}));
    repo.write("parts/two/kustomization.yaml", json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "replicas": [{"name": "web", "count": 2}]}));
    let transformer = object("builtin", "PatchTransformer", "late", json!({"path": "late.yaml"}));
    repo.write("app/transformer.yaml", transformer)
        .write("app/late.yaml", annotated(object("apps/v1", "Deployment", "web", json!({})), "late", "1"));
    repo.link("app/base", "../base").write("app/unlisted.yaml", "not: [even yaml");
    repo.write("app/kustomization.yaml", json!({"resources": ["base"], "namePrefix": "own-", "transformers": ["transformer.yaml"], "images": [{"name": "app", "newTag": "own"}]}));
}

#[test]
fn a_render_equals_kustomize_build_in_a_checkout_and_outside_one() {
    let (_directory, repo) = Repo::scratch();
    overlay(&repo);
    let theirs = run(command("kustomize").arg("build").arg(repo.0.join("app"))).ok();
    repo.write("built.yaml", theirs);
    let expected = repo.moorline("render -o json built.yaml").ok();
    assert_has(&expected, "own-settings-");
    assert_eq!(repo.moorline("render -o json app").ok(), expected);
    assert_eq!(repo.remove(".git").moorline("render -o json app").ok(), expected);
}

#[test]
fn the_spec_adds_to_the_file_and_kustomize_runs_only_for_what_it_reads() {
    let w = World::new();
    overlay(&w.repo);
    let patch = json!([{"op": "replace", "path": "/data/value", "value": "${word}"}]).to_string();
    let spec = json!({
        "namePrefix": "a-", "nameSuffix": "-z", "images": [{"name": "app", "newTag": "2"}],
        "components": ["../parts/two", "../parts/absent"], "ignoreMissingComponents": true,
        "patches": [{"patch": patch, "target": {"name": "data"}}],
        "commonMetadata": {"labels": {"team": "shop"}}, "postBuild": {"substitute": {"word": "patched"}},
    });
    w.synced("app", spec);
    let web = w.get("deploy/a-web-z");
    let template = &web["spec"]["template"];
    assert_eq!(json!([web["spec"]["replicas"], template["spec"]["containers"][0]["image"]]), json!([2, "app:2"]));
    assert_eq!(
        json!([web["metadata"]["labels"]["team"], template["metadata"]["labels"]["team"]]),
        json!(["shop", null])
    );
    assert_eq!((w.value("a-data-z"), w.runs_of("kustomize")), ("patched".into(), 1));

    w.repo.write("app/unlisted.yaml", "changed").write("base/README.md", "words");
    w.applied("ks/app", &w.push());
    w.patch("ks/app", json!({"spec": {"postBuild": {"substitute": {"word": "again"}}}}));
    w.wait_value("a-data-z", "again");
    assert_eq!(w.runs_of("kustomize"), 1);
    w.repo.write("base/settings.env", "MODE=no");
    let applied = w.applied("ks/app", &w.push());
    assert_eq!(
        (&applied["status"]["plan"]["summary"], w.runs_of("kustomize")),
        (&json!("1 to delete, 1 to create"), 2)
    );
}

#[test]
fn a_plain_directory_takes_patches_and_has_its_kustomized_parts_built() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/values.yaml", "replicas: 2");
    w.repo
        .write("app/part/b.yaml", config_map("b", "1"))
        .write("app/part/kustomization.yaml", "resources: [b.yaml]\nnameSuffix: -built");
    w.repo.write("app/chart/Chart.yaml", "name: x").write("app/chart/templates/x.yaml", "{{ if }}: [");
    w.synced("app", json!({}));
    assert_eq!([w.value("a"), w.value("b-built"), w.value("b")], ["1", "1", ""]);
    assert_has(w.event("FileSkipped"), "app/chart: a Helm chart");
    w.patch(
        "ks/app",
        json!({"spec": {"patches": [{"patch": config_map("any", "2").to_string(), "target": {"kind": "ConfigMap"}}]}}),
    );
    w.wait_value("a", "2");
    w.wait_value("b-built", "2");
}

#[test]
fn nothing_outside_the_checkout_is_read_and_no_plugin_runs() {
    let (directory, repo) = Repo::scratch();
    let outside = directory.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("kustomization.yaml"), "resources: [a.yaml]").unwrap();
    let file = outside.join("a.yaml");
    fs::write(&file, config_map("a", "private").to_string()).unwrap();
    repo.link("app/link.yaml", "../../outside/a.yaml").link("app/absolute", outside.to_str().unwrap());
    // Settings that are themselves built can name a path that no file of the repository shows.
    repo.write("app/built/generator.yaml", object("builtin", "ConfigMapGenerator", "x", json!({"literals": ["a=b"]})));
    let smuggle = json!([{"op": "add", "path": "/files", "value": [file]}]).to_string();
    repo.write(
        "app/built/kustomization.yaml",
        json!({"resources": ["generator.yaml"], "patches": [{"patch": smuggle, "target": {"name": "x"}}]}),
    );
    repo.write(
        "app/plugin.yaml",
        annotated(
            object("example.com/v1", "Run", "x", json!({})),
            "config.kubernetes.io/function",
            "exec: {path: /bin/true}",
        ),
    );
    for (kustomization, cause) in [
        (json!({"resources": ["../../outside"]}), r#"app/kustomization.yaml:1: "../../outside" leads outside"#),
        (json!({"Resources": ["link.yaml"]}), "leads outside"),
        (json!({"resources": ["absolute"]}), "leads outside"),
        (json!({"secretGenerator": [{"name": "x", "files": [format!("key={}", file.display())]}]}), "leads outside"),
        (json!({"configMapGenerator": [{"name": "x", "envs": ["../../outside/a.yaml"]}]}), "leads outside"),
        (json!({"patches": [{"path": "link.yaml"}]}), "leads outside"),
        (json!({"resources": [format!("file://{}", outside.display())]}), "leads outside"),
        (json!({"resources": ["http://127.0.0.1:9/a.yaml"]}), "only under --allow-remote-bases"),
        (json!({"generators": ["plugin.yaml"]}), "plugins are off"),
        (json!({"helmCharts": [{"name": "x"}]}), "use a HelmRelease"),
        (json!({"resources": ["."]}), "leads back here"),
        (json!({"generators": ["built"]}), "permission denied"),
    ] {
        let said = repo.write("app/kustomization.yaml", kustomization).moorline("render app").error();
        assert!(said.contains(cause) && !said.contains("private"), "{said}");
    }
}

#[test]
fn a_remote_base_is_fetched_only_by_setting() {
    let (directory, repo) = Repo::scratch();
    let remote = Repo::init(directory.path().join("served/base.git"));
    remote.write("a.yaml", config_map("remote", "1")).write("kustomization.yaml", "resources: [a.yaml]").commit();
    let server = HttpGit::start(&directory.path().join("served"), false, &[]);
    repo.write("kustomization.yaml", json!({"resources": [format!("{}/base.git?ref=main", server.base)]}));
    assert_has(repo.moorline("render .").error(), "--allow-remote-bases");
    assert_eq!(server.state.sent.load(std::sync::atomic::Ordering::SeqCst), 0);
    assert_has(repo.moorline("render . --allow-remote-bases").ok(), "name: remote");
}

#[test]
fn a_slip_is_named_quickly_and_no_secret_is_quoted() {
    let (_directory, repo) = Repo::scratch();
    let login = secret("login", json!({"password": "correct-horse"}));
    let bomb: String =
        (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))).collect();
    for (file, extra, cause) in [
        (with(login.clone(), json!({"kind": null})).to_string(), json!({}), "a.yaml:1: kind is missing"),
        (format!("a0: &a0 x\n{bomb}"), json!({}), "aliases expand to more than"),
        (login.to_string(), json!({"resources": ["a.yaml", "b.yaml"]}), r#"there is no file "b.yaml""#),
        (login.to_string(), json!({"resouces": []}), "resouces"),
        (login.to_string(), json!({"patches": [{"patch": "stringData: {password: correct-staple}"}]}), "kustomize: "),
        (login.to_string(), json!({"secretGenerator": [{"name": "x", "literals": ["correct-staple"]}]}), "kustomize: "),
        (
            login.to_string(),
            json!({"patches": [{"patch": r#"[{"op": "remove", "path": "/kind"}]"#, "target": {}}]}),
            "kustomize: ",
        ),
        (
            login.to_string(),
            json!({"patchesStrategicMerge": ["kind: Secret\nstringData: {password: correct-staple\n"]}),
            "kustomize: ",
        ),
        (
            login.to_string(),
            json!({"patches": [{"path": "a.yaml", "patch": secret("login", json!({"a": "correct-staple"})).to_string()}]}),
            "kustomize: ",
        ),
    ] {
        repo.write("a.yaml", file).write("kustomization.yaml", with(json!({"resources": ["a.yaml"]}), extra));
        let said = repo.moorline("render .").error();
        assert!(said.contains(cause) && !said.contains("correct-"), "{said}");
    }
    std::fs::write(repo.0.join("latin.env"), b"PW=h\xfcnter").unwrap();
    repo.write("kustomization.yaml", json!({"secretGenerator": [{"name": "x", "envs": ["latin.env"]}]}));
    assert_has(repo.moorline("render .").error(), "line has invalid utf8");
    repo.remove("kustomization.yaml");
    for (name, list) in
        [("Kustomization.yaml", "configMapGenerator"), ("kustomizaton.yaml", "resources"), ("kustomization", "bases")]
    {
        repo.write(name, json!({list: []}));
        for command in ["render .", "check ."] {
            assert_has(repo.moorline(command).error(), &format!("{name}: kustomize's file must be named"));
        }
        repo.remove(name);
    }
}

#[test]
fn an_object_that_moves_into_a_broken_build_is_not_pruned() {
    let w = World::new();
    w.repo.write("old/a.yaml", config_map("shop-a", "1")).write("old/b.yaml", config_map("b", "1"));
    w.repo
        .write("new/c.yaml", config_map("c", "1"))
        .write("new/kustomization.yaml", "resources: [c.yaml]\nnamePrefix: shop-");
    w.synced("old", json!({}));
    w.synced("new", json!({}));
    let uid = w.get("cm/shop-a").uid();
    w.repo.remove("old/a.yaml").write("new/a.yaml", config_map("a", "2"));
    w.repo.write("new/kustomization.yaml", "resources: [a.yaml, c.yaml, typo.yaml]\nnamePrefix: shop-");
    let revision = w.push();
    assert!(w.attempted("ks/new", &revision, "BuildFailed").is_stalled());
    w.attempted("ks/old", &revision, "PruneWaiting");
    w.repo.write("new/typo.yaml", "");
    w.applied("ks/new", &w.push());
    assert_eq!((w.get("cm/shop-a").uid(), w.value("shop-a")), (uid, "2".into()));
}

#[test]
fn a_build_ends_at_the_timeout_and_a_missing_program_says_how_to_get_it() {
    let w = World::new();
    let many: String = (0..3000).map(|index| format!("---\n{}\n", config_map(&format!("c{index}"), "1"))).collect();
    w.repo.write("app/many.yaml", many).write("app/kustomization.yaml", "resources: [many.yaml]\nnamePrefix: a-");
    w.deploy("app", json!({"timeout": "100ms"}));
    let failed = w.wait("ks/app", "BuildFailed");
    assert_has(failed.message(), "no result within 100ms");
    assert_eq!(failed.standing(), ["Error", "RetryInterval"]);
    let without = run(command(MOORLINE).env("PATH", "/nowhere").arg("render").arg(w.repo.0.join("app")));
    assert_has(without.error(), "micromamba install -c conda-forge kustomize");
}
