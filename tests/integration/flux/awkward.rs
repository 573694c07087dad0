//! A repository of inputs on which Flux does something of its own. `results` says what, and `oracle` asks Flux.

use super::*;

pub const NAMESPACE: &str = "apps";
pub const GROUP: &str = "awkward.example";

fn widget(name: &str, spec: &str) -> String {
    format!("apiVersion: {GROUP}/v1\nkind: Widget\nmetadata:\n  name: {name}\nspec:\n{spec}\n")
}

fn open_crd(group: &str, description: &str) -> Value {
    let mut crd = widget_crd(group, &["v1"], &[]);
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "description": description});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec;
    crd
}

fn app(name: &str, path: &str, spec: Value) -> Value {
    applying(name, path, with(json!({"targetNamespace": NAMESPACE, "dependsOn": [{"name": "base"}]}), spec))
}

fn release(name: &str, spec: Value) -> Value {
    let at_once = json!({"disableWait": true});
    let usual = json!({"chart": {"spec": {"chart": "charts/echo", "sourceRef": source()}}, "install": at_once, "upgrade": at_once});
    placed(theirs("HelmRelease", name, with(usual, spec)), NAMESPACE)
}

fn from(key: &str, path: &str) -> Value {
    json!({"kind": "ConfigMap", "name": "inputs", "valuesKey": key, "targetPath": path})
}

/// `edition` counts the commits, from 1.
pub fn write(repo: &Repo, url: &str, edition: u32) {
    let top = [
        placed(theirs("GitRepository", FLUX, json!({"url": url, "ref": {"branch": "main"}, "interval": "1s"})), FLUX),
        applying(FLUX, "./cluster", json!({})),
    ];
    repo.write("cluster/sync.yaml", format!("{}\n---\n{}", top[0], top[1]));
    repo.write("cluster/base.yaml", applying("base", "./base", json!({})));
    let inputs = json!({"data": {"word": "from-map", "escaped": r"a\,b", "list": "{a,b}", "size": "1048576"}});
    let variables = json!({"domain": "example.com", "lines": "one\ntwo\n"});
    repo.write("base/namespace.yaml", namespace(NAMESPACE)).write("base/crd.yaml", open_crd(GROUP, ""));
    repo.write("base/inputs.yaml", placed(object("v1", "ConfigMap", "inputs", inputs), NAMESPACE));
    repo.write("base/variables.yaml", placed(secret("variables", variables), FLUX));
    write_kustomizations(repo, edition);
    write_releases(repo, edition);
}

