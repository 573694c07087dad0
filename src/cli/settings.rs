//! The settings of `moorline run`. Flags beat `MOORLINE_*` variables, which beat the settings file.

use std::env;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use serde::Deserialize;

use super::Result;
use super::cloud_settings::CloudFlags;
use super::oidc_settings::{OidcFlags, read_trimmed, safe_url};
use super::tofu_settings::{TofuFlags, allowed_paths};
use crate::api::GoDuration;
use crate::api::peers::FLUX_SYSTEM;
use crate::audit::Retention;
use crate::daemon::{self, Import, Root};
use crate::engine;
use crate::notify::PolicySettings;
use crate::outbound;
use crate::process::Passthrough;
use crate::server::oidc::Provider;
use crate::server::{SignIn, tls};
use crate::source::git::Address;
use crate::workload::{prometheus, quantity};

const DEFAULT_PORT: u16 = 9797;
const DEFAULT_CONCURRENCY: usize = 16;
const DEFAULT_AUDIT_AGE: GoDuration = GoDuration::seconds(400 * 24 * 3600);
const DEFAULT_AUDIT_SIZE: &str = "32Mi";
const DEFAULT_LEASE: GoDuration = GoDuration::seconds(15);

#[derive(Args, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Flags {
    /// Follow this repository: a URL, git@host:path, or a local path. Creates a GitRepository and a Kustomization,
    /// both named root
    #[arg(long, env = "MOORLINE_REPO", hide_env_values = true, value_name = "URL")]
    repo: Option<String>,
    /// The branch to follow [default: the remote's default]
    #[arg(long, env = "MOORLINE_BRANCH")]
    branch: Option<String>,
    /// The directory in the repository to apply [default: all of it]
    #[arg(long, env = "MOORLINE_PATH")]
    path: Option<String>,
    /// A Secret in moorline-system with the repository's credentials [default: your SSH agent and Git credential helper]
    #[arg(long, env = "MOORLINE_SECRET", value_name = "NAME")]
    secret: Option<String>,
    /// The gate of the root Kustomization [default: auto]
    #[arg(long, env = "MOORLINE_APPROVE", value_name = "MODE")]
    approve: Option<Approve>,
    /// The service account in moorline-system that both root resources act as [default: as for any resource]
    #[arg(long, env = "MOORLINE_SERVICE_ACCOUNT", value_name = "NAME")]
    service_account: Option<String>,

    /// Serve the resources labelled moorline.dev/shard=NAME [default: those without that label]
    #[arg(long, env = "MOORLINE_SHARD", value_name = "NAME")]
    shard: Option<String>,
    /// How long a leader that has gone silent is waited for, from 1s to 1h [default: 15s]
    #[arg(long, env = "MOORLINE_LEASE_DURATION", value_name = "DURATION")]
    lease_duration: Option<GoDuration>,
    /// A resource without spec.serviceAccountName acts as this account of its namespace [default: the daemon in a
    /// trusted namespace, and elsewhere the account named default]
    #[arg(long, env = "MOORLINE_DEFAULT_SERVICE_ACCOUNT", value_name = "NAME")]
    default_service_account: Option<String>,
    /// Lend what is allowed to tofu, sops and helm also to this namespace's resources that act as an account; may be repeated
    #[arg(long = "trusted-namespace", env = "MOORLINE_TRUSTED_NAMESPACES", value_delimiter = ',', value_name = "NAME")]
    trusted_namespaces: Option<Vec<String>>,
    /// Let a resource that names no account act as the daemon in every namespace [default: with --local]
    #[arg(long, env = "MOORLINE_TRUST_ALL_NAMESPACES", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    trust_all_namespaces: Option<bool>,

    /// Plan everything, and write nothing but moorline's own resources
    #[arg(long, env = "MOORLINE_OBSERVE", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    observe: Option<bool>,
    /// Exit when nothing moves any more: 0 if all is in sync, 2 if a plan waits, 1 on failure
    #[arg(long, env = "MOORLINE_ONCE", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    once: Option<bool>,
    /// Run a control plane of one's own on this machine, in place of the kubeconfig's cluster
    #[arg(long, env = "MOORLINE_LOCAL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    local: Option<bool>,
    /// Read Flux's, tofu-controller's and Hybernate's resources as moorline's own, and import flux-system. It allows
    /// cross-namespace references and remote bases, unless those are set
    #[arg(long, env = "MOORLINE_FLUX", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    flux: Option<bool>,
    /// Let a sourceRef name a source in any namespace
    #[arg(long, env = "MOORLINE_ALLOW_CROSS_NAMESPACE_REFS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_cross_namespace_refs: Option<bool>,
    /// Let any GitRepository name a path on this machine
    #[arg(long, env = "MOORLINE_ALLOW_LOCAL_REPOS", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_local_repos: Option<bool>,
    /// Let a kustomization name bases and files by URL
    #[arg(long, env = "MOORLINE_ALLOW_REMOTE_BASES", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    allow_remote_bases: Option<bool>,

    /// Pass this environment variable on to sops, or with a closing * all that begin so; may be repeated
    #[arg(long, env = "MOORLINE_SOPS_ALLOW_ENV", value_delimiter = ',', value_name = "NAME")]
    sops_allow_env: Option<Vec<String>>,
    /// Let sops read this file, or all in this directory; may be repeated
    #[arg(long, env = "MOORLINE_SOPS_ALLOW_READ", value_delimiter = ',', value_name = "PATH")]
    sops_allow_read: Option<Vec<PathBuf>>,
    /// As --sops-allow-env, for helm
    #[arg(long, env = "MOORLINE_HELM_ALLOW_ENV", value_delimiter = ',', value_name = "NAME")]
    helm_allow_env: Option<Vec<String>>,
    /// As --sops-allow-read, for helm
    #[arg(long, env = "MOORLINE_HELM_ALLOW_READ", value_delimiter = ',', value_name = "PATH")]
    helm_allow_read: Option<Vec<PathBuf>>,

    /// Send each plan here just before it is applied, and apply it only if the answer allows it
    #[arg(long, env = "MOORLINE_POLICY_URL", hide_env_values = true, value_name = "URL")]
    policy_url: Option<String>,
    /// A file with the key to sign those requests with
    #[arg(long, env = "MOORLINE_POLICY_TOKEN_FILE", value_name = "FILE")]
    policy_token_file: Option<PathBuf>,

    /// How long the audit log keeps an entry [default: 9600h, which is 400 days]
    #[arg(long, env = "MOORLINE_AUDIT_MAX_AGE", value_name = "DURATION")]
    audit_max_age: Option<GoDuration>,
    /// How much of etcd this shard's audit log may take, from 128Ki. The oldest entries go first [default: 32Mi]
    #[arg(long, env = "MOORLINE_AUDIT_MAX_SIZE", value_name = "QUANTITY")]
    audit_max_size: Option<String>,

    /// Print a link that signs in to the pages with the daemon's own rights [default: with --local]
    #[arg(long, env = "MOORLINE_SIGN_IN_LINK", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    sign_in_link: Option<bool>,
    /// A file with a token. A proxy that sends it in X-Moorline-Proxy-Token is believed about X-Forwarded-User and -Groups
    #[arg(long, env = "MOORLINE_PROXY_TOKEN_FILE", value_name = "FILE")]
    proxy_token_file: Option<PathBuf>,

    /// The Prometheus that ManagedWorkloads ask
    #[arg(long, env = "MOORLINE_PROMETHEUS_URL", hide_env_values = true, value_name = "URL")]
    prometheus_url: Option<String>,
    /// A file with a bearer token for it
    #[arg(long, env = "MOORLINE_PROMETHEUS_TOKEN_FILE", value_name = "FILE")]
    prometheus_token_file: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current one]
    #[arg(long, env = "MOORLINE_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// Where to keep the cache and the local control plane [default: ~/.local/share/moorline]
    #[arg(long, env = "MOORLINE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Where to serve the pages, the API, webhooks and probes [default: 127.0.0.1:9797]
    #[arg(long, env = "MOORLINE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Where people reach that address, such as https://moorline.example.com. Their commands ask there for what they may
    /// not read from Secrets
    #[arg(long, env = "MOORLINE_EXTERNAL_URL", value_name = "URL")]
    external_url: Option<String>,
    /// Serve TLS there, with this certificate chain in PEM. It is read again when it changes
    #[arg(long, env = "MOORLINE_TLS_CERT_FILE", value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,
    /// Its key
    #[arg(long, env = "MOORLINE_TLS_KEY_FILE", value_name = "FILE")]
    tls_key_file: Option<PathBuf>,
    /// Where to serve metrics to other machines [default: nowhere]
    #[arg(long, env = "MOORLINE_METRICS_LISTEN", value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// Requests in flight for one resource, from 1 to 256; all together may have twice that [default: 16]
    #[arg(long, env = "MOORLINE_CONCURRENCY", value_name = "N")]
    concurrency: Option<usize>,
    /// [default: text]
    #[arg(long, env = "MOORLINE_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// [default: info]
    #[arg(long, env = "MOORLINE_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
    /// A YAML file of settings, named like the flags but in camelCase
    #[arg(long, env = "MOORLINE_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,

    #[command(flatten)]
    #[serde(default)]
    terraform: TofuFlags,
    #[command(flatten)]
    #[serde(default)]
    oidc: OidcFlags,
    #[command(flatten)]
    #[serde(default)]
    cloud: CloudFlags,
}

