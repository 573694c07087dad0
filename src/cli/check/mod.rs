//! `check`: all that can be found wrong in a working copy without a cluster.

mod relations;
mod schema;

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use clap::builder::BoolishValueParser;

use self::schema::Fault;
use super::Result;
use super::local_files::{self, BuildFlags};
use super::migrate::Stock;
use super::output::say;
use super::sites::{Object, Surveyor};
use super::spec::spec_of;
use crate::api::crd::{HELM_RELEASE, KUSTOMIZATION, TERRAFORM};
use crate::api::names::{API_VERSION, GROUP};
use crate::api::{HelmReleaseSpec, ObjectId};
use crate::cluster::text;
use crate::flux::{Dialect, Finding};
use crate::kinds::read_chart;
use crate::plan::{plural, printable};
use crate::render::helm::{Shaping, Template, Values};
use crate::render::{self, ErrorKind, Problem};
use crate::source::Tree;
use crate::source::paths::find;

#[derive(Args)]
pub struct Flags {
    /// Directories or files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    build: BuildFlags,
    /// As for `run`: a sourceRef may name a source in any namespace [default: as --flux]
    #[arg(long, env = "MOORLINE_ALLOW_CROSS_NAMESPACE_REFS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_cross_namespace_refs: Option<bool>,
}

#[derive(Default)]
struct Report {
    problems: Vec<Problem>,
    skipped: Vec<Problem>,
    warnings: Vec<Problem>,
    objects: usize,
}

/// Blocks, and needs a runtime.
pub fn check(flags: &Flags) -> Result {
    let Flags { paths, build, .. } = flags;
    let (mut report, sandbox) = (Report::default(), build.sandbox());
    for path in paths {
        let (tree, inside) = local_files::open(path)?;
        let surveyor = Surveyor::new(&tree, tree.remotes(), &sandbox, build.dialect());
        let examined = examine(surveyor, &inside, flags, &mut report);
        examined.map_err(|error| format!("could not read {}: {error}", path.display()))?;
    }
    let Report { mut problems, mut skipped, mut warnings, objects } = report;
    for list in [&mut problems, &mut skipped, &mut warnings] {
        list.sort();
        list.dedup();
    }
    local_files::tell_skipped(&skipped);
    warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(&warning.to_string())));
    local_files::refuse(&problems)?;
    say(format!("No problem in {}.", plural(objects, "object")));
    Ok(ExitCode::SUCCESS)
}

fn examine(mut surveyor: Surveyor, inside: &str, flags: &Flags, report: &mut Report) -> io::Result<()> {
    let dialect = flags.build.dialect();
    let may_cross = flags.allow_cross_namespace_refs.unwrap_or(dialect == Dialect::Flux);
    let sites = surveyor.sites(inside)?;
    if dialect == Dialect::Flux {
        let stock = Stock::take(surveyor.tree, inside, &sites)?;
        let is_used = |finding: &&Finding| sites.iter().any(|site| site.files.contains(&finding.file));
        report.problems.extend(stock.not_carried().iter().filter(is_used).map(Finding::as_problem));
        report.skipped.extend(stock.strays.notes.iter().map(Finding::as_notice));
    }
    let told: HashSet<_> =
        sites.iter().flat_map(|site| &site.findings.gaps).map(|it| (it.file.as_str().into(), it.line)).collect();
    let resources: Vec<_> =
        sites.iter().flat_map(|site| &site.objects).filter(|object| object.id.is_resource()).collect();
    let defined: HashSet<_> = resources.iter().map(|resource| &resource.id).collect();
    let mut elsewhere = None;
    let mut is_defined = |id: &ObjectId| {
        defined.contains(id)
            || elsewhere.get_or_insert_with(|| defined_outside(&surveyor, inside)).contains(&id.in_namespace(""))
    };
    for resource in resources.iter().filter(|resource| !told.contains(&resource.manifest.origin())) {
        let mut faults =
            [schema::faults(&resource.manifest.value()), relations::dangling(resource, &mut is_defined)].concat();
        faults.extend(relations::idle_rule(resource));
        faults.extend(relations::closed_source(resource, &resources).filter(|_| !may_cross));
        report.problems.extend(faults.into_iter().map(|fault| at_field(surveyor.tree, resource, fault)));
        report.examine_files(&surveyor, resource);
    }
    for site in &sites {
        let cycles = relations::cycles(site, &resources)
            .into_iter()
            .map(|(resource, fault)| at_field(surveyor.tree, resource, fault));
        report.problems.extend(cycles.chain(relations::duplicates(site)).chain(site.problems.clone()));
        report.skipped.extend_from_slice(&site.skipped);
        report.warnings.extend_from_slice(&site.warnings);
        report.objects += site.objects.len();
        for stray in site
            .objects
            .iter()
            .filter(|object| strsim::damerau_levenshtein(&object.id.group, GROUP) <= 3 && object.id.group != GROUP)
        {
            report.problems.push(at_field(
                surveyor.tree,
                stray,
                ("apiVersion".into(), format!("must be {API_VERSION}")),
            ));
        }
    }
    Ok(())
}

