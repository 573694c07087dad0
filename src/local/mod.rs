//! A real control plane as child processes on loopback: etcd, kube-apiserver and kube-controller-manager.

mod credentials;
pub mod node_simulator;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::process::Child;
use tokio::time::Instant;

use self::credentials::Credentials;
use crate::cluster::Route;
use crate::process::{self, blocking};

const READY_WITHIN: Duration = Duration::from_mins(2);
const POLL: Duration = Duration::from_millis(50);
const STOP_GRACE: Duration = Duration::from_secs(5);
/// Another process can take a free port before the child binds it.
const MOST_STARTS: usize = 3;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("could not set up the local control plane: {0}")]
    Io(#[from] io::Error),
    #[error("{0} was written by a newer moorline, and is left as it is; upgrade this one")]
    Newer(PathBuf),
    #[error("{program} ended; its log is {log}, and ends: {last_line}")]
    Exited { program: &'static str, log: PathBuf, last_line: String },
    #[error("the local control plane was not ready within two minutes; its logs are in {0}")]
    NotReady(PathBuf),
}

#[derive(Default)]
pub struct Options {
    pub without_controllers: bool,
    pub apiserver_args: Vec<String>,
}

pub struct ControlPlane {
    pub kubeconfig: PathBuf,
    /// In the order they were started.
    children: Vec<(&'static str, Child)>,
    logs: PathBuf,
}

impl ControlPlane {
    pub async fn start(data_dir: &Path, options: &Options) -> Result<Self, Error> {
        let state = data_dir.join("state/control-plane");
        let credentials = blocking(move || Credentials::open(state)).await?;
        let mut starts = 1;
        loop {
            match Self::launch(data_dir, &credentials, options).await {
                Err(Error::Exited { .. }) if starts < MOST_STARTS => starts += 1,
                result => return result,
            }
        }
    }

    async fn launch(data_dir: &Path, credentials: &Credentials, options: &Options) -> Result<Self, Error> {
        let etcd = process::locate("etcd", "etcd")?;
        let apiserver = process::locate("kube-apiserver", "kubernetes-server")?;
        let controllers = process::locate("kube-controller-manager", "kubernetes-server")?;
        let mut plane =
            Self { kubeconfig: data_dir.join("kubeconfig"), children: Vec::new(), logs: data_dir.join("logs") };
        fs::create_dir_all(&plane.logs)?;
        // The same port as last time if it is free, so that copies of the kubeconfig go on working.
        let [port, etcd_port, peer_port] = free_ports(credentials.last_port())?;
        credentials.write_kubeconfigs(port, &plane.kubeconfig)?;

        plane.spawn("etcd", &etcd, &etcd_args(credentials, etcd_port, peer_port))?;
        plane.until(async || tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, etcd_port)).await.is_ok()).await?;
        let args = [apiserver_args(credentials, port, etcd_port), options.apiserver_args.clone()].concat();
        plane.spawn("kube-apiserver", &apiserver, &args)?;
        let client = connect(&plane.kubeconfig).await.map_err(io::Error::other)?;
        let answers = async |path: &str| match http::Request::get(path).body(Vec::new()) {
            Ok(request) => client.request_text(request).await.is_ok(),
            Err(_) => false,
        };
        let default_namespace = Route::of::<k8s_openapi::api::core::v1::Namespace>().object("", "default");
        plane.until(async || answers("/readyz").await && answers(&default_namespace).await).await?;
        if !options.without_controllers {
            plane.spawn("kube-controller-manager", &controllers, &controller_args(credentials))?;
            plane.until(async || answers(&format!("{default_namespace}/serviceaccounts/default")).await).await?;
        }
        Ok(plane)
    }

    fn log_of(&self, program: &str) -> PathBuf {
        self.logs.join(format!("{program}.log"))
    }

    fn spawn(&mut self, name: &'static str, program: &Path, args: &[String]) -> Result<(), Error> {
        let log = fs::File::create(self.log_of(name))?;
        let mut command = process::command(program);
        // etcd 3.4 refuses to start on Arm without this, and ignores it elsewhere.
        command.args(args).env("ETCD_UNSUPPORTED_ARCH", "arm64").stdout(log.try_clone()?).stderr(log);
        self.children.push((name, process::spawn(&mut command)?));
        Ok(())
    }

    async fn until(&mut self, ready: impl AsyncFn() -> bool) -> Result<(), Error> {
        let (deadline, logs) = (Instant::now() + READY_WITHIN, self.logs.clone());
        let poll = async {
            while !ready().await {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            result = tokio::time::timeout_at(deadline, poll) => result.map_err(|_| Error::NotReady(logs)),
            error = self.failure() => Err(error),
        }
    }

    /// Returns when a child ends.
    pub async fn failure(&mut self) -> Error {
        let exits = self.children.iter_mut().map(|(_, child)| Box::pin(child.wait()));
        let (_, index, _) = futures::future::select_all(exits).await;
        let program = self.children[index].0;
        let log = self.log_of(program);
        let text = tokio::fs::read_to_string(&log).await.unwrap_or_default();
        Error::Exited { program, log, last_line: text.trim().lines().last().unwrap_or("(empty)").to_owned() }
    }

    pub async fn stop(mut self) {
        for (_, child) in self.children.iter_mut().rev() {
            process::stop(child, STOP_GRACE).await;
        }
    }
}

async fn connect(kubeconfig: &Path) -> Result<kube::Client, Box<dyn std::error::Error + Send + Sync>> {
    let file = Kubeconfig::read_from(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    (config.proxy_url, config.default_retry) = (None, false);
    Ok(config.try_into()?)
}

fn free_ports(first_choice: Option<u16>) -> io::Result<[u16; 3]> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let held = [bind(first_choice.unwrap_or(0)).or_else(|_| bind(0))?, bind(0)?, bind(0)?];
    Ok([held[0].local_addr()?.port(), held[1].local_addr()?.port(), held[2].local_addr()?.port()])
}

fn etcd_args(credentials: &Credentials, port: u16, peer_port: u16) -> Vec<String> {
    let (url, peer_url) = (format!("https://127.0.0.1:{port}"), format!("https://127.0.0.1:{peer_port}"));
    let mut args = vec![
        credentials.flag("data-dir", "etcd"),
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer_url}"),
        format!("--initial-advertise-peer-urls={peer_url}"),
        format!("--initial-cluster=default={peer_url}"),
        // A single member has no one to wait for.
        "--heartbeat-interval=50".into(),
        "--election-timeout=250".into(),
        "--enable-grpc-gateway=false".into(),
    ];
    for side in ["", "peer-"] {
        args.extend([
            format!("--{side}client-cert-auth"),
            credentials.flag(&format!("{side}trusted-ca-file"), "etcd-ca.crt"),
            credentials.flag(&format!("{side}cert-file"), "etcd.crt"),
            credentials.flag(&format!("{side}key-file"), "etcd.key"),
        ]);
    }
    args
}

