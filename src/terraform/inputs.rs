//! From the spec and the objects that it names to the values, environment and files that tofu is given.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::outputs::TYPE_SUFFIX;
use super::{Error, Secrets, template};
use crate::api::{EnvFrom, EnvVar, FileLocation, InputKind, KeyRef, OptionalRef, TerraformSpec, ValueFrom};
use crate::cluster::Inputs;

/// moorline sets these, or they would change what is run or print secrets.
const RESERVED: [&str; 7] = [
    "HOME",
    "TMPDIR",
    "TF_CLI_CONFIG_FILE",
    "TF_DATA_DIR",
    "TF_PLUGIN_CACHE_DIR",
    "TF_REATTACH_PROVIDERS",
    "TF_WORKSPACE",
];
const RESERVED_PREFIXES: [&str; 2] = ["TF_CLI_ARGS", "TF_LOG"];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Given {
    pub variables: Map<String, Value>,
    pub environment: BTreeMap<String, String>,
    /// By path below the module's directory, in base64.
    pub module_files: BTreeMap<String, String>,
    pub backend: BTreeMap<String, String>,
    pub credentials: Credentials,
    pub secrets: Secrets,
    /// Values from Secrets that say that they need no mask. Format 1 has none.
    #[serde(default)]
    pub public: Secrets,
    /// The variables whose text is another module's output that is no string.
    #[serde(skip)]
    pub typed: BTreeSet<String>,
}

/// What may be rotated without changing what is desired.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// The variables that come from Secrets, other than `TF_VAR_*`.
    pub environment: BTreeMap<String, String>,
    /// By path below `$HOME`, in base64.
    pub home_files: BTreeMap<String, String>,
    pub cli_configuration: Option<String>,
}

pub fn is_reserved(variable: &str) -> bool {
    RESERVED.contains(&variable) || RESERVED_PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
}

fn environments(spec: &TerraformSpec) -> impl Iterator<Item = (&[EnvFrom], &[EnvVar])> {
    let template = spec.runner_pod_template.iter().map(|template| (&*template.spec.env_from, &*template.spec.env));
    template.chain([(&*spec.env_from, &*spec.env)])
}

fn keys_in(from: &ValueFrom) -> impl Iterator<Item = (InputKind, &KeyRef)> {
    either(&from.secret_key_ref, &from.config_map_key_ref)
}

fn objects_in(from: &EnvFrom) -> impl Iterator<Item = (InputKind, &OptionalRef)> {
    either(&from.secret_ref, &from.config_map_ref)
}

fn either<'a, T>(secret: &'a Option<T>, config_map: &'a Option<T>) -> impl Iterator<Item = (InputKind, &'a T)> {
    let secret = secret.iter().map(|to| (InputKind::Secret, to));
    secret.chain(config_map.iter().map(|to| (InputKind::ConfigMap, to)))
}

/// The objects that the spec names.
pub fn references(spec: &TerraformSpec) -> BTreeSet<(InputKind, String)> {
    let env = environments(spec).flat_map(|(_, env)| env).map(|variable| &variable.value_from);
    let keys = spec.vars.iter().map(|variable| &variable.value_from).chain(env).flatten().flat_map(keys_in);
    let env_from = environments(spec).flat_map(|(from, _)| from).flat_map(objects_in);
    let secrets = (spec.read_inputs_from_secrets.iter().map(|input| &input.name))
        .chain(spec.file_mappings.iter().map(|mapping| &mapping.secret_ref.name))
        .chain(spec.cli_config_secret_ref.iter().map(|secret| &secret.name));
    (keys.map(|(kind, key)| (kind, &key.name)))
        .chain(env_from.map(|(kind, object)| (kind, &object.name)))
        .chain(spec.vars_from.iter().map(|from| (from.kind, &from.name)))
        .chain(spec.backend_configs_from.iter().map(|from| (from.kind, &from.name)))
        .chain(secrets.map(|name| (InputKind::Secret, name)))
        .map(|(kind, name)| (kind, name.clone()))
        .collect()
}

