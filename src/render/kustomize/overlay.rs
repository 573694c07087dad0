//! What a spec adds to a kustomization file.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::api::{KustomizationSpec, KustomizeChanges};

/// The fields, by kustomize's names.
#[derive(Clone, Default, Serialize)]
pub struct Overlay {
    fields: Map<String, Value>,
    ignores_missing_components: bool,
}

impl Overlay {
    pub fn of(spec: &KustomizationSpec) -> Self {
        let fields = json!({
            "namePrefix": spec.name_prefix,
            "nameSuffix": spec.name_suffix,
            "patches": spec.patches,
            "images": spec.images,
            "components": spec.components,
            "buildMetadata": spec.build_metadata,
        });
        Self { ignores_missing_components: spec.ignore_missing_components, ..Self::with(fields) }
    }

    pub fn of_changes(changes: &KustomizeChanges) -> Self {
        Self::with(json!(changes))
    }

    fn with(mut fields: Value) -> Self {
        let mut fields = fields.as_object_mut().map(std::mem::take).unwrap_or_default();
        fields.retain(|_, value| ![Value::Null, json!([]), json!("")].contains(value));
        Self { fields, ignores_missing_components: false }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// As Flux does it: lists are added to, and the rest is replaced. `exists` is asked about components.
    pub(super) fn edit(&self, file: &mut Map<String, Value>, namespace: Option<&str>, exists: impl Fn(&str) -> bool) {
        let namespace = namespace.map(|name| ("namespace".to_owned(), Value::from(name)));
        for (name, value) in self.fields.clone().into_iter().chain(namespace) {
            let written = file.keys().find(|key| key.eq_ignore_ascii_case(&name)).cloned();
            let own = written.and_then(|key| file.remove(&key));
            let merged = match (own, value) {
                (own, Value::Array(mut more)) => {
                    let mut all = own.as_ref().and_then(Value::as_array).cloned().unwrap_or_default();
                    if name == "images" {
                        more.retain(|new| !merge_image(&mut all, new));
                    }
                    let may_be_missing = name == "components" && self.ignores_missing_components;
                    more.retain(|new| !may_be_missing || exists(new.as_str().unwrap_or_default()));
                    more.retain(|new| name == "patches" || !all.contains(new));
                    Value::Array([all, more].concat())
                }
                (_, value) => value,
            };
            file.insert(name, merged);
        }
    }
}

/// Returns whether `images` has one of that name. A tag and a digest are replaced together.
fn merge_image(images: &mut [Value], new: &Value) -> bool {
    let Some(Value::Object(old)) = images.iter_mut().find(|old| old["name"] == new["name"]) else { return false };
    let given = |field: &str| new[field].as_str().filter(|text| !text.is_empty());
    if given("newTag").or(given("digest")).is_some() {
        old.retain(|field, _| field != "newTag" && field != "digest");
    }
    for field in ["newName", "newTag", "digest"] {
        old.extend(given(field).map(|text| (field.to_owned(), text.into())));
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_merged_with_the_files_own() {
        let own = json!({"name": "a", "newName": "mirror/a", "newTag": "1"});
        for (new, expected) in [
            (json!({"name": "a", "newName": "b"}), json!({"name": "a", "newName": "b", "newTag": "1"})),
            (json!({"name": "a", "digest": "d"}), json!({"name": "a", "newName": "mirror/a", "digest": "d"})),
        ] {
            let mut file = Map::from_iter([("images".to_owned(), json!([own]))]);
            Overlay::with(json!({"images": [new]})).edit(&mut file, None, |_| true);
            assert_eq!(file["images"], json!([expected]));
        }
    }
}
