//! One resource of a peer, as moorline's.

use serde_json::{Value, json};

use super::translation::{Remark, Translation};
use super::{fields, notifications, reshape, rules};
use crate::api::ObjectId;
use crate::api::crd::{EXTERNAL_ARTIFACT, NOTIFIER};
use crate::api::names::{API_VERSION, annotation};
use crate::api::peers::{ALERT, GENERATOR, PROVIDER, Peer, SOURCE, peer};
use crate::cluster::{items, marked, schema, text};

/// What a Notifier has from the Provider.
const ENDPOINT: [&str; 6] = ["type", "address", "channel", "secretRef", "proxySecretRef", "timeout"];

/// Whether objects of this kind are translated, or refused for want of a counterpart.
pub fn concerns(id: &ObjectId) -> bool {
    peer(&id.group, &id.kind).is_some() || id.group == SOURCE
}

/// Whether it stays Flux's: by its annotation, or because it is only about kinds that do.
pub fn is_kept(object: &Value) -> bool {
    marked(object, annotation::FLUX, "keep") || notifications::is_only_for_flux(object)
}

/// With the annotation that keeps it Flux's.
pub fn mark_as_kept(object: &mut Value) {
    object["metadata"]["annotations"][annotation::FLUX] = "keep".into();
}

/// `provider` is the one that an Alert names. A Provider gives no object by itself.
pub fn translate(object: &Value, provider: Option<&Value>) -> Translation {
    let (id, mut translation) = (ObjectId::of(object), Translation::default());
    let Some(peer) = peer(&id.group, &id.kind) else {
        translation.refuse("kind", "moorline has no such kind; publish its files in Git or as an OCI artifact");
        return translation;
    };
    if !peer.knows(text(object, "/apiVersion")) {
        translation
            .refuse("apiVersion", format!("moorline does not know this version; it knows up to {}", peer.version));
        return translation;
    }
    let is_odd = |field: &&str| {
        object.pointer(field).map_or(*field == "/spec", |it| !it.is_object() && (!it.is_null() || *field == "/spec"))
    };
    if let Some(field) = ["/metadata", "/metadata/annotations", "/spec"].into_iter().find(is_odd) {
        translation.refuse(field[1..].replace('/', "."), "it must be a map");
        return translation;
    }
    let mut own = object.clone();
    rename(peer, &mut own, &mut translation);
    fields::refuse_unknown(peer.kind, &object["spec"], &mut translation);
    reshape::defaults(peer.kind, &mut own["spec"], &mut translation);
    if peer.kind == ALERT.kind {
        join_provider(&mut own, object, provider, &mut translation);
    }
    translation.objects = if peer.kind == GENERATOR.kind { artifacts(own) } else { vec![own] };

    if translation.objects.is_empty() {
        translation.refuse("spec.artifacts", "it lists none; correct it, or remove the resource");
    }
    let violations = translation.objects.iter().flat_map(|object| schema::violations(peer.counterpart, object));
    // A base may leave to its overlays what is required.
    for (field, cause) in Vec::from_iter(violations.filter(|(_, cause)| cause != schema::MISSING)) {
        let is_told =
            |gap: &Remark| gap.field == field || peer.kind == GENERATOR.kind || gap.field == "spec.providerRef";
        if !translation.gaps.iter().any(is_told) {
            translation.refuse(field, format!("it {}; correct or remove it", cause.trim_end_matches('.')));
        }
    }
    translation.objects.retain(|_| peer.kind != PROVIDER.kind);
    translation
}

/// The same for a patch, which gets no defaults. `None` if something in it is not carried.
pub fn translate_part(peer: &Peer, part: &Value) -> Option<Value> {
    let (mut own, mut translation) = (part.clone(), Translation::default());
    rename(peer, &mut own, &mut translation);
    translation.gaps.is_empty().then_some(own)
}

/// All that depends only on the fields that are there.
fn rename(peer: &Peer, object: &mut Value, translation: &mut Translation) {
    for (field, value) in [("apiVersion", API_VERSION), ("kind", peer.counterpart.kind)] {
        if let Some(old) = object.get_mut(field) {
            *old = value.into();
        }
    }
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    // No one would take the peer's own off again.
    if let Some(Value::Array(finalizers)) = object.pointer_mut("/metadata/finalizers") {
        finalizers.retain(|name| {
            !name.as_str().is_some_and(|name| name.contains("fluxcd.io") || name.contains("hybernate.io"))
        });
    }
    if let Some(spec) = object.get_mut("spec").filter(|spec| spec.is_object()) {
        reshape::fields(peer.kind, spec, translation);
        notifications::fields(peer.kind, spec, translation);
        rules::apply(peer.kind, spec, translation);
        if peer.kind == ALERT.kind {
            notifications::rename_alert(spec);
        }
    }
}

/// Gives the Notifier that `alert` has become its Provider's endpoint.
fn join_provider(notifier: &mut Value, alert: &Value, provider: Option<&Value>, translation: &mut Translation) {
    let name = notifications::provider_of(alert).unwrap_or_default();
    reshape::take(&mut notifier["spec"], "providerRef");
    let Some(provider) = provider else {
        return translation.refuse(
            "spec.providerRef",
            format!("have the same Kustomization apply Provider {name}; the two become one {}", NOTIFIER.kind),
        );
    };
    let endpoint = translate_part(&PROVIDER, provider).filter(|_| translate(provider, None).gaps.is_empty());
    let (Some(mut endpoint), true) = (endpoint, notifier["spec"].is_object()) else {
        return translation.refuse("spec.providerRef", format!("see to Provider {name}, which is not carried"));
    };
    for field in ENDPOINT {
        if let Some(value) = reshape::take(&mut endpoint["spec"], field) {
            notifier["spec"][field] = value;
        }
    }
    if provider["spec"]["suspend"] == true {
        notifier["spec"]["suspend"] = json!(true);
    }
}

/// One ExternalArtifact for each that a generator lists, with the sources that it copies from.
fn artifacts(generator: Value) -> Vec<Value> {
    let is_suspended = marked(&generator, "source.extensions.fluxcd.io/reconcile", "disabled");
    let artifact = |listed: &Value| {
        let (mut own, mut spec) = (generator.clone(), generator["spec"].clone());
        if let Some(fields) = spec.as_object_mut() {
            fields.remove("artifacts");
            fields.extend(listed.as_object().cloned().unwrap_or_default());
            own["metadata"]["name"] = fields.remove("name").unwrap_or_default();
            fields.extend(is_suspended.then(|| ("suspend".to_owned(), json!(true))));
        }
        let is_used = |source: &&Value| {
            let alias = format!("@{}", source["alias"].as_str().unwrap_or_default());
            let from = |copy: &Value| copy["from"].as_str().and_then(|from| from.split('/').next()) == Some(&alias);
            listed["revision"] == alias || items(&listed["copy"]).any(from)
        };
        spec["sources"] = items(&generator["spec"]["sources"]).filter(is_used).cloned().collect();
        (own["kind"], own["spec"]) = (EXTERNAL_ARTIFACT.kind.into(), spec);
        own
    };
    items(&generator["spec"]["artifacts"]).map(artifact).collect()
}

#[cfg(test)]
mod tests;
