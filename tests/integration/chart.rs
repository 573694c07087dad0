//! The Helm chart, which is held to what `moorline install` prints.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    process::Command,
};

use tempfile::NamedTempFile;

use crate::support::{manifests::*, *};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/chart");
const SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/settings.yaml");
const DAEMON: &str = "deploy/moorline-system/moorline";
const AWKWARD: &str = "$(HOME) {{ .x }}: 'a\"\n---\n# é";

/// By `Kind/name`.
type Objects = BTreeMap<String, Value>;

fn file_of(value: &Value) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, value.to_string()).unwrap();
    file
}

/// Arguments are separated by spaces.
fn helm(mut helm: Command, args: &str, values: &Value) -> Ran {
    let values = file_of(values);
    run(helm.args(args.split(' ')).args([CHART, "--namespace", HOME, "--values"]).arg(values.path()))
}

fn template(values: &Value) -> Ran {
    helm(command("helm"), "template any-name", values)
}

/// The settings are parsed, and their digest is only said to be there.
fn objects(yaml: &str) -> Objects {
    let read = |document: &str| {
        let mut object: Value = serde_saphyr::from_str(document).unwrap();
        if let Some(text) = object.pointer_mut("/data/settings.yaml") {
            *text = serde_saphyr::from_str(text.as_str().unwrap()).unwrap();
        }
        object.pointer_mut("/spec/template/metadata/annotations/moorline.dev~1settings-digest").map(Value::take);
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|text| text.as_str().unwrap());
        (format!("{kind}/{name}"), object)
    };
    // Helm cannot own the namespace that holds its release, and the daemon applies the CRDs.
    let is_left_out = |document: &str| {
        document.lines().any(|line| matches!(line, "kind: Namespace" | "kind: CustomResourceDefinition"))
    };
    let yaml = format!("\n{yaml}");
    yaml.split("\n---\n").skip(1).filter(|document| !is_left_out(document)).map(read).collect()
}

/// What `moorline install` prints for the flags that are named like these values.
fn printed(values: &Value) -> Objects {
    let (mut install, settings) = (command(MOORLINE), file_of(&values["settings"]));
    install.arg("install");
    for (key, value) in values.as_object().unwrap() {
        let flag = key.replace("ServiceAccount", "-service-account");
        install.arg(match value {
            Value::Object(_) => format!("--config={}", settings.path().display()),
            Value::Bool(_) => format!("--{flag}"),
            Value::String(text) => format!("--{flag}={text}"),
            number => format!("--{flag}={number}"),
        });
    }
    objects(&run(&mut install).ok())
}

fn every_option() -> Value {
    let peers = json!([{"namespaceSelector": {"matchLabels": {"team": "sre"}}}]);
    let annotations = json!({"test.example/text": AWKWARD, "test.example/number": "0644"});
    json!({
        "replicas": 1,
        "serviceAccount": {"annotations": annotations},
        "podLabels": {"azure.workload.identity/use": "true"},
        "podAnnotations": annotations,
        "env": [
            {"name": "MOORLINE_LISTEN", "value": "[::]:9797"},
            {"name": "TEXT", "value": AWKWARD},
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "cloud", "key": "token"}}},
        ],
        "resources": {"limits": {"memory": "8Gi"}},
        "nodeSelector": {"pool": "1"},
        "tolerations": [{"key": "platform", "operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
        "rescueVolume": {"enabled": true, "storageClassName": "fast"},
        "ingress": {"enabled": true, "host": "*.test.example", "className": "web", "tlsSecret": "web", "annotations": annotations},
        "serviceMonitor": {"enabled": true, "labels": {"release": "monitoring"}, "interval": "30s"},
        "networkPolicy": {"enabled": true, "httpFrom": peers, "metricsFrom": peers, "egress": [{"ports": [{"port": 443}]}]},
    })
}

#[test]
fn the_chart_renders_what_install_prints() {
    let repo = "ssh://git@git.example/r";
    let tls = json!({"tlsCertFile": "/etc/moorline/tls/tls.crt", "tlsKeyFile": "/etc/moorline/tls/tls.key"});
    for values in [
        json!({}),
        json!({"repo": repo, "branch": "-1", "path": AWKWARD, "secret": "true", "approve": "manual"}),
        json!({"observe": true, "flux": true, "replicas": 3, "image": "0644"}),
        json!({"defaultServiceAccount": "tenant"}),
        json!({"repo": "git@git.example:r", "defaultServiceAccount": "tenant", "observe": true, "shard": "1"}),
        json!({"settings": tls, "shard": "blue"}),
        json!({"settings": {"concurrency": 8, "oidc": {"prefix": AWKWARD}, "terraform": {"grace": "1h2m3.5s"}}}),
    ] {
        let mut expected = printed(&values);
        if values["shard"].is_string() {
            // The release without a shard owns the account and its role.
            expected.retain(|name, _| !name.ends_with("/moorline"));
        }
        assert!(expected.len() >= 3, "{expected:?}");
        assert_eq!(objects(&template(&values).ok()), expected, "for {values}");
    }
    let chart = fs::read_to_string(format!("{CHART}/Chart.yaml")).unwrap();
    assert!(chart.contains(concat!("\nversion: ", env!("CARGO_PKG_VERSION"), "\n")), "run scripts/generate");
}

