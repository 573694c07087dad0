use super::*;
use crate::source::Bundle;

const REST: [(&str, &str); 9] = [
    ("env/prod/README.md", "read me"),
    ("env/prod/run.sh", "true"),
    ("env/test/main.tf", ""),
    ("modules/net/main.tf", r#"module "dns" { source = "../dns" }"#),
    ("modules/dns/main.tf", ""),
    ("modules/unused/main.tf", ""),
    ("shared/a b.json", "{}"),
    ("shared/users/ann.yaml", ""),
    ("via", "->shared/users"),
];

fn collect(main: &str, more: &[(&str, &str)]) -> Result<Module, Error> {
    let rest = REST.into_iter().filter(|(path, _)| more.iter().all(|(other, _)| other != path));
    let files: Vec<_> = rest.chain([("env/prod/main.tf", main)]).chain(more.iter().copied()).collect();
    Module::collect(Arc::new(Bundle::from_texts(&files)), "./env/prod/", &[], &[])
}

/// What it takes beside its own directory.
fn reach(main: &str) -> Vec<String> {
    let paths = collect(main, &[]).unwrap().files.into_iter().map(|file| file.path);
    paths.filter(|path| !path.starts_with("env/prod/")).collect()
}

#[test]
fn it_takes_what_the_module_reaches() {
    assert_eq!(reach(r#"a = "1..2 ... /etc/../x ../../../../outside shared""#), [""; 0]);
    assert_eq!(reach(r#"module "n" { source = "../../modules/net" }"#), ["modules/dns/main.tf", "modules/net/main.tf"]);
    assert_eq!(reach(r#"a = file("${path.module}/../../shared/a b.json")"#), ["shared/a b.json"]);
    assert_eq!(reach(r#"a = file("../../shared/users/${var.name}.yaml")"#), ["shared/users/ann.yaml"]);
    assert_eq!(reach(r#"a = "cat --from=../../via/*.yaml""#), ["shared/users/ann.yaml", "via"]);
}

#[test]
fn a_path_that_only_tofu_can_work_out_takes_everything() {
    for main in [
        r#"a = "${local.base}/../x""#,
        r#"a = format("%s/../x", local.base)"#,
        "a = dirname(path.module)",
        r#"a = join("/", [path.module, "..", ".."])"#,
        r#"module "m" { source = "${local.base}/m" }"#,
    ] {
        assert_eq!(reach(main).len(), 7, "{main}");
    }
}

#[test]
fn the_configuration_is_all_but_what_merely_lies_beside_it() {
    let changes = |main: &str, file: (&str, &str)| {
        collect(main, &[]).unwrap().configuration_digest != collect(main, &[file]).unwrap().configuration_digest
    };
    let (script, manifest) = (("env/prod/run.sh", "false"), ("env/prod/tf.yaml", "apiVersion: moorline.dev/v1"));
    let deployment = ("env/prod/app/web.yaml", "apiVersion: apps/v1\nkind: Deployment");
    assert!(changes(r#"command = "make""#, script));
    assert!(!changes("", deployment) && !changes("", ("env/prod/other/main.tf", "")));
    assert!(changes("", ("env/prod/a.auto.tfvars", "a = 1")));
    let readme = ("env/prod/README.md", "other");
    let everything = r#"a = fileset(path.module, "*")"#;
    assert!(changes(everything, deployment));
    assert!(!changes(everything, manifest) && !changes("", readme));
    assert!(changes(everything, readme) && changes("a = file(var.name)", deployment));
}

#[test]
fn a_link_out_of_the_repository_is_not_taken() {
    let module = collect("", &[("env/prod/key", "->/etc/shadow"), ("env/prod/loop", "->loop")]).unwrap();
    assert!(module.files.iter().all(|file| !file.link));
    let error = collect("", &[("env/prod/more.tf", "->../../../x.tf")]).err().unwrap();
    assert_eq!(error.to_string(), "env/prod/more.tf: the link does not lead to a file in the repository");
}
