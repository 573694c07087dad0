//! `OCIRepository`, against a real registry.

use crate::support::{
    manifests::*,
    modules::{datum, terraform},
    registry::{PASSWORD, Registry},
    *,
};

#[test]
fn an_artifact_is_followed_by_tag_range_and_digest_and_read_by_any_kind() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    w.repo
        .write("bundle/app/draft.yaml", "broken: [")
        .write("bundle/.sourceignore", "draft.yaml")
        .write("bundle/infra/main.tf", datum("a", "1"));
    let push = |tag: &str, value: &str| {
        registry.push_directory(
            &format!("team/app:{tag}"),
            &w.repo.write("bundle/app/a.yaml", config_map("a", value)).0.join("bundle"),
        )
    };
    let digests = ["1.0.0", "1.10.0", "1.11.0-rc.1", "2.0.0", "latest"].map(|tag| push(tag, tag));
    w.create(object("moorline.dev/v1", "OCIRepository", "app", json!({"spec": registry.spec("team/app")})));
    let source = json!({"sourceRef": {"kind": "OCIRepository", "name": "app"}});
    w.create(kustomization("app", source.clone()));
    w.create(terraform("infra", with(source, json!({"approvePlan": "auto"}))));
    w.applied("ks/app", &format!("latest@{}", digests[4]));
    w.wait("tf/infra", "Succeeded");

    let moved = push("latest", "moved");
    w.reconcile("ocirepo/app");
    w.applied("ks/app", &format!("latest@{moved}"));
    for (reference, value) in [
        (json!({"tag": "2.0.0"}), "2.0.0"),
        (json!({"semver": "1.x"}), "1.10.0"),
        (json!({"semver": ">=1.0.0-0", "semverFilter": "-rc"}), "1.11.0-rc.1"),
        (json!({"digest": digests[0]}), "1.0.0"),
    ] {
        w.patch("ocirepo/app", json!({"spec": {"ref": reference}}));
        w.wait_value("a", value);
    }
    w.restart_on_empty_disk();
    w.patch("cm/a", json!({"data": {"value": "drift"}}));
    w.wait_value("a", "1.0.0");
}

#[test]
fn a_pull_that_fails_says_why() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    registry.push_directory("team/app:latest", &w.repo.write("bundle/a.yaml", config_map("a", "1")).0.join("bundle"));
    w.create(secret("wrong", json!({"username": "team", "password": "not-the-password"})));
    w.create(secret("plain", json!({"username": "team", "password": format!("{PASSWORD}\n")})));
    let tagged = format!("{}:latest", registry.spec("team/app")["url"].as_str().unwrap());
    for (index, (spec, reason, cause)) in [
        (json!({"secretRef": {"name": "plain"}}), "Succeeded", "latest@sha256:"),
        (json!({"secretRef": {"name": "wrong"}}), "AuthenticationFailed", "wants other credentials"),
        (json!({"secretRef": null}), "AuthenticationFailed", "spec.secretRef"),
        (json!({"certSecretRef": null}), "FetchFailed", "certificate"),
        (json!({"ref": {"tag": "gone"}}), "RefNotFound", "it has no gone"),
        (json!({"ref": {"semver": "9.x"}}), "RefNotFound", "no tag in the range"),
        (json!({"layerSelector": {"mediaType": "text/plain"}}), "RefNotFound", "no layer of type text/plain"),
        (json!({"url": tagged}), "InvalidSpec", "belongs in spec.ref"),
    ]
    .into_iter()
    .enumerate()
    {
        w.create(object(
            "moorline.dev/v1",
            "OCIRepository",
            &format!("s{index}"),
            json!({"spec": with(registry.spec("team/app"), spec)}),
        ));
        assert_has(w.wait(&format!("ocirepo/s{index}"), reason).message(), cause);
    }
    assert!(!w.log().contains("not-the-password"));
}

#[test]
fn a_certificate_that_cannot_be_verified_is_taken_only_if_the_source_is_insecure() {
    let w = World::new();
    let Some(registry) = Registry::start(&w) else { return missing("docker-registry") };
    registry.push_directory("team/app:latest", &w.repo.write("bundle/a.yaml", config_map("a", "1")).0.join("bundle"));
    let spec = with(registry.spec("team/app"), json!({"certSecretRef": null}));
    w.create(object("moorline.dev/v1", "OCIRepository", "bundle", json!({"spec": spec})));
    assert_has(w.wait("OCIRepository/bundle", "FetchFailed").message(), "certificate");
    w.patch("OCIRepository/bundle", json!({"spec": {"insecure": true}}));
    w.wait("OCIRepository/bundle", "Succeeded");
}
