//! Generated commits to objects that various tools have made, against what the API server makes of a new object.

use std::fs;

use super::generated::{Dice, gadget_crd, manifest};
use crate::support::{manifests::*, *};

const BATCH: usize = 240;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Maker {
    Moorline,
    Kubectl,
    /// moorline first meets the object with the later manifest.
    KubectlDirectly,
    Helm,
    HelmClientSide,
    OtherByApply,
    OtherByCreate,
}

use Maker::*;

const MAKERS: [Maker; 7] = [Moorline, Kubectl, KubectlDirectly, Helm, HelmClientSide, OtherByApply, OtherByCreate];

struct Pair {
    maker: Maker,
    before: Value,
    edit: Option<Value>,
    after: Value,
    /// Without its namespace.
    base: String,
    plural: &'static str,
}

impl Pair {
    fn new(seed: u64, group: &str) -> Self {
        let edition = |edition| manifest(&Dice { seed, edition }, group);
        let ((before, plural), dice) = (edition(0), Dice { seed, edition: 0 });
        let version = before["apiVersion"].as_str().unwrap();
        let base = if version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{version}") };
        let (maker, edit) = (MAKERS[(seed % 7) as usize], (dice.roll("is edited", 2) == 0).then(|| edition(2).0));
        Self { maker, before, edit, after: edition(1).0, base, plural }
    }

    fn collection(&self, namespace: &str) -> String {
        format!("{}/namespaces/{namespace}/{}", self.base, self.plural)
    }

    fn name(&self) -> &str {
        self.before["metadata"]["name"].as_str().unwrap()
    }
}

/// Without what is different for each object, or is set by a controller.
fn essence(mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    for map in ["labels", "annotations"] {
        let is_added =
            |key: &str| key.starts_with("moorline.dev/owner") || key.starts_with("deployment.kubernetes.io/");
        let entries = metadata[map].as_object().into_iter().flatten().filter(|(key, _)| !is_added(key));
        object[map] = entries.map(|(key, value)| (key.clone(), value.clone())).collect();
    }
    object["status"].take();
    // A headless Service gets its IP families by whether it has a selector at first, and keeps them like an address.
    if let Some(spec) = object
        .get_mut("spec")
        .and_then(Value::as_object_mut)
        .filter(|spec| spec.get("clusterIP") == Some(&json!("None")))
    {
        spec.retain(|field, _| !field.starts_with("ipFamil"));
    }
    let ports = (0..2).map(|index| format!("/spec/ports/{index}/nodePort"));
    for allocated in ["/spec/clusterIP", "/spec/clusterIPs/0", "/spec/healthCheckNodePort"]
        .map(String::from)
        .into_iter()
        .chain(ports)
    {
        object
            .pointer_mut(&allocated)
            .filter(|value| **value != "None")
            .into_iter()
            .for_each(|value| *value = json!(true));
    }
    object
}

fn differences(path: &str, live: &Value, fresh: &Value) -> Vec<String> {
    match (live, fresh) {
        _ if live == fresh => Vec::new(),
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.keys().flat_map(|key| differences(&format!("{path}.{key}"), &a[key], &b[key])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).flat_map(|(a, b)| differences(&format!("{path}[]"), a, b)).collect()
        }
        _ => vec![format!("{path} is\n    {live}\n  and not\n    {fresh}")],
    }
}

fn make(w: &World, pairs: &[Pair]) {
    let file = |makers: &[Maker]| {
        let made = pairs.iter().filter(|pair| makers.contains(&pair.maker));
        made.map(|pair| format!("---\n{}\n", pair.before)).collect::<String>()
    };
    let kubectl = |makers: &[Maker], how: &str| {
        fs::write(w.file("made.yaml"), file(makers)).unwrap();
        w.kubectl(&format!("{how} --validate=false -f {}", w.file("made.yaml").display())).ok();
    };
    kubectl(&[Kubectl, KubectlDirectly], "apply");
    kubectl(&[OtherByApply], "apply --server-side --field-manager=another-applier");
    kubectl(&[OtherByCreate], "create --field-manager=another-tool");
    for (maker, name, is_server_side) in [(Helm, "new", true), (HelmClientSide, "old", false)] {
        w.chart("1.0.0").template("main", file(&[maker]));
        w.helm(&format!("install {name} chart --server-side={is_server_side} --disable-openapi-validation")).ok();
    }
}

