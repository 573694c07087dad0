//! Small charts, and HelmReleases for them.

use std::{fmt::Display, path::PathBuf};

use super::{
    Ran, Value, World, json,
    manifests::{annotated, object, with},
    run,
};

/// Takes the chart in the directory `chart`. Its timers are too long to matter.
pub fn release(name: &str, spec: Value) -> Value {
    let chart = json!({"spec": {"chart": "chart", "sourceRef": {"kind": "GitRepository", "name": "repo"}}});
    object(
        "moorline.dev/v1",
        "HelmRelease",
        name,
        json!({"spec": with(json!({"chart": chart, "interval": "1h", "retryInterval": "1h"}), spec)}),
    )
}

pub fn hook(object: Value, events: &str, weight: i32, policy: &str) -> Value {
    let hook = annotated(annotated(object, "helm.sh/hook", events), "helm.sh/hook-weight", &weight.to_string());
    if policy.is_empty() { hook } else { annotated(hook, "helm.sh/hook-delete-policy", policy) }
}

impl World {
    /// A chart `app` whose ConfigMap, named like the release, has the value `value`, by default the chart's version.
    pub fn chart(&self, version: &str) -> &Self {
        self.repo.write("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "app", "version": version}));
        self.repo.write("chart/values.yaml", "{}");
        let value = "{{ .Values.value | default .Chart.Version | quote }}";
        self.template(
            "main",
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}\ndata:\n  value: {value}"
            ),
        )
    }

    pub fn template(&self, name: &str, text: impl Display) -> &Self {
        self.repo.write(&format!("chart/templates/{name}.yaml"), text);
        self
    }

    /// Pushes, creates the HelmRelease `app`, and returns the revision.
    pub fn release(&self, spec: Value) -> String {
        let revision = self.push();
        self.create(release("app", spec));
        revision
    }

    /// Also waits until it is applied.
    #[track_caller]
    pub fn released(&self, spec: Value) -> Value {
        self.applied("hr/app", &self.release(spec))
    }

    pub fn set_value(&self, value: &str) {
        self.patch("hr/app", json!({"spec": {"values": {"value": value}}}));
    }

    /// As a person runs it, at the top of the repository. Arguments are separated by spaces.
    pub fn helm(&self, args: &str) -> Ran {
        let mut helm = self.command("helm");
        run(helm.env("HOME", self.file("helm")).current_dir(&self.repo.0).args(args.split(' ')).args(["-n", &self.ns]))
    }

    pub fn package(&self, version: &str) -> PathBuf {
        self.chart(version).helm(&format!("package chart --destination {}", self.file("").display())).ok();
        self.file(&format!("app-{version}.tgz"))
    }
}
