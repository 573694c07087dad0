//! Works out what a working copy would put into which cluster.
//!
//! What no Kustomization applies is an entry. The entries of one directory, with all that their Kustomizations apply, are a
//! site: two sites may well define the same objects.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::spec::spec_of;
use crate::api::crd::{EXTERNAL_ARTIFACT, GIT_REPOSITORY, KUSTOMIZATION, OCI_REPOSITORY};
use crate::api::names::{GROUP, HOME_NAMESPACE, ROOT};
use crate::api::peers::{FLUX_SYSTEM, KUSTOMIZE};
use crate::api::{Common, ExternalArtifactSpec, KustomizationSpec, ObjectId, SubstituteStrategy};
use crate::cluster::text;
use crate::flux::{self, Dialect, Findings, Setting};
use crate::kinds::objects::sync::DesiredSet;
use crate::process::{Sandbox, in_parallel};
use crate::render::{
    self, ComposeError, Composition, Keys, Manifest, Problem, Recipe, Rendered, Renderer, Variables, compose,
};
use crate::source::paths::{find, in_directory, resolve};
use crate::source::{Memory, Tree};

/// Whether the daemon makes this resource for the repository: for `--repo`, or for `--flux`.
pub fn is_given(id: &ObjectId) -> bool {
    [GIT_REPOSITORY.kind, OCI_REPOSITORY.kind, KUSTOMIZATION.kind].contains(&&*id.kind)
        && [(HOME_NAMESPACE, ROOT), (FLUX_SYSTEM, FLUX_SYSTEM)].contains(&(&id.namespace, &id.name))
}

/// How many directories two files have in common.
pub fn nearness(one: &str, other: &str) -> usize {
    one.split('/').zip(other.split('/')).take_while(|(one, other)| one == other).count()
}

fn namespace_of<'a>(id: &'a ObjectId, group: &str, owner: Option<&'a ObjectId>, target: Option<&'a str>) -> &'a str {
    let written = Some(id.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    let of_root = if group == GROUP { HOME_NAMESPACE } else { "default" };
    target.or(written).unwrap_or(owner.map_or(of_root, |owner| DesiredSet::default_namespace(owner, group)))
}

#[derive(Clone)]
pub struct Object {
    pub id: ObjectId,
    pub manifest: Arc<Manifest>,
    /// The Kustomization that applies it.
    pub owner: Option<ObjectId>,
}

#[derive(Default)]
pub struct Site {
    pub objects: Vec<Object>,
    pub problems: Vec<Problem>,
    pub skipped: Vec<Problem>,
    pub findings: Findings,
    /// Its Kustomizations whose files are elsewhere.
    pub foreign: Vec<Object>,
    /// What is read by Kustomizations that stay Flux's, or that apply to another cluster.
    pub files_of_flux: HashSet<String>,
    /// Those that its Kustomizations read, and its entries.
    pub files: HashSet<String>,
    /// The `path` of each of its Kustomizations.
    directories: BTreeSet<String>,
    pub warnings: Vec<Problem>,
}

#[derive(Default)]
pub struct Built {
    pub rendered: Rendered,
    findings: Findings,
    files: HashSet<String>,
}

