use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::source::Memory;
use crate::source::tarball::Member;

fn spec(mut spec: Value) -> ResourceSetSpec {
    spec.as_object_mut().unwrap().entry("resources").or_insert(json!([]));
    serde_json::from_value(spec).unwrap()
}

fn tree(files: &[(&str, &[u8])]) -> Memory {
    let member = |(path, content): &(&str, &[u8])| {
        let target = content.strip_prefix(b"-> ");
        let member = Member { content: target.unwrap_or(content).into(), link: target.is_some(), executable: false };
        ((*path).to_owned(), member)
    };
    Memory::from(BTreeMap::from_iter(files.iter().map(member)))
}

fn listed(written: Value, files: &[(&str, &[u8])]) -> Result<Vec<Input>, String> {
    list(&spec(written), Some(&tree(files)), &|_| Err("is down".into()))
}

fn one(object: Value, input: &Input) -> Result<Value, String> {
    let blueprint = Blueprint::compile(&spec(json!({"resources": [object]})))?;
    Ok(blueprint.expand(std::slice::from_ref(input))?.remove(0).objects?[0].value())
}

#[test]
fn an_expression_gives_a_typed_value_or_part_of_a_text_once() {
    let values = json!({"name": "EU", "n": 3, "list": [1], "odd": "${{ inputs.n }}\nkind: Secret", "no": "no"});
    let input = Input { values: values.as_object().unwrap().clone(), ..Input::default() };
    for (written, expected) in [
        ("${{ inputs.n + 1 }}", Ok(json!(4))),
        ("${{inputs.list}}", Ok(json!([1]))),
        ("${{ inputs.no }}", Ok(json!("no"))),
        ("a-${{ inputs.name.lowerAscii() }}-${{ inputs.n }}", Ok(json!("a-eu-3"))),
        ("${{ {'a': {'b': '}}'}} }}", Ok(json!({"a": {"b": "}}"}}))),
        ("${{ inputs.odd }}", Ok(values["odd"].clone())),
        ("$${{ .x }} ${name}", Ok(json!("${{ .x }} ${name}"))),
        ("${{ has(inputs.size) ? inputs.size : null }}", Ok(Value::Null)),
        ("${{ inputs.size }}", Err("spec.resources[0].spec.x: No such key: size")),
        ("${{ inputs.name + inputs.n }}", Err("spec.resources[0].spec.x: 'add' does not take string and int")),
        ("${{ int(inputs.name) }}", Err("spec.resources[0].spec.x: int() does not take its argument")),
        ("a ${{ inputs.list }}", Err("spec.resources[0].spec.x: only text")),
        ("${{ inputs. }}", Err("spec.resources[0].spec.x is not valid CEL at 1:")),
        ("${{ inputs.name }", Err("spec.resources[0].spec.x has a ${{ that is not closed")),
    ] {
        let object = json!({"apiVersion": "x.io/v1", "kind": "W", "metadata": {"name": "w"}, "spec": {"x": written}});
        match (one(object, &input), expected) {
            (Ok(object), Ok(value)) => assert_eq!(object["spec"]["x"], value, "{written}"),
            (Err(error), Err(start)) => assert!(error.starts_with(start) && !error.contains("EU"), "{error}"),
            (got, _) => panic!("{written}: {got:?}"),
        }
    }
}

#[test]
fn a_requests_text_chooses_no_object_account_gate_or_cluster() {
    let text = json!({"title": "admin"}).as_object().unwrap().clone();
    let input = Input { key: "#7".into(), text, request: Some(7), ..Input::default() };
    let title = "${{ inputs.title }}";
    let child = |pointer: &str, value: Value| {
        let mut object = json!({"apiVersion": "moorline.dev/v1", "kind": "HelmRelease", "metadata": {"name": "a"}});
        object["spec"]["serviceAccountName"] = "previews".into();
        *pointer.split(' ').fold(&mut object, |parent, name| &mut parent[name]) = value;
        one(object, &input)
    };
    for place in ["spec values title", "metadata annotations example.com/title", "spec postBuild substitute title"] {
        assert!(child(place, title.into()).unwrap().to_string().contains("admin"), "{place}");
    }
    for (place, value) in [
        ("spec serviceAccountName", json!(title)),
        ("spec serviceAccountName", json!("${{ has(inputs.title) && inputs.title == 'admin' ? 'a' : 'b' }}")),
        ("spec approvePlan", json!(title)),
        ("spec kubeConfig secretRef name", json!(title)),
        ("spec values", json!({title: 1})),
        ("spec values a", json!("${{ {'b': inputs.title} }}")),
        ("metadata name", json!("x-${{ inputs.title }}")),
        ("metadata labels moorline.dev/shard", json!(title)),
        ("metadata annotations moorline.dev/approve", json!(title)),
        ("kind", json!(title)),
    ] {
        assert!(child(place, value).unwrap_err().contains("cannot go here"), "{place}");
    }
    assert!(child("spec", json!({})).unwrap_err().contains("needs spec.serviceAccountName"));
}

