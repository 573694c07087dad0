//! `moorline check`.

use crate::support::{charts::release, manifests::*, *};

fn root(spec: Value) -> Value {
    with(json!({"sourceRef": {"name": "root"}}), spec)
}

#[test]
fn all_problems_are_told_at_once_with_file_and_line() {
    let (_directory, repo) = Repo::scratch();
    let head = |kind: &str, name: &str| {
        format!("apiVersion: moorline.dev/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n")
    };
    let source = "  sourceRef: {kind: GitRepository, name: root}\n";
    repo.write(
        "cluster/schema.yaml",
        format!(
            "{}{source}  path: fine\n  aprovePlan: manual\n  prune: 'no'\n  interval: 1d\n  kubeConfig: {{secretRef: {{name: x}}, configMapRef: {{}}}}",
            head("Kustomization", "schema")
        ),
    );
    repo.write(
        "cluster/window.yaml",
        format!(
            "{}{source}  windows: [{{kind: deny, schedule: '0 25 * * *', duration: 1h}}]\n  path: fine",
            head("Terraform", "window")
        ),
    );
    repo.write("cluster/kind.yaml", format!("{}  url: x", head("GitRepo", "kind")));
    repo.write(
        "cluster/dangling.yaml",
        format!(
            "{}  sourceRef: {{kind: GitRepository, name: absent}}\n  dependsOn: [{{name: nobody}}]",
            head("Kustomization", "dangling")
        ),
    );
    for (name, spec) in [
        ("one", json!({"dependsOn": [{"name": "two"}]})),
        ("two", json!({"dependsOn": [{"name": "one"}], "postBuild": {"substitute": {"a": "1"}}})),
        ("missing", json!({})),
        ("built", json!({})),
    ] {
        repo.write(&format!("cluster/{name}.yaml"), kustomization(name, root(spec)));
    }
    repo.write("cluster/release.yaml", release("app", json!({"chart": {"spec": root(json!({}))}})));
    repo.write("cluster/rule.yaml", kustomization("rule", root(json!({"path": "ruled", "approval": {"count": 2}}))));
    repo.write("ruled/a.yaml", config_map("ruled", "1"));
    repo.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
        .write("chart/templates/a.yaml", "\n{{ required `give a value` .Values.a }}");
    repo.write("fine/a.yaml", config_map("fine", "1")).write("built/kustomization.yaml", "resources:\n- absent.yaml");
    repo.write("one/a.yaml", config_map("twice", "1"))
        .write("one/syntax.yaml", "kind: ConfigMap\nmetadata:\n\tname: a");
    repo.write("two/a.yaml", config_map("twice", "1"))
        .write("two/b.yaml", config_map("b", "${typo}"))
        .write("loose.yaml", "apiVersion: v1\nmetadata: {name: a}");
    let said = repo.moorline("check .").error();
    let expected = [
        "built/kustomization.yaml:2: there is no file",
        "cluster/dangling.yaml:5: spec.sourceRef names GitRepository/moorline-system/absent, which is not defined here",
        "cluster/dangling.yaml:6: spec.dependsOn[0] names Kustomization/moorline-system/nobody",
        "cluster/kind.yaml:2: kind must be one of",
        "cluster/missing.yaml:1: spec.path missing: the path does not exist",
        "cluster/one.yaml:1: spec.dependsOn makes a cycle: Kustomization/moorline-system/one -> Kustomization/moorline-system/two ->",
        "cluster/release.yaml:1: spec.chart does not render: helm: execution error at (app/templates/a.yaml:2:3): give a value",
        "cluster/rule.yaml:1: spec.approval needs spec.approvePlan",
        "cluster/schema.yaml:7: spec.aprovePlan is not a field; is it approvePlan?",
        "cluster/schema.yaml:8: spec.prune must be true or false",
        "cluster/schema.yaml:9: spec.interval must match",
        "cluster/schema.yaml:10: spec.kubeConfig.configMapRef.name is missing",
        "cluster/window.yaml:6: spec.windows[0].schedule",
        "loose.yaml:1: kind is missing",
        "one/syntax.yaml:3: a tab",
        "two/a.yaml:1: both Kustomization/moorline-system/one and Kustomization/moorline-system/two would apply ConfigMap/default/twice",
        "two/b.yaml:1: data.value: the variable typo has no value",
    ];
    expected.iter().for_each(|problem| assert_has(&said, problem));
    assert_has(said, &format!("{} problems", expected.len()));
}

