use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::*;
use crate::source::Directory;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";

fn render_in(directory: &std::path::Path, path: &str, namespace: Option<&str>) -> Rendered {
    let spec = json!({"sourceRef": {"kind": "GitRepository", "name": "a"}, "path": path, "targetNamespace": namespace});
    let (recipe, sandbox) =
        (Recipe::of(&serde_json::from_value(spec).unwrap()), process::Sandbox::new(directory.into(), false));
    Renderer::default().render(&Directory::open(directory, &[]).unwrap().0, &recipe, &sandbox).unwrap()
}

fn render_as(content: impl AsRef<[u8]>, namespace: Option<&str>) -> Rendered {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.yaml"), content).unwrap();
    render_in(directory.path(), "", namespace)
}

fn objects(content: impl AsRef<[u8]>) -> Vec<Value> {
    let rendered = render_as(content, None);
    assert_eq!(rendered.problems, []);
    rendered.manifests.iter().map(|manifest| manifest.value()).collect()
}

fn problem(content: impl AsRef<[u8]>) -> String {
    render_as(content, None).problems.first().expect("a problem").to_string()
}

#[test]
fn a_repeated_key_is_refused_with_its_line() {
    assert_eq!(problem(format!("{CONFIG_MAP}data:\n  k: a\n  k: b\n")), r#"a.yaml:7: the key "k" is given twice"#);
    assert!(problem(format!("{CONFIG_MAP}data:\n  <<: {{k: z}}\n  k: a\n  k: b\n")).starts_with("a.yaml:8:"));
}

#[test]
fn errors_about_a_secret_name_the_line_and_not_the_value() {
    for line in ["p: 8675309", "p: [8675309]", "p: @8675309", "p: *8675309", "p: \"8675309\\q\"", "p: a: 8675309"] {
        for field in ["data", "stringData"] {
            let message = problem(format!("{SECRET}{field}:\n  {line}\n"));
            assert!(message.starts_with("a.yaml:6:") && !message.contains("8675309"), "{message}");
        }
    }
    for slip in ["stringData: {p:8675309}", "stringData: {p: a,8675309!}", "x8675309: a", "  x8675309: a"] {
        let message = problem(format!("{SECRET}{slip}\n"));
        assert!(message.starts_with("a.yaml:5:") && !message.contains("8675309"), "{message}");
    }
    assert!(problem(format!("{SECRET}data:\n  p: not base64!\n")).contains("data.p is not base64"));
}

#[test]
fn a_secret_with_a_wrong_type_is_refused_before_a_plan_could_show_it() {
    for (right, wrong) in [("Secret", "secret"), ("Secret", "Secrets"), ("v1", "core/v1")] {
        assert!(
            problem(format!("{}stringData: {{p: x}}", SECRET.replace(right, wrong))).starts_with("a.yaml:2: kind must")
        );
    }
}

#[test]
fn white_space_that_looks_right_is_named() {
    assert!(problem(CONFIG_MAP.replace("kind: ", "kind:\u{a0}")).starts_with("a.yaml:2: a no-break space"));
    assert!(problem(CONFIG_MAP.replace("  name", "\tname")).starts_with("a.yaml:4: a tab"));
}

#[test]
fn string_data_becomes_data() {
    let secret = &objects(format!("{SECRET}data: {{a: eA==, b: eA==}}\nstringData: {{b: 'y'}}\n"))[0];
    assert_eq!((&secret["data"], secret.get("stringData")), (&json!({"a": "eA==", "b": "eQ=="}), None));
}

#[test]
fn encodings_and_empty_documents_change_nothing() {
    let text = format!("{CONFIG_MAP}data:\n  k: |\n    é\n    b\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let padded = format!("---\n# nothing\n---\n---\n{text}---\n");
    for variant in [format!("\u{feff}{text}").into(), text.replace('\n', "\r\n").into(), padded.into(), utf16] {
        assert_eq!(objects(variant), objects(&text));
    }
}

#[test]
fn lists_are_flattened_and_their_items_have_lines() {
    let list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n";
    assert_eq!(objects(list), objects(CONFIG_MAP));
    assert_eq!(problem(format!("{list}- metadata: {{}}\n")), "a.yaml:5: metadata.name is missing");
}

#[test]
fn other_yaml_is_skipped_but_a_misspelt_manifest_is_an_error() {
    let values = render_as("replicas: 2\nimage: {tag: v1}\n", None);
    assert_eq!((values.skipped.len(), values.problems.len()), (1, 0));
    assert_eq!(problem(CONFIG_MAP.replace("kind", "knid")), "a.yaml:1: kind is missing");
    assert_eq!(problem(format!("{CONFIG_MAP}---\ndata: {{}}\n")), "a.yaml:6: apiVersion is missing");
}

#[test]
fn limits_refuse_bombs_and_allow_heavy_honest_use() {
    let levels = (1..10).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9)));
    assert!(problem(format!("l0: &l0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
    assert!(problem(format!("a: {}{}", "[".repeat(150), "]".repeat(150))).contains("levels deep"));
    assert!(problem(format!("{CONFIG_MAP}\0---\n{SECRET}")).contains("NUL"));
    let deep = format!("{}{}", "[".repeat(70), "]".repeat(70));
    let heavy = format!("{CONFIG_MAP}a: &a {{k: v}}\nb: [{}]\nc: {deep}\n", "*a,".repeat(5000));
    assert_eq!(objects(heavy)[0]["b"][4999], json!({"k": "v"}));
}

#[test]
fn paths_and_links_stay_inside_the_tree() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for name in ["base", "app", "app-two", "bad"] {
        fs::create_dir(root.join(name)).unwrap();
    }
    fs::write(root.join("base/a.yaml"), CONFIG_MAP).unwrap();
    fs::write(root.join("app-two/b.yaml"), SECRET).unwrap();
    symlink("../base/a.yaml", root.join("app/a.yaml")).unwrap();
    symlink("../../outside.yaml", root.join("bad/a.yaml")).unwrap();
    symlink("b.yaml", root.join("bad/b.yaml")).unwrap();

    assert_eq!(render_in(root, "./app/", None).manifests.len(), 1);
    assert_eq!(render_in(root, "bad", None).problems.len(), 2);
    assert!(render_in(root, "app/../..", None).problems[0].cause.contains("outside"));
    assert!(render_in(root, "ap", None).problems[0].cause.contains("does not exist"));
}

#[test]
fn target_namespace_takes_role_bindings_along() {
    let text = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: old}}\n---\n\
        {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, subjects: [\
        {kind: ServiceAccount, name: app, namespace: old}, {kind: ServiceAccount, name: app, namespace: other}]}";
    let subjects = &render_as(text, Some("new")).manifests[1].value()["subjects"];
    assert_eq!([&subjects[0]["namespace"], &subjects[1]["namespace"]], ["new", "other"]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(2000))]

    #[test]
    fn no_edit_to_a_file_makes_a_parser_panic_or_a_manifest_vanish_unremarked(
        edits in proptest::collection::vec((0..200_usize, "[-:&*!|>'\"{}\\[\\],#%?<\t\r\n é]{0,3}|ENC\\[AES256_GCM,data:|\nsops_mac=ENC\\[", 0..3_usize), 1..4),
    ) {
        let mut bytes = format!("{CONFIG_MAP}data: &d\n  a: |\n    b\n  <<: {{c: '1'}}\nlist: [*d, \"x\"]\nsops: {{mac: x}}\n").into_bytes();
        for (at, text, removed) in edits {
            let at = at % bytes.len();
            bytes.splice(at..(at + removed).min(bytes.len()), text.bytes());
        }
        let _ = sops::Sealed::recognise("a.yaml", &bytes);
        let mut rendered = Rendered::default();
        let documents = yaml::load(&bytes).unwrap_or_default();
        let count = documents.len();
        documents.into_iter().for_each(|one| manifest::collect(&"a.yaml".into(), one, manifest::Filling::default(), &mut rendered));
        proptest::prop_assert_eq!(rendered.manifests.len() + rendered.problems.len(), count);
    }
}
