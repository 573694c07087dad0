//! `migrate` and `check --flux`.

use std::{collections::BTreeSet, fs};

use super::*;

const RELEASE: &str = "\
---
# The shop.
apiVersion: helm.toolkit.fluxcd.io/v2beta2   # pinned
kind: HelmRelease
metadata:
    name: &name shop
spec:
    interval: 10m

    maxHistory: 3 # enough
    chartRef: {kind: OCIRepository, name: *name}
    values:
        image: shop:1 # {\"$imagepolicy\": \"flux-system:shop\"}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: shop}
spec: {url: 'oci://registry.example.com/shop'}
";
const PARENT: &str = "\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: apps
  namespace: flux-system
spec:
  interval: 1h
  retryInterval: 1m
  timeout: 5m
  prune: true
  path: ./staging
  sourceRef:
    kind: GitRepository
    name: flux-system
  patches:
  # For every release.
  - patch: |-
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata:
        name: any
      spec:
        upgrade:
          cleanupOnFail: true
          remediation:
            retries: 3 # twice is not enough
    target:
      group: helm.toolkit.fluxcd.io
      kind: HelmRelease
";
const OVERLAY: &str = "\
resources: [../base]
patches:
  - path: values.yaml
  - target: {group: helm.toolkit.fluxcd.io, version: v2beta2, kind: HelmRelease}
    patch: |
      - op: replace
        path: /spec/maxHistory
        value: 1
      - op: add
        path: /spec/targetNamespace
        value: shop
";

fn estate() -> (tempfile::TempDir, Repo) {
    let (directory, repo) = Repo::scratch();
    repo.write("base/release.yaml", RELEASE).write("base/kustomization.yaml", "resources: [release.yaml]\n");
    let values = "apiVersion: helm.toolkit.fluxcd.io/v2beta2\nkind: HelmRelease\nmetadata:\n  name: shop\nspec:\n  values:\n    stage: true\n";
    repo.write("staging/values.yaml", values).write("staging/kustomization.yaml", OVERLAY);
    repo.write("cluster/apps.yaml", PARENT).commit();
    (directory, repo)
}

/// Without the newline that [`Repo::write`] adds.
fn read(repo: &Repo, path: &str) -> String {
    fs::read_to_string(repo.0.join(path)).unwrap().strip_suffix('\n').unwrap().to_owned()
}

fn report(repo: &Repo) -> Value {
    serde_json::from_str(&repo.moorline("migrate . --dry-run -o json").ok()).unwrap()
}

fn differences(report: &Value) -> Vec<String> {
    let entry = |one: &Value| ["name", "field"].map(|key| one[key].as_str().unwrap()).join(" ");
    report["differences"].as_array().unwrap().iter().map(entry).collect()
}

fn chart(name: &str, spec: Value) -> Value {
    theirs("OCIRepository", name, with(json!({"url": "oci://registry.example.com/a"}), spec))
}

fn release_of(name: &str) -> Value {
    theirs("HelmRelease", name, json!({"chartRef": {"kind": "OCIRepository", "name": name}}))
}

#[test]
fn resources_and_their_patches_are_rewritten_in_place_with_every_comment() {
    let (_directory, repo) = estate();
    let before = report(&repo);
    assert_eq!([&before["carried"], &before["notCarried"]], [&json!(3), &json!([])]);
    // The parent's patch brings the second.
    assert_eq!(differences(&before), ["shop spec.maxHistory", "shop spec.upgrade.cleanupOnFail"]);
    assert_eq!(repo.git("status --short"), "");

    assert_has(repo.moorline("migrate . --handed-over").ok(), "Carried 3 resources, rewriting 4 files.");
    let release = RELEASE
        .replace("helm.toolkit.fluxcd.io/v2beta2", "moorline.dev/v1")
        .replace("source.toolkit.fluxcd.io/v1", "moorline.dev/v1")
        .replace("maxHistory: 3 ", "")
        .replace("shop\"}\n", "shop\"}\n    compatibility: Flux\n    driftDetection:\n      mode: disabled\n");
    assert_eq!(read(&repo, "base/release.yaml"), release);
    let parent = PARENT
        .replace("kustomize.toolkit.fluxcd.io/v1", "moorline.dev/v1")
        .replace("helm.toolkit.fluxcd.io/v2", "moorline.dev/v1")
        .replace("helm.toolkit.fluxcd.io", "moorline.dev")
        .replace("          cleanupOnFail: true\n", "")
        + "  compatibility: Flux\n";
    assert_eq!(read(&repo, "cluster/apps.yaml"), parent);
    let overlay = OVERLAY
        .replace("helm.toolkit.fluxcd.io, version: v2beta2", "moorline.dev, version: v1")
        .replace("      - op: replace\n        path: /spec/maxHistory\n        value: 1\n", "");
    assert_eq!(read(&repo, "staging/kustomization.yaml"), overlay);
    repo.moorline("check").ok();
    assert_has(repo.moorline("migrate . --handed-over").ok(), "Carried 0 resources, rewriting 0 files.");
}

