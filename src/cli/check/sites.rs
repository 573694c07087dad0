//! Works out what a working copy would put into which cluster.
//!
//! What no Kustomization applies is an entry. The entries of one directory, with all that their Kustomizations apply, are a
//! site: two sites may well define the same objects.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    rc::Rc,
    sync::Arc,
};

use serde_json::Value;

use super::schema::spec_of;
use crate::{
    api::{
        KustomizationSpec, SubstituteStrategy,
        crd::{GIT_REPOSITORY, KUSTOMIZATION},
        names::{GROUP, HOME_NAMESPACE},
    },
    cluster::{sync::DesiredSet, text},
    engine::Common,
    plan::ObjectId,
    process::Workshop,
    render::{self, Keys, Manifest, Problem, Recipe, Rendered, Renderer, Variables},
    source::{
        Directory,
        paths::{find, in_directory, resolve},
    },
};

/// What `--repo` makes of the repository.
pub fn root(kind: &str) -> ObjectId {
    ObjectId::resource(kind, HOME_NAMESPACE, "root")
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
    /// Those that its Kustomizations read.
    files: HashSet<String>,
}

struct Built {
    rendered: Rendered,
    files: HashSet<String>,
}

pub struct Surveyor<'a> {
    pub tree: &'a Directory,
    pub workshop: &'a Workshop,
    /// By the digest of the Kustomization's manifest.
    builds: HashMap<[u8; 32], Rc<Built>>,
    /// The URL of each GitRepository.
    urls: BTreeMap<ObjectId, String>,
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

fn is_applier(manifest: &Manifest) -> bool {
    manifest.id.is(GROUP, KUSTOMIZATION.kind)
}