/// Returns what is not as a first apply would have made it.
fn play(seeds: &[u64]) -> Vec<String> {
    let w = World::new();
    let (group, fresh) = (format!("{}.example", w.ns), format!("{}-fresh", w.ns));
    w.create(namespace(&fresh));
    w.repo.write("crd/crd.yaml", gadget_crd(&group));
    w.synced("crd", json!({"wait": true}));
    let pairs: Vec<_> = seeds.iter().map(|seed| Pair::new(*seed, &group)).collect();
    make(&w, &pairs);
    let file = |pair: &Pair| format!("app/{}.json", pair.name());
    for pair in pairs.iter().filter(|pair| pair.maker != KubectlDirectly) {
        w.repo.write(&file(pair), &pair.before);
    }
    let settled = |revision: String| {
        let is_over = |ks: &Value| ks.reason().ends_with("Failed") || ks["status"]["lastAppliedRevision"] == revision;
        let ks = w.until("ks/app", is_over);
        assert_eq!(ks.reason(), "Succeeded", "{}", ks.message());
    };
    settled(w.deploy("app", json!({"force": true, "pruneGuard": false})));

    // So that the edits are still there when the commit comes.
    w.patch("ks/app", json!({"spec": {"suspend": true}}));
    w.until("ks/app", |ks| ks["status"]["requeue"] == "Manual");
    for pair in &pairs {
        let path = format!("{}/{}?fieldManager=kubectl-edit", pair.collection(&w.ns), pair.name());
        // The server refuses some of them.
        pair.edit.iter().for_each(|edit| drop(w.api.send("PATCH", &path, edit)));
        w.repo.write(&file(pair), &pair.after);
    }
    let revision = w.push();
    w.patch("ks/app", json!({"spec": {"suspend": false}}));
    settled(revision);

    let mismatch = |pair: &Pair| {
        let live = w.api.get(&format!("{}/{}", pair.collection(&w.ns), pair.name()));
        let first = w.api.send("POST", &format!("{}?dryRun=All", pair.collection(&fresh)), &pair.after).unwrap();
        let (name, kind, how) = (pair.name(), &pair.after["kind"], (pair.maker, pair.edit.is_some()));
        let [mut live, mut first] = [live, first].map(essence);
        // A take-over does not replace an object for an immutable field that Git has never declared.
        for immutable in ["/type", "/spec/podManagementPolicy", "/spec/clusterIP", "/spec/clusterIPs"] {
            let field = immutable.trim_end_matches('s');
            if pair.maker == KubectlDirectly
                && pair.before.pointer(field).is_some()
                && pair.after.pointer(field).is_none()
            {
                live.pointer_mut(immutable).map(Value::take);
                first.pointer_mut(immutable).map(Value::take);
                // The Service stays headless, and so keeps its IP families.
                for side in [&mut live, &mut first].into_iter().filter(|_| field == "/spec/clusterIP") {
                    side["spec"].as_object_mut().unwrap().retain(|field, _| !field.starts_with("ipFamil"));
                }
            }
        }
        let found = differences("", &live, &first);
        (!found.is_empty()).then(|| format!("{kind} {name} {how:?}: {}", found.join("\n  ")))
    };
    let mut mismatches: Vec<_> = pairs.iter().filter_map(mismatch).collect();
    // Nothing flaps.
    let requests = w.requests_during(|| drop(w.reconcile("ks/app")));
    let written = requests.iter().filter(|one| one.writes() && one.uri.contains("s/o"));
    mismatches.extend(written.map(|request| format!("it is written again: {request:?}")));
    mismatches
}

#[test]
fn after_any_commit_an_object_is_what_a_first_apply_would_have_made() {
    let pairs: u64 = std::env::var("MOORLINE_PAIRS").map_or(84, |count| count.parse().unwrap());
    // Rare cases, which a long run has found.
    let rare = [289, 758, 1462].into_iter().filter(|seed| *seed >= pairs);
    let seeds = Vec::from_iter((0..pairs).chain(rare));
    let mismatches: Vec<_> = seeds.chunks(BATCH).flat_map(play).collect();
    assert!(mismatches.is_empty(), "{} of {pairs} differ:\n{}", mismatches.len(), mismatches.join("\n"));
}
