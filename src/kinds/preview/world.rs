//! The resources, their inputs and their sources' files, as a change would leave them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::draft::Kind;
use super::estate::{Estate, Files, Proposal, changed_paths};
use crate::api::crd::{EXTERNAL_ARTIFACT, GIT_REPOSITORY, HELM_REPOSITORY, OCI_REPOSITORY, kind_info};
use crate::api::{Allowance, ExternalArtifactSpec, InputKind, Login, ObjectId, TerraformSpec};
use crate::cloud::Identities;
use crate::cluster::Inputs;
use crate::engine::Resource;
use crate::kinds::oci_repository::pull_files;
use crate::kinds::registry_access::SecretReader;
use crate::kinds::subject::{Material, Subject, Unplanned};
use crate::process::blocking;
use crate::render::{Manifest, compose};
use crate::source::{Memory, Tree};

/// Of parents above a resource, and of sources that are made of sources.
const DEEPEST: usize = 32;
/// The fields of a GitRepository that say which files it holds.
const GIT_CONTENT: [&str; 6] = ["url", "ref", "ignore", "sparseCheckout", "include", "recurseSubmodules"];
/// The fields of a source that say which credentials go where.
const LOGIN: [&str; 3] = ["secretRef", "certSecretRef", "proxySecretRef"];
const LOGIN_USE: [&str; 5] = ["url", "insecure", "passCredentials", "provider", "serviceAccountName"];

/// A resource that the change adds or edits.
pub struct Proposed {
    pub resource: Arc<Resource>,
    pub parent: ObjectId,
    /// The live resource whose rights it is planned with: itself, or for a new one its nearest ancestor.
    pub lender: Arc<Resource>,
}

pub struct World<'a> {
    pub estate: &'a dyn Estate,
    proposal: &'a Proposal,
    pub live: HashMap<ObjectId, Arc<Resource>>,
    pub proposed: HashMap<ObjectId, Proposed>,
    /// The ConfigMaps and Secrets that the change adds or edits.
    pub inputs: HashMap<ObjectId, Arc<Manifest>>,
    /// What has been found out about sources.
    files: HashMap<ObjectId, Result<Files, Unplanned>>,
}

fn input_id(namespace: &str, (kind, name): &(InputKind, String)) -> ObjectId {
    ObjectId::new("", if *kind == InputKind::Secret { "Secret" } else { "ConfigMap" }, namespace, name)
}

/// With its defaults filled in.
fn fields(resource: &Resource, names: &[&str]) -> Vec<Value> {
    let spec = resource.spec().ok().and_then(|spec| kind_info(&resource.id.kind)?.filled_in(&spec)).unwrap_or_default();
    names.iter().map(|name| spec[name].clone()).collect()
}