#[test]
fn the_schema_has_the_settings_that_install_takes() {
    let schema: Value = serde_json::from_slice(&fs::read(format!("{CHART}/values.schema.json")).unwrap()).unwrap();
    // Prose has a space after its `#`, and a setting has none.
    let example = fs::read_to_string(SETTINGS).unwrap();
    let settings = example.lines().filter_map(|line| line.split_once('#'));
    let settings = settings.filter(|(_, setting)| setting.starts_with(char::is_alphabetic));
    let example = String::from_iter(settings.map(|(indent, setting)| format!("{indent}{setting}\n")));
    let mut example: Value = serde_saphyr::from_str(&example).unwrap();
    example.as_object_mut().unwrap().retain(|key, value| {
        let file = file_of(&json!({key: value}));
        run(command(MOORLINE).args(["install", "--config"]).arg(file.path())).code == Some(0)
    });

    let keys = |map: &Value| BTreeSet::from_iter(map.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&schema["properties"]["settings"]["properties"]), keys(&example));
    let values = json!({"settings": example});
    assert_eq!(objects(&template(&values).ok()), printed(&values));
}

#[test]
fn the_chart_refuses_what_could_not_work_and_prints_no_credentials() {
    let elsewhere = run(command("helm").args(["template", CHART, "--namespace", "default"]));
    assert_has(elsewhere.error(), "only in the namespace moorline-system");
    for (values, why) in [
        (json!({"obsreve": true}), "obsreve"),
        (json!({"ingress": {"hots": "a"}}), "hots"),
        (json!({"settings": {"terraform": {"garce": "1m"}}}), "garce"),
        (json!({"settings": {"local": true}}), "local"),
        (json!({"settings": {"policyUrl": "https://me:hunter2@policy.example"}}), "holds credentials"),
        (json!({"repo": "https://hunter2@git.example/r"}), "often a token"),
        (json!({"repo": "ssh://me:hunter2@git.example/r"}), "holds a password"),
        (json!({"repo": "me:hunter2@git.example:r"}), "holds a password"),
        (json!({"repo": "file:///r"}), "must begin with"),
        (json!({"repo": "."}), "must begin with"),
        (json!({"branch": "main"}), "branch needs repo"),
        (json!({"shard": "Blue"}), "shard"),
        (json!({"replicas": 0}), "replicas"),
        (json!({"rescueVolume": {"enabled": true}}), "needs replicas: 1"),
        (json!({"ingress": {"enabled": true}}), "needs ingress.host"),
        (json!({"podLabels": {"app.kubernetes.io/name": "a"}}), "podLabels cannot set"),
        (json!({"env": [{"name": "MOORLINE_DATA_DIR", "value": "/tmp"}]}), "env cannot set"),
        (json!({"shard": "a", "serviceAccount": {"annotations": {"a": "b"}}}), "one service account"),
        (json!({"serviceMonitor": {"enabled": true}, "networkPolicy": {"enabled": true}}), "metricsFrom"),
    ] {
        let ran = template(&values);
        assert!(ran.stdout.is_empty() && !ran.stderr.contains("hunter2"), "{ran:?}");
        assert_has(ran.error(), why);
    }
}

#[test]
fn the_options_pass_the_linter_and_an_api_server_and_keep_text_as_text() {
    for values in [json!({}), every_option()] {
        helm(command("helm"), "lint --strict", &values).ok();
    }
    let mut rendered = objects(&template(&every_option()).ok());
    let monitor = rendered.remove("ServiceMonitor/moorline").unwrap();
    assert_eq!(monitor["spec"]["selector"]["matchLabels"], rendered["Service/moorline-metrics"]["metadata"]["labels"]);
    for name in ["ServiceAccount/moorline", "Ingress/moorline"] {
        assert_eq!(rendered[name]["metadata"]["annotations"], every_option()["serviceAccount"]["annotations"]);
    }
    assert!(rendered.contains_key("NetworkPolicy/moorline") && rendered.contains_key("PersistentVolumeClaim/moorline"));
    let pod = &rendered["Deployment/moorline"]["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"]["azure.workload.identity/use"], "true");
    assert_eq!(pod["spec"]["containers"][0]["env"][3], json!({"name": "TEXT", "value": format!("${AWKWARD}")}));

    let w = World::pristine();
    // The API server warns of a Deployment whose Pods this would refuse.
    let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
    w.create(with(namespace(HOME), json!({"metadata": {"labels": labels}})));
    let list = file_of(&json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(rendered.values())}));
    let mut kubectl = w.command("kubectl");
    run(kubectl.args(["apply", "--server-side", "--dry-run=server", "--warnings-as-errors", "-f"]).arg(list.path()))
        .ok();
}

#[test]
fn releases_upgrade_beside_a_shard_and_helm_uninstall_keeps_the_crds_and_the_volume() {
    let w = World::pristine();
    let release = |name: &str, values: Value| {
        helm(w.command("helm"), &format!("upgrade --install --create-namespace {name}"), &values).ok();
        w.get(DAEMON)["spec"]["template"]["metadata"]["annotations"]["moorline.dev/settings-digest"].take()
    };
    let first = release("moorline", json!({"settings": {"logLevel": "info"}}));
    release("blue", json!({"shard": "blue"}));
    let second = json!({"settings": {"logLevel": "debug"}, "replicas": 1, "rescueVolume": {"enabled": true}});
    assert_ne!(release("moorline", second), first);
    assert_eq!(w.get(DAEMON)["spec"]["strategy"], json!({"type": "Recreate"}));
    w.start(&[]);
    w.add_source();

    run(w.command("helm").args(["uninstall", "blue", "moorline", "--namespace", HOME])).ok();
    w.wait_gone(DAEMON);
    for kept in ["gitrepo/repo", "pvc/moorline-system/moorline"] {
        assert!(w.exists(kept) && w.get(kept)["metadata"]["deletionTimestamp"].is_null(), "{kept}");
    }
}