fn apiserver_args(credentials: &Credentials, port: u16, etcd_port: u16) -> Vec<String> {
    let files = [
        ("etcd-cafile", "etcd-ca.crt"),
        ("etcd-certfile", "etcd.crt"),
        ("etcd-keyfile", "etcd.key"),
        ("tls-cert-file", "apiserver.crt"),
        ("tls-private-key-file", "apiserver.key"),
        ("token-auth-file", "tokens.csv"),
        ("service-account-key-file", "service-account.key"),
        ("service-account-signing-key-file", "service-account.key"),
    ];
    let fixed = [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--allow-privileged=true",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=10.96.0.0/16",
        // etcd 3.4 cannot report watch progress, without which streaming lists break ordinary watches.
        "--feature-gates=WatchList=false",
        "--shutdown-watch-termination-grace-period=1s",
    ];
    let ports = [format!("--secure-port={port}"), format!("--etcd-servers=https://127.0.0.1:{etcd_port}")];
    files
        .map(|(flag, file)| credentials.flag(flag, file))
        .into_iter()
        .chain(fixed.map(Into::into))
        .chain(ports)
        .collect()
}

fn controller_args(credentials: &Credentials) -> Vec<String> {
    vec![
        credentials.flag("kubeconfig", credentials::CONTROLLER_KUBECONFIG),
        credentials.flag("root-ca-file", "apiserver-ca.crt"),
        credentials.flag("service-account-private-key-file", "service-account.key"),
        // Otherwise it creates this directory under /usr.
        credentials.flag("flex-volume-plugin-dir", "volume-plugins"),
        "--secure-port=0".into(),
        "--leader-elect=false".into(),
        "--kube-api-qps=200".into(),
        "--kube-api-burst=400".into(),
        "--pvclaimbinder-sync-period=1s".into(),
    ]
}
