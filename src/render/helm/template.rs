//! Runs `helm template`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::decoy::{Decoys, Disguise, renamed};
use super::documents::{Printed, attributed, documents};
use super::render::first_revision;
use super::{Chart, Render, Values};
use crate::api::{ObjectId, Release};
use crate::process::{Network, Program, Sandbox, SandboxDir};
use crate::render::{RenderError, secrets};

const HELM: Program = Program { name: "helm", package: "kubernetes-helm" };
const LARGE_CHART: usize = 256 << 10;

pub struct Template<'a> {
    pub chart: &'a Chart,
    pub values: &'a Values,
    pub release: &'a Release,
    pub is_upgrade: bool,
    pub revision: u64,
    pub skips_schema: bool,
    /// Where the cluster can be read. Without one, `lookup` finds nothing.
    pub server: Option<&'a str>,
    pub deadline: Duration,
}

/// Neither is masked.
enum Output {
    Text(String),
    Complaint(String),
}

impl Template<'_> {
    /// Blocks. `looked_up` gives the values of the Secrets that the chart has read.
    pub fn render(&self, sandbox: &Sandbox, looked_up: impl FnOnce() -> Vec<String>) -> Result<Render, RenderError> {
        let chart = self.chart.about().map_err(RenderError::in_files)?;
        let dir = self.prepare(sandbox)?;
        let output = self.run(&dir, &self.values.merged, self.skips_schema)?;
        let mut known = secrets::as_templated(&[self.values.secrets.clone(), looked_up()].concat());
        let decoys = Decoys::new(self.values, self.chart);
        let text = match output {
            Output::Text(text) => text,
            Output::Complaint(mut complaint) => {
                if let Some(decoys) = decoys {
                    let about_decoys = match self.run(&dir, &decoys.values(Disguise::Plain), self.skips_schema)? {
                        Output::Complaint(complaint) => Some(complaint),
                        Output::Text(_) => None,
                    };
                    complaint = decoys.complaint(&complaint, about_decoys.as_deref(), self.chart);
                }
                known.extend(self.server.map(str::to_owned));
                return Err(RenderError::in_files(format!("helm: {}", secrets::scrubbed(&complaint, &known))));
            }
        };
        let text = Printed::from(text);
        let (documents, mut secrets) = (text.documents()?, Vec::new());
        if !known.is_empty() {
            // In YAML a secret may be folded or indented, so it is looked for in the values.
            let mut leaves = Vec::new();
            documents.all().for_each(|(_, object)| secrets::leaves(&object, &mut leaves));
            secrets = secrets::among(&[&leaves.join("\n"), text.as_str()].concat(), &known);
        }
        if let Some(decoys) = decoys {
            secrets.extend(self.trace(&dir, &decoys, &Vec::from_iter(documents.all()))?);
        }
        Ok(Render { chart, is_upgrade: self.is_upgrade, revision: self.revision, text, secrets })
    }

    /// What the chart has made of secret values. Fails if that is a name, which is shown everywhere.
    fn trace(&self, dir: &SandboxDir, decoys: &Decoys, real: &[(Arc<str>, Value)]) -> Result<Vec<String>, RenderError> {
        let objects_for = |values: &Value| match self.run(dir, values, true)? {
            Output::Text(text) => Ok::<_, RenderError>(documents(&text).ok()),
            Output::Complaint(_) => Ok(None),
        };
        let mut twin = None;
        for disguise in [Disguise::Plain, Disguise::Shaped] {
            if twin.is_none() {
                twin = objects_for(&decoys.values(disguise))?.map(|objects| (objects, disguise));
            }
        }
        let mut suspects = twin.as_ref().map(|(objects, _)| renamed(real, objects)).unwrap_or_default();
        if !suspects.is_empty() {
            // A name may also be random.
            let again = objects_for(&self.values.merged)?.unwrap_or_default();
            suspects.retain(|(_, object)| again.iter().any(|(_, other)| ObjectId::of(other) == ObjectId::of(object)));
        }
        if let Some(file) = suspects.first().map(|(file, _)| file).or(decoys.spells_out_a_name(real)) {
            return Err(RenderError::in_files(format!(
                "{file}: a value from a Secret goes into an object's name or namespace, where it could not be masked; \
                 move that value to spec.values or a ConfigMap"
            )));
        }
        Ok(decoys.tainted(real, twin.as_ref().map(|(objects, disguise)| (objects.as_slice(), *disguise))))
    }

    fn prepare<'s>(&self, sandbox: &'s Sandbox) -> Result<SandboxDir<'s>, RenderError> {
        let dir = sandbox.directory(self.deadline)?;
        self.chart.files.iter().try_for_each(|(path, content)| dir.put(&format!("chart/{path}"), content))?;
        if self.revision > first_revision() {
            // `helm template` has no flag for it. Helm runs the deepest template first, and all share one `.Release`.
            let path = format!("chart/templates/{}revision.yaml", "z/".repeat(64));
            dir.put(&path, format!(r#"{{{{- $_ := set .Release "Revision" {} -}}}}"#, self.revision))?;
        }
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "relay", "cluster": {"server": self.server}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "current-context": "relay",
        });
        dir.put("kubeconfig", kubeconfig.to_string())?;
        Ok(dir)
    }

    fn run(&self, dir: &SandboxDir, values: &Value, skips_schema: bool) -> Result<Output, RenderError> {
        dir.put("values.json", values.to_string())?;
        let into = format!("output-{}", hex::encode(rand::random::<[u8; 4]>()));
        // Helm's time for a small chart is mostly its start, which collecting garbage only slows. A large one sets the peak of memory.
        let is_large = self.chart.files.values().map(Vec::len).sum::<usize>() > LARGE_CHART;
        let heap_growth_percent = if is_large { "50" } else { "400" };
        // A chart's schema may refer to others by URL.
        let output = dir.run(HELM, Network::Allowed, b"", |command| {
            command.env("GOGC", heap_growth_percent);
            // What it prints it first tries against the cluster, and fails on a kind whose CRD is in the same chart.
            command.args(["template", "--output-dir", &into, "--include-crds", "--values=values.json"]);
            command.arg(format!("--namespace={}", self.release.namespace));
            if self.server.is_some() {
                command.args(["--dry-run=server", "--kubeconfig=kubeconfig", "--disable-openapi-validation"]);
            }
            command.args(self.values.integers.iter().map(|setting| format!("--set={setting}")));
            command.args(self.is_upgrade.then_some("--is-upgrade"));
            command.args(skips_schema.then_some("--skip-schema-validation"));
            command.args(["--", &self.release.name, "./chart"]);
        })?;
        if !output.status.success() {
            let said = format!("\n{}", dir.relative(&output.stderr, "chart"));
            let complaint = said.split_once("\nError: ").and_then(|(_, rest)| rest.split("\nUse --debug").next());
            let ending = || format!("it ended with {}", output.status);
            return Ok(Output::Complaint(complaint.map_or_else(ending, str::to_owned)));
        }
        let mut text = String::new();
        for (path, content) in dir.gather(HELM, &into)? {
            let not_text = |_| RenderError::in_files(format!("{path}: what it renders is not UTF-8"));
            text += &attributed(&path, str::from_utf8(&content).map_err(not_text)?);
        }
        Ok(Output::Text(text))
    }
}