/// Notes each value that it hands out of a Secret.
struct Reader<'a> {
    objects: &'a Inputs,
    secrets: Secrets,
    public: Secrets,
    /// Anything may be missing.
    is_lenient: bool,
}

impl<'a> Reader<'a> {
    fn new(objects: &'a Inputs, is_lenient: bool) -> Self {
        Self { objects, secrets: Secrets::default(), public: Secrets::default(), is_lenient }
    }

    fn has_type(&self, kind: InputKind, name: &str, key: &str) -> bool {
        self.objects.key(kind, name, &format!("{key}{TYPE_SUFFIX}"), true).is_ok_and(|found| found.is_some())
    }

    fn bytes(&mut self, kind: InputKind, name: &str, key: &str, optional: bool) -> Result<Option<&'a [u8]>, Error> {
        let bytes = self.objects.key(kind, name, key, optional || self.is_lenient)?;
        if let Some(bytes) = bytes.filter(|_| kind == InputKind::Secret && !key.ends_with(TYPE_SUFFIX)) {
            let values = if self.objects.is_secret(kind, name, key) { &mut self.secrets } else { &mut self.public };
            values.add(&str::from_utf8(bytes).map_or_else(|_| BASE64_STANDARD.encode(bytes), str::to_owned));
        }
        Ok(bytes)
    }

    fn text(&mut self, kind: InputKind, name: &str, key: &str, optional: bool) -> Result<Option<String>, Error> {
        let id = self.objects.id(kind, name);
        let not_text =
            |_| Error::Spec(format!("key {key:?} of {id} is not UTF-8 text; spec.fileMappings takes any bytes"));
        self.bytes(kind, name, key, optional)?
            .map(|bytes| String::from_utf8(bytes.to_vec()).map_err(not_text))
            .transpose()
    }

    /// The `wanted` keys, which `key:name` renames; with none wanted, all.
    fn entries(
        &mut self,
        kind: InputKind,
        name: &str,
        wanted: &[String],
        optional: bool,
    ) -> Result<Vec<(String, String)>, Error> {
        let all = self
            .objects
            .keys(kind, name, optional || self.is_lenient)?
            .keys()
            .filter(|key| wanted.is_empty() && !key.ends_with(TYPE_SUFFIX));
        let mut entries = Vec::new();
        for key in wanted.iter().chain(all) {
            let (key, alias) = key.split_once(':').unwrap_or((key, key));
            entries.extend(self.text(kind, name, key, optional)?.map(|text| (alias.to_owned(), text)));
        }
        Ok(entries)
    }

    fn value_from(
        &mut self,
        place: &str,
        from: &ValueFrom,
        has_value: bool,
    ) -> Result<Option<(InputKind, String)>, Error> {
        let [(kind, key)] = keys_in(from).filter(|_| !has_value).collect::<Vec<_>>()[..] else {
            return Err(Error::Spec(format!(
                "{place} must have only one of value, valueFrom.secretKeyRef and valueFrom.configMapKeyRef"
            )));
        };
        Ok(self.text(kind, &key.name, &key.key, key.optional)?.map(|text| (kind, text)))
    }
}

impl Given {
    pub fn resolve(spec: &TerraformSpec, namespace: &str, objects: &Inputs) -> Result<Self, Error> {
        let (mut given, mut reader) = (Self::default(), Reader::new(objects, false));
        given.read_variables(spec, &mut reader)?;
        reader.secrets.add_json_leaves();
        reader.public.add_json_leaves();
        given.read_environment(spec, &mut reader)?;
        given.read_files(spec, namespace, &mut reader)?;
        for from in &spec.backend_configs_from {
            given.backend.extend(reader.entries(from.kind, &from.name, &from.keys, from.optional)?);
        }
        Ok(Self { secrets: reader.secrets, public: reader.public, ..given })
    }