/// Without a cluster, a kind's scope is known only by its name.
fn placed(manifest: &Arc<Manifest>, owner: Option<&ObjectId>, target: Option<&str>) -> Object {
    let (id, home) = (&manifest.id, root(KUSTOMIZATION.kind));
    let is_global = id.is_namespace() || id.is_crd() || id.kind.starts_with("Cluster") || id.kind.ends_with("Class");
    let written = Some(id.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    let namespace = target.or(written).unwrap_or(DesiredSet::default_namespace(owner.unwrap_or(&home), &id.group));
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
    pub fn new(tree: &'a Directory, workshop: &'a Workshop) -> Self {
        Self { tree, workshop, builds: HashMap::new(), urls: BTreeMap::new() }
    }

    fn render(&self, recipe: &Recipe, variables: Option<Variables>, keys: Keys) -> io::Result<Built> {
        let mut renderer = Renderer::default();
        renderer.supply(variables, keys);
        let rendered = renderer.render(self.tree, recipe, self.workshop)?;
        Ok(Built { rendered, files: renderer.files().map(str::to_owned).collect() })
    }

    /// A file or a kustomization by itself, with no word on what its variables and keys will be.
    pub fn unit(&self, path: &str) -> io::Result<Rendered> {
        Ok(self.render(&Recipe::plain(path), None, Keys::Elsewhere)?.rendered)
    }

    pub fn exists(&self, path: &str) -> bool {
        let resolved = resolve(self.tree, path).ok().flatten();
        resolved.is_some_and(|path| find(self.tree, &path).is_some() || !in_directory(self.tree, &path).is_empty())
    }

    /// Whether the resource reads `path` in this very repository, as far as can be told.
    pub fn reads_here(&self, resource: &Object, path: &str) -> bool {
        let source = Common::read(&resource.id, &resource.manifest.value()["spec"]).source;
        let Some(source) = source.filter(|source| source.kind == GIT_REPOSITORY.kind && !path.contains("${")) else {
            return false;
        };
        let remotes = self.tree.remotes();
        match self.urls.get(&source) {
            _ if source == root(GIT_REPOSITORY.kind) => true,
            Some(url) if !remotes.is_empty() => remotes.iter().any(|remote| name_of(remote) == name_of(url)),
            Some(_) if self.urls.len() == 1 && !self.exists(path) => true,
            _ => self.exists(path) && !path.trim_matches(['.', '/']).is_empty(),
        }
    }

    /// `None` if its spec is broken, which is reported by itself, or its files are elsewhere.
    fn build(&mut self, applier: &Object) -> io::Result<Option<(Rc<Built>, KustomizationSpec)>> {
        let Some(spec) =
            spec_of::<KustomizationSpec>(&applier.manifest.value()).filter(|spec| self.reads_here(applier, &spec.path))
        else {
            return Ok(None);
        };
        if !self.builds.contains_key(&applier.manifest.digest) {
            let variables = spec.post_build.as_ref().and_then(|post| {
                let mut variables = Variables::default();
                variables.is_partial = !post.substitute_from.is_empty();
                post.substitute.iter().for_each(|(name, value)| variables.set(name, value, false));
                (!variables.is_empty() || post.substitute_strategy == SubstituteStrategy::Always).then_some(variables)
            });
            let mut built = self.render(
                &Recipe::of(&spec),
                variables,
                if spec.decryption.is_some() { Keys::Elsewhere } else { Keys::None },
            )?;
            for problem in
                built.rendered.problems.iter_mut().filter(|problem| problem.file == spec.path && problem.line.is_none())
            {
                *problem = applier.manifest.problem(format!("spec.path {}: {}", spec.path, problem.cause));
            }
            self.note_sources(&built.rendered, Some(&applier.id), spec.target_namespace.as_deref());
            self.builds.insert(applier.manifest.digest, Rc::new(built));
        }
        Ok(self.builds.get(&applier.manifest.digest).cloned().map(|built| (built, spec)))
    }

    fn note_sources(&mut self, rendered: &Rendered, owner: Option<&ObjectId>, target: Option<&str>) {
        let sources = rendered.manifests.iter().filter(|manifest| manifest.id.is(GROUP, GIT_REPOSITORY.kind));
        self.urls.extend(
            sources.map(|source| (placed(source, owner, target).id, text(&source.value(), "/spec/url").to_owned())),
        );
    }

    /// Adds what the Kustomizations among `rendered` apply, and what theirs do.
    fn expand(&mut self, site: &mut Site, rendered: &Rendered, done: &mut HashSet<ObjectId>) -> io::Result<()> {
        let mut ahead: Vec<_> =
            rendered.manifests.iter().filter(|one| is_applier(one)).map(|one| placed(one, None, None)).collect();
        while let Some(applier) = ahead.pop() {
            let Some((built, spec)) =
                done.insert(applier.id.clone()).then(|| self.build(&applier)).transpose()?.flatten()
            else {
                continue;
            };
            let objects = built
                .rendered
                .manifests
                .iter()
                .map(|one| placed(one, Some(&applier.id), spec.target_namespace.as_deref()));
            ahead.extend(objects.clone().filter(|object| is_applier(&object.manifest)));
            site.objects.extend(objects);
            site.problems.extend_from_slice(&built.rendered.problems);
            site.skipped.extend_from_slice(&built.rendered.skipped);
            site.files.extend(built.files.iter().cloned());
        }
        Ok(())
    }

    pub fn sites(&mut self, inside: &str) -> io::Result<Vec<Site>> {
        let mut units = Vec::new();
        for (path, is_left_out) in render::units(self.tree, inside)? {
            let rendered = self.unit(path)?;
            self.note_sources(&rendered, None, None);
            units.push((path, is_left_out, rendered));
        }
        // Those that nothing else applies come first. What is left after them applies itself, or goes round in a circle.
        let mut applied = HashSet::new();
        for (path, _, rendered) in units.iter().filter(|(_, is_left_out, _)| !is_left_out) {
            let mut alone = Site::default();
            self.expand(&mut alone, rendered, &mut HashSet::new())?;
            applied.extend(alone.files.into_iter().filter(|file| file != path));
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
            for (_, rendered) in entries.into_iter().filter(|(path, _)| !site.files.contains(*path)) {
                site.objects.extend(rendered.manifests.iter().map(|manifest| placed(manifest, None, None)));
                site.problems.extend_from_slice(&rendered.problems);
                site.skipped.extend_from_slice(&rendered.skipped);
            }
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
