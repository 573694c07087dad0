//! Which Flux a repository runs. Before 2.9, a variable without a value was left empty.

use serde_json::{Value, json};

use super::references::OPERATOR;
use crate::api::crd::KUSTOMIZATION;
use crate::api::peers::APPLIERS;
use crate::api::{Compatibility, ObjectId};
use crate::cluster::text;

const STRICT: &str = "StrictPostBuildSubstitutions";

/// Whether objects like this one can tell.
pub fn tells(id: &ObjectId) -> bool {
    id.is("apps", "Deployment") && id.name == APPLIERS[0] || id.is(OPERATOR, "FluxInstance")
}

/// By kustomize-controller's Deployment, or the Flux Operator's FluxInstance.
pub fn of(object: &Value) -> Compatibility {
    let labelled = object["metadata"]["labels"]["app.kubernetes.io/version"].as_str();
    let version = object["spec"]["distribution"]["version"].as_str().or(labelled).unwrap_or_default();
    let mut numbers = version.trim_start_matches('v').split('.').map(|number| number.parse::<u32>().ok());
    let is_older = matches!((numbers.next(), numbers.next()), (Some(Some(0)), _) | (Some(Some(2)), Some(Some(..=8))));
    let spec = object["spec"].to_string();
    let is_set_to = |value: bool| spec.contains(&format!("{STRICT}={value}"));
    if is_set_to(false) || is_older && !is_set_to(true) { Compatibility::OlderFlux } else { Compatibility::Flux }
}

/// Has a translated Kustomization follow that version.
pub fn pass_on(compatibility: Compatibility, own: &mut Value) {
    if own["kind"] == KUSTOMIZATION.kind && text(own, "/spec/compatibility") == "Flux" {
        own["spec"]["compatibility"] = json!(compatibility);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_decides_unless_the_feature_gate_does() {
        let is_older = |(version, gate): (&str, &str)| {
            let labels = json!({"app.kubernetes.io/version": version});
            of(&json!({"metadata": {"labels": labels}, "spec": [format!("{STRICT}={gate}")]}))
                == Compatibility::OlderFlux
        };
        let cases = [("v2.8.8", ""), ("v2.10.0", ""), ("2.x", ""), ("v2.3.0", "true"), ("v2.9.0", "false")];
        assert_eq!(cases.map(is_older), [true, false, false, false, true]);
    }
}
