//! Holds a moorline resource to its schema, as the API server would, and to what the daemon checks after that.

use serde_json::Value;

use crate::api::crd::{self, KINDS, KindInfo, kind_info};
use crate::api::names::{API_VERSION, HOME_NAMESPACE};
use crate::api::{self, HealthCheckExpr, IgnoreRule, ObjectId, Window};
use crate::cluster::health::Expressions;
use crate::cluster::{schema, text};
use crate::gate::{Freeze, Windows};
use crate::kinds::check_policy;
use crate::kinds::objects::sync::IgnoreRules;
use crate::outbound;
use crate::repository::spec::typed;
use crate::source::git::Address;
use crate::source::{Range, oci};
use crate::workload::Rules;

pub type Fault = schema::Violation;

pub fn faults(object: &Value) -> Vec<Fault> {
    let fault = |field: &str, cause: String| vec![(field.to_owned(), cause)];
    let Some(info) = kind_info(text(object, "/kind")) else {
        return fault("kind", format!("must be one of {}", KINDS.map(|info| info.kind).join(", ")));
    };
    if object["apiVersion"] != API_VERSION {
        return fault("apiVersion", format!("must be {API_VERSION}"));
    }
    let mut found = schema::violations(info, object);
    if found.is_empty() && !object["spec"].to_string().contains("${") {
        found.extend(meaning(info, &object["spec"]).err().map(|why| {
            let (field, cause) =
                why.split_once([':', ' ']).filter(|_| why.starts_with("spec")).unwrap_or(("spec", &why));
            (field.to_owned(), cause.trim().to_owned())
        }));
    }
    found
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
    let verify = |field: &str, verify: Option<&api::OciVerification>| {
        verify.map_or(Ok(()), api::OciVerification::check).map_err(|why| format!("spec.{field}: {why}"))
    };
    if let Some(named) = spec.get("kubeConfig").filter(|named| !named.is_null()) {
        typed::<api::KubeConfig>(named)?
            .input()
            .ok_or("spec.kubeConfig: needs exactly one of secretRef and configMapRef")?;
    }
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
        verify("chart.spec.verify", spec.chart.as_ref().and_then(|template| template.spec.verify.as_ref()))?;
        range("chart.spec.version", spec.chart.as_ref().map(|template| template.spec.version.as_str()))?;
        applying(&spec.windows, &spec.health_check_exprs, &spec.drift_detection.ignore)
    } else if is(&crd::RESOURCE_SET) {
        let spec: api::ResourceSetSpec = typed(spec)?;
        applying(&spec.windows, &[], &spec.ignore)
    } else if is(&crd::GIT_REPOSITORY) {
        let spec: api::GitRepositorySpec = typed(spec)?;
        Address::parse(&spec.url).map_err(|error| url(&error))?;
        range("ref.semver", spec.reference.and_then(|reference| reference.semver).as_deref())
    } else if is(&crd::OCI_REPOSITORY) {
        let spec: api::OciRepositorySpec = typed(spec)?;
        oci::split_url(&spec.url).map_err(|error| url(&error))?;
        verify("verify", spec.verify.as_ref())?;
        range("ref.semver", spec.reference.and_then(|reference| reference.semver).as_deref())
    } else if is(&crd::HELM_REPOSITORY) {
        let spec: api::HelmRepositorySpec = typed(spec)?;
        if spec.url.starts_with("oci://") {
            oci::split_url(&spec.url).map(drop).map_err(|error| url(&error))
        } else {
            outbound::parse_url(&spec.url).map(drop).map_err(|error| url(&error))
        }
    } else if is(&crd::EXTERNAL_ARTIFACT) {
        typed::<api::ExternalArtifactSpec>(spec).map(drop)
    } else if is(&crd::TERRAFORM) {
        applying(&typed::<api::TerraformSpec>(spec)?.windows, &[], &[])
    } else if is(&crd::MANAGED_WORKLOAD) {
        let rules = Rules::new(typed(spec)?)?;
        rules.flaw().map_or(Ok(()), Err)?;
        applying(&rules.spec.windows, &[], &[])
    } else if is(&crd::WORKLOAD_POLICY) {
        check_policy(&typed(spec)?).map(drop)
    } else if is(&crd::FREEZE) {
        let id = ObjectId::resource(info.kind, HOME_NAMESPACE, "any");
        Freeze::read(&id, spec).fault().map_or(Ok(()), |fault| Err(fault.to_string()))
    } else if is(&crd::RECEIVER) {
        typed::<api::ReceiverSpec>(spec).map(drop)
    } else {
        typed::<api::NotifierSpec>(spec).map(drop)
    }
}
