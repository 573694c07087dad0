//! `install`: prints what it takes to run the daemon in a cluster.

mod objects;
mod settings_file;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde_json::Value;

use self::objects::Installation;
pub use self::objects::{APP_LABEL, INSTANCE_LABEL, NAME, instance_of, is_instance};
use super::Result;
use super::output::say;
use crate::source::git::Address;

const DEFAULT_IMAGE: &str = concat!("moorline:", env!("CARGO_PKG_VERSION"));
const LONGEST_LABEL: usize = 63;
const HEADER: &str = "\
# Printed by `moorline install`, for `kubectl apply --server-side -f -`.
# Remove it with `moorline uninstall`. `kubectl delete -f` would leave finalizers stuck, and delete any Terraform state
# in moorline-system.";

#[derive(Args)]
pub struct Flags {
    /// Follow this repository: a URL or git@host:path. The daemon creates a GitRepository and a Kustomization, both
    /// named root
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The branch to follow [default: the remote's default]
    #[arg(long, requires = "repo")]
    branch: Option<String>,
    /// The directory in the repository to apply [default: all of it]
    #[arg(long, requires = "repo")]
    path: Option<String>,
    /// A Secret in moorline-system with the repository's credentials
    #[arg(long, requires = "repo", value_name = "NAME")]
    secret: Option<String>,
    /// The gate of the root Kustomization [default: auto]
    #[arg(long, requires = "repo", value_name = "MODE", value_parser = ["auto", "safe", "manual", "disable"])]
    approve: Option<String>,
    /// Plan everything, and write nothing but moorline's own resources
    #[arg(long)]
    observe: bool,
    /// Read Flux's resources as moorline's own, and import flux-system
    #[arg(long)]
    flux: bool,
    /// The image that you built from the Dockerfile and pushed. None is published
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,
    /// One leads, and all serve webhooks, the API and the pages
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// Print a further Deployment, Service and budget, for the resources of this shard
    #[arg(long, value_name = "NAME", value_parser = shard)]
    shard: Option<String>,
    /// A resource that names no service account acts as this one, of its own namespace. root keeps the daemon's rights
    #[arg(long, value_name = "NAME", value_parser = account)]
    default_service_account: Option<String>,
    /// A settings file for the daemon, which goes into a ConfigMap
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn install(flags: &Flags) -> Result {
    let documents: Vec<_> =
        flags.objects()?.iter().map(serde_saphyr::to_string).collect::<std::result::Result<_, _>>()?;
    if flags.image == DEFAULT_IMAGE {
        eprintln!("warning: no image is published; unless the nodes have {DEFAULT_IMAGE}, push one and pass --image");
    }
    if flags.secret.is_none() && matches!(flags.repo.as_deref().map(Address::parse), Some(Ok(Address::Ssh { .. }))) {
        eprintln!("warning: a Pod has no SSH agent, so this repository needs --secret");
    }
    say(format!("{HEADER}\n---\n{}", documents.join("---\n").trim_end()));
    Ok(ExitCode::SUCCESS)
}

impl Flags {
    fn objects(&self) -> Result<Vec<Value>> {
        self.repo.as_deref().map(check_repository).transpose()?;
        let read = |path: &PathBuf| {
            settings_file::read(path).map_err(|error| format!("settings file {}: {error}", path.display()))
        };
        let installation = Installation {
            name: instance_of(self.shard.as_deref()),
            image: self.image.clone(),
            replicas: self.replicas,
            arguments: self.arguments(),
            settings: self.config.as_ref().map(read).transpose()?,
        };
        Ok(installation.objects())
    }

    /// `root` is made from these, since a resource cannot be in the same `kubectl apply` as its CRD.
    fn arguments(&self) -> Vec<String> {
        let account_of_root = self.repo.as_ref().and(self.default_service_account.as_ref()).map(|_| NAME.to_owned());
        let valued = [
            ("repo", &self.repo),
            ("branch", &self.branch),
            ("path", &self.path),
            ("secret", &self.secret),
            ("approve", &self.approve),
            ("service-account", &account_of_root),
            ("default-service-account", &self.default_service_account),
            ("shard", &self.shard),
        ];
        // In one word, so that a value which begins with a dash is not taken for a flag.
        let valued = valued.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
        let switches = [("--observe", self.observe), ("--flux", self.flux)].into_iter().filter(|(_, is_on)| *is_on);
        valued.chain(switches.map(|(flag, _)| flag.to_owned())).collect()
    }
}

/// Not one of clap's parsers, whose errors quote the value.
fn check_repository(repo: &str) -> Result<()> {
    match Address::parse(repo)? {
        Address::Local(_) => Err("--repo is a path on this machine, which a Pod cannot read; give a URL".into()),
        Address::Http(url) if !url.username().is_empty() => {
            Err("--repo holds a user name, which is often a token; put it in a Secret, and pass --secret".into())
        }
        _ => Ok(()),
    }
}

type Parsed = std::result::Result<String, String>;

fn image(text: &str) -> Parsed {
    let is_sound = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    is_sound.then(|| text.to_owned()).ok_or_else(|| "write it as REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST".into())
}

fn is_dns_label(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.trim_matches('-') == text
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

/// It becomes part of a Service's name.
fn shard(text: &str) -> Parsed {
    let longest = LONGEST_LABEL - instance_of(Some("")).len();
    (is_dns_label(text, longest).then(|| text.to_owned()))
        .ok_or_else(|| format!("use up to {longest} lower-case letters and digits, with dashes between them"))
}

fn account(text: &str) -> Parsed {
    (text.split('.').all(|part| is_dns_label(part, LONGEST_LABEL)).then(|| text.to_owned()))
        .ok_or_else(|| "use lower-case letters and digits, with dashes or dots between them".into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: Flags,
    }

    #[test]
    fn kubectl_reads_from_the_yaml_what_was_meant() {
        let line = ["install", "--repo", "https://git.example/r", "--path", "a: b\n---\n# 'c\"", "--image", "0644"];
        for object in Line::parse_from(line).flags.objects().unwrap() {
            let yaml = serde_saphyr::to_string(&object).unwrap();
            let read = crate::render::read_document(yaml.as_bytes()).unwrap().unwrap();
            // A schema's bounds are floats, and kubectl sends 1.0 as 1.
            let plain = |value: &Value| value.to_string().replace(".0,", ",").replace(".0}", "}");
            assert_eq!(plain(&read), plain(&object));
        }
    }
}
