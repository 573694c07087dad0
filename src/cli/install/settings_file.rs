//! A settings file, made fit for a ConfigMap.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::api::GoDuration;
use crate::cli::{Result, settings};

/// The default of `--terraform-grace`.
pub const DEFAULT_GRACE: Duration = Duration::from_mins(5);
/// They are checked, or shape the manifests, as flags of `install`.
const FLAGS: [&str; 7] = ["repo", "branch", "path", "secret", "approve", "shard", "defaultServiceAccount"];
const FIXED: [&str; 7] = ["once", "local", "context", "dataDir", "listen", "metricsListen", "serviceAccount"];

pub struct SettingsFile {
    /// Without its comments.
    pub text: String,
    /// tofu's, which the Pod's must outlast.
    pub grace: Duration,
    pub has_tls: bool,
}

pub fn read(path: &Path) -> Result<SettingsFile> {
    let document = crate::render::read_document(&fs::read(path)?)?;
    let document = document.filter(|document| !document.is_null()).unwrap_or_else(|| json!({}));
    serde_path_to_error::deserialize::<_, settings::Flags>(&document)?;
    for (key, value) in document.as_object().into_iter().flatten() {
        let url = value.as_str().and_then(|text| Url::parse(text).ok());
        if FLAGS.contains(&&**key) {
            return Err(format!("give {key} to `moorline install` as a flag").into());
        } else if FIXED.contains(&&**key) {
            return Err(format!("{key} cannot be set for a daemon in a Pod").into());
        } else if url.is_some_and(|url| url.password().is_some() || !url.username().is_empty()) {
            return Err(format!("{key} holds credentials, which a ConfigMap would show; use a token file").into());
        }
    }
    let grace = Option::<GoDuration>::deserialize(&document["terraform"]["grace"])?;
    let has_tls = document.get("tlsCertFile").is_some();
    Ok(SettingsFile {
        has_tls,
        text: serde_saphyr::to_string(&document)?,
        grace: grace.map_or(DEFAULT_GRACE, Duration::from),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::{Arg, Args, Command};
    use serde_json::Value;

    use super::*;

    /// `config/settings.yaml` with every setting turned on. Prose has a space after its `#`, and a setting has none.
    fn example() -> Value {
        let lines = include_str!("../../../config/settings.yaml").lines().map(|line| match line.split_once('#') {
            Some((indent, setting)) if setting.starts_with(char::is_alphabetic) => format!("{indent}{setting}\n"),
            _ => format!("{line}\n"),
        });
        crate::render::read_document(String::from_iter(lines).as_bytes()).unwrap().unwrap()
    }

    /// A key is named like its flag's variable.
    fn variable_of(key: &str) -> String {
        let letters = key.chars().map(|c| if c.is_uppercase() { format!("_{c}") } else { c.to_uppercase().collect() });
        format!("MOORLINE_{}", String::from_iter(letters))
    }

    #[test]
    fn the_example_has_every_flag_of_run_and_no_other() {
        let example = example();
        serde_path_to_error::deserialize::<_, settings::Flags>(&example).unwrap();
        let mut named = BTreeSet::from([variable_of("config")]);
        for (key, value) in example.as_object().unwrap() {
            match value.as_object() {
                Some(group) => named.extend(group.keys().map(|inner| variable_of(&format!("{key}_{inner}")))),
                None => named.extend([variable_of(key)]),
            }
        }
        let variable = |flag: &Arg| flag.get_env().expect("every flag has a variable").to_string_lossy().into_owned();
        let flags: BTreeSet<_> =
            settings::Flags::augment_args(Command::new("run")).get_arguments().map(variable).collect();
        let differences: Vec<_> = flags.symmetric_difference(&named).collect();
        assert!(differences.is_empty(), "config/settings.yaml and the flags of `run` differ in {differences:?}");
    }

    #[test]
    fn the_default_grace_is_the_daemons() {
        let daemon = crate::cli::tofu_settings::TofuFlags::default().into_settings().unwrap();
        assert_eq!(daemon.grace, DEFAULT_GRACE);
    }
}
