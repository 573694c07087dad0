//! From what Helm printed to objects and hooks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Render;
use super::documents::Documents;
use crate::api::names::annotation;
use crate::api::{CommonMetadata, CrdPolicy, HelmReleaseSpec, ObjectId, PostRenderer, Release, peers};
use crate::process::Sandbox;
use crate::render::kustomize::{self, Overlay};
use crate::render::manifest::{self, Filling};
use crate::render::yaml::{Document, Reader};
use crate::render::{Manifest, RenderError, Rendered, secrets};

/// All of a spec that bears on the objects and not on what Helm prints.
#[derive(Clone)]
pub struct Shaping {
    pub release: Release,
    post_renderers: Vec<PostRenderer>,
    metadata: CommonMetadata,
    /// For an install, and for an upgrade.
    crds: [CrdPolicy; 2],
    creates_namespace: bool,
    runs_tests: bool,
    is_like_flux: bool,
    deadline: Duration,
}

#[derive(Default)]
pub struct Objects {
    pub rendered: Rendered,
    pub hooks: Vec<Arc<Manifest>>,
}

impl Objects {
    /// Several charts below one may bring the same.
    fn add_once(&mut self, manifest: Arc<Manifest>) {
        let is_same = |other: &Arc<Manifest>| other.id.in_namespace("") == manifest.id.in_namespace("");
        if !self.rendered.manifests.iter().any(is_same) {
            self.rendered.manifests.push(manifest);
        }
    }
}

type Templates<'a> = Box<dyn Iterator<Item = (Arc<str>, Value)> + 'a>;

fn is_test(object: &Value) -> bool {
    let events = object["metadata"]["annotations"][annotation::HELM_HOOK].as_str();
    events.is_some_and(|events| events.split(',').all(|event| event.trim().starts_with("test")))
}

/// Other releases may need it too, so it is applied only `when` that says, and never deleted.
fn share(object: &mut Value, when: &str) {
    let annotations = &mut object["metadata"]["annotations"];
    (annotations[annotation::SSA], annotations[annotation::PRUNE]) = (when.into(), "disabled".into());
}

impl Shaping {
    pub fn of(owner: &ObjectId, spec: &HelmReleaseSpec) -> Self {
        Self {
            release: Release::of(owner, spec),
            post_renderers: spec.post_renderers.clone(),
            metadata: spec.common_metadata.clone().unwrap_or_default(),
            crds: [
                spec.install.action.crds.unwrap_or(CrdPolicy::Create),
                spec.upgrade.action.crds.unwrap_or(if spec.is_like_flux() {
                    CrdPolicy::Create
                } else {
                    CrdPolicy::Skip
                }),
            ],
            creates_namespace: spec.install.create_namespace,
            runs_tests: spec.runs_tests(),
            is_like_flux: spec.is_like_flux(),
            deadline: spec.timeout.into(),
        }
    }

    /// Whether `crds/` is installed along with such a render.
    pub fn installs_crds(&self, is_upgrade: bool) -> bool {
        self.crds[usize::from(is_upgrade)] != CrdPolicy::Skip
    }

    /// Blocks.
    pub fn objects(&self, render: &Render, sandbox: &Sandbox) -> Result<Objects, RenderError> {
        // Flux passes every chart through kustomize.
        let documents = match self.is_like_flux {
            true => Documents::parse(render.text.as_str(), Reader::Kustomize)?,
            false => render.text.documents()?,
        };
        let (mut templates, mut definitions) = (Rendered::default(), Rendered::default());
        let filling = Filling { variables: None, secrets: &render.secrets };
        let (mut sums, mut has_secrets) = (Vec::new(), !render.secrets.is_empty());
        for (file, object) in self.templates(&documents, render, sandbox)? {
            has_secrets |= object["kind"] == "Secret";
            checksums(&object, &mut sums);
            manifest::collect(&file, Document::at(0, object), filling, &mut templates);
        }
        if !has_secrets {
            sums.clear();
        }
        if self.installs_crds(render.is_upgrade) {
            for (file, object) in documents.in_crds() {
                manifest::collect(&file, Document::at(0, object), filling, &mut definitions);
            }
        }

        let manifests = std::mem::take(&mut templates.manifests);
        let mut all = Objects { rendered: templates, hooks: Vec::new() };
        all.rendered.problems.extend(definitions.problems);
        // They may quote a key.
        let secrets = [render.secrets.as_slice(), &sums].concat();
        for problem in &mut all.rendered.problems {
            problem.cause = secrets::scrubbed(&problem.cause, &secrets);
        }
        for manifest in manifests {
            self.add_template(&mut all, &manifest.with_secrets(&sums));
        }
        for definition in definitions.manifests {
            all.add_once(self.marked_definition(&definition.with_secrets(&sums), render.is_upgrade));
        }
        if self.creates_namespace {
            all.add_once(self.namespace());
        }
        Ok(all)
    }

