//! Builds the nodes of the graph. A directory is rendered once for each distinct recipe, whichever Kustomizations have that.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;

use super::Checkout;
use super::object::Object;
use super::sources::{Location, Sources};
use super::spec::spec_of;
use crate::api::crd::KUSTOMIZATION;
use crate::api::names::GROUP;
use crate::api::peers::KUSTOMIZE;
use crate::api::{ExternalArtifactSpec, KustomizationSpec, ObjectId};
use crate::flux::{self, Dialect, Findings, Parent};
use crate::process::in_parallel;
use crate::render::set::see_through;
use crate::render::{ComposeError, Composition, Keys, Problem, Recipe, Rendered, Renderer, Runs, Variables, compose};
use crate::source::Memory;
use crate::source::paths::resolve;

/// What one Kustomization applies, or what an entry holds.
#[derive(Default)]
pub struct Node {
    pub objects: Vec<Object>,
    pub problems: Vec<Problem>,
    pub skipped: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The paths that its ResourceSets take as inputs.
    pub inputs: Vec<String>,
    pub(super) findings: Findings,
    pub(super) children: Vec<Child>,
    /// The Kustomization's `path`, unless that is the top.
    pub(super) directory: Option<String>,
    /// Those that the build has read.
    pub(super) files: HashSet<String>,
    /// Its objects go to another cluster.
    pub(super) is_remote: bool,
}

/// A Kustomization among a node's objects.
#[derive(Clone)]
pub struct Child {
    /// As moorline's, even if it stays Flux's.
    pub kustomization: Object,
    pub is_kept: bool,
}

impl Child {
    fn of(object: &Object, dialect: Dialect) -> Option<Self> {
        if object.id.is(GROUP, KUSTOMIZATION.kind) {
            return Some(Self { kustomization: object.clone(), is_kept: false });
        }
        if dialect != Dialect::Flux || !object.id.is(KUSTOMIZE, KUSTOMIZATION.kind) {
            return None;
        }
        let manifest = object.manifest.replaced(&flux::translate(&object.manifest.value(), None).objects.pop()?, None);
        let id = manifest.id.in_namespace(&object.id.namespace);
        Some(Self { kustomization: Object { id, manifest, owner: None }, is_kept: true })
    }
}

impl Node {
    fn new(output: Output, parent: &Parent, owner: Option<&ObjectId>, checkout: Checkout) -> Self {
        let Output { rendered: Rendered { mut manifests, mut problems, mut skipped, mut warnings, .. }, files } =
            output;
        let mut inputs = Vec::new();
        let dialect = checkout.dialect;
        let findings = flux::translate_children(parent, dialect, &Default::default(), &mut manifests);
        let mut objects: Vec<_> = manifests.into_iter().map(|manifest| Object::new(manifest, parent, owner)).collect();
        for set in Vec::from_iter(objects.iter().filter(|_| !parent.is_remote).filter(|one| one.is_set()).cloned()) {
            let (made, maker) = (see_through(&set.manifest, checkout.tree), Parent::new(&set.id, &set.common(), None));
            objects.extend(made.manifests.into_iter().map(|manifest| Object::new(manifest, &maker, Some(&set.id))));
            problems.extend(made.problems);
            skipped.extend(made.skipped);
            warnings.extend(made.warnings);
            inputs.extend(made.inputs);
        }
        let children = objects.iter().filter_map(|object| Child::of(object, dialect)).collect();
        let is_remote = parent.is_remote;
        Self { objects, problems, skipped, warnings, inputs, findings, children, directory: None, files, is_remote }
    }

    /// A file or a kustomization by itself, with no word on what its variables and keys will be.
    pub(super) fn of_entry(checkout: Checkout, runs: &Arc<Runs>, path: &str) -> io::Result<Self> {
        let output = Output::render(checkout, runs, &Recipe::plain(path), None, Keys::Elsewhere)?;
        let mut node = Self::new(output, &Parent::root(), None, checkout);
        // An Alert's Provider may be in the file beside it.
        node.findings.retain(|finding| finding.remark.field != "spec.providerRef");
        Ok(node)
    }
}

/// A render, before it is translated for the Kustomization that applies it.
#[derive(Clone, Default)]
struct Output {
    rendered: Rendered,
    files: HashSet<String>,
}

impl Output {
    fn render(
        checkout: Checkout,
        runs: &Arc<Runs>,
        recipe: &Recipe,
        variables: Option<Variables>,
        keys: Keys,
    ) -> io::Result<Self> {
        let mut renderer = Renderer::sharing(runs.clone());
        renderer.supply(variables, keys);
        let rendered = renderer.render(checkout.tree, recipe, checkout.sandbox)?;
        Ok(Self { rendered, files: renderer.files().map(str::to_owned).collect() })
    }

    /// With the names that an ExternalArtifact's files have in the repository.
    fn traced_to(mut self, origins: &BTreeMap<String, String>) -> Self {
        let origin = |file: &str| origins.get(file).map_or(file, String::as_str).to_owned();
        let Rendered { manifests, problems, skipped, .. } = &mut self.rendered;
        manifests.iter_mut().for_each(|manifest| *manifest = manifest.moved(&origin(manifest.file())));
        problems.iter_mut().chain(skipped).for_each(|problem| problem.file = origin(&problem.file));
        Self { files: self.files.iter().map(|file| origin(file)).collect(), ..self }
    }
}

