use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use serde_json::json;

use super::{Checkout, Graph};
use crate::flux::Dialect;
use crate::process::Sandbox;
use crate::source::{Directory, File, Tree};

/// Counts the reads of `app/a.yaml`.
struct Counting(Directory, AtomicUsize);

impl Tree for Counting {
    fn files(&self) -> &[File] {
        self.0.files()
    }

    fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        self.1.fetch_add(usize::from(file.path == "app/a.yaml"), Ordering::SeqCst);
        self.0.read(file)
    }
}

#[tokio::test]
async fn a_directory_is_rendered_once_for_each_distinct_recipe() -> io::Result<()> {
    let top = tempfile::tempdir()?;
    let write = |path: &str, object: serde_json::Value| fs::write(top.path().join(path), object.to_string());
    fs::create_dir(top.path().join("app"))?;
    fs::create_dir(top.path().join("cluster"))?;
    write("app/a.yaml", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${name}"}}))?;
    for (team, name) in [("one", "a"), ("two", "a"), ("three", "b")] {
        let source = json!({"kind": "GitRepository", "name": "root", "namespace": "moorline-system"});
        let spec = json!({"sourceRef": source, "path": "app", "postBuild": {"substitute": {"name": name}}});
        let metadata = json!({"name": "app", "namespace": team});
        let object =
            json!({"apiVersion": "moorline.dev/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec});
        write(&format!("cluster/{team}.yaml"), object)?;
    }
    let tree = Counting(Directory::open(&top.path().canonicalize()?, &[])?.0, AtomicUsize::new(0));
    let sandbox = Sandbox::new(std::env::temp_dir(), false);
    let graph =
        Graph::read(Checkout { tree: &tree, remotes: &[], sandbox: &sandbox, dialect: Dialect::Own }, "cluster")?;

    let applied: Vec<_> = graph.objects().filter(|one| one.owner.is_some()).map(|one| one.id.to_string()).collect();
    assert_eq!(applied, ["ConfigMap/one/a", "ConfigMap/three/b", "ConfigMap/two/a"]);
    assert_eq!(tree.1.load(Ordering::SeqCst), 2);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn kustomize_runs_once_for_a_directory_whatever_its_variables_and_anew_after_an_edit() -> io::Result<()> {
    let top = tempfile::tempdir()?;
    let write = |path: &str, object: serde_json::Value| fs::write(top.path().join(path), object.to_string());
    fs::create_dir(top.path().join("app"))?;
    write("app/kustomization.yaml", json!({"resources": ["a.yaml"]}))?;
    for team in ["one", "two"] {
        let source = json!({"kind": "GitRepository", "name": "root", "namespace": "moorline-system"});
        let variables = json!({"substitute": {"name": team}});
        let spec = json!({"sourceRef": source, "path": "app", "targetNamespace": "shop", "postBuild": variables});
        let object =
            json!({"apiVersion": "moorline.dev/v1", "kind": "Kustomization", "metadata": {"name": team}, "spec": spec});
        write(&format!("{team}.yaml"), object)?;
    }
    let sandbox = Sandbox::new(std::env::temp_dir(), false);
    for (runs, suffix) in [(1, "a"), (2, "b")] {
        let name = format!("${{name}}-{suffix}");
        write("app/a.yaml", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}))?;
        let tree = &Directory::open(&top.path().canonicalize()?, &[])?.0;
        let graph = Graph::read(Checkout { tree, remotes: &[], sandbox: &sandbox, dialect: Dialect::Own }, "")?;
        let applied: Vec<_> =
            graph.objects().filter(|one| one.owner.is_some()).map(|one| one.id.name.clone()).collect();
        assert_eq!((applied, sandbox.runs()), (vec![format!("one-{suffix}"), format!("two-{suffix}")], runs));
    }
    Ok(())
}
