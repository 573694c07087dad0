//! Data does not go with no one asked.

use crate::support::{manifests::*, *};

fn is_staying(w: &World, what: &str) -> bool {
    let live = w.get(what);
    live.is_object() && live["metadata"]["deletionTimestamp"].is_null()
}

#[test]
fn a_teardown_passes_the_guard_and_one_approval_covers_the_children() {
    let w = World::new();
    w.repo
        .write("root/mid.yaml", kustomization("mid", json!({})))
        .write("mid/app.yaml", kustomization("app", json!({})));
    w.repo.write("app/data.yaml", claim("data")).write("plain/a.yaml", config_map("a", "1"));
    w.applied("ks/app", &w.deploy("root", json!({})));
    w.synced("plain", json!({}));

    ["ks/root", "ks/plain"].iter().for_each(|what| w.delete(what));
    w.wait_gone("cm/a");
    w.wait("ks/root", "AwaitingApproval");
    assert_has(w.moorline("diff ks/root").ok(), &format!("its teardown deletes PersistentVolumeClaim/{}/data", w.ns));
    assert!(is_staying(&w, "ks/mid") && is_staying(&w, "pvc/data"));
    w.approve("ks/root");
    ["pvc/data", "ks/root"].iter().for_each(|what| w.wait_gone(what));
}

#[test]
fn the_delete_of_whatever_owns_a_volume_waits() {
    let w = World::new();
    let database = |name: &str| {
        let spec = json!({
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}],
        });
        with(deployment(name, "db"), json!({"kind": "StatefulSet", "spec": spec}))
    };
    let group = format!("{}.example", w.ns);
    let widget = object(&format!("{group}/v1"), "Widget", "operated", json!({}));
    w.repo.write("app/crd.yaml", widget_crd(&group, &["v1"], &[])).write("app/widget.yaml", &widget);
    w.repo.write("app/db.yaml", database("old"));
    w.synced("app", json!({}));

    w.repo.write("app/db.yaml", database("new"));
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/app").ok(), "its volumes are deleted with it");
    assert!(is_staying(&w, "sts/old") && w.exists("sts/new"));
    w.approve("ks/app");
    w.wait("ks/app", "Succeeded");

    // As an operator would.
    let path = format!("/apis/{group}/v1/namespaces/{}/widgets/operated", w.ns);
    let owner =
        json!({"apiVersion": widget["apiVersion"], "kind": "Widget", "name": "operated", "uid": w.get(&path).uid()});
    w.create(with(claim("its"), json!({"metadata": {"ownerReferences": [owner]}})));
    w.repo.remove("app/widget.yaml");
    w.attempted("ks/app", &w.push(), "AwaitingApproval");
    assert_has(w.moorline("diff ks/app").ok(), &format!("it owns PersistentVolumeClaim/{}/its", w.ns));
}

#[test]
fn a_secret_that_was_made_by_hand_keeps_its_values() {
    let w = World::new();
    for name in ["login", "placeholder"] {
        w.kubectl(&format!("create secret generic {name} --from-literal=password=by-hand")).ok();
    }
    w.repo.write("app/placeholder.yaml", object("v1", "Secret", "placeholder", json!({})));
    w.synced("app", json!({}));
    w.chart("1.0.0").template("login", secret("login", json!({"password": "from-the-chart"})));
    w.attempted("hr/app", &w.release(json!({})), "AwaitingApproval");
    assert_has(w.moorline("diff hr/app").ok(), "it loses the values of password");
    assert_eq!(["login", "placeholder"].map(|name| w.key(name, "password")), ["by-hand"; 2]);
}

#[test]
fn a_generated_password_outlasts_changes_that_are_no_upgrade_and_a_rotated_one_is_not_put_back() {
    let w = World::new();
    let kept = "{{ $old := lookup `v1` `Secret` .Release.Namespace `kept` }}\
                {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}";
    w.chart("1.0.0").template("kept", object("v1", "Secret", "kept", json!({"data": {"password": kept}})));
    w.template("login", secret("login", json!({"password": "{{ randAlphaNum 20 }}"})));
    w.template("note", config_map("note", "{{ .Files.Get `note.txt` | trim }}")).repo.write("chart/note.txt", "1");
    w.repo.write("chart/README.md", "A chrat");
    w.released(json!({}));
    let password = w.key("login", "password");

    w.repo.write("chart/README.md", "A chart");
    w.applied("hr/app", &w.push());
    w.repo.write("chart/note.txt", "2");
    w.applied("hr/app", &w.push());
    assert_eq!((w.key("login", "password"), &*w.value("note")), (password.clone(), "2"));

    w.kubectl(r#"patch secret kept -p {"stringData":{"password":"rotated"}}"#).ok();
    w.reconcile("hr/app");
    w.restart_on_empty_disk();
    w.reconcile("hr/app");
    w.wait("hr/app", "Succeeded");
    assert_eq!([w.key("kept", "password"), w.key("login", "password")], ["rotated".to_owned(), password]);
}

#[test]
fn a_directory_that_becomes_a_link_or_a_submodule_fails_the_build() {
    let w = World::new();
    w.repo.write("app/a.yaml", config_map("a", "1")).write("app/more/b.yaml", config_map("b", "1"));
    w.synced("app", json!({}));
    w.repo.remove("app/more").write("shared/b.yaml", config_map("b", "1")).link("app/more", "../shared");
    assert_has(w.attempted("ks/app", &w.push(), "BuildFailed").message(), "app/more: a link to a directory");

    Repo::init(w.file("library")).write("b.yaml", config_map("b", "1")).commit();
    w.repo.git("rm --quiet app/more");
    w.repo.git("submodule --quiet add ../library app/more");
    assert_has(w.attempted("ks/app", &w.push(), "BuildFailed").message(), "app/more: it is a submodule");
    assert!(w.exists("cm/b"));
}

#[test]
fn a_child_counts_for_its_objects_in_the_guard_on_mass_deletes() {
    let w = World::new();
    for index in 0..12 {
        w.repo.write(&format!("app/{index}.yaml"), config_map(&format!("c{index}"), "1"));
    }
    w.repo.write("root/app.yaml", kustomization("app", json!({}))).write("root/r.yaml", config_map("r", "1"));
    w.applied("ks/app", &w.deploy("root", json!({})));
    w.repo.remove("root/app.yaml");
    assert_has(w.attempted("ks/root", &w.push(), "AwaitingApproval").message(), "prunes all or most objects");
}
