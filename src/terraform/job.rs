//! Everything that decides what a run of tofu does.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hcl::strings_in;
use super::inputs::Given;
use super::module::Module;
use super::{Error, Place, Secrets};
use crate::api::{ObjectId, TerraformSpec};
use crate::cluster::Inputs;
use crate::plan::DigestKey;
use crate::source::git;
use crate::source::{Bundle, Tree};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Backend {
    Cluster {
        place: Place,
        labels: BTreeMap<String, String>,
    },
    /// `rival` is where the cluster would have the state, unless the spec says to disregard that.
    Module {
        rival: Option<Place>,
    },
    Custom(String),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Options {
    pub backend: Backend,
    pub workspace: String,
    pub targets: Vec<String>,
    pub destroy: bool,
    /// `spec.version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// Keyed, since they cover secrets.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Digests {
    /// What an approval is for.
    pub configuration: String,
    /// All of the module's files.
    pub files: String,
    /// Those two, and the credentials.
    pub inputs: String,
}

pub struct Job {
    pub(super) module: Module,
    pub(super) given: Given,
    pub options: Options,
    pub digests: Digests,
    /// Of what `init` acts on.
    pub(super) requirements: String,
}

/// A job as it is stored, for when its source or its inputs are gone.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    files: Bundle,
    directory: String,
    var_files: Vec<String>,
    given: Given,
    options: Options,
    digests: Digests,
}

impl Backend {
    fn choose(spec: &TerraformSpec, owner: &ObjectId, module: &Module) -> Result<Self, Error> {
        let config = spec.backend_config.clone().unwrap_or_default();
        let place = Place::of(spec, owner);
        let wants_cluster = config.in_cluster_config || config.secret_suffix.is_some();
        let refuse = |why: &str| Err(Error::Spec(format!("spec.{why}")));
        match (config.disable, config.custom_configuration.trim()) {
            (true, "") if !module.has_backend => refuse("backendConfig.disable needs a backend in the module"),
            (true, "") => Ok(Self::Module { rival: None }),
            (true, _) => refuse("backendConfig must have only one of disable and customConfiguration"),
            (false, "") if module.has_backend && !wants_cluster => {
                Ok(Self::Module { rival: Some(place).filter(Place::is_valid) })
            }
            (false, "") if !spec.backend_configs_from.is_empty() => {
                refuse("backendConfigsFrom needs a backend in the module, or backendConfig.customConfiguration")
            }
            (false, "") if !place.is_valid() => refuse(
                "workspace is part of a Secret's name, so it may have only lower-case letters, digits and dashes",
            ),
            (false, "") => Ok(Self::Cluster { place, labels: config.labels }),
            (false, custom) => Ok(Self::Custom(custom.to_owned())),
        }
    }

    pub fn place(&self) -> Option<&Place> {
        if let Self::Cluster { place, .. } = self { Some(place) } else { None }
    }
}

fn collect(tree: Arc<dyn Tree>, path: &str, var_files: &[String], given: &Given) -> Result<Module, Error> {
    let values = given.variables.values().flat_map(strings_in).chain(given.environment.values().map(String::as_str));
    Module::collect(tree, path, var_files, &values.collect::<Vec<_>>())
}

pub fn workspace_in_json(file: &str) -> String {
    format!("{file}: with the state in the cluster, only a .tf file can refer to a workspace other than default")
}