#[test]
fn directories_and_files_are_found_by_pattern() {
    let files: &[(&str, &[u8])] = &[
        ("apps/a/deep/x.yaml", b""),
        ("apps/b/x.yaml", b""),
        ("apps/.hidden/x.yaml", b""),
        ("apps/linked", b"-> a"),
        ("apps/README.md", b""),
        ("clusters/eu/config.yaml", b"\xef\xbb\xbftier: canary\r\n"),
        ("clusters/us/config.yaml", b"{\"name\": \"us-east\"}"),
        ("clusters/ap/config.yaml", b"tier: ["),
        ("teams/web.yaml", b"# Nothing yet.\n"),
    ];
    let names = |provider: Value| {
        let inputs = listed(json!({"inputsFrom": [provider]}), files).unwrap();
        let name = |input: &Input| {
            format!("{}{}", input.values["name"].as_str().unwrap(), if input.error.is_some() { "!" } else { "" })
        };
        Vec::from_iter(inputs.iter().map(name)).join(" ")
    };
    assert_eq!(names(json!({"directories": {"path": "./apps/*/"}})), "a b linked");
    assert_eq!(names(json!({"directories": {"path": "apps/**", "exclude": ["apps/a", "*/linked"]}})), "b");
    assert_eq!(names(json!({"files": {"path": "clusters/*/config.yaml"}})), "ap! eu us-east");
    assert_eq!(names(json!({"files": {"path": "teams/*.yaml"}})), "web");
}

#[test]
fn what_cannot_be_listed_in_full_is_an_error() {
    let many = |count: usize| Value::from_iter((0..count).map(|name| json!({"name": name})));
    for (written, error) in [
        (json!({"inputs": [{"tier": 1}]}), "spec.inputs[0] needs a name"),
        (json!({"inputs": [{"name": "a"}, {"name": "a"}]}), "spec.inputs has a twice"),
        (
            json!({"inputs": many(1), "inputsFrom": [{"kubeConfigs": {"matchLabels": {"a": "b"}}}]}),
            "spec.inputsFrom[0] is down",
        ),
        (json!({"inputsFrom": [{"kubeConfigs": {"matchLabels": {}}}]}), "spec.inputsFrom[0] needs a label"),
        (json!({"inputsFrom": [{}]}), "spec.inputsFrom[0] needs exactly one"),
        (json!({"inputsFrom": [{"files": {"path": "["}}]}), "spec.inputsFrom[0] has a bad pattern"),
        (json!({"inputs": many(10_001)}), "spec has 10001 inputs"),
        (
            json!({"inputs": many(101), "multiplyBy": {"as": "b", "inputs": many(100)}}),
            "spec.multiplyBy gives 101 × 100",
        ),
    ] {
        let got = listed(written, &[]).unwrap_err();
        assert!(got.starts_with(error), "{got}");
    }
}

#[test]
fn pairs_share_what_is_alike_and_fail_alone() {
    let map = |name: &str, value: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": value}});
    let spec = spec(json!({
        "inputs": [{"name": "web", "v": "1"}, {"name": "db", "v": "2"}, {"name": "bad"}],
        "multiplyBy": {"as": "cluster", "inputs": [{"name": "eu"}, {"name": "us"}]},
        "rollout": {"waves": [{"match": "inputs.cluster.name == 'us'"}]},
        "resources": [map("${{ inputs.name }}-${{ inputs.cluster.name }}", "${{ inputs.v }}"), map("${{ inputs.cluster.name }}", "")],
    }));
    let made = Blueprint::compile(&spec).unwrap().expand(&list(&spec, None, &|_| Ok(Vec::new())).unwrap()).unwrap();
    let places = Vec::from_iter(objects(&made).iter().map(|object| format!("{} {}", object.id.name, object.file())));
    let expected = "web-eu input web × eu, eu several inputs, web-us input web × us, us several inputs, db-eu input db × eu, db-us input db × us";
    assert_eq!(places.join(", "), expected);
    assert_eq!(Vec::from_iter(made.iter().map(|made| made.wave)), [1, 0, 1, 0, 1, 0]);

    let clashing = ResourceSetSpec {
        resources: vec![map("same", "${{ inputs.v }}").as_object().unwrap().clone()],
        multiply_by: None,
        rollout: None,
        ..spec
    };
    let made =
        Blueprint::compile(&clashing).unwrap().expand(&list(&clashing, None, &|_| Ok(Vec::new())).unwrap()).unwrap();
    assert_eq!(made[1].objects.as_ref().unwrap_err(), "web and db make ConfigMap/same differently");
}

#[test]
fn an_input_whose_wave_is_not_known_holds_up_the_first() {
    let spec = spec(json!({
        "inputs": [{"name": "a"}, {"name": "b", "wave": "b"}, {"name": "c", "wave": "c"}],
        "rollout": {"waves": [{"match": "inputs.wave == 'a'"}, {"match": "inputs.wave == 'b'"}]},
        "resources": [],
    }));
    let made = Blueprint::compile(&spec).unwrap().expand(&list(&spec, None, &|_| Ok(Vec::new())).unwrap()).unwrap();
    let waves = Vec::from_iter(made.iter().map(|made| (made.wave, made.objects.is_ok())));
    assert_eq!(waves, [(0, false), (1, true), (2, true)]);
}
