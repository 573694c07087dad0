//! Start-up, wiring, leadership and shutdown.

pub mod address;
mod bootstrap;
mod connect;
mod data_dir;
mod election;
mod import;
mod life;
mod memory;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use bootstrap::Root;
pub use connect::{ConnectError, Target};
pub use data_dir::DataDir;
pub use import::Import;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::election::Election;
use self::life::Daemon;
use crate::api::crd::GIT_REPOSITORY;
use crate::api::names::manager;
use crate::cluster::{ApiError, StoreError};
use crate::engine::{self, Engine, Parts, Policy, Resource};
use crate::flux::Dialect;
use crate::flux::start::flux_system;
use crate::kinds::{self, Modules, Tokens, Trust};
use crate::local::{self, ControlPlane};
use crate::notify::{PolicyHook, PolicySettings, Post};
use crate::process::{Passthrough, Sandbox};
use crate::pull_requests::{PullRequests, Workshop};
use crate::server::{Backend, Probe, Server, SignIn, tls};
use crate::source::Cache;
use crate::term::Term;
use crate::terraform::{self, Runner};
use crate::workload::prometheus::{self, Prometheus};

pub struct Settings {
    pub root: Option<Root>,
    /// With `--flux`.
    pub import: Option<Import>,
    pub once: bool,
    pub local: bool,
    pub context: Option<String>,
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    pub metrics_listen: Option<SocketAddr>,
    pub tls: Option<tls::Files>,
    /// Where people reach the listener.
    pub external_url: Option<url::Url>,
    pub concurrency: usize,
    pub lease_duration: Duration,
    pub allow_local_repos: bool,
    pub allow_remote_bases: bool,
    pub passthroughs: Vec<(&'static str, Passthrough)>,
    pub policy: Option<PolicySettings>,
    pub sign_in: SignIn,
    pub engine: engine::Settings,
    pub terraform: terraform::Settings,
    pub prometheus: Option<prometheus::Settings>,
    /// Files with the daemon's own credentials, beside its kubeconfig.
    pub credentials: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    DataDir(#[from] data_dir::Error),
    #[error(transparent)]
    Local(#[from] local::Error),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("could not listen on {0}: {2}; choose another address with {1}")]
    Listen(SocketAddr, &'static str, io::Error),
    #[error("could not {step}: {source}")]
    Bootstrap { step: String, source: ApiError },
    #[error("the CRD for {0} is in the format of a newer moorline, and is left as it is; upgrade this one")]
    Newer(&'static str),
    #[error("Flux's {0}/flux-system cannot be imported: {1}")]
    NotCarried(&'static str, String),
    #[error("tenants would get rights that Flux denies them. {0}")]
    Lockdown(String),
    #[error(transparent)]
    Lead(#[from] engine::LeadError),
    #[error(transparent)]
    Election(#[from] election::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Terraform(#[from] terraform::Error),
    #[error("--prometheus-url: {0}")]
    Prometheus(String),
    #[error("cannot serve TLS: {0}")]
    Tls(String),
    #[error("--policy-url {0}")]
    Policy(String),
    #[error("could not listen for signals: {0}")]
    Signals(io::Error),
}

/// Is set by the first SIGTERM or SIGINT. A second one ends the process at once.
pub fn stop_signal() -> Result<CancellationToken, Error> {
    let listen = |kind| signal(kind).map_err(Error::Signals);
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let set = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if set.is_cancelled() {
                std::process::exit(1);
            }
            set.cancel();
        }
    });
    Ok(stop)
}

/// Runs until a signal. With `once`, runs until nothing moves any more, and returns the resources as they are then.
pub async fn run(mut settings: Settings) -> Result<Option<Vec<Arc<Resource>>>, Error> {
    let stop = stop_signal()?;
    let server = Server::new(stop.clone());
    let data = DataDir::lock(&settings.data_dir)?;
    if !settings.once {
        let tls = match settings.tls.clone() {
            Some(files) => Some(tls::Tls::open(files).await.map_err(Error::Tls)?),
            None => None,
        };
        let wanted = settings.listen;
        let failed = |error| Error::Listen(wanted, "--listen", error);
        let listener = TcpListener::bind(settings.listen).await.map_err(failed)?;
        settings.listen = listener.local_addr().map_err(failed)?;
        info!("listening on {}", settings.listen);
        tokio::spawn(server.clone().serve(listener, tls));
        if let Some(wanted) = settings.metrics_listen {
            let failed = |error| Error::Listen(wanted, "--metrics-listen", error);
            let listener = TcpListener::bind(wanted).await.map_err(failed)?;
            info!("serving metrics on {}", listener.local_addr().map_err(failed)?);
            tokio::spawn(server.clone().serve_metrics(listener));
        }
    }
    if !settings.local {
        let target = Target::from_environment(settings.context.as_deref()).await?;
        return serve(settings, target, &data, &stop, &server).await;
    }

    let options = local::Options::default();
    let Some(plane) = stop.run_until_cancelled(ControlPlane::start(data.path(), &options)).await else {
        return Ok(None);
    };
    let mut plane = plane?;
    info!("the local control plane is up; to use it: export KUBECONFIG={}", plane.kubeconfig.display());
    let target = Target::from_file(&plane.kubeconfig).await?;
    let result = tokio::select! {
        result = serve(settings, target, &data, &stop, &server) => result,
        error = plane.failure() => Err(error.into()),
    };
    plane.stop().await;
    result
}

fn sign_in_link(settings: &Settings) -> Option<String> {
    let code = settings.sign_in.link_code.as_ref().filter(|_| !settings.once)?;
    let here = SocketAddr::from((Ipv4Addr::LOCALHOST, settings.listen.port()));
    Some(format!(
        "{}://{}/sign-in?code={code}",
        if settings.tls.is_some() { "https" } else { "http" },
        if settings.listen.ip().is_unspecified() { here } else { settings.listen }
    ))
}

async fn serve(
    settings: Settings,
    target: Target,
    data: &DataDir,
    stop: &CancellationToken,
    server: &Server,
) -> Result<Option<Vec<Arc<Resource>>>, Error> {
    if settings.engine.observe {
        info!("observing {target}: only moorline's own resources will be written");
    } else {
        info!("about to change {target}");
    }
    let (once, link) = (settings.once, sign_in_link(&settings));
    let Some(assembled) = stop.run_until_cancelled(assemble(settings, &target, data, stop, server.probe.clone())).await
    else {
        return Ok(None);
    };
    let (daemon, backend) = assembled?;
    let open = || {
        server.open(backend);
        // Not in the log, which goes to many readers.
        if let Some(link) = link {
            let _ = writeln!(io::stdout(), "To see the pages, open {link}");
        }
        info!(resources = daemon.engine.resources().len(), "started");
    };
    daemon.live(once, stop, open).await
}

async fn assemble(
    settings: Settings,
    target: &Target,
    data: &DataDir,
    stop: &CancellationToken,
    probe: Arc<Probe>,
) -> Result<(Daemon, Backend), Error> {
    let (post, term, tokens) = (Arc::new(Post::default()), Arc::new(Term::default()), Arc::new(Tokens::default()));
    let credentials = [settings.credentials, Target::credential_files()].concat();
    let runner = Runner::new(settings.terraform.clone(), data.path(), credentials.clone(), stop.child_token())?;
    let requests_runner = {
        let one_at_a_time = terraform::Settings { concurrency: 1, ..settings.terraform };
        let private = [credentials, vec![data.path().to_owned()]].concat();
        Runner::new(one_at_a_time, &data.requests(), private, stop.child_token())?
    };
    let runner = Arc::new(runner.within(term.clone()));
    let sandbox =
        Arc::new(Sandbox::new(data.scratch(), settings.allow_remote_bases).with_passthroughs(settings.passthroughs));
    let policy = match settings.policy {
        Some(policy) => Some(Box::new(PolicyHook::new(policy).await.map_err(Error::Policy)?) as Box<dyn Policy>),
        None => None,
    };
    let prometheus = match settings.prometheus {
        Some(prometheus) => Some(Prometheus::new(prometheus).await.map_err(Error::Prometheus)?),
        None => None,
    };
    let client = target.client(manager::ENGINE, settings.concurrency)?;
    if let Some(import) = &settings.import {
        import.mind_lockdown(&client).await?;
    }
    bootstrap::install(&client).await?;
    let shard = settings.engine.shard.as_deref();
    if let Some(url) = settings.external_url.as_ref().filter(|_| shard.is_none()) {
        address::publish(&client, url).await.map_err(bootstrap::failed("publish --external-url".into()))?;
    }
    let election = Election::new(client.with_own_queue(), shard, settings.lease_duration, term.clone(), probe);
    let repo = settings.root.as_ref().map(|root| root.url.clone());
    let stand_in = settings.import.as_ref().map(|_| flux_system(GIT_REPOSITORY.kind));
    let dialect = Dialect::of(Some(settings.import.is_some()));
    let workshop = Workshop::new(Cache::new(data.requests().join("clones")), &sandbox, requests_runner.into(), dialect);
    let pull_requests = Arc::new(PullRequests::new(workshop, settings.external_url.clone()));
    let reconcilers = kinds::all(kinds::Parts {
        trust: Trust { repo, allow_local_repos: settings.allow_local_repos, stand_in },
        sandbox,
        dialect,
        modules: Modules::new(runner.clone(), settings.once),
        prometheus,
        tokens: tokens.clone(),
        courier: post.clone(),
        subscriber: pull_requests.clone(),
    });
    let parts = Parts { reconcilers, listener: post.clone(), policy, term: term.clone() };
    let anonymous = target.anonymous_client(manager::API, settings.concurrency)?;
    let engine = Engine::new(client.clone(), Cache::new(data.sources()), settings.engine, parts).await?;
    post.attach(&engine);
    if !settings.once {
        pull_requests.attach(&engine);
    }
    let backend = Backend { engine: engine.clone(), tokens, own: client, anonymous, sign_in: settings.sign_in };
    Ok((Daemon { engine, election, term, runner, post, root: settings.root, import: settings.import }, backend))
}
