//! Renders a chart of the working copy with the values that a HelmRelease has in Git.

use std::error::Error;

use crate::api::{HelmReleaseSpec, ObjectId};
use crate::kinds::read_chart;
use crate::render::helm::{Shaping, Template, Values};
use crate::render::{ErrorKind, Problem};
use crate::repository::Checkout;

pub enum Outcome {
    /// With what is wrong with its objects.
    Rendered(Vec<Problem>),
    /// With why it cannot be rendered here.
    Skipped(&'static str),
}

pub fn render(checkout: Checkout, id: &ObjectId, spec: &HelmReleaseSpec) -> Result<Outcome, Box<dyn Error>> {
    let (chart, _) = read_chart(checkout.tree, spec.chart.as_ref().map(|template| &template.spec))?;
    if !chart.wants.is_empty() {
        return Ok(Outcome::Skipped("the chart has dependencies to download"));
    }
    let (shaping, values) = (Shaping::of(id, spec), Values::new(&spec.values, &[])?);
    let skips_schema = spec.install.action.disable_schema_validation;
    let template = Template {
        chart: &chart,
        values: &values,
        release: &shaping.release,
        is_upgrade: false,
        revision: 1,
        skips_schema,
        server: None,
        deadline: spec.timeout.into(),
    };
    match template.render(checkout.sandbox, Vec::new).and_then(|render| shaping.objects(&render, checkout.sandbox)) {
        Ok(objects) => Ok(Outcome::Rendered(objects.rendered.problems)),
        Err(error)
            if error.error_kind == ErrorKind::Files
                && !spec.values_from.is_empty()
                && !error.cause.contains("parse error") =>
        {
            Ok(Outcome::Skipped("it does not render without the values that are in the cluster"))
        }
        Err(error) => Err(error.cause.into()),
    }
}
