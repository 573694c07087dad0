//! Renders a chart with the real `helm`.

mod chart;
mod generated;
mod objects;
mod record;
mod values;

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

pub use self::chart::{Chart, Error as ChartError, Want};
pub use self::objects::{Objects, Shaping};
pub use self::record::Record;
pub use self::values::{Values, merge};
use super::{RenderError, secrets};
use crate::api::{ChartStatus, HelmReleaseSpec, ObjectId};
use crate::process::{Network, Program, Sandbox};

const HELM: Program = Program { name: "helm", package: "kubernetes-helm" };
const LONGEST_NAME: usize = 53;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Release {
    pub name: String,
    pub namespace: String,
}

impl Release {
    /// Named as Flux names it.
    pub fn of(owner: &ObjectId, spec: &HelmReleaseSpec) -> Self {
        let joined = spec
            .target_namespace
            .as_ref()
            .map_or_else(|| owner.name.clone(), |target| format!("{target}-{}", owner.name));
        let name = match spec.release_name.clone().unwrap_or(joined) {
            name if name.len() <= LONGEST_NAME => name,
            name => format!("{}-{}", &name[..name.floor_char_boundary(40)], hex::encode(&Sha256::digest(&name)[..6])),
        };
        Self { name, namespace: spec.target_namespace.clone().unwrap_or_else(|| owner.namespace.clone()) }
    }
}

/// What Helm rendered. Templates may be random or read the cluster, so this is stored.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Render {
    pub chart: ChartStatus,
    pub is_upgrade: bool,
    /// `.Release.Revision`. Format 1 has none.
    #[serde(default = "first_revision")]
    pub revision: u64,
    text: String,
    /// Those that are in the text.
    secrets: Vec<String>,
}

const fn first_revision() -> u64 {
    1
}

impl Render {
    /// Without namespaces.
    pub fn ids(&self) -> HashSet<ObjectId> {
        objects::documents(&self.text)
            .unwrap_or_default()
            .iter()
            .map(|(_, object)| ObjectId::of(object).in_namespace(""))
            .collect()
    }
}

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

impl Template<'_> {
    /// Blocks. `looked_up` gives the values of the Secrets that the chart has read.
    pub fn render(&self, sandbox: &Sandbox, looked_up: impl FnOnce() -> Vec<String>) -> Result<Render, RenderError> {
        let chart = self.chart.about().map_err(RenderError::in_files)?;
        let dir = sandbox.directory(self.deadline)?;
        self.chart.files.iter().try_for_each(|(path, content)| dir.put(&format!("chart/{path}"), content))?;
        if self.revision > first_revision() {
            // `helm template` has no flag for it. Helm runs the deepest template first, and all share one `.Release`.
            let path = format!("chart/templates/{}revision.yaml", "z/".repeat(64));
            dir.put(&path, format!(r#"{{{{- $_ := set .Release "Revision" {} -}}}}"#, self.revision))?;
        }
        dir.put("values.json", self.values.merged.to_string())?;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "relay", "cluster": {"server": self.server}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "current-context": "relay",
        });
        dir.put("kubeconfig", kubeconfig.to_string())?;
        // A chart's schema may refer to others by URL.
        let output = dir.run(HELM, Network::Allowed, b"", |command| {
            // What it prints it first tries against the cluster, and fails on a kind whose CRD is in the same chart.
            command.args(["template", "--output-dir=output", "--include-crds", "--values=values.json"]);
            command.arg(format!("--namespace={}", self.release.namespace));
            if self.server.is_some() {
                command.args(["--dry-run=server", "--kubeconfig=kubeconfig", "--disable-openapi-validation"]);
            }
            command
                .args(self.is_upgrade.then_some("--is-upgrade"))
                .args(self.skips_schema.then_some("--skip-schema-validation"));
            command.args(["--", &self.release.name, "./chart"]);
        })?;
        let mut secrets = secrets::as_templated(&[self.values.secrets.clone(), looked_up()].concat());
        if output.status.success() {
            let text = String::from_utf8(dir.gather(HELM, "output")?)
                .map_err(|_| RenderError::in_files("what the chart renders is not UTF-8"))?;
            // In YAML a secret may be folded or indented, so it is looked for in the values.
            let mut leaves = Vec::new();
            objects::documents(&text)?.iter().for_each(|(_, object)| secrets::leaves(object, &mut leaves));
            let secrets = secrets::among(&[leaves.join("\n").as_str(), &text].concat(), &secrets);
            return Ok(Render { chart, is_upgrade: self.is_upgrade, revision: self.revision, text, secrets });
        }
        secrets.extend(self.server.map(str::to_owned));
        let said = format!("\n{}", dir.relative(&output.stderr, "chart"));
        let complaint = said.split_once("\nError: ").and_then(|(_, rest)| rest.split("\nUse --debug").next());
        match secrets::scrubbed(complaint.unwrap_or_default(), &secrets) {
            nothing if nothing.is_empty() => Err(RenderError::in_files(format!("helm ended with {}", output.status))),
            complaint => Err(RenderError::in_files(format!("helm: {complaint}"))),
        }
    }
}