fn write_kustomizations(repo: &Repo, edition: u32) {
    repo.write("images/kustomization.yaml", "resources: [web.yaml]\nimages: [{name: app, newTag: 1.2.3}]");
    repo.write("images/web.yaml", deployment("web", "app"));
    repo.write(
        "cluster/images.yaml",
        app("images", "./images", json!({"images": [{"name": "app", "newName": "mirror.example/app"}]})),
    );

    repo.write("plain/widget.yaml", widget("plain", &format!("  ssl: off\n  mode: 0644\n  edition: {edition}")));
    repo.write(
        "plain/port.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: port\n  annotations:\n    example.com/port: 8080\n",
    );
    repo.write("plain/port.json", config_map("port", "a copy")).write("plain/dormant.YAML", config_map("dormant", "1"));
    let service = json!({"name": "hook", "namespace": "elsewhere"});
    let hook = json!({"name": "a.example.com", "clientConfig": {"service": service}, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    repo.write(
        "plain/hook.yaml",
        object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "awkward",
            json!({"webhooks": [hook]}),
        ),
    );
    repo.write(
        "plain/service.yaml",
        placed(object("v1", "Service", "hook", json!({"spec": {"clusterIP": "None"}})), "elsewhere"),
    );
    repo.write("cluster/plain.yaml", app("plain", "./plain", json!({})));

    let spec = "  home: $$HOME $${v} $$${v}\n  hosts: ${hosts}\n  map: ${map}\n  none: ${u:=[]}\n  lines: ${lines}\n  plus: ${v:+x}\n  asked: ${u:?x}\n  position: ${v:position}";
    repo.write("filled/widget.yaml", widget("filled", spec))
        .write("filled/named.yaml", config_map("${domain/./-}-tls", "1"));
    let post_build = json!({"substitute": {"v": "set", "hosts": "[a, b]", "map": "{k: v}"}, "substituteFrom": [{"kind": "Secret", "name": "variables"}]});
    repo.write("cluster/filled.yaml", app("filled", "./filled", json!({"postBuild": post_build})));
}

fn write_releases(repo: &Repo, edition: u32) {
    let echo = format!(
        "  version: {{{{ .Chart.Version | quote }}}}\n  word: on\n  template: {}\n  size: \"{{{{ .Values.size }}}}\"\n  values: {{{{ toJson .Values }}}}",
        edition.min(2)
    );
    repo.write("charts/echo/Chart.yaml", "apiVersion: v2\nname: echo\nversion: 1.0.0\n")
        .write("charts/echo/values.yaml", "size: 1");
    repo.write("charts/echo/templates/widget.yaml", widget("{{ .Release.Name }}", &echo))
        .write("charts/more.yaml", "more: true");
    let marked = annotated(
        config_map("{{ .Release.Name }}-marked", "{{ .Values.size }}"),
        "kustomize.toolkit.fluxcd.io/reconcile",
        "disabled",
    );
    repo.write("charts/echo/templates/marked.yaml", marked);
    let version = edition.min(2);
    repo.write("charts/operator/Chart.yaml", format!("apiVersion: v2\nname: operator\nversion: {version}.0.0\n"));
    repo.write("charts/operator/crds/crd.yaml", open_crd("operator.example", &format!("of version {version}")));
    repo.write("charts/operator/templates/map.yaml", config_map("{{ .Release.Name }}", "1"));

    let single = [
        from("word", "a.b"),
        from("word", "tag"),
        from("word", "c.d"),
        from("word", "l[0].x"),
        from("escaped", "escaped"),
        from("list", "list"),
        from("size", "size"),
    ];
    let missing = json!({"kind": "ConfigMap", "name": "inputs", "valuesKey": "missing", "optional": true});
    let inline = json!({"tag": "inline", "a": {"b": "inline"}, "c": {"d": "inline"}, "l": [{"x": "inline"}], "edition": edition});
    let chart = |spec: Value| json!({"chart": {"spec": spec}});
    let ignoring = |path: &str| json!({"driftDetection": {"mode": "enabled", "ignore": [{"paths": [path]}]}, "values": {"size": edition}});
    for (name, spec) in [
        ("values", json!({"values": inline, "valuesFrom": Vec::from_iter(single.into_iter().chain([missing]))})),
        ("by-revision", chart(json!({"reconcileStrategy": "Revision"}))),
        ("with-files", chart(json!({"valuesFiles": ["charts/echo/values.yaml", "charts/more.yaml"]}))),
        ("ignoring", ignoring("/spec/size")),
        ("ignoring-all", ignoring("")),
        ("operator", chart(json!({"chart": "charts/operator"}))),
    ] {
        repo.write(&format!("releases/{name}.yaml"), release(name, spec));
    }
    repo.write("cluster/releases.yaml", app("releases", "./releases", json!({})));
}

/// Scalars in a manifest, in a variable and at a `targetPath`, each with a resource of its own, since Flux refuses some.
pub fn write_generated(repo: &Repo, count: usize) {
    let parts = [
        "1",
        "0",
        "yes",
        "Off",
        "~",
        ".",
        "e",
        "_",
        "-",
        "0x",
        "0o7",
        "'",
        "\"",
        " #",
        ": ",
        ",",
        "[",
        "]",
        "{",
        "}",
        "$$",
        "\\",
        "2026-01-01",
        "a b",
    ];
    repo.write("variable/widget.yaml", widget("variable", "  alone: ${v}"));
    repo.write("variable/inside.yaml", widget("variable-inside", "  inside: a${v}"));
    for index in 0..count {
        let text: String = [index, index * 7 / 3 + 1, index * 5 / 2]
            .iter()
            .take(1 + index / parts.len())
            .map(|at| parts[at % parts.len()])
            .collect();
        let name = |of: &str| format!("generated-{of}-{index}");
        let spec = json!({"nameSuffix": format!("-{index}"), "postBuild": {"substitute": {"v": text}}});
        repo.write(&format!("cluster/{}.yaml", name("variable")), app(&name("variable"), "./variable", spec));
        repo.write(&format!("scalars/{index}/widget.yaml"), widget(&name("scalar"), &format!("  value: {text}")));
        repo.write(
            &format!("cluster/{}.yaml", name("scalar")),
            app(&name("scalar"), &format!("./scalars/{index}"), json!({})),
        );
        repo.write(&format!("base/{}.yaml", name("value")), placed(config_map(&name("value"), &text), NAMESPACE));
        let single = json!({"kind": "ConfigMap", "name": name("value"), "valuesKey": "value", "targetPath": "value"});
        repo.write(
            &format!("releases/{}.yaml", name("value")),
            release(&name("value"), json!({"valuesFrom": [single]})),
        );
    }
}

impl World {
    /// Waits until moorline has applied all of the repository but what is generated.
    pub(super) fn has_applied_awkward(&self, revision: &str) {
        for name in [FLUX, "base", "images", "plain", "filled", "releases"] {
            self.applied(&format!("ks/{FLUX}/{name}"), revision);
        }
        for name in ["values", "by-revision", "with-files", "ignoring", "ignoring-all", "operator"] {
            self.applied(&format!("hr/{NAMESPACE}/{name}"), revision);
        }
    }
}