impl Built {
    fn of(
        tree: &dyn Tree,
        sandbox: &Sandbox,
        recipe: &Recipe,
        variables: Option<Variables>,
        keys: Keys,
    ) -> io::Result<Self> {
        let mut renderer = Renderer::default();
        renderer.supply(variables, keys);
        let rendered = renderer.render(tree, recipe, sandbox)?;
        Ok(Self { rendered, findings: Findings::default(), files: renderer.files().map(str::to_owned).collect() })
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

type Digest = [u8; 32];

pub struct Surveyor<'a> {
    pub tree: &'a dyn Tree,
    pub sandbox: &'a Sandbox,
    dialect: Dialect,
    /// The URLs of the checkout's own remotes.
    remotes: Vec<String>,
    /// By the digests of the manifests of the Kustomization, and of its source if that is an ExternalArtifact.
    builds: HashMap<(Digest, Option<Digest>), Rc<Built>>,
    /// The ExternalArtifacts. Each cluster may have its own of one name.
    artifacts: Vec<Object>,
    /// The URL of each GitRepository.
    urls: BTreeMap<ObjectId, String>,
    /// The GitRepositories that include others.
    joined: BTreeSet<ObjectId>,
    /// Those that follow a branch other than the usual ones, which may have quite other files.
    on_side_branch: BTreeSet<ObjectId>,
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

fn is_applier(manifest: &Manifest) -> bool {
    manifest.id.is(GROUP, KUSTOMIZATION.kind)
}

/// Without a cluster, a kind's scope is known only by its name.
fn placed(manifest: &Arc<Manifest>, owner: Option<&ObjectId>, target: Option<&str>) -> Object {
    let id = &manifest.id;
    let is_global = id.is_namespace() || id.is_crd() || id.kind.starts_with("Cluster") || id.kind.ends_with("Class");
    let namespace = namespace_of(id, &id.group, owner, target);
    Object {
        id: id.in_namespace(if is_global { "" } else { namespace }),
        manifest: manifest.clone(),
        owner: owner.cloned(),
    }
}

/// A fork or a mirror has the same name.
fn name_of(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next().unwrap_or_default()
}

impl<'a> Surveyor<'a> {
    pub fn new(tree: &'a dyn Tree, remotes: Vec<String>, sandbox: &'a Sandbox, dialect: Dialect) -> Self {
        Self {
            tree,
            sandbox,
            dialect,
            remotes,
            builds: HashMap::new(),
            artifacts: Vec::new(),
            urls: BTreeMap::new(),
            joined: BTreeSet::new(),
            on_side_branch: BTreeSet::new(),
        }
    }

    fn adapt(&self, built: &mut Built, applier: Option<(&ObjectId, &KustomizationSpec)>) {
        let (owner, spec) = applier.unzip();
        let target = spec.and_then(|spec| spec.target_namespace.as_deref());
        let setting = Setting {
            dialect: self.dialect,
            automated: &BTreeSet::new(),
            inherited: spec.and_then(|spec| spec.compatibility),
        };
        let namespace_of = |manifest: &Manifest| namespace_of(&manifest.id, GROUP, owner, target).to_owned();
        built.findings = flux::adapt(&mut built.rendered.manifests, &setting, namespace_of);
    }

    /// A file or a kustomization by itself, with no word on what its variables and keys will be.
    pub fn unit(&self, path: &str) -> io::Result<Built> {
        Ok(self.as_unit(Built::of(self.tree, self.sandbox, &Recipe::plain(path), None, Keys::Elsewhere)?))
    }

    fn as_unit(&self, mut built: Built) -> Built {
        self.adapt(&mut built, None);
        // An Alert's Provider may be in the file beside it.
        built.findings.retain(|finding| finding.remark.field != "spec.providerRef");
        built
    }

    pub fn exists(&self, path: &str) -> bool {
        let resolved = resolve(self.tree, path).ok().flatten();
        resolved.is_some_and(|path| find(self.tree, &path).is_some() || !in_directory(self.tree, &path).is_empty())
    }

    /// Whether the resource reads `path` in this very repository, as far as can be told.
    pub fn reads_here(&self, resource: &Object, path: &str) -> bool {
        Common::read(&resource.id, &resource.spec()).source.is_some_and(|source| self.is_here(&source, path))
    }

    fn is_here(&self, source: &ObjectId, path: &str) -> bool {
        match self.urls.get(source) {
            // It is most often this repository, or a part of it, as a pipeline has packed it.
            _ if source.kind == OCI_REPOSITORY.kind && is_given(source) => {
                !path.trim_matches(['.', '/']).is_empty() && self.exists(path)
            }
            _ if source.kind != GIT_REPOSITORY.kind || path.contains("${") || self.joined.contains(source) => false,
            _ if is_given(source) => true,
            _ if self.on_side_branch.contains(source) && !self.exists(path) => false,
            Some(url) if !self.remotes.is_empty() => self.remotes.iter().any(|remote| name_of(remote) == name_of(url)),
            Some(_) if self.urls.len() == 1 && !self.exists(path) => true,
            _ => self.exists(path) && !path.trim_matches(['.', '/']).is_empty(),
        }
    }

    /// The nearest ExternalArtifact of the name that it reads, if that is made of this repository alone.
    pub fn artifact_of(&self, reader: &Object) -> Option<Object> {
        let source = Common::read(&reader.id, &reader.spec()).source?;
        let named = self.artifacts.iter().filter(|artifact| artifact.id == source);
        let nearest = named.max_by_key(|artifact| nearness(artifact.manifest.file(), reader.manifest.file()))?;
        let upstreams = Common::read(&nearest.id, &nearest.spec()).upstreams;
        let is_all_here = upstreams.iter().all(|source| self.is_here(source, ""));
        (is_all_here && !nearest.manifest.mentions("${")).then(|| nearest.clone())
    }

    /// `None` if its spec is broken, which is reported by itself, or its files are elsewhere.
    fn build(&mut self, applier: &Object) -> io::Result<Option<(Rc<Built>, KustomizationSpec)>> {
        let artifact = self.artifact_of(applier);
        let spec = spec_of::<KustomizationSpec>(&applier.manifest.value());
        let Some(spec) = spec.filter(|spec| artifact.is_some() || self.reads_here(applier, &spec.path)) else {
            return Ok(None);
        };
        let key = (applier.manifest.digest, artifact.as_ref().map(|artifact| artifact.manifest.digest));
        if !self.builds.contains_key(&key) {
            let mut built = self.build_anew(&spec, artifact.as_ref())?;
            for problem in
                built.rendered.problems.iter_mut().filter(|problem| problem.file == spec.path && problem.line.is_none())
            {
                *problem = applier.manifest.problem(format!("spec.path {}: {}", spec.path, problem.cause));
            }
            if spec.kube_config.is_none() {
                self.adapt(&mut built, Some((&applier.id, &spec)));
            }
            self.note_sources(&built.rendered, Some(&applier.id), spec.target_namespace.as_deref());
            self.builds.insert(key, Rc::new(built));
        }
        Ok(self.builds.get(&key).cloned().map(|built| (built, spec)))
    }

    fn build_anew(&self, spec: &KustomizationSpec, artifact: Option<&Object>) -> io::Result<Built> {
        let variables = spec.post_build.as_ref().and_then(|post| {
            let mut variables = Variables::new(spec.compatibility);
            variables.is_partial = !post.substitute_from.is_empty();
            post.substitute.iter().for_each(|(name, value)| variables.set(name, value, false));
            (!variables.is_empty() || post.substitute_strategy == SubstituteStrategy::Always).then_some(variables)
        });
        let (recipe, keys) = (Recipe::of(spec), if spec.decryption.is_some() { Keys::Elsewhere } else { Keys::None });
        let Some(artifact) = artifact else { return Built::of(self.tree, self.sandbox, &recipe, variables, keys) };

        let operations = spec_of::<ExternalArtifactSpec>(&artifact.manifest.value()).map(|spec| spec.copy);
        match compose(&operations.unwrap_or_default(), |_| Some(self.tree)) {
            Ok(Composition { members, origins, .. }) => {
                Ok(Built::of(&Memory::from(members), self.sandbox, &recipe, variables, keys)?.traced_to(&origins))
            }
            Err(ComposeError::Tree(error)) => Err(error),
            Err(error) => {
                let problems = vec![artifact.manifest.problem(error.to_string())];
                Ok(Built { rendered: Rendered { problems, ..Rendered::default() }, ..Built::default() })
            }
        }
    }

    fn note_sources(&mut self, rendered: &Rendered, owner: Option<&ObjectId>, target: Option<&str>) {
        let artifacts = rendered.manifests.iter().filter(|manifest| manifest.id.is(GROUP, EXTERNAL_ARTIFACT.kind));
        self.artifacts.extend(artifacts.map(|artifact| placed(artifact, owner, target)));
        let sources = rendered.manifests.iter().filter(|manifest| manifest.id.is(GROUP, GIT_REPOSITORY.kind));
        let joined = sources.clone().filter(|source| source.value()["spec"]["include"].get(0).is_some());
        self.joined.extend(joined.map(|source| placed(source, owner, target).id));
        let aside = sources
            .clone()
            .filter(|source| !["", "main", "master"].contains(&text(&source.value(), "/spec/ref/branch")));
        self.on_side_branch.extend(aside.map(|source| placed(source, owner, target).id));
        self.urls.extend(
            sources.map(|source| (placed(source, owner, target).id, text(&source.value(), "/spec/url").to_owned())),
        );
    }

    /// Adds what the Kustomizations among `rendered` apply, and what theirs do.
    fn expand(&mut self, site: &mut Site, rendered: &Rendered, done: &mut HashSet<ObjectId>) -> io::Result<()> {
        let mut ahead: Vec<_> =
            rendered.manifests.iter().filter(|one| is_applier(one)).map(|one| placed(one, None, None)).collect();
        self.follow_flux(site, rendered.manifests.iter().map(|one| placed(one, None, None)), done)?;
        while let Some(applier) = ahead.pop() {
            if !done.insert(applier.id.clone()) {
                continue;
            }
            let Some((built, spec)) = self.build(&applier)? else {
                site.foreign.push(applier);
                continue;
            };
            site.findings.add(&built.findings);
            let objects = built
                .rendered
                .manifests
                .iter()
                .map(|one| placed(one, Some(&applier.id), spec.target_namespace.as_deref()));
            ahead.extend(objects.clone().filter(|object| is_applier(&object.manifest)));
            self.follow_flux(site, objects.clone(), done)?;
            site.files_of_flux.extend(built.files.iter().filter(|_| spec.kube_config.is_some()).cloned());
            site.objects.extend(objects);
            site.problems.extend_from_slice(&built.rendered.problems);
            site.skipped.extend_from_slice(&built.rendered.skipped);
            site.warnings.extend_from_slice(&built.rendered.warnings);
            site.directories.extend(resolve(self.tree, &spec.path)?.filter(|path| !path.is_empty()));
            site.files.extend(built.files.iter().cloned());
        }
        Ok(())
    }

    /// Notes the files that the Flux Kustomizations among `objects` read, and that theirs do.
    fn follow_flux(
        &mut self,
        site: &mut Site,
        objects: impl Iterator<Item = Object>,
        done: &mut HashSet<ObjectId>,
    ) -> io::Result<()> {
        for Object { id, manifest, .. } in objects.filter(|one| one.id.is(KUSTOMIZE, KUSTOMIZATION.kind)) {
            if self.dialect == Dialect::Flux && done.insert(id.clone()) {
                let mut own = flux::translate(&manifest.value(), None).objects;
                for own in &mut own {
                    own["metadata"]["namespace"] = id.namespace.as_str().into();
                }
                let manifests = own.iter().map(|own| manifest.replaced(own, None)).collect();
                let (mut theirs, mut seen) =
                    (Site::default(), done.iter().filter(|id| !id.is_resource()).cloned().collect());
                self.expand(&mut theirs, &Rendered { manifests, ..Rendered::default() }, &mut seen)?;
                site.files.extend(theirs.files.iter().cloned());
                site.files_of_flux.extend(theirs.files.into_iter().chain(theirs.files_of_flux));
            }
        }
        Ok(())
    }

    pub fn sites(&mut self, inside: &str) -> io::Result<Vec<Site>> {
        let (mut units, mut findings_in, mut files_in) = (Vec::new(), HashMap::new(), HashMap::new());
        let paths = render::units(self.tree, inside)?;
        let (tree, sandbox) = (self.tree, self.sandbox);
        let built =
            in_parallel(&paths, |(path, _)| Built::of(tree, sandbox, &Recipe::plain(path), None, Keys::Elsewhere));
        for ((path, is_left_out), built) in paths.into_iter().zip(built) {
            let Built { rendered, findings, files } = self.as_unit(built?);
            files_in.insert(path, files);
            self.note_sources(&rendered, None, None);
            findings_in.insert(path, findings);
            units.push((path, is_left_out, rendered));
        }
        // Those that nothing else applies come first. What is left after them applies itself, or goes round in a circle.
        let (mut applied, mut covered) = (HashSet::new(), BTreeSet::new());
        for (path, _, rendered) in units.iter().filter(|(_, is_left_out, _)| !is_left_out) {
            let mut alone = Site::default();
            self.expand(&mut alone, rendered, &mut HashSet::new())?;
            applied.extend(alone.files.into_iter().filter(|file| file != path));
            covered.extend(
                alone.directories.into_iter().map(|directory| directory + "/").filter(|below| !path.starts_with(below)),
            );
        }
        // An app that is commented out of its kustomization file is no entry of its own.
        for (path, is_left_out, _) in units.iter_mut().filter(|_| self.dialect == Dialect::Flux) {
            *is_left_out |= !applied.contains(*path) && covered.iter().any(|below| path.starts_with(below));
        }
        units.sort_by_key(|(path, is_left_out, _)| (*is_left_out, applied.contains(*path)));
        let heads = units.iter().filter(|(path, _, rendered)| {
            !applied.contains(*path) && rendered.manifests.iter().any(|one| is_applier(one))
        });
        let heads: Vec<_> = heads.map(|(path, ..)| directory_of(path)).collect();

        let mut sites = BTreeMap::<&str, (Site, HashSet<ObjectId>, Vec<_>)>::new();
        for (path, is_left_out, rendered) in &units {
            if sites.values().any(|(site, ..)| site.files.contains(*path)) {
                continue;
            }
            let head = heads
                .iter()
                .filter(|head| head.is_empty() || path.starts_with(&format!("{head}/")))
                .min_by_key(|head| head.len());

            let (site, done, entries) = sites.entry(head.copied().unwrap_or(directory_of(path))).or_default();
            if *is_left_out {
                let is_manifest =
                    rendered.skipped.is_empty() && !(rendered.manifests.is_empty() && rendered.problems.is_empty());
                site.skipped.extend(is_manifest.then(|| Problem::in_file(path, "no kustomization file lists it")));
            } else {
                self.expand(site, rendered, done)?;
                entries.push((*path, rendered));
            }
        }
        let finish = |(mut site, _, entries): (Site, _, Vec<(&str, &Rendered)>)| {
            let mut entry_files = Vec::new();
            for (path, rendered) in entries.into_iter().filter(|(path, _)| !site.files.contains(*path)) {
                site.findings.add(&findings_in[path]);
                entry_files.extend(files_in[path].iter().cloned());
                site.objects.extend(rendered.manifests.iter().map(|manifest| placed(manifest, None, None)));
                site.problems.extend_from_slice(&rendered.problems);
                site.skipped.extend_from_slice(&rendered.skipped);
            }
            site.files.extend(entry_files);
            site
        };
        Ok(sites.into_values().map(finish).collect())
    }
}

impl Object {
    pub fn spec(&self) -> Value {
        self.manifest.value()["spec"].take()
    }
}
