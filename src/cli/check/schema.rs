//! Holds a moorline resource to its schema, as the API server would, and to what the daemon checks after that.

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    api::{
        self, HealthCheckExpr, IgnoreRule, Window,
        crd::{self, KINDS, KindInfo, kind_info},
        names::API_VERSION,
    },
    cluster::{health::Expressions, items, sync::IgnoreRules, text},
    engine::Windows,
    outbound,
    plan::list,
    source::{Range, git::Address, oci},
    workload::Rules,
};

/// The path of a field, and what is wrong with it.
pub type Fault = (String, String);

pub fn faults(object: &Value) -> Vec<Fault> {
    let fault = |field: &str, cause: String| vec![(field.to_owned(), cause)];
    let Some(info) = kind_info(text(object, "/kind")) else {
        return fault("kind", format!("must be one of {}", KINDS.map(|info| info.kind).join(", ")));
    };
    if object["apiVersion"] != API_VERSION {
        return fault("apiVersion", format!("must be {API_VERSION}"));
    }
    let (definition, mut found) = (info.definition(), Vec::new());
    let mut without_metadata = object.clone();
    without_metadata
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| !["apiVersion", "kind", "metadata"].contains(&&**name)));
    walk(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &without_metadata, "", &mut found);
    if text(object, "/metadata/name").len() > 63 {
        found.push(("metadata.name".into(), "may have at most 63 characters".into()));
    }
    if found.is_empty() && !object["spec"].to_string().contains("${") {
        found.extend(meaning(info, &object["spec"]).err().map(|why| {
            let (field, cause) =
                why.split_once([':', ' ']).filter(|_| why.starts_with("spec")).unwrap_or(("spec", &why));
            (field.to_owned(), cause.trim().to_owned())
        }));
    }
    found
}

fn walk(schema: &Value, value: &Value, path: &str, found: &mut Vec<Fault>) {
    let mut refuse = |cause: String| found.push((path.to_owned(), cause));
    let (fits, expected) = match text(schema, "/type") {
        // It is filled in from the cluster.
        _ if value.is_null() || value.as_str().is_some_and(|text| text.contains("${")) => return,
        "string" => (value.is_string(), "text; put it in quotes"),
        "boolean" => (value.is_boolean(), "true or false"),
        "integer" => (value.is_i64(), "a whole number"),
        "number" => (value.is_number(), "a number"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => (true, ""),
    };
    let size = value
        .as_str()
        .map(|text| text.chars().count())
        .or(value.as_array().map(Vec::len))
        .map(|size| size as f64)
        .or(value.as_f64());
    let bound = |names: [&str; 3]| names.iter().find_map(|name| schema[name].as_f64());
    let (least, most) = (bound(["minLength", "minItems", "minimum"]), bound(["maxLength", "maxItems", "maximum"]));
    let choices = schema["enum"].as_array().filter(|choices| !choices.contains(value));
    let pattern = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
    let what = if value.is_number() { "be" } else { "have a length of" };
    match (choices, pattern.zip(value.as_str())) {
        (Some(_), _) if text(schema, "/description").starts_with("Not supported") => {
            return refuse("is not supported".into());
        }
        _ if !fits => return refuse(format!("must be {expected}")),
        (Some(choices), _) => {
            refuse(format!("must be one of {}", list(choices.iter().filter_map(Value::as_str), ", ")))
        }
        (_, Some((pattern, text))) if !pattern.is_match(text) => {
            refuse(format!("must match {pattern}: {}", self::text(schema, "/description").replace('\n', " ")))
        }
        _ if size.zip(least).is_some_and(|(size, least)| size < least) => {
            refuse(format!("must {what} at least {}", least.unwrap_or_default()))
        }
        _ if size.zip(most).is_some_and(|(size, most)| size > most) => {
            refuse(format!("must {what} at most {}", most.unwrap_or_default()))
        }
        _ => {}
    }
    let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    items(value).enumerate().for_each(|(index, item)| walk(&schema["items"], item, &format!("{path}[{index}]"), found));
    let required = items(&schema["required"]).filter_map(Value::as_str);
    found.extend(required.filter(|name| value[name].is_null()).map(|name| (child(name), "is missing".to_owned())));
    for (name, item) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(name).or(schema.get("additionalProperties")) {
            Some(inner) => walk(inner, item, &child(name), found),
            None if schema["x-kubernetes-preserve-unknown-fields"] == true || schema.is_null() => {}
            None => {
                let known = Vec::from_iter(
                    schema["properties"].as_object().into_iter().flatten().map(|(known, _)| known.as_str()),
                );
                let near = similar::get_close_matches(name.as_str(), &known, 1, 0.75);
                found.push((
                    child(name),
                    format!(
                        "is not a field{}",
                        near.first().map(|near| format!("; is it {near}?")).unwrap_or_default()
                    ),
                ));
            }
        }
    }
}