impl<'a> World<'a> {
    pub fn new(estate: &'a dyn Estate, proposal: &'a Proposal) -> Self {
        let live = estate.resources().into_iter().map(|resource| (resource.id.clone(), resource)).collect();
        Self { estate, proposal, live, proposed: HashMap::new(), inputs: HashMap::new(), files: HashMap::new() }
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Arc<Resource>> {
        self.proposed.get(id).map(|proposed| &proposed.resource).or(self.live.get(id))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let unchanged = self.live.values().filter(|live| !self.proposed.contains_key(&live.id));
        unchanged.chain(self.proposed.values().map(|proposed| &proposed.resource))
    }

    pub fn propose(&mut self, proposed: Proposed) {
        self.files.clear();
        self.proposed.insert(proposed.resource.id.clone(), proposed);
    }

    /// How many ancestors it has.
    pub fn depth(&self, id: &ObjectId) -> usize {
        let parent = |id: &ObjectId| {
            let parent =
                self.proposed.get(id).map(|one| one.parent.clone()).or_else(|| self.live.get(id)?.parent.clone());
            parent.filter(|parent| parent != id)
        };
        std::iter::successors(parent(id), parent).take(DEEPEST).count()
    }

    /// A source, and those that it is made of.
    pub fn lineage(&self, source: &ObjectId) -> BTreeSet<ObjectId> {
        let (mut ahead, mut all) = (vec![source.clone()], BTreeSet::new());
        while let Some(id) = ahead.pop() {
            if all.insert(id.clone()) {
                ahead.extend(self.get(&id).iter().flat_map(|source| source.common.upstreams.clone()));
            }
        }
        all
    }

    /// Whether a live resource or one of its ancestors is made from the files that change.
    pub fn is_in_tree(&self, live: &Arc<Resource>) -> bool {
        let line = std::iter::successors(Some(live), |one| self.live.get(one.parent.as_ref()?)).take(DEEPEST);
        let mut sources = line.filter_map(|one| one.common.source.as_ref()).flat_map(|source| self.lineage(source));
        self.proposal.contains_key(&live.id) || sources.any(|source| self.proposal.contains_key(&source))
    }

    /// Whether the change has this source hold other files, by an edit to its spec.
    pub fn is_repointed(&self, id: &ObjectId) -> bool {
        let Some(Proposed { resource: new, .. }) = self.proposed.get(id) else { return false };
        let Some(old) = self.live.get(id) else { return true };
        if id.kind == GIT_REPOSITORY.kind {
            return fields(old, &GIT_CONTENT) != fields(new, &GIT_CONTENT);
        }
        let essence = |one: &Resource| kind_info(&id.kind)?.essence(&one.spec().ok()?);
        essence(old) != essence(new)
    }

    /// The resources that read this ConfigMap or Secret.
    pub fn readers_of(&self, input: &ObjectId) -> Vec<Arc<Resource>> {
        let reads_it = |one: &&Arc<Resource>| {
            let references = Kind::of(one).and_then(|kind| kind.references(one, true).ok()).unwrap_or_default();
            references.iter().any(|reference| input_id(&one.id.namespace, reference) == *input)
        };
        self.all().filter(|one| one.id.namespace == input.namespace).filter(reads_it).cloned().collect()
    }

    /// The Secret that a module writes its outputs to.
    pub fn outputs_of(resource: &Resource) -> Option<ObjectId> {
        let spec: TerraformSpec =
            Kind::of(resource).filter(|kind| *kind == Kind::Module).and_then(|_| resource.spec().ok())?;
        Some(ObjectId::new("", "Secret", &resource.id.namespace, &spec.write_outputs_to_secret?.name))
    }

    pub fn lender(&self, id: &ObjectId) -> Option<&Arc<Resource>> {
        self.proposed.get(id).map(|proposed| &proposed.lender).or(self.live.get(id))
    }

    pub async fn subject(&self, resource: Arc<Resource>) -> Result<Subject, Unplanned> {
        let (live, lender) = (self.live.get(&resource.id).cloned(), self.lender(&resource.id).unwrap_or(&resource));
        if resource.common.kube_config != live.as_ref().and_then(|live| live.common.kube_config.clone()) {
            return Err(Unplanned::skipped("it names a kubeConfig that the live resource does not have"));
        }
        if live.as_ref().is_some_and(|live| !self.is_in_tree(live)) {
            return Err(Unplanned::skipped("it is not applied from this repository"));
        }
        Ok(Subject { access: self.estate.access(lender).await?, resource, live })
    }

    pub async fn material(&mut self, kind: Kind, subject: &Subject) -> Result<Material, Unplanned> {
        let resource = &subject.resource;
        if kind == Kind::Set && resource.common.source.is_none() {
            // It is made of nothing but its own spec.
            let (tree, source_identities) =
                (Arc::new(Memory::from(BTreeMap::new())), subject.access.identities.clone());
            let (source, revision, inputs) = (resource.clone(), String::new(), Inputs::default());
            return Ok(Material { source, source_identities, tree, revision, inputs });
        }
        let id = resource.common.source.as_ref().ok_or_else(|| Unplanned::failed("spec.sourceRef is missing"))?;
        let source = self.admitting(id, &resource.id).await?;
        let Files { tree, revision, .. } = self.files(id, 0).await?;
        let is_published = id.kind == HELM_REPOSITORY.kind;
        let source_identities =
            if is_published { self.identities_of(&source).await? } else { subject.access.identities.clone() };
        Ok(Material { source, source_identities, tree, revision, inputs: self.read_inputs(kind, subject).await? })
    }

    async fn admitting(&self, id: &ObjectId, reader: &ObjectId) -> Result<Arc<Resource>, Unplanned> {
        let source = self.get(id).ok_or_else(|| Unplanned::skipped(format!("{id} does not exist")))?;
        if self.estate.admits(self.live.get(id).unwrap_or(source), &reader.namespace).await {
            Ok(source.clone())
        } else {
            Err(Unplanned::skipped(format!("{id} does not admit namespace {}", reader.namespace)))
        }
    }

    async fn read_inputs(&self, kind: Kind, Subject { resource, live, access }: &Subject) -> Result<Inputs, Unplanned> {
        let (namespace, decrypts) = (&resource.id.namespace, access.allows(Allowance::Sops));
        let wanted = kind.references(resource, decrypts)?.into_iter();
        let (new, old): (BTreeSet<_>, BTreeSet<_>) =
            wanted.partition(|one| self.inputs.contains_key(&input_id(namespace, one)));
        // The keys of SOPS are not for a change to read as values.
        let own = |with_keys| live.as_ref().and_then(|live| kind.references(live, with_keys).ok()).unwrap_or_default();
        let [own_values, own_all] = [false, true].map(own);
        let values = kind.references(resource, false)?;
        let is_own =
            |one: &&(InputKind, String)| own_values.contains(one) || own_all.contains(one) && !values.contains(one);
        if let Some((_, name)) = old.iter().filter(|(kind, _)| *kind == InputKind::Secret).find(|one| !is_own(one)) {
            let secret = ObjectId::new("", "Secret", namespace, name);
            self.check_outputs(&secret, &Inputs::default())?;
            access.require(Allowance::Secrets, &format!("read {secret}, which the live resource does not"))?;
        }
        let mut inputs = Inputs::read(&access.home.client, namespace, old.clone()).await?;
        old.iter().try_for_each(|one| self.check_outputs(&input_id(namespace, one), &inputs))?;
        for one in new {
            let object = self.inputs.get(&input_id(namespace, &one)).map(|manifest| manifest.value());
            inputs.insert(one.0, one.1, &object.unwrap_or_default());
        }
        Ok(inputs)
    }

    /// Fails if a module has yet to write this input.
    fn check_outputs(&self, input: &ObjectId, found: &Inputs) -> Result<(), Unplanned> {
        if !input.is_secret() || found.keys(InputKind::Secret, &input.name, false).is_ok() {
            return Ok(());
        }
        let is_writer = |one: &&Arc<Resource>| {
            one.status.available_outputs.is_empty() && Self::outputs_of(one).as_ref() == Some(input)
        };
        match self.all().find(is_writer) {
            Some(module) => {
                Err(Unplanned::skipped(format!("it needs the outputs of {}, which are not known yet", module.id)))
            }
            None => Ok(()),
        }
    }

    /// For reading a source's credentials. A change may not send those to another address, nor a secret as part of one.
    async fn identities_of(&self, source: &Arc<Resource>) -> Result<Identities, Unplanned> {
        let login = |one: &Resource| [fields(one, &LOGIN), fields(one, &LOGIN_USE)];
        let access = self.estate.access(self.lender(&source.id).unwrap_or(source)).await?;
        let is_as_live = self.live.get(&source.id).is_some_and(|live| login(live) == login(source));
        if is_as_live {
            return Ok(access.identities);
        }
        if source.spec::<Login>()?.cloud().is_some() {
            return Err(Unplanned::skipped(format!("{} would use a cloud identity in a new way", source.id)));
        }
        let parent = self.proposed.get(&source.id).and_then(|proposed| self.lender(&proposed.parent));
        let access = self.estate.access(parent.unwrap_or(source)).await?;
        let url = fields(source, &["url"]);
        if !self.live.values().any(|live| live.id.kind == source.id.kind && fields(live, &["url"]) == url) {
            access.require(Allowance::Sources, &format!("fetch from the new address of {}", source.id))?;
        }
        if !fields(source, &LOGIN).iter().all(Value::is_null) {
            access.require(Allowance::Secrets, &format!("use credentials that {} does not have yet", source.id))?;
        }
        Ok(access.identities)
    }

    pub async fn files(&mut self, id: &ObjectId, depth: usize) -> Result<Files, Unplanned> {
        if let Some(known) = self.proposal.get(id).cloned().map(Ok).or_else(|| self.files.get(id).cloned()) {
            return known;
        }
        let files = Box::pin(self.find_files(id, depth)).await;
        self.files.insert(id.clone(), files.clone());
        files
    }

    async fn find_files(&mut self, id: &ObjectId, depth: usize) -> Result<Files, Unplanned> {
        let source = self.get(id).filter(|_| depth < DEEPEST).cloned();
        let source = source.ok_or_else(|| Unplanned::skipped(format!("{id} does not exist")))?;
        let revision = source.status.artifact.as_ref().map(|artifact| artifact.revision.clone()).unwrap_or_default();
        if id.kind == HELM_REPOSITORY.kind {
            return Ok(Files { tree: Arc::new(Memory::from(BTreeMap::new())), revision, changed: None });
        }
        let at_hand = self.estate.artifact(&source).await;
        let has_changed = self.lineage(id).iter().any(|one| self.proposal.contains_key(one) || self.is_repointed(one));
        if let Some(tree) = at_hand.clone().filter(|_| !has_changed) {
            return Ok(Files { tree, revision, changed: Some(Arc::default()) });
        }
        let (revision, tree) = if id.kind == OCI_REPOSITORY.kind {
            let sandbox = self.estate.access(self.lender(id).unwrap_or(&source)).await?.sandbox;
            let identities = self.identities_of(&source).await?;
            let reader = SecretReader { identities: &identities, cx: None, namespace: &id.namespace };
            let (revision, members) = pull_files(&reader, &sandbox, &source.spec()?).await?;
            (revision, blocking(move || Memory::from(members)).await)
        } else if id.kind == EXTERNAL_ARTIFACT.kind {
            (revision, self.composed(&source, depth).await?)
        } else {
            return Err(Unplanned::skipped(format!(
                "it needs the files of {id}, which is another repository or revision"
            )));
        };
        let changed = at_hand.map(|old| Arc::new(changed_paths(&*old, &tree)));
        Ok(Files { tree: Arc::new(tree), revision, changed })
    }

    async fn composed(&mut self, source: &Resource, depth: usize) -> Result<Memory, Unplanned> {
        let (spec, mut trees) = (source.spec::<ExternalArtifactSpec>()?, HashMap::new());
        for (aliased, id) in spec.sources.iter().zip(&source.common.upstreams) {
            self.admitting(id, &source.id).await?;
            trees.insert(aliased.alias.clone(), self.files(id, depth + 1).await?.tree);
        }
        let composed = blocking(move || {
            compose(&spec.copy, |alias| trees.get(alias).map(|tree| &**tree as &dyn Tree))
                .map(|all| Memory::from(all.members))
        });
        composed.await.map_err(|error| Unplanned::failed(format!("{}: {error}", source.id)))
    }
}