#[test]
fn what_is_not_carried_is_left_as_it_is_and_check_names_the_same() {
    let (_directory, repo) = estate();
    let signed = theirs(
        "OCIRepository",
        "signed",
        json!({"url": "oci://registry.example.com/a", "verify": {"provider": "notation"}}),
    );
    let old = theirs("HelmRelease", "old", json!({"chartRef": {"kind": "OCIRepository", "name": "shop"}}));
    repo.write("base/signed.yaml", &signed).write("base/old.yaml", &old);
    // Its problem shows only once it is patched.
    let patch = json!({"target": {"name": "old"}, "patch": json!([{"op": "add", "path": "/spec/upgrade", "value": {"preserveValues": true}}]).to_string()});
    repo.write(
        "base/kustomization.yaml",
        json!({"resources": ["release.yaml", "signed.yaml", "old.yaml"], "patches": [patch]}),
    );

    let before = report(&repo);
    let entry = |one: &Value| ["file", "kind", "name", "field"].map(|key| one[key].as_str().unwrap()).join(" ");
    assert_eq!(
        (&before["carried"], Vec::from_iter(before["notCarried"].as_array().unwrap().iter().map(entry))),
        (
            &json!(3),
            vec![
                "base/old.yaml HelmRelease old spec.upgrade.preserveValues".into(),
                "base/signed.yaml OCIRepository signed spec.verify.provider".into()
            ]
        )
    );
    let checked = repo.moorline("check --flux").error();
    assert_has(&checked, "2 problems");
    for one in before["notCarried"].as_array().unwrap() {
        assert_has(&checked, &format!("{}: {}", one["field"].as_str().unwrap(), one["advice"].as_str().unwrap()));
    }

    assert_eq!(repo.moorline("migrate . --handed-over").code, Some(2));
    assert_eq!([read(&repo, "base/signed.yaml"), read(&repo, "base/old.yaml")], [signed.to_string(), old.to_string()]);
    assert_has(read(&repo, "cluster/apps.yaml"), "(moorline.dev|helm.toolkit.fluxcd.io)");
    assert_eq!(report(&repo)["notCarried"], before["notCarried"]);
}

#[test]
fn an_alert_takes_in_its_provider_and_the_patches_to_that() {
    let (_directory, repo) = Repo::scratch();
    let head = |name: &str| format!("apiVersion: notification.toolkit.fluxcd.io/v1beta3\nmetadata:\n  name: {name}\n");
    let subjects = "    - kind: HelmRelease # all\n      name: '*'\n";
    repo.write(
        "a/alert.yaml",
        format!("{}kind: Alert\nspec:\n  providerRef:\n    name: chat\n  eventSources:\n{subjects}", head("ops")),
    );
    repo.write(
        "a/provider.yaml",
        format!("# Ask ops for the URL.\n{}kind: Provider\nspec:\n  type: slack\n  channel: ops\n", head("chat")),
    );
    let patch = json!([{"op": "replace", "path": "/spec/channel", "value": "prod"}]).to_string();
    let patches = json!([{"target": {"kind": "Provider", "name": "chat"}, "patch": patch}, {"path": "address.yaml"}]);
    repo.write("a/address.yaml", theirs("Provider", "chat", json!({"address": "https://chat.example.com"})));
    repo.write("a/kustomization.yaml", json!({"resources": ["alert.yaml", "provider.yaml"], "patches": patches}));

    repo.moorline("migrate . --handed-over").ok();
    assert_eq!(read(&repo, "a/provider.yaml"), "# Ask ops for the URL.\n");
    assert_has(
        read(&repo, "a/alert.yaml"),
        &format!("kind: Notifier\nspec:\n  resources:\n{subjects}  channel: ops\n  type: slack\n"),
    );
    let all: Value = serde_json::from_str(&repo.moorline("render a -o json").ok()).unwrap();
    assert_eq!(
        ["channel", "address"].map(|field| &all["items"][0]["spec"][field]),
        ["prod", "https://chat.example.com"]
    );
}

