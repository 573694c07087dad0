//! The labels and annotations with which users tell moorline how to treat an object.

use serde_json::Value;

use crate::api::names::annotation;

const FLUX_SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
pub const FLUX_MARKS: [(&str, &str); 4] = [
    (annotation::PRUNE, "kustomize.toolkit.fluxcd.io/prune"),
    (annotation::RECONCILE, "kustomize.toolkit.fluxcd.io/reconcile"),
    (annotation::FORCE, "kustomize.toolkit.fluxcd.io/force"),
    (annotation::SSA, FLUX_SSA),
];
pub const SPARING_MARKS: [(&str, &str); 3] =
    [(annotation::PRUNE, "disabled"), (annotation::RECONCILE, "disabled"), (annotation::HELM_RESOURCE_POLICY, "keep")];

/// Whether an annotation or label, such as `moorline.dev/prune`, has this value, or Flux's says the same.
pub fn marked(object: &Value, key: &str, value: &str) -> bool {
    has_mark(object, key, value)
        || FLUX_MARKS.iter().any(|(own, theirs)| *own == key && has_mark(object, theirs, value))
        || key == annotation::RECONCILE && has_mark(object, FLUX_SSA, "Ignore")
}

/// The same, without Flux's.
pub fn has_mark(object: &Value, key: &str, value: &str) -> bool {
    let has = |map: &str| object["metadata"][map][key].as_str().is_some_and(|set| set.eq_ignore_ascii_case(value));
    has("annotations") || has("labels")
}

/// Whether it is marked as never to be deleted.
pub fn is_spared(object: &Value) -> bool {
    SPARING_MARKS.iter().any(|(key, value)| marked(object, key, value))
}