#[test]
fn what_only_the_cluster_knows_and_what_clusters_have_in_common_is_no_problem() {
    let (_directory, repo) = Repo::scratch();
    for cluster in ["staging", "production"] {
        let from = json!({"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]});
        repo.write(
            &format!("clusters/{cluster}/self.yaml"),
            kustomization("root", root(json!({"path": format!("clusters/{cluster}")}))),
        );
        repo.write(
            &format!("clusters/{cluster}/app.yaml"),
            kustomization("app", root(json!({"path": format!("overlays/{cluster}"), "postBuild": from}))),
        );
        repo.write(
            &format!("overlays/{cluster}/kustomization.yaml"),
            "resources: [../base]\npatches: [{path: patch.yaml, target: {name: a}}]",
        );
        repo.write(
            &format!("overlays/{cluster}/patch.yaml"),
            "kind: ConfigMap\nmetadata: {name: any}\ndata: {value: '${zone}'}",
        );
    }
    repo.write("overlays/base/kustomization.yaml", "resources: [a.yaml]")
        .write("overlays/base/a.yaml", config_map("a", "1"));
    repo.write("clusters/staging/other.yaml", git_repository("other", "https://git.invalid/other", json!({})));
    repo.write("clusters/staging/theirs.yaml", kustomization("theirs", json!({"sourceRef": {"name": "other"}})))
        .write("values.yaml", "a: 1");
    repo.git("remote add origin https://git.invalid/ours");
    let all = repo.moorline("check");
    assert_has(&all.stderr, "its source is not this working copy");
    assert_eq!(all.ok(), "No problem in 8 objects.\n");
    repo.moorline("check clusters/staging/theirs.yaml").ok();
    repo.write("clusters/staging/copy.yaml", kustomization("app", root(json!({}))));
    assert_has(repo.moorline("check clusters").error(), "is already defined at clusters/staging/app.yaml:1");
}

#[test]
fn files_are_checked_through_what_builds_on_them_and_directories_apart() {
    let (_directory, repo) = Repo::scratch();
    repo.write("staging/a.yaml", config_map("a", "1")).write("production/a.yaml", config_map("a", "2"));
    repo.write("base/kustomization.yaml", "resources: [b.yaml]").write("base/b.yaml", config_map("b", "1"));
    assert_has(repo.moorline("check .").ok(), "3 objects");
    let stray = with(kustomization("stray", root(json!({}))), json!({"apiVersion": "moorline.io/v1"}));
    repo.write("base/b.yaml", "a: [").write("stray.yaml", stray);
    let said = repo.moorline("check base/b.yaml staging/a.yaml stray.yaml").error();
    ["2 problems", "base/b.yaml:", "stray.yaml:1: apiVersion must be moorline.dev/v1"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}

#[test]
fn a_source_is_the_one_of_its_name_in_the_reader_s_own_cluster() {
    let (_directory, repo) = Repo::scratch();
    repo.git("remote add origin https://git.invalid/ours");
    for name in ["ours", "theirs"] {
        let source = git_repository("repo", &format!("https://git.invalid/{name}"), json!({}));
        repo.write(&format!("clusters/{name}/source.yaml"), source);
        repo.write(&format!("clusters/{name}/app.yaml"), kustomization("app", json!({"path": name})));
    }
    let said = repo.moorline("check").error();
    assert_has(&said, "clusters/theirs/app.yaml:1: what Kustomization/moorline-system/app applies: its source is not");
    assert_has(said, "1 problem:\n  clusters/ours/app.yaml:1: spec.path ours");
}

#[test]
fn kustomizations_with_one_recipe_each_place_its_objects_in_their_own_namespace() {
    let (_directory, repo) = Repo::scratch();
    let source = json!({"sourceRef": {"namespace": "moorline-system"}});
    repo.write("app/a.yaml", config_map("a", "${team}"));
    for (name, namespace, spec) in [
        ("one", "one", json!({})),
        ("two", "two", json!({})),
        ("again", "two", json!({})),
        ("filled", "three", json!({"postBuild": {"substitute": {"other": "1"}}})),
    ] {
        let spec = with(root(json!({"path": "app"})), with(source.clone(), spec));
        repo.write(&format!("cluster/{name}.yaml"), placed(kustomization(name, spec), namespace));
    }
    let said = repo.moorline("check --allow-cross-namespace-refs").error();
    ["2 problems", "would apply ConfigMap/two/a", "the variable team has no value"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}

#[test]
fn freezes_and_policies_are_held_to_their_own_rules() {
    let (_directory, repo) = Repo::scratch();
    let write = |wake: &str| {
        let schedule = json!({"sleep": "0 20 * * *", "wake": wake});
        repo.write("policy.yaml", workloads::policy("nights", json!({"template": {"schedule": schedule}})));
        repo.write(
            "freeze.yaml",
            object("moorline.dev/v1", "Freeze", "winter", json!({"spec": {"reason": "holidays"}})),
        );
        run(command(MOORLINE).args(["check", repo.url()]))
    };
    write("0 7 * * *").ok();
    let refused = write("0 20 * * *");
    assert_has(refused.stdout + &refused.stderr, "would never sleep");
}