    /// Takes the present value of each credential that it has.
    pub fn renew(&mut self, spec: &TerraformSpec, namespace: &str, objects: &Inputs) {
        let (mut newer, mut reader) = (Self::default(), Reader::new(objects, true));
        // What cannot be read stays as it was stored.
        let _ = (newer.read_environment(spec, &mut reader), newer.read_files(spec, namespace, &mut reader));
        let (old, mut new) = (&mut self.credentials, newer.credentials);
        for (old, new) in [(&mut old.environment, &mut new.environment), (&mut old.home_files, &mut new.home_files)] {
            new.retain(|name, _| old.contains_key(name));
            old.append(new);
        }
        old.cli_configuration = new.cli_configuration.or(old.cli_configuration.take());
        self.secrets.absorb(&reader.secrets);
    }

    fn read_variables(&mut self, spec: &TerraformSpec, reader: &mut Reader) -> Result<(), Error> {
        if let Some(values) = &spec.values {
            let mut scope = Map::new();
            for input in &spec.read_inputs_from_secrets {
                let keys = reader.objects.keys(InputKind::Secret, &input.name, false)?;
                let typed = |(key, text): (String, String)| {
                    let parsed =
                        keys.get(&format!("{key}{TYPE_SUFFIX}")).and_then(|_| serde_json::from_str(&text).ok());
                    (key, parsed.unwrap_or(Value::String(text)))
                };
                let entries = reader.entries(InputKind::Secret, &input.name, &[], false)?;
                scope.insert(input.alias.clone(), entries.into_iter().map(typed).collect());
            }
            let filled =
                template::fill(values, &scope.into()).map_err(|why| Error::Spec(format!("spec.values: {why}")))?;
            self.variables.insert("values".into(), filled);
        }
        for (index, variable) in spec.vars.iter().enumerate() {
            let value = match &variable.value_from {
                Some(from) => reader
                    .value_from(&format!("spec.vars[{index}]"), from, variable.value.is_some())?
                    .map(|(_, text)| text.into()),
                None => Some(variable.value.clone().unwrap_or_default()),
            };
            let mut keys = variable.value_from.iter().flat_map(keys_in);
            if keys.any(|(kind, key)| reader.has_type(kind, &key.name, &key.key)) {
                self.typed.insert(variable.name.clone());
            }
            self.variables.extend(value.map(|value| (variable.name.clone(), value)));
        }
        for from in &spec.vars_from {
            let entries = reader.entries(from.kind, &from.name, &from.vars_keys, from.optional)?;
            for (name, text) in entries {
                let mut renames = from.vars_keys.iter().filter_map(|entry| entry.split_once(':'));
                let key = renames.find(|(_, alias)| *alias == name).map_or(&*name, |(key, _)| key);
                if reader.has_type(from.kind, &from.name, key) {
                    self.typed.insert(name.clone());
                } else {
                    self.typed.remove(&name);
                }
                self.variables.insert(name, text.into());
            }
        }
        Ok(())
    }

    fn read_environment(&mut self, spec: &TerraformSpec, reader: &mut Reader) -> Result<(), Error> {
        let mut all = BTreeMap::new();
        for (sources, variables) in environments(spec) {
            for from in sources {
                for (kind, object) in objects_in(from) {
                    let entries = reader.entries(kind, &object.name, &[], object.optional)?;
                    all.extend(entries.into_iter().map(|(key, text)| (format!("{}{key}", from.prefix), (kind, text))));
                }
            }
            for EnvVar { name, value, value_from } in variables {
                let value = match value_from {
                    Some(from) => reader.value_from(&format!("the env entry {name:?}"), from, value.is_some())?,
                    None => Some((InputKind::ConfigMap, value.clone().unwrap_or_default())),
                };
                all.extend(value.map(|value| (name.clone(), value)));
            }
        }
        for (name, (kind, value)) in all {
            if is_reserved(&name) {
                return Err(Error::Spec(format!("the environment variable {name:?} is moorline's to set")));
            }
            if name.contains(['=', '\0']) || value.contains('\0') {
                return Err(Error::Spec(format!(
                    "the environment variable {name:?} has = in its name, or a zero byte"
                )));
            }
            let is_credential = kind == InputKind::Secret && !name.starts_with("TF_VAR_");
            if is_credential { &mut self.credentials.environment } else { &mut self.environment }.insert(name, value);
        }
        Ok(())
    }