fn typed<T: DeserializeOwned>(spec: &Value) -> Result<T, String> {
    let mut spec = spec.clone();
    drop_nulls(&mut spec);
    serde_path_to_error::deserialize(spec).map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))
}

/// As the API server does.
fn drop_nulls(value: &mut Value) {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
        fields.iter_mut().filter(|(name, _)| *name != "values").for_each(|(_, value)| drop_nulls(value));
    }
}

pub fn spec_of<T: DeserializeOwned>(object: &Value) -> Option<T> {
    typed(&object["spec"]).ok()
}

fn applying(windows: &[Window], health: &[HealthCheckExpr], ignore: &[IgnoreRule]) -> Result<(), String> {
    Windows::parse(windows)?;
    Expressions::compile(health)?;
    IgnoreRules::compile(ignore).map(drop)
}

fn meaning(info: &KindInfo, spec: &Value) -> Result<(), String> {
    let range = |field: &str, range: Option<&str>| {
        range.map(Range::parse).transpose().map(drop).map_err(|why| format!("spec.{field}: {why}"))
    };
    let url = |error: &dyn ToString| format!("spec.url: {}", error.to_string());
    let is = |other: &KindInfo| info.kind == other.kind;
    if is(&crd::KUSTOMIZATION) {
        let spec: api::KustomizationSpec = typed(spec)?;
        applying(&spec.windows, &spec.health_check_exprs, &spec.ignore)
    } else if is(&crd::HELM_RELEASE) {
        let spec: api::HelmReleaseSpec = typed(spec)?;
        if spec.chart.is_some() == spec.chart_ref.is_some() {
            return Err("needs exactly one of chart and chartRef".into());
        }
        range("chart.spec.version", spec.chart.as_ref().map(|template| template.spec.version.as_str()))?;
        applying(&spec.windows, &spec.health_check_exprs, &spec.drift_detection.ignore)
    } else if is(&crd::GIT_REPOSITORY) {
        let spec: api::GitRepositorySpec = typed(spec)?;
        Address::parse(&spec.url).map_err(|error| url(&error))?;
        range("ref.semver", spec.reference.and_then(|reference| reference.semver).as_deref())
    } else if is(&crd::OCI_REPOSITORY) {
        let spec: api::OciRepositorySpec = typed(spec)?;
        oci::split_url(&spec.url).map_err(|error| url(&error))?;
        range("ref.semver", spec.reference.and_then(|reference| reference.semver).as_deref())
    } else if is(&crd::HELM_REPOSITORY) {
        let spec: api::HelmRepositorySpec = typed(spec)?;
        match spec.url.starts_with("oci://") {
            true => oci::split_url(&spec.url).map(drop).map_err(|error| url(&error)),
            false => outbound::parse_url(&spec.url).map(drop).map_err(|error| url(&error)),
        }
    } else if is(&crd::TERRAFORM) {
        applying(&typed::<api::TerraformSpec>(spec)?.windows, &[], &[])
    } else if is(&crd::MANAGED_WORKLOAD) {
        applying(&Rules::new(typed(spec)?)?.spec.windows, &[], &[])
    } else if is(&crd::RECEIVER) {
        typed::<api::ReceiverSpec>(spec).map(drop)
    } else {
        typed::<api::NotifierSpec>(spec).map(drop)
    }
}
