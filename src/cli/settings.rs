//! The settings of `moorline run`. Flags beat `MOORLINE_*` variables, which beat the settings file.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use clap::{Args, ValueEnum, builder::BoolishValueParser};
use serde::Deserialize;

use super::{Result, tofu_settings::TofuFlags};
use crate::{
    daemon::{self, Root},
    engine,
    notify::PolicySettings,
    outbound,
    server::SignIn,
    source::git::Address,
    workload::prometheus,
};

const DEFAULT_PORT: u16 = 9797;
const DEFAULT_CONCURRENCY: usize = 16;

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

    /// Send each plan here just before it is applied, and apply it only if the answer allows it
    #[arg(long, env = "MOORLINE_POLICY_URL", hide_env_values = true, value_name = "URL")]
    policy_url: Option<String>,
    /// A file with the key to sign those requests with
    #[arg(long, env = "MOORLINE_POLICY_TOKEN_FILE", value_name = "FILE")]
    policy_token_file: Option<PathBuf>,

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
    /// Where to serve the pages, the API, webhooks, metrics and probes [default: 127.0.0.1:9797]
    #[arg(long, env = "MOORLINE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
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
            ($($field:ident),*) => { Self { terraform: self.terraform.or(file.terraform), $($field: self.$field.or(file.$field)),* } };
        }
        Ok(merged!(
            repo,
            branch,
            path,
            secret,
            approve,
            observe,
            once,
            local,
            allow_cross_namespace_refs,
            allow_local_repos,
            allow_remote_bases,
            policy_url,
            policy_token_file,
            sign_in_link,
            proxy_token_file,
            prometheus_url,
            prometheus_token_file,
            context,
            data_dir,
            listen,
            concurrency,
            log_format,
            log_level,
            config
        ))
    }

    pub fn into_settings(self) -> Result<daemon::Settings> {
        let approve = self.approve.and_then(|mode| mode.to_possible_value()).map(|mode| mode.get_name().to_owned());
        let (branch, path, secret) = (self.branch, self.path, self.secret);
        let root = match self.repo {
            Some(repo) => Some(Root { url: repository_url(&repo)?, branch, path, secret, approve }),
            None if branch.or(path).or(secret).or(approve).is_some() => {
                return Err("--branch, --path, --secret and --approve need --repo".into());
            }
            None => None,
        };
        let concurrency = self.concurrency.unwrap_or(DEFAULT_CONCURRENCY);
        if !(1..=256).contains(&concurrency) {
            return Err("--concurrency must be from 1 to 256".into());
        }
        let on = |flag: Option<bool>| flag.unwrap_or(false);
        if on(self.local) && self.context.is_some() {
            return Err("--local runs a cluster of its own, so it cannot go with --context".into());
        }
        let credentials = [&self.policy_token_file, &self.proxy_token_file, &self.prometheus_token_file, &self.config]
            .into_iter()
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
            (Some(url), file) => {
                Some(PolicySettings { url, token: file.map(|file| read_token("policy", &file)).transpose()? })
            }
            (None, Some(_)) => return Err("--policy-token-file needs --policy-url".into()),
            (None, None) => None,
        };
        let sign_in = SignIn {
            link_code: on(self.sign_in_link.or(self.local)).then(|| hex::encode(rand::random::<[u8; 24]>())),
            proxy_token: self.proxy_token_file.map(|file| read_token("proxy", &file)).transpose()?,
        };
        Ok(daemon::Settings {
            sign_in,
            root,
            policy,
            prometheus,
            credentials,
            terraform: self.terraform.into_settings()?,
            once: on(self.once),
            local: on(self.local),
            context: self.context,
            data_dir: self.data_dir.or_else(default_data_dir).ok_or("there is no home directory; set --data-dir")?,
            listen: self.listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            concurrency,
            allow_local_repos: on(self.allow_local_repos),
            allow_remote_bases: on(self.allow_remote_bases),
            engine: engine::Settings {
                observe: on(self.observe),
                allow_cross_namespace_refs: on(self.allow_cross_namespace_refs),
            },
        })
    }
}

fn read_file(path: &Path) -> Result<Flags> {
    let Some(settings) = crate::render::read_document(&std::fs::read(path)?)? else { return Ok(Flags::default()) };
    Ok(serde_path_to_error::deserialize(settings)?)
}

fn read_token(of: &str, path: &Path) -> Result<String> {
    let unusable = |why: &dyn std::fmt::Display| format!("--{of}-token-file {}: {why}", path.display());
    let token = std::fs::read_to_string(path).map_err(|error| unusable(&error))?.trim().to_owned();
    if token.is_empty() { Err(unusable(&"it is empty").into()) } else { Ok(token) }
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
