//! The OpenAPI document. The schemas of the resources come from their CRDs.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::api::crd::{KINDS, KindInfo, Role};

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = crate::render::read_document(include_bytes!("openapi.yaml")).ok().flatten().unwrap_or_default();
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let templates = document.as_object_mut().and_then(|all| all.remove("x-for-each-kind")).unwrap_or_default();
    for kind in KINDS {
        let filled = templates.to_string().replace("KIND", kind.kind).replace("PLURAL", kind.plural);
        let Ok(Value::Object(paths)) = serde_json::from_str(&filled) else { continue };
        let needs_plans = |path: &str| ["/plan", "/approve", "/reject"].iter().any(|end| path.ends_with(end));
        for (path, item) in paths.into_iter().filter(|(path, _)| kind.role == Role::Gated || !needs_plans(path)) {
            document["paths"][path] = item;
        }
        let schemas = &mut document["components"]["schemas"];
        schemas[kind.kind] = schema(kind);
    }
    document
});

/// As `view` shows it.
fn schema(kind: &KindInfo) -> Value {
    let mut fields = kind.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].take();
    if let Some(spec) = fields["spec"]["properties"].as_object_mut() {
        spec.retain(|name, _| !kind.refuses(name));
    }
    let mut status = fields["status"]["properties"].take();
    status["conditions"] = status.as_object_mut().and_then(|status| status.remove("history")).unwrap_or_default();
    status["reason"] = json!({"type": "string", "description": "Why it is ready or not, in one word."});
    status["message"] = json!({"type": "string", "description": "Why it is ready or not, for a person."});
    json!({
        "type": "object",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string", "enum": [kind.kind]},
            "metadata": {"$ref": "#/components/schemas/Metadata"},
            "spec": fields["spec"],
            "status": {"type": "object", "readOnly": true, "properties": status},
        },
    })
}
