//! The record that Helm keeps of a release that it installed.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::documents::documents;
use super::{Chart, Render, Values};
use crate::plan::secret_values;
use crate::render::secrets;

const LARGEST: u64 = 256 << 20;

pub struct Record(Value);

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(key, value)| is_within(value, &whole[key])),
        other => other.is_null() || other == whole,
    }
}

/// Flux puts a digest or a revision in place of a version's build metadata.
fn is_version(recorded: &Value, version: &str) -> bool {
    recorded.as_str().is_some_and(|recorded| recorded.split('+').next() == version.split('+').next())
}

impl Record {
    /// From a Secret of type `helm.sh/release.v1`.
    pub fn read(secret: &Value) -> Option<Self> {
        let packed = BASE64_STANDARD.decode(secret_values(secret).next()?).ok()?;
        let mut text = Vec::new();
        GzDecoder::new(packed.as_slice()).take(LARGEST).read_to_end(&mut text).ok()?;
        serde_json::from_slice(&text).ok().map(Self)
    }

    pub fn namespace(&self) -> &str {
        self.0["namespace"].as_str().unwrap_or_default()
    }

    pub fn revision(&self) -> u64 {
        self.0["version"].as_u64().unwrap_or(1)
    }

    /// Without its hooks.
    pub fn objects(&self) -> Vec<Value> {
        documents(self.0["manifest"].as_str().unwrap_or_default())
            .unwrap_or_default()
            .into_iter()
            .map(|(_, object)| object)
            .collect()
    }

    /// What Helm rendered then, if that was from this chart and these values. Rendered again, random values would change.
    pub fn render_of(&self, chart: &Chart, values: &Values, has_values_files: bool) -> Option<Render> {
        let (about, then) = (chart.about().ok()?, &self.0["chart"]);
        let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
        let template =
            |one: &Value| Some((one["name"].as_str()?.to_owned(), BASE64_STANDARD.decode(one["data"].as_str()?).ok()?));
        let templates: BTreeMap<_, _> = items(&then["templates"]).filter_map(template).collect();
        let has_subcharts = chart.files.keys().any(|path| path.starts_with("charts/"));
        // Helm has folded the defaults of the charts below into its own, and keeps nothing else of those charts.
        let has_same_defaults = if has_subcharts {
            !has_values_files && is_within(&chart.default_values(), &then["values"])
        } else {
            or_empty(&then["values"]) == chart.default_values()
        };
        let is_same = then["metadata"]["name"] == about.name
            && is_version(&then["metadata"]["version"], &about.version)
            && or_empty(&self.0["config"]) == values.merged
            && has_same_defaults
            && items(&then["files"])
                .filter_map(template)
                .all(|(path, old)| chart.files.get(&path).is_none_or(|new| *new == old))
            && chart.files.iter().filter(|(path, _)| path.starts_with("templates/")).eq(&templates);
        let hook =
            |hook: &Value| Some(format!("\n---\n# Source: {}\n{}", hook["path"].as_str()?, hook["manifest"].as_str()?));
        let text = items(&self.0["hooks"])
            .filter_map(hook)
            .fold(self.0["manifest"].as_str()?.to_owned(), |text, hook| text + &hook);
        let mut leaves = vec![text.clone()];
        self.objects().iter().for_each(|object| secrets::leaves(object, &mut leaves));
        is_same.then(|| Render {
            chart: about,
            is_upgrade: true,
            revision: self.revision(),
            secrets: secrets::among(&leaves.join("\n"), &secrets::as_templated(&values.secrets)),
            text: text.into(),
        })
    }
}
