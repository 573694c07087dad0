use proptest::prelude::*;
use serde_json::json;

use super::*;

fn fill(mut object: Value) -> Result<(Value, Vec<String>), String> {
    let mut variables = Variables::default();
    for (name, value) in
        [("path", "é/b.tar.gz"), ("n", "3\n"), ("empty", ""), ("yaml", "a: b\n---\nc: ${n}"), ("q", "\"")]
    {
        variables.set(name, value, false);
    }
    [("key", "hunter2"), ("pin", "4821"), ("hex", "0x1F2E3D4C")]
        .into_iter()
        .for_each(|(name, value)| variables.set(name, value, true));
    variables.fill(&mut object).map(|filled| (object, filled.secrets))
}

fn one(text: &str) -> Result<Value, String> {
    fill(json!({"a": text})).map(|(object, _)| object["a"].clone())
}

#[test]
fn every_form_gives_what_a_shell_would() {
    for (text, expected) in [
        ("$path $${path} ${{ .a }}", "$path ${path} ${{ .a }}"),
        ("${no:=a}${no:-b}${no=c}${empty:=d}${no:=${n}}${n:=e}", "abcd33"),
        ("${#path} ${path:2} ${path:2:1} ${path: -2}", "10 b.tar.gz b gz"),
        ("${path^} ${path^^}", "É/b.tar.gz É/B.TAR.GZ"),
        ("${path#*.} ${path##*.} ${path%.*} ${path%%.*} ${path#x}", "tar.gz gz é/b.tar é/b é/b.tar.gz"),
        (r"${path/./-} ${path//./-} ${path/#é\//} ${path/%gz/xz}", "é/b-tar.gz é/b-tar-gz b.tar.gz é/b.tar.xz"),
    ] {
        assert_eq!(one(text), Ok(expected.into()), "{text}");
    }
}

#[test]
fn a_value_changes_a_type_and_never_the_structure() {
    let typed =
        ["${uid:=1000}", "${n}", "${b:=true}", "${q}${n}${q}", "${n}\n", "${yaml}"].map(|text| one(text).unwrap());
    assert_eq!(json!(typed), json!([1000, 3, true, "3", "3\n", "a: b\n---\nc: ${n}"]));
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "${n}"}});
    assert_eq!(fill(map).unwrap().0["data"]["a"], "3");
}

#[test]
fn a_version_stays_text_where_only_text_is_taken() {
    let pod = |v: &str, n: Value| {
        let container = json!({"args": [v], "env": [{"name": "V", "value": v}], "ports": [{"containerPort": n}]});
        let labels = json!({"version": v, "app.kubernetes.io/version": v});
        let template = json!({"metadata": {"labels": labels}, "spec": {"initContainers": [container]}});
        json!({"spec": {"replicas": n, "selector": {"matchLabels": labels}, "template": template}})
    };
    assert_eq!(fill(pod("${v:=2.10}", json!("${n}"))).unwrap().0, pod("2.10", json!(3)));
}

#[test]
fn what_is_made_of_a_secret_is_one() {
    let secrets = |text: &str| fill(json!({"a": text})).unwrap().1;
    assert_eq!(secrets("x-${key}"), ["hunter2"]);
    for (text, shown) in [("x-${key^^}", "HUNTER2"), ("pin=${pin}", "pin=4821"), ("${hex}", "523124044")] {
        assert!(secrets(text).contains(&shown.to_owned()), "{text}");
    }
    assert!(fill(json!({"metadata": {"name": "${key}"}})).unwrap_err().contains("could not be masked"));
}

#[test]
fn errors_name_the_field_and_the_variable() {
    let error = fill(json!({"a": [{"b": "${typo}"}]})).unwrap_err();
    assert_eq!(error, "a[0].b: the variable typo has no value; write $${typo} to keep it as it is");
    assert!(one("${n:?x}").is_err() && one("${n:+1}").is_err() && one("${n").is_err());
    let kept = json!({"metadata": {"annotations": {"moorline.dev/substitute": "disabled"}}, "a": "${typo}"});
    assert_eq!(fill(kept.clone()).unwrap().0, kept);
}

proptest! {
    #[test]
    fn any_text_gives_a_scalar_or_an_error(text in r"(\$\{|path|yaml|[$}{#%/:=^,*?\\é 1-]){0,16}") {
        prop_assert!(one(&text).ok().is_none_or(|value| !value.is_object() && !value.is_array()));
    }
}

#[test]
fn a_value_that_is_not_text_fails_only_where_it_is_used() {
    let mut variables = Variables { is_partial: true, ..Variables::default() };
    variables.set_bytes("key", b"hunter2\xff", true);
    assert!(variables.fill(&mut json!({"a": "${elsewhere}"})).is_ok());
    assert_eq!(variables.fill(&mut json!({"a": "${key:=b}"})).unwrap_err(), "a: the variable key is not valid UTF-8");
}