    fn read_files(&mut self, spec: &TerraformSpec, namespace: &str, reader: &mut Reader) -> Result<(), Error> {
        for (index, mapping) in spec.file_mappings.iter().enumerate() {
            let parts: Vec<_> = mapping.path.split('/').filter(|part| !["", "."].contains(part)).collect();
            if parts.is_empty() || parts.contains(&"..") || mapping.path.starts_with('/') {
                return Err(Error::Spec(format!(
                    "spec.fileMappings[{index}].path must name a file below its location"
                )));
            }
            let content = reader.bytes(InputKind::Secret, &mapping.secret_ref.name, &mapping.secret_ref.key, false)?;
            let files = match mapping.location {
                FileLocation::Workspace => &mut self.module_files,
                FileLocation::Home => &mut self.credentials.home_files,
            };
            files.extend(content.map(|content| (parts.join("/"), BASE64_STANDARD.encode(content))));
        }
        let Some(secret) = &spec.cli_config_secret_ref else { return Ok(()) };
        if secret.namespace.as_ref().is_some_and(|other| !other.is_empty() && other != namespace) {
            return Err(Error::Spec("spec.cliConfigSecretRef must be in this resource's namespace".into()));
        }
        let keys = reader.objects.keys(InputKind::Secret, &secret.name, false)?.keys();
        let [key] = keys.filter(|key| key.ends_with(".tfrc")).collect::<Vec<_>>()[..] else {
            let id = reader.objects.id(InputKind::Secret, &secret.name);
            return Err(Error::Spec(format!("{id} must have exactly one key that ends with .tfrc")));
        };
        self.credentials.cli_configuration = reader.text(InputKind::Secret, &secret.name, key, false)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolve(mut spec: Value) -> Result<Given, String> {
        spec["sourceRef"] = json!({"kind": "GitRepository", "name": "repo"});
        let objects = Inputs::default()
            .with(InputKind::Secret, "s", &[("a", "from-secret"), ("ids", "[1]"), ("ids__type", "[]")])
            .with(InputKind::ConfigMap, "c", &[("a", "from-map"), ("TF_LOG", "trace")]);
        Given::resolve(&serde_json::from_value(spec).unwrap(), "here", &objects).map_err(|error| error.to_string())
    }

    #[test]
    fn later_sources_beat_earlier_ones() {
        let given = resolve(json!({
            "values": {"ids": "${{ .in.ids }}"},
            "readInputsFromSecrets": [{"name": "s", "as": "in"}],
            "vars": [{"name": "a", "value": 1}, {"name": "b", "valueFrom": {"secretKeyRef": {"name": "gone", "key": "a", "optional": true}}}],
            "varsFrom": [{"kind": "Secret", "name": "s"}, {"kind": "ConfigMap", "name": "c", "varsKeys": ["a", "a:c"]}],
        }));
        let expected = json!({"values": {"ids": [1]}, "a": "from-map", "c": "from-map", "ids": "[1]"});
        assert_eq!(Value::from(given.unwrap().variables), expected);
    }

    #[test]
    fn what_cannot_work_is_refused_by_name() {
        let mapping = json!({"secretRef": {"name": "s", "key": "a"}, "location": "home", "path": "../x"});
        for (spec, cause) in [
            (json!({"envFrom": [{"configMapRef": {"name": "c"}}]}), r#""TF_LOG" is moorline's"#),
            (json!({"vars": [{"name": "a", "valueFrom": {}}]}), "spec.vars[0] must have only one of"),
            (json!({"varsFrom": [{"kind": "Secret", "name": "s", "varsKeys": ["z"]}]}), r#"has no key "z""#),
            (json!({"fileMappings": [mapping]}), "spec.fileMappings[0].path"),
            (json!({"cliConfigSecretRef": {"name": "s"}}), "exactly one key"),
            (json!({"cliConfigSecretRef": {"name": "s", "namespace": "there"}}), "this resource's namespace"),
        ] {
            let error = resolve(spec).err().unwrap();
            assert!(error.contains(cause), "{error}");
        }
    }
}
