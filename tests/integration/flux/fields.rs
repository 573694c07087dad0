//! A repository with the carried fields that decide which objects there are, and that `awkward` does not have. `oracle` asks Flux.

use std::fs;

use super::awkward::NAMESPACE;
use super::*;
use crate::support::registry::Registry;

/// Where a release puts its objects, if not into its own namespace.
pub const TARGET: &str = "made-by-release";

pub struct Fields<'a> {
    pub world: &'a World,
    pub registry: &'a Registry,
    pub url: &'a str,
    /// An age identity.
    pub identity: String,
}

fn app(name: &str, spec: Value) -> Value {
    applying(
        name,
        &format!("./{name}"),
        with(json!({"targetNamespace": NAMESPACE, "dependsOn": [{"name": "base"}]}), spec),
    )
}

fn release(name: &str, spec: Value) -> Value {
    let at_once = json!({"disableWait": true});
    let chart = json!({"spec": {"chart": "chart", "sourceRef": source(), "reconcileStrategy": "Revision"}});
    placed(
        theirs("HelmRelease", name, with(json!({"chart": chart, "install": at_once, "upgrade": at_once}), spec)),
        NAMESPACE,
    )
}

fn data_patch(name: &str, value: &str) -> Value {
    json!({"patch": json!([{"op": "add", "path": "/data/patched", "value": value}]).to_string(), "target": {"kind": "ConfigMap", "name": name}})
}