    fn add_template(&self, all: &mut Objects, manifest: &Manifest) {
        let mut is_hook = false;
        let manifest = manifest.edited(|object| {
            is_hook = object["metadata"]["annotations"][annotation::HELM_HOOK].is_string();
            manifest::add_metadata(object, &self.metadata);
            self.stamp(object, is_hook);
        });
        if is_hook { &mut all.hooks } else { &mut all.rendered.manifests }.push(manifest);
    }

    fn marked_definition(&self, definition: &Manifest, is_upgrade: bool) -> Arc<Manifest> {
        definition.edited(|object| match self.crds[usize::from(is_upgrade)] {
            // Under Flux both keep it up to date, and several releases may.
            _ if self.is_like_flux => share(object, "IfUnclaimed"),
            CrdPolicy::Create => share(object, "IfNotPresent"),
            _ => object["metadata"]["annotations"][annotation::PRUNE] = "disabled".into(),
        })
    }

    fn namespace(&self) -> Arc<Manifest> {
        let mut object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.release.namespace}});
        share(&mut object, "IfNotPresent");
        Manifest::new(&object, Vec::new(), "spec.install.createNamespace".into(), 0).into()
    }

    /// Only a post-renderer needs them all at once.
    fn templates<'a>(
        &'a self,
        documents: &'a Documents,
        render: &'a Render,
        sandbox: &Sandbox,
    ) -> Result<Templates<'a>, RenderError> {
        let wanted = documents.in_templates().filter(|(_, object)| self.runs_tests || !is_test(object));
        let mut templates: Templates = Box::new(wanted.enumerate().map(|(index, (file, mut object))| {
            self.generate_name(&mut object, &format!("{file} {index}"), render.revision);
            (file, object)
        }));
        for renderer in &self.post_renderers {
            let overlay = Overlay::of_changes(&renderer.kustomize);
            let changed = kustomize::transform(sandbox, self.deadline, templates.collect(), &overlay, &render.secrets)?;
            templates = Box::new(changed.into_iter());
        }
        Ok(templates)
    }

    /// Blocks. Whether the post-renderers would leave these objects as they are.
    pub fn is_baked_into(&self, render: &Render, sandbox: &Sandbox) -> bool {
        let digests = |shaping: &Self| {
            let manifests = shaping.objects(render, sandbox).ok()?.rendered.manifests;
            Some(BTreeSet::from_iter(manifests.iter().map(|manifest| manifest.digest)))
        };
        self.post_renderers.is_empty() || digests(self) == digests(&Self { post_renderers: Vec::new(), ..self.clone() })
    }

    /// A plan needs the name beforehand. A hook gets a new one for each release, as it does under Helm.
    fn generate_name(&self, object: &mut Value, place: &str, revision: u64) {
        let metadata = &object["metadata"];
        let Some(prefix) = metadata["generateName"].as_str().filter(|_| metadata["name"].is_null()) else { return };
        let occasion = metadata["annotations"][annotation::HELM_HOOK].is_string().then_some((revision, place));
        let hash = Sha256::digest(json!([self.release.name, occasion]).to_string());
        let name = format!("{}{}", &prefix[..prefix.floor_char_boundary(58)], &hex::encode(hash)[..5]);
        object["metadata"]["name"] = name.into();
    }

    /// Marked as Helm marks them, so that neither taking them over nor handing them back is a change.
    fn stamp(&self, object: &mut Value, is_hook: bool) {
        let (Release { name, namespace }, metadata) = (&self.release, &mut object["metadata"]);
        if metadata["namespace"].as_str().is_none_or(str::is_empty) {
            metadata["namespace"] = namespace.as_str().into();
        }
        // A release that is adopted from Flux has these in its record.
        if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
            peers::HELM_RELEASE.owner_labels().iter().for_each(|label| drop(labels.remove(label)));
        }
        if !is_hook {
            metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            metadata["annotations"][annotation::HELM_RELEASE_NAME] = name.as_str().into();
            metadata["annotations"]["meta.helm.sh/release-namespace"] = namespace.as_str().into();
        }
    }
}

/// Charts put the hash of a Secret on their Pods to have them restarted. It would let a reader of the plan guess the Secret.
fn checksums(workload: &Value, into: &mut Vec<String>) {
    let mut values = Vec::new();
    for holder in ["", "/spec/template", "/spec/jobTemplate", "/spec/jobTemplate/spec/template"] {
        if let Some(annotations) = workload.pointer(&format!("{holder}/metadata/annotations")) {
            secrets::leaves(annotations, &mut values);
        }
    }
    into.extend(
        values.into_iter().filter(|text| text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())),
    );
}