#[derive(Clone, Copy, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Approve {
    Auto,
    Safe,
    Manual,
    Disable,
}

#[derive(Clone, Copy, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl Flags {
    /// Fills in from the settings file what neither a flag nor a variable has set.
    pub fn with_file(self) -> Result<Self> {
        let Some(path) = &self.config else { return Ok(self) };
        let file = read_file(path).map_err(|error| format!("settings file {}: {error}", path.display()))?;
        macro_rules! merged {
            ($($field:ident),*) => { Self { terraform: self.terraform.or(file.terraform), oidc: self.oidc.or(file.oidc), cloud: self.cloud.or(file.cloud), $($field: self.$field.or(file.$field)),* } };
        }
        Ok(merged!(
            repo,
            branch,
            path,
            secret,
            approve,
            service_account,
            shard,
            lease_duration,
            default_service_account,
            trusted_namespaces,
            trust_all_namespaces,
            observe,
            once,
            local,
            flux,
            allow_cross_namespace_refs,
            allow_local_repos,
            allow_remote_bases,
            sops_allow_env,
            sops_allow_read,
            helm_allow_env,
            helm_allow_read,
            policy_url,
            policy_token_file,
            audit_max_age,
            audit_max_size,
            sign_in_link,
            proxy_token_file,
            prometheus_url,
            prometheus_token_file,
            context,
            data_dir,
            listen,
            external_url,
            tls_cert_file,
            tls_key_file,
            metrics_listen,
            concurrency,
            log_format,
            log_level,
            config
        ))
    }

    pub fn into_settings(self) -> Result<daemon::Settings> {
        let approve = self.approve.and_then(|mode| mode.to_possible_value()).map(|mode| mode.get_name().to_owned());
        let (branch, path, secret, service_account) = (self.branch, self.path, self.secret, self.service_account);
        check_name("service-account", service_account.as_deref())?;
        check_name("default-service-account", self.default_service_account.as_deref())?;
        check_name("shard", self.shard.as_deref())?;
        let lease_duration = self.lease_duration.unwrap_or(DEFAULT_LEASE).into();
        if !(Duration::from_secs(1)..=Duration::from_hours(1)).contains(&lease_duration) {
            return Err("--lease-duration must be from 1s to 1h".into());
        }
        let on = |flag: Option<bool>| flag.unwrap_or(false);
        let chosen = [
            self.default_service_account.as_ref().map(|_| "default-service-account"),
            self.allow_cross_namespace_refs.map(|_| "allow-cross-namespace-refs"),
            self.allow_remote_bases.map(|_| "allow-remote-bases"),
        ];
        let chosen = chosen.into_iter().flatten().collect();
        let import = on(self.flux).then(|| Import { approve: approve.clone(), observes: on(self.observe), chosen });
        let chosen_bounds = import.as_ref().map(|import| import.chosen.clone());
        let root = match self.repo {
            Some(repo) => Some(Root { url: repository_url(&repo)?, branch, path, secret, approve, service_account }),
            None if branch
                .or(path)
                .or(secret)
                .or(approve.filter(|_| import.is_none()))
                .or(service_account)
                .is_some() =>
            {
                return Err("--branch, --path, --secret, --service-account and --approve need --repo".into());
            }
            None => None,
        };
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        if !(1..=256).contains(&concurrency) {
            return Err("--concurrency must be from 1 to 256".into());
        }
        if on(self.local) && self.context.is_some() {
            return Err("--local runs a cluster of its own, so it cannot go with --context".into());
        }
        let credentials = [&self.policy_token_file, &self.proxy_token_file, &self.prometheus_token_file, &self.config]
            .into_iter()
            .chain([&self.tls_key_file, &self.oidc.client_secret_file])
            .flatten()
            .cloned()
            .collect();
        let prometheus = match (self.prometheus_url, self.prometheus_token_file) {
            (Some(url), token_file) => {
                let url = outbound::parse_url(&url).map_err(|why| format!("--prometheus-url {why}"))?;
                Some(prometheus::Settings { url, token_file })
            }
            (None, Some(_)) => return Err("--prometheus-token-file needs --prometheus-url".into()),
            (None, None) => None,
        };
        let policy = match (self.policy_url, self.policy_token_file) {
            (Some(url), file) => Some(PolicySettings {
                url,
                token: file.map(|file| read_trimmed("policy-token-file", &file)).transpose()?,
            }),
            (None, Some(_)) => return Err("--policy-token-file needs --policy-url".into()),
            (None, None) => None,
        };
        let bytes =
            quantity(&self.audit_max_size.unwrap_or(DEFAULT_AUDIT_SIZE.into()).into()).map(|bytes| bytes as u64);
        let audit = Retention {
            age: self.audit_max_age.unwrap_or(DEFAULT_AUDIT_AGE).into(),
            bytes: bytes
                .filter(|bytes| *bytes >= 128 << 10)
                .ok_or("--audit-max-size must be a size such as 32Mi, from 128Ki")?,
        };
        let external_url = self.external_url.map(|url| safe_url("--external-url", &url)).transpose()?;
        if external_url.as_ref().is_some_and(|url| url.path() != "/") {
            return Err("--external-url must have no path, since the pages are at the root of their host".into());
        }
        let tls = match (self.tls_cert_file, self.tls_key_file) {
            (Some(certificate), Some(key)) => Some(tls::Files { certificate, key }),
            (None, None) => None,
            _ => return Err("--tls-cert-file and --tls-key-file go together".into()),
        };
        let sign_in = SignIn {
            provider: self.oidc.into_settings(external_url.as_ref())?.map(Provider::new),
            // With --external-url alone, someone may still come by a port-forward in plain HTTP.
            is_https: tls.is_some(),
            link_code: on(self.sign_in_link.or(self.local)).then(|| hex::encode(rand::random::<[u8; 24]>())),
            proxy_token: self.proxy_token_file.map(|file| read_trimmed("proxy-token-file", &file)).transpose()?,
        };
        // What is in it had the rights of Flux's controllers.
        let mut trusted_namespaces = self.trusted_namespaces.unwrap_or_default();
        trusted_namespaces.extend(on(self.flux).then(|| FLUX_SYSTEM.to_owned()));
        Ok(daemon::Settings {
            passthroughs: vec![
                passthrough("sops", self.sops_allow_env, self.sops_allow_read)?,
                passthrough("helm", self.helm_allow_env, self.helm_allow_read)?,
            ],
            sign_in,
            root,
            import,
            policy,
            prometheus,
            credentials,
            terraform: self.terraform.into_settings()?,
            once: on(self.once),
            local: on(self.local),
            context: self.context,
            data_dir: self.data_dir.or_else(default_data_dir).ok_or("there is no home directory; set --data-dir")?,
            listen: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            metrics_listen: self.metrics_listen,
            tls,
            external_url,
            concurrency,
            lease_duration,
            allow_local_repos: on(self.allow_local_repos),
            allow_remote_bases: on(self.allow_remote_bases.or(self.flux)),
            engine: engine::Settings {
                observe: on(self.observe),
                shard: self.shard,
                default_service_account: self.default_service_account,
                trusted_namespaces,
                chosen_bounds,
                audit,
                clouds: self.cloud.into_clouds()?,
                trusts_all_namespaces: on(self.trust_all_namespaces.or(self.local)),
                allow_cross_namespace_refs: on(self.allow_cross_namespace_refs.or(self.flux)),
            },
        })
    }
}

