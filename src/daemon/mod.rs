//! Start-up, wiring and shutdown.

mod bootstrap;
mod connect;
mod data_dir;

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

pub use bootstrap::Root;
pub use connect::{ConnectError, Target};
pub use data_dir::DataDir;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    api::names::manager,
    cluster::{ApiError, StoreError},
    engine::{self, Engine, Parts, Policy, Resource},
    kinds::{self, Modules, Tokens, Trust, Workloads},
    local::{self, ControlPlane},
    notify::{PolicyHook, PolicySettings, Post},
    process::Workshop,
    server::{Backend, Server, SignIn},
    source::Cache,
    terraform::{self, Runner},
    workload::prometheus::{self, Prometheus},
};

/// Together below the 30 s after which Kubernetes kills a Pod. tofu has a grace of its own, before these.
const DRAIN_LIMIT: Duration = Duration::from_secs(25);
const FLUSH_LIMIT: Duration = Duration::from_secs(3);
const REST_POLL: Duration = Duration::from_millis(20);

pub struct Settings {
    pub root: Option<Root>,
    pub once: bool,
    pub local: bool,
    pub context: Option<String>,
    pub data_dir: PathBuf,
    pub listen: SocketAddr,
    pub concurrency: usize,
    pub allow_local_repos: bool,
    pub allow_remote_bases: bool,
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
    #[error("could not listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error("could not {step}: {source}")]
    Bootstrap { step: String, source: ApiError },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Terraform(#[from] terraform::Error),
    #[error("--prometheus-url: {0}")]
    Prometheus(String),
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
        let wanted = settings.listen;
        let failed = |error| Error::Listen(wanted, error);
        let listener = TcpListener::bind(settings.listen).await.map_err(failed)?;
        settings.listen = listener.local_addr().map_err(failed)?;
        info!("listening on {}", settings.listen);
        tokio::spawn(server.clone().serve(listener));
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
        "http://{}/sign-in?code={code}",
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
    let (post, link) = (Arc::new(Post::default()), sign_in_link(&settings));
    let credentials = [settings.credentials, Target::credential_files()].concat();
    let runner = Arc::new(Runner::new(settings.terraform, data.path(), credentials, stop.child_token())?);
    let workshop = Arc::new(Workshop::new(data.scratch(), settings.allow_remote_bases));
    let start = async {
        let policy = match settings.policy {
            Some(policy) => Some(Box::new(PolicyHook::new(policy).await.map_err(Error::Policy)?) as Box<dyn Policy>),
            None => None,
        };
        let workloads = Workloads(match settings.prometheus {
            Some(prometheus) => Some(Prometheus::new(prometheus).await.map_err(Error::Prometheus)?),
            None => None,
        });
        let client = target.client(manager::ENGINE, settings.concurrency)?;
        bootstrap::install(&client).await?;
        if let Some(root) = &settings.root {
            bootstrap::seed(&client, root).await?;
        }
        let trust = Trust { repo: settings.root.map(|root| root.url), allow_local_repos: settings.allow_local_repos };
        let tokens = Arc::new(Tokens::default());
        let reconcilers = kinds::all(
            trust,
            workshop,
            Modules::new(runner.clone(), settings.once),
            workloads,
            tokens.clone(),
            post.clone(),
        );
        let parts = Parts { reconcilers, listener: post.clone(), policy };
        let anonymous = target.anonymous_client(manager::API, settings.concurrency)?;
        let engine = Engine::new(client, Cache::new(data.sources()), settings.engine, parts).await?;
        engine.start().await?;
        server.open(Backend { engine: engine.clone(), tokens, anonymous, sign_in: settings.sign_in });
        Ok::<_, Error>(engine)
    };
    let Some(engine) = stop.run_until_cancelled(start).await.transpose()? else { return Ok(None) };

    // Not in the log, which goes to many readers.
    if let Some(link) = link {
        let _ = writeln!(io::stdout(), "To see the pages, open {link}");
    }
    info!(resources = engine.resources().len(), "started");

    let rest = async {
        if !settings.once {
            return std::future::pending().await;
        }
        while !engine.is_at_rest() {
            tokio::time::sleep(REST_POLL).await;
        }
        engine.resources()
    };
    let resources = stop.run_until_cancelled(rest).await;
    if runner.is_busy() {
        info!("waiting for tofu, which is interrupted; a second signal leaves it to finish by itself");
    }
    let patience = async {
        runner.stop().await;
        tokio::time::sleep(DRAIN_LIMIT).await;
    };
    tokio::select! {
        () = engine.drain() => {}
        () = patience => warn!("stopping with work under way; the next start takes it up again"),
    }
    if tokio::time::timeout(FLUSH_LIMIT, post.flush()).await.is_err() {
        warn!("stopping with notifications unsent");
    }
    info!("stopped");
    Ok(resources)
}