#[test]
fn nothing_is_written_if_a_patch_from_outside_the_path_would_be_lost() {
    let (_directory, repo) = estate();
    let refused = repo.moorline("migrate base --handed-over");
    assert_has(refused.error(), "nothing was written");
    assert_eq!(repo.git("status --short"), "");
}

#[test]
fn what_flux_goes_on_applying_is_left_and_a_patch_for_another_repository_finds_either_kind() {
    let (_directory, repo) = Repo::scratch();
    let release = theirs("HelmRelease", "app", json!({"chartRef": {"kind": "OCIRepository", "name": "app"}}));
    repo.write("cluster/kept.yaml", annotated(applying("kept", "./kept", json!({})), "moorline.dev/flux", "keep"));
    let elsewhere = json!({"sourceRef": {"name": "team"}, "patches": [{"patch": release.to_string()}]});
    repo.write("cluster/team.yaml", applying("team", "./deploy", elsewhere)).write("kept/release.yaml", &release);

    let told = repo.moorline("migrate . --handed-over");
    assert_has(&told.stderr, "kept/release.yaml: Flux applies it");
    assert_has(&told.stderr, "not compared: what Kustomization/flux-system/team applies");
    assert_eq!(read(&repo, "kept/release.yaml"), release.to_string());
    assert_has(read(&repo, "cluster/team.yaml"), "(moorline.dev|helm.toolkit.fluxcd.io)");
}

#[test]
fn a_release_whose_source_is_left_is_said_to_wait() {
    let (_directory, repo) = Repo::scratch();
    repo.write("a/source.yaml", chart("signed", json!({"verify": {"provider": "notation"}})));
    repo.write("a/release.yaml", release_of("signed"));
    repo.write("b/source.yaml", chart("plain", json!({}))).write("b/release.yaml", release_of("plain"));
    assert_eq!(differences(&report(&repo)), ["signed spec.chartRef"]);
}

#[test]
fn the_source_of_a_kept_release_or_of_a_resource_set_stays_flux_s_too() {
    let (_directory, repo) = Repo::scratch();
    let made = json!({"spec": {"resources": [release_of("made")]}});
    repo.write("a/set.yaml", object("fluxcd.controlplane.io/v1", "ResourceSet", "apps", made));
    repo.write("a/kept.yaml", annotated(release_of("kept"), "moorline.dev/flux", "keep"));
    repo.write("a/own.yaml", release_of("own"));
    for name in ["made", "kept", "own"] {
        repo.write(&format!("a/{name}-source.yaml"), chart(name, json!({})));
    }
    let sources = |flags: &str| {
        let all: Value = serde_json::from_str(&repo.moorline(&format!("render a -o json{flags}")).ok()).unwrap();
        let sources = all["items"].as_array().unwrap().iter().filter(|one| one["kind"] == "OCIRepository");
        let name = |one: &Value| {
            format!(
                "{} {}",
                one["apiVersion"].as_str().unwrap().split('.').next().unwrap(),
                one["metadata"]["name"].as_str().unwrap()
            )
        };
        BTreeSet::from_iter(sources.map(name))
    };
    let expected = BTreeSet::from(
        ["moorline kept", "moorline made", "moorline own", "source kept", "source made"].map(String::from),
    );

    assert_eq!(sources(" --flux"), expected);
    assert_has(repo.moorline("check --flux").stderr, "a/set.yaml:1: ResourceSet/apps: what the Flux Operator makes");
    assert_has(
        repo.moorline("migrate . --handed-over").ok(),
        "ResourceSet spec: what the Flux Operator makes of it stays Flux's",
    );
    assert_eq!(sources(""), expected);
}