fn passthrough(
    program: &'static str,
    variables: Option<Vec<String>>,
    files: Option<Vec<PathBuf>>,
) -> Result<(&'static str, Passthrough)> {
    let files = allowed_paths(&format!("{program}-allow-read"), files)?;
    Ok((program, Passthrough { variables: variables.unwrap_or_default(), files }))
}

fn check_name(flag: &str, name: Option<&str>) -> Result<()> {
    let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_word = |word: &str| !word.is_empty() && word.chars().all(is_inner) && word.trim_matches('-') == word;
    if name.is_none_or(|name| name.len() <= 63 && name.split('.').all(is_word)) {
        Ok(())
    } else {
        Err(format!("--{flag} must be a name of up to 63 lower-case letters, digits, dashes and dots").into())
    }
}

fn read_file(path: &Path) -> Result<Flags> {
    let Some(settings) = crate::render::read_document(&std::fs::read(path)?)? else { return Ok(Flags::default()) };
    if let Some(name) = empty_setting(&settings) {
        return Err(format!("{name} has no value; give it one, or remove the line").into());
    }
    Ok(serde_path_to_error::deserialize(settings)?)
}

/// Left out, a setting has its default, and the defaults of `approve` and `observe` write with no one asked.
fn empty_setting(settings: &serde_json::Value) -> Option<String> {
    settings.as_object()?.iter().find_map(|(name, value)| {
        if value.is_null() { Some(name.clone()) } else { empty_setting(value).map(|inner| format!("{name}.{inner}")) }
    })
}

/// A local path becomes absolute, as the resource outlives the working directory.
fn repository_url(repo: &str) -> Result<String> {
    let Address::Local(path) = Address::parse(repo)? else { return Ok(repo.to_owned()) };
    let absolute =
        path.canonicalize().map_err(|error| format!("--repo {repo} is neither a URL nor a path: {error}"))?;
    Ok(absolute.to_string_lossy().into_owned())
}

fn default_data_dir() -> Option<PathBuf> {
    let named = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("moorline"))
}