impl Fields<'_> {
    /// `edition` counts the commits, from 1.
    pub fn write(&self, edition: u32) {
        let repo = &self.world.repo;
        let top = placed(
            theirs("GitRepository", FLUX, json!({"url": self.url, "ref": {"branch": "main"}, "interval": "1s"})),
            FLUX,
        );
        repo.write("cluster/sync.yaml", format!("{top}\n---\n{}", applying(FLUX, "./cluster", json!({}))));
        repo.write("cluster/base.yaml", applying("base", "./base", json!({})))
            .write("base/namespace.yaml", namespace(NAMESPACE));
        for name in ["login", "authority"] {
            let made = self.world.get(&format!("secret/{name}"));
            let kind = if name == "login" { "kubernetes.io/dockerconfigjson" } else { "Opaque" };
            let copy = object("v1", "Secret", name, json!({"type": kind, "data": made["data"]}));
            repo.write(&format!("cluster/{name}.yaml"), placed(copy, FLUX));
        }
        repo.write("cluster/keys.yaml", placed(secret("keys", json!({"a.agekey": self.identity})), FLUX));
        self.write_kustomizations(edition);
        self.write_sources(edition);
        self.write_releases(edition);
    }

    fn add(&self, name: &str, spec: Value) {
        self.world.repo.write(&format!("cluster/{name}.yaml"), app(name, spec));
    }

    fn write_kustomizations(&self, edition: u32) {
        let (repo, now) = (&self.world.repo, edition.to_string());
        for name in ["marked", "patched", "filled", "unpruned", "ignoring", "sealed"] {
            repo.write(&format!("{name}/map.yaml"), config_map(name, &now));
        }
        repo.write("marked/web.yaml", deployment("web", "app:1"));
        let metadata = json!({"labels": {"team": now}, "annotations": {"note": "a: b"}});
        let marks = ["originAnnotations", "transformerAnnotations"];
        self.add(
            "marked",
            json!({"commonMetadata": metadata, "buildMetadata": marks, "namePrefix": "p-", "nameSuffix": "-s"}),
        );

        let component =
            json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["map.yaml"]});
        repo.write("component/kustomization.yaml", component)
            .write("component/map.yaml", config_map("of-component", "1"));
        let patches = json!([data_patch("patched", &now), {"patch": config_map("of-component", "merged").to_string()}]);
        self.add(
            "patched",
            json!({"patches": patches, "components": ["../component", "../absent"], "ignoreMissingComponents": true}),
        );

        repo.write("filled/default.yaml", config_map("by-default", "${unset:=fallback}"));
        let from = json!([{"kind": "ConfigMap", "name": "absent", "optional": true}]);
        self.add("filled", json!({"postBuild": {"substituteFrom": from, "substituteStrategy": "Always"}}));

        repo.write("forced/map.yaml", with(config_map("forced", &now), json!({"immutable": true})));
        self.add("forced", json!({"force": true}));
        repo.write("unpruned/left.yaml", config_map(&format!("left-{edition}"), "1"));
        self.add("unpruned", json!({"prune": false}));
        repo.write("marked/gone.yaml", config_map(&format!("pruned-{edition}"), "1"));
        self.add("ignoring", json!({"ignore": [{"paths": ["/data/value"], "target": {"kind": "ConfigMap"}}]}));

        let recipient = self.identity.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
        repo.write(
            "sealed/s.yaml",
            format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: sealed\nstringData:\n  word: value-{edition}"),
        );
        let flags = ["encrypt", "--in-place", "--encrypted-regex=^stringData$", "--age", recipient, "sealed/s.yaml"];
        run(command("sops").current_dir(&repo.0).args(flags)).ok();
        self.add("sealed", json!({"decryption": {"provider": "sops", "secretRef": {"name": "keys"}}}));
    }

    fn write_sources(&self, edition: u32) {
        let repo = &self.world.repo;
        let add = |kind: &str, name: &str, spec: Value| {
            let spec = with(spec, json!({"interval": "1s", "retryInterval": null}));
            repo.write(&format!("cluster/source-{name}.yaml"), placed(theirs(kind, name, spec), FLUX));
        };
        for (directory, name) in
            [("narrow/in", "kept"), ("narrow/in", "dropped"), ("narrow/out", "outside"), ("shared", "included")]
        {
            repo.write(&format!("{directory}/{name}.yaml"), config_map(name, &edition.to_string()));
        }
        let include = json!([{"repository": {"name": FLUX}, "fromPath": "shared", "toPath": "narrow/more"}]);
        let narrow = json!({"url": self.url, "ref": {"name": "refs/heads/main"}, "sparseCheckout": ["narrow/in"], "ignore": "dropped.yaml", "include": include});
        add("GitRepository", "narrow", narrow);
        // What is included may come after the revision, and only its interval tells Flux of that.
        self.add("narrow", json!({"sourceRef": {"name": "narrow"}, "interval": "2s"}));

        let packed = self.world.file("packed");
        fs::create_dir_all(&packed).unwrap();
        fs::write(packed.join("map.yaml"), config_map("of-artifact", &edition.to_string()).to_string()).unwrap();
        self.registry.push_directory(&format!("artifact:{edition}.0.0"), &packed);
        add("OCIRepository", "artifact", with(self.registry.spec("artifact"), json!({"ref": {"semver": "*"}})));
        self.add("artifact", json!({"path": "./", "sourceRef": {"kind": "OCIRepository", "name": "artifact"}}));

        let layer = json!({"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "operation": "copy"});
        let by_tag = json!({"ref": {"tag": format!("{edition}.0.0")}, "layerSelector": layer});
        add("OCIRepository", "chart", with(self.registry.spec("charts/fields"), by_tag));
        add("HelmRepository", "charts", with(self.registry.spec("charts"), json!({"type": "oci"})));
    }

    fn write_releases(&self, edition: u32) {
        let repo = &self.world.repo;
        let facts = "{{ .Chart.Version }} {{ .Release.Name }} {{ .Release.Namespace }} {{ .Values.word }}";
        repo.write("chart/Chart.yaml", format!("apiVersion: v2\nname: fields\nversion: {edition}.0.0"));
        repo.write("chart/values.yaml", "word: default")
            .write("chart/templates/map.yaml", config_map("{{ .Release.Name }}", facts));
        repo.write("chart/templates/web.yaml", deployment("{{ .Release.Name }}", "app:1"));
        let hook = annotated(
            config_map("{{ .Release.Name }}-hook", "{{ .Chart.Name }}"),
            "helm.sh/hook",
            "pre-install,pre-upgrade",
        );
        repo.write("chart/templates/hook.yaml", hook);
        run(command("helm").args(["package", "chart", "-d"]).arg(self.world.directory.path()).current_dir(&repo.0))
            .ok();
        self.registry.push_chart(self.world, &self.world.file(&format!("fields-{edition}.0.0.tgz")));

        repo.write("base/word.yaml", placed(config_map("word", "a,b=c"), NAMESPACE));
        let literal =
            json!([{"kind": "ConfigMap", "name": "word", "valuesKey": "value", "targetPath": "word", "literal": true}]);
        let changes = json!({"patches": [data_patch("rendered", "yes")], "images": [{"name": "app", "newTag": edition.to_string()}]});
        let published = json!({"chart": "fields", "version": format!("{edition}.x"), "sourceRef": {"kind": "HelmRepository", "name": "charts"}, "reconcileStrategy": null});
        let files =
            json!({"valuesFiles": ["chart/values.yaml", "chart/absent.yaml"], "ignoreMissingValuesFiles": true});
        for (name, spec) in [
            (
                "marked-release",
                json!({"commonMetadata": {"labels": {"team": edition.to_string()}, "annotations": {"note": "a"}}}),
            ),
            ("rendered", json!({"postRenderers": [{"kustomize": changes}]})),
            ("named", json!({"releaseName": "other-name", "valuesFrom": literal})),
            (
                "elsewhere",
                json!({"targetNamespace": TARGET, "storageNamespace": NAMESPACE, "install": {"createNamespace": true}}),
            ),
            ("unhooked", json!({"install": {"disableHooks": true}, "upgrade": {"disableHooks": true}})),
            ("with-files", json!({"chart": {"spec": files}})),
            (
                "by-reference",
                json!({"chart": null, "chartRef": {"kind": "OCIRepository", "name": "chart", "namespace": FLUX}}),
            ),
            ("published", json!({"chart": {"spec": published}})),
        ] {
            repo.write(&format!("releases/{name}.yaml"), release(name, spec));
        }
        self.add("releases", json!({}));
    }
}