/// The moorline resources in the rest of the working copy, without their namespaces.
fn defined_outside(surveyor: &Surveyor, inside: &str) -> HashSet<ObjectId> {
    let files =
        surveyor.tree.files().iter().filter(|file| {
            !inside.is_empty() && !file.path.starts_with(inside) && !render::is_kustomization(&file.path)
        });
    let manifests = files.filter_map(|file| surveyor.unit(&file.path).ok()).flat_map(|built| built.rendered.manifests);
    manifests.filter(|manifest| manifest.id.is_resource()).map(|manifest| manifest.id.in_namespace("")).collect()
}

fn at_field(tree: &dyn Tree, resource: &Object, (field, cause): Fault) -> Problem {
    let mut problem = resource.manifest.problem(format!("{field} {cause}"));
    let line = |bytes: Vec<u8>| render::line_of(&bytes, problem.line?, &field);
    problem.line =
        find(tree, resource.manifest.file()).and_then(|file| tree.read(file).ok()).and_then(line).or(problem.line);
    problem
}

impl Report {
    /// What a resource reads of its source. A Kustomization's is built already.
    fn examine_files(&mut self, surveyor: &Surveyor, resource: &Object) {
        let (object, kind) = (resource.manifest.value(), resource.id.kind.as_str());
        let path = text(&object, if kind == HELM_RELEASE.kind { "/spec/chart/spec/chart" } else { "/spec/path" });
        let skip = |why: &str| resource.manifest.problem(format!("what {} applies: {why}", resource.id));
        if ![KUSTOMIZATION.kind, HELM_RELEASE.kind, TERRAFORM.kind].contains(&kind)
            || kind == KUSTOMIZATION.kind && surveyor.artifact_of(resource).is_some()
        {
        } else if !surveyor.reads_here(resource, path) {
            self.skipped.push(skip("its source is not this working copy"));
        } else if kind == TERRAFORM.kind && !surveyor.exists(path) {
            self.problems.push(at_field(
                surveyor.tree,
                resource,
                ("spec.path".into(), format!("{path} does not exist")),
            ));
        } else if let Some(spec) = spec_of::<HelmReleaseSpec>(&object).filter(|_| kind == HELM_RELEASE.kind) {
            match render_chart(surveyor, resource, &spec) {
                Ok(Ok(problems)) => self.problems.extend(problems),
                Ok(Err(why)) => self.skipped.push(skip(why)),
                Err(cause) => self.problems.push(at_field(
                    surveyor.tree,
                    resource,
                    ("spec.chart".into(), format!("does not render: {cause}")),
                )),
            }
        }
    }
}

/// The inner error says why it cannot be rendered here.
fn render_chart(
    surveyor: &Surveyor,
    resource: &Object,
    spec: &HelmReleaseSpec,
) -> Result<std::result::Result<Vec<Problem>, &'static str>> {
    let (chart, _) = read_chart(surveyor.tree, spec.chart.as_ref().map(|template| &template.spec))?;
    if !chart.wants.is_empty() {
        return Ok(Err("the chart has dependencies to download"));
    }
    let (shaping, values) = (Shaping::of(&resource.id, spec), Values::new(&spec.values, &[])?);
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
    match template.render(surveyor.sandbox, Vec::new).and_then(|render| shaping.objects(&render, surveyor.sandbox)) {
        Ok(objects) => Ok(Ok(objects.rendered.problems)),
        Err(error)
            if error.error_kind == ErrorKind::Files
                && !spec.values_from.is_empty()
                && !error.cause.contains("parse error") =>
        {
            Ok(Err("it does not render without the values that are in the cluster"))
        }
        Err(error) => Err(error.cause.into()),
    }
}