impl Job {
    /// A file that was removed from the module is in its directory too.
    pub fn inputs(&self) -> git::Inputs<'_> {
        let files = self.module.files.iter().map(|file| file.path.as_str()).filter(|path| !path.ends_with(".md"));
        let directory = Some(format!("{}/", self.module.directory)).filter(|directory| directory != "/");
        git::Inputs { files: files.collect(), directories: directory.into_iter().collect() }
    }

    /// Blocks. The files that a job would have, as far as that does not depend on a Secret or ConfigMap.
    pub fn files(spec: &TerraformSpec, tree: Arc<dyn Tree>) -> Result<Vec<String>, Error> {
        let given = json!([spec.vars, spec.values]);
        let module = Module::collect(tree, &spec.path, &spec.tf_vars_files, &Vec::from_iter(strings_in(&given)))?;
        Ok(module.files.into_iter().map(|file| file.path).collect())
    }

    /// Reads files, so it blocks.
    pub fn new(
        spec: &TerraformSpec,
        owner: &ObjectId,
        tree: Arc<dyn Tree>,
        objects: &Inputs,
        key: &DigestKey,
    ) -> Result<Self, Error> {
        let mut given = Given::resolve(spec, &owner.namespace, objects)?;
        let module = collect(tree, &spec.path, &spec.tf_vars_files, &given)?;
        // A Secret or ConfigMap has only text.
        let is_json = |name: &String| {
            module.structured_variables.contains(name)
                || module.untyped_variables.contains(name) && given.typed.contains(name)
        };
        for (_, value) in given.variables.iter_mut().filter(|(name, _)| is_json(name)) {
            if let Some(parsed) = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok()) {
                *value = parsed;
            }
        }
        module.secret_literals.iter().for_each(|text| given.secrets.add(text));
        for name in &module.sensitive_variables {
            if let Some(value) = given.variables.get(name) {
                given.secrets.add_value(value);
            }
            if let Some(text) = given.environment.get(&format!("TF_VAR_{name}")) {
                given.secrets.add(text);
            }
        }
        let backend = Backend::choose(spec, owner, &module)?;
        let options = Options {
            backend,
            workspace: spec.workspace.clone(),
            targets: spec.targets.clone(),
            destroy: spec.destroy,
            version: spec.version.clone(),
        };
        if let (Some(file), Some(_)) = (&module.json_with_workspace, options.written_workspace()) {
            return Err(Error::Module(workspace_in_json(file)));
        }

        let mut state = json!(options);
        state.pointer_mut("/backend/cluster/labels").map(Value::take);
        let Given { variables, environment, module_files, backend, credentials, .. } = &given;
        let desired = json!([module.directory, module.var_files, state, variables, environment, module_files, backend]);
        let configuration = key.digest([module.configuration_digest.as_slice(), desired.to_string().as_bytes()]);
        let files = key.digest([module.files_digest.as_slice()]);
        let inputs = key.digest([&configuration, &files, &json!(credentials).to_string()].map(|part| part.as_bytes()));
        Ok(Self::assemble(module, given, options, Digests { configuration, files, inputs }, key))
    }

    fn assemble(module: Module, given: Given, options: Options, digests: Digests, key: &DigestKey) -> Self {
        let text = json!([
            module.directory,
            module.requirements,
            options.backend,
            options.workspace,
            given.backend,
            given.credentials.cli_configuration
        ])
        .to_string();
        // tofu allows variables in a backend and in a module's source.
        let is_computed = ["var.", "local."].iter().any(|word| text.contains(word));
        let requirements =
            key.digest([text.as_str(), if is_computed { &digests.configuration } else { "" }].map(str::as_bytes));
        Self { module, given, options, digests, requirements }
    }

    /// Adds values that are secret though they stand in the spec.
    pub fn with_secrets(mut self, secrets: &[String]) -> Self {
        secrets.iter().for_each(|secret| self.given.secrets.add(secret));
        self
    }

    pub fn secrets(&self) -> &Secrets {
        &self.given.secrets
    }

    /// `earlier`, without what has turned out not to be secret.
    pub fn still_secret(&self, earlier: &Secrets) -> Secrets {
        earlier.clone().without(&self.given.public)
    }

    /// Blocks.
    pub fn snapshot(&self) -> io::Result<Snapshot> {
        Ok(Snapshot {
            files: Bundle::of(&*self.module.tree, &self.module.files)?,
            directory: self.module.directory.clone(),
            var_files: self.module.var_files.clone(),
            given: self.given.clone(),
            options: self.options.clone(),
            digests: self.digests.clone(),
        })
    }
}

impl Snapshot {
    /// Credentials expire, so those that can still be read from `objects` are taken as they are now. Blocks.
    pub fn restore(
        mut self,
        spec: &TerraformSpec,
        namespace: &str,
        objects: &Inputs,
        key: &DigestKey,
    ) -> Result<Job, Error> {
        self.given.renew(spec, namespace, objects);
        let module = collect(Arc::new(self.files), &self.directory, &self.var_files, &self.given)?;
        Ok(Job::assemble(module, self.given, self.options, self.digests, key))
    }
}

impl Options {
    /// tofu's `http` backend knows only the default workspace, so another's name is written into the configuration.
    pub(super) fn written_workspace(&self) -> Option<&str> {
        self.backend.place().map(|_| &*self.workspace).filter(|name| *name != "default")
    }
}