/// The render that a Kustomization asks for.
struct Job {
    spec: KustomizationSpec,
    artifact: Option<Object>,
    /// All that the output depends on.
    key: String,
}

impl Job {
    /// `None` if its spec is broken, which is reported by itself, or its files are elsewhere.
    fn of(kustomization: &Object, sources: &Sources) -> Option<Self> {
        let spec: KustomizationSpec = spec_of(&kustomization.manifest.value())?;
        let artifact = match sources.locate(kustomization) {
            Location::Here => None,
            Location::Artifact(artifact) => Some(artifact.clone()),
            Location::Elsewhere => return None,
        };
        let made_of = artifact.as_ref().map(|artifact| artifact.manifest.digest);
        let key = json!([Recipe::of(&spec), spec.post_build, spec.compatibility, spec.decryption.is_some(), made_of]);
        Some(Self { spec, artifact, key: key.to_string() })
    }

    fn run(&self, checkout: Checkout, runs: &Arc<Runs>) -> io::Result<Output> {
        let spec = &self.spec;
        let variables = spec.post_build.as_ref().and_then(|post_build| {
            let mut variables = Variables::new(spec.compatibility);
            variables.is_partial = !post_build.substitute_from.is_empty();
            variables.completed_by(post_build)
        });
        let (recipe, keys) = (Recipe::of(spec), if spec.decryption.is_some() { Keys::Elsewhere } else { Keys::None });
        let Some(artifact) = &self.artifact else { return Output::render(checkout, runs, &recipe, variables, keys) };

        let operations = spec_of::<ExternalArtifactSpec>(&artifact.manifest.value()).map(|spec| spec.copy);
        match compose(&operations.unwrap_or_default(), |_| Some(checkout.tree)) {
            Ok(Composition { members, origins, .. }) => {
                let tree = &Memory::from(members);
                Ok(Output::render(Checkout { tree, ..checkout }, runs, &recipe, variables, keys)?.traced_to(&origins))
            }
            Err(ComposeError::Tree(error)) => Err(error),
            Err(error) => {
                let problems = vec![artifact.manifest.problem(error.to_string())];
                Ok(Output { rendered: Rendered { problems, ..Rendered::default() }, ..Output::default() })
            }
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct NodeKey {
    kustomization: ObjectId,
    digest: [u8; 32],
    job: String,
}

pub struct Builder<'a> {
    pub checkout: Checkout<'a>,
    pub sources: Sources<'a>,
    /// Each graph has its own, so that a comparison of two builds each apart.
    pub runs: Arc<Runs>,
    /// By the keys of their jobs.
    outputs: HashMap<String, Output>,
    nodes: HashMap<NodeKey, Rc<Node>>,
}

impl<'a> Builder<'a> {
    pub fn new(checkout: Checkout<'a>) -> Self {
        Self {
            checkout,
            sources: Sources::new(checkout),
            runs: Arc::default(),
            outputs: HashMap::new(),
            nodes: HashMap::new(),
        }
    }

    /// Renders side by side what these will need, as most of the time goes to kustomize.
    pub fn prepare<'c>(&mut self, children: impl Iterator<Item = &'c Child>) -> io::Result<()> {
        let mut keys = HashSet::new();
        let jobs = children.filter_map(|child| Job::of(&child.kustomization, &self.sources));
        let jobs: Vec<_> =
            jobs.filter(|job| !self.outputs.contains_key(&job.key) && keys.insert(job.key.clone())).collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let (checkout, runs) = (self.checkout, &self.runs);
        for (job, output) in jobs.iter().zip(in_parallel(&jobs, |job| job.run(checkout, runs))) {
            self.outputs.insert(job.key.clone(), output?);
        }
        Ok(())
    }

    /// What a child applies. `None` if that cannot be built here.
    pub fn node(&mut self, child: &Child) -> io::Result<Option<Rc<Node>>> {
        let kustomization @ Object { id, manifest, .. } = &child.kustomization;
        let Some(Job { spec, key: job, .. }) = Job::of(kustomization, &self.sources) else { return Ok(None) };
        let key = NodeKey { kustomization: id.clone(), digest: manifest.digest, job };
        if let Some(node) = self.nodes.get(&key) {
            return Ok(Some(node.clone()));
        }
        self.prepare([child].into_iter())?;
        let parent = Parent::new(id, &kustomization.common(), spec.target_namespace.as_deref());
        let mut node = Node::new(self.outputs[&key.job].clone(), &parent, Some(id), self.checkout);
        node.directory = resolve(self.checkout.tree, &spec.path)?.filter(|path| !path.is_empty());
        for problem in node.problems.iter_mut().filter(|problem| problem.file == spec.path && problem.line.is_none()) {
            *problem = manifest.problem(format!("spec.path {}: {}", spec.path, problem.cause));
        }
        self.sources.add(&node.objects);
        Ok(Some(self.nodes.entry(key).or_insert(Rc::new(node)).clone()))
    }
}
