//! `demo`: a throwaway control plane, repository and daemon, and a tour that verifies each thing it shows.

mod gitea;
mod modules;
mod pull_request;
mod scratch;

use std::fs;
use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use reqwest::header::{COOKIE, SET_COOKIE};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::Instant;

use self::gitea::Gitea;
use super::Result;
use super::output::say;
use crate::api::crd::{GIT_REPOSITORY, KUSTOMIZATION};
use crate::api::names::{HOME_NAMESPACE, manager};
use crate::cluster::{Client, Patch, Route, text};
use crate::daemon::{self, Target};
use crate::local::{self, ControlPlane, node_simulator};
use crate::process::{self, blocking};

const PATIENCE: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(25);
const IMAGE: &str = "/spec/template/spec/containers/0/image";

pub async fn run(check: bool, with_gitea: bool) -> Result {
    let stop = daemon::stop_signal()?;
    let unattended = check || !io::stdout().is_terminal() || !io::stdin().is_terminal();
    let tofu = process::locate("tofu", "opentofu")?;
    let directory = tempfile::Builder::new().prefix("moorline-demo-").tempdir()?;
    say("Starting etcd, kube-apiserver and kube-controller-manager on loopback. Your own kubeconfig is not used.");
    say("There is no kubelet: a simulator marks Pods ready, and no container runs.");
    let options = local::Options::default();
    let mut plane =
        stop.run_until_cancelled(ControlPlane::start(directory.path(), &options)).await.ok_or("interrupted")??;
    let target = Target::from_file(&plane.kubeconfig).await?;
    let client = target.client(manager::SIMULATOR, 8)?;
    tokio::spawn(node_simulator::run(client.clone()));

    let demo = Demo { client, kubeconfig: plane.kubeconfig.clone(), repository: directory.path().join("repo") };
    let users = [pull_request::AUTHOR, pull_request::REVIEWER];
    let mut gitea = if with_gitea { Some(Gitea::start(directory.path(), &users).await?) } else { None };
    let repository = match &gitea {
        Some(gitea) => pull_request::prepare(gitea).await?.into(),
        None => demo.edit(scratch::create).await.map(|()| demo.repository.clone())?,
    };
    let listen = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string();
    let log = directory.path().join("moorline.log");
    let mut command = demo.moorline(&["run", "--path", "cluster", "--listen", &listen, "--sign-in-link"]);
    command.args(["--external-url", &format!("http://{listen}")]);
    command.arg("--repo").arg(&repository).arg("--data-dir").arg(directory.path().join("daemon"));
    let files = modules::equip(&mut command, &tofu, directory.path())?;
    let said = directory.path().join("moorline.out");
    let mut daemon = process::spawn(command.stdout(fs::File::create(&said)?).stderr(fs::File::create(&log)?))?;

    let link = || Ok(fs::read_to_string(&said)?.split_whitespace().last().unwrap_or_default().to_owned());
    let tour = async {
        if let Some(gitea) = &gitea {
            return demo.pull_request(gitea, link, unattended).await;
        }
        demo.first_sync().await?;
        demo.modules(&files).await?;
        let plan = demo.gate().await?;
        let link = link()?;
        check_link(&link, &plan).await?;
        demo.print_commands(&plan, &link, &log)?;
        if unattended { demo.finish(&plan).await } else { std::future::pending().await }
    };
    let result = tokio::select! {
        result = tour => result,
        () = stop.cancelled() => if unattended { Err("interrupted".into()) } else { Ok(()) },
        error = plane.failure() => Err(error.into()),
        _ = daemon.wait() => Err("the daemon ended".into()),
    };
    process::stop(&mut daemon, Duration::from_secs(10)).await;
    if let Some(gitea) = &mut gitea {
        process::stop(&mut gitea.process, Duration::from_secs(10)).await;
    }
    plane.stop().await;
    result.map_err(|error| format!("{error}. The daemon's log:\n{}", fs::read_to_string(&log).unwrap_or_default()))?;
    say(if unattended { "\nEvery step was verified. The demo has cleaned up." } else { "\nThe demo has cleaned up." });
    Ok(ExitCode::SUCCESS)
}

struct Demo {
    client: Client,
    kubeconfig: PathBuf,
    repository: PathBuf,
}

fn shop() -> String {
    Route::moorline(&KUSTOMIZATION).object(HOME_NAMESPACE, "shop")
}

fn web() -> String {
    Route::of::<Deployment>().object("shop", "web")
}

fn banner() -> String {
    Route::of::<ConfigMap>().object("shop", "banner")
}

fn is_active(resource: &Value) -> bool {
    resource["status"]["lifecycle"] == "Active"
}

/// Follows the link as a browser would, as far as the page of the plan.
async fn check_link(link: &str, plan: &str) -> Result<()> {
    let client =
        reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE).build()?;
    let signed_in = client.get(link).send().await?;
    let cookie =
        signed_in.headers().get(SET_COOKIE).and_then(|line| line.to_str().ok()?.split(';').next()).unwrap_or_default();
    let page = signed_in.url().join(&format!("/resources/{HOME_NAMESPACE}/kustomizations/shop/plan"))?;
    let shown = client.get(page).header(COOKIE, cookie).send().await?.text().await?;
    if shown.contains(plan) { Ok(()) } else { Err("the link does not lead to the plan".into()) }
}

impl Demo {
    async fn first_sync(&self) -> Result<()> {
        say("\n1. First sync. The repository declares `platform`, and `shop`, which depends on it.");
        self.until("the first sync", &shop(), is_active).await?;
        self.until("two ready replicas", &web(), |web| web["status"]["readyReplicas"] == 2).await?;
        let source = Route::moorline(&GIT_REPOSITORY).object(HOME_NAMESPACE, "root");
        self.client.patch(&source, Patch::Merge, &json!({"spec": {"interval": "1s"}})).await?;
        self.until("the source", &source, |source| is_active(source) && source["status"]["observedGeneration"] == 2)
            .await?;
        self.show(&["get"]).await?;

        say("\n2. Drift. Someone changes the image of Deployment shop/web by hand.");
        let edit = json!([{"op": "replace", "path": IMAGE, "value": "nginx:latest"}]);
        self.client.managing_as("kubectl-set").patch(&web(), Patch::Json, &edit).await?;
        let edited = Instant::now();
        self.until("the repair", &web(), |web| text(web, IMAGE) == "nginx:1.27").await?;
        say(format!("   A watch saw it. The image was back to nginx:1.27 after {} ms.", edited.elapsed().as_millis()));
        self.until("the rollout", &shop(), is_active).await.map(drop)
    }

    /// Returns the id of the plan that waits at its end.
    async fn gate(&self) -> Result<String> {
        say(
            "\n6. The gate. A commit raises the image and removes a ConfigMap. `shop` has approvePlan: safe, so it waits.",
        );
        self.edit(|repository| {
            scratch::replace_text(repository, "shop/web.yaml", "nginx:1.27", "nginx:1.28")?;
            fs::remove_file(repository.join("shop/banner.yaml"))?;
            scratch::commit(repository, "Raise nginx, and end the sale")
        })
        .await?;
        let waiting = self.until("a plan", &shop(), |shop| shop["status"]["plan"]["pending"].is_string()).await?;
        if self.client.get(&banner()).await?.is_none() || text(&self.client.read(&web()).await?, IMAGE) != "nginx:1.27"
        {
            return Err("the plan was applied without approval".into());
        }
        self.show(&["diff", "ks/shop"]).await?;
        Ok(text(&waiting, "/status/plan/pending").to_owned())
    }

    fn print_commands(&self, plan: &str, link: &str, log: &Path) -> Result<()> {
        let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
        let programs = [Ok(std::env::current_exe()?), process::locate("kubectl", "kubernetes-client")];
        let directories: Vec<_> =
            programs.iter().flatten().filter_map(|program| program.parent()).map(quoted).collect();
        say(format!("\n7. Your turn. Read and approve that plan in a browser:\n\n   {link}"));
        say("\n   Or go on in another terminal. Ctrl-C here ends the demo and removes all of it.\n");
        say(format!("   export KUBECONFIG={} PATH={}:\"$PATH\"", quoted(&self.kubeconfig), directories.join(":")));
        say(format!("   cd {}", quoted(&self.repository)));
        say("   moorline why ks/shop");
        say(format!("   moorline approve ks/shop {plan}"));
        say("   sed -i 's/replicas: 2/replicas: 3/' shop/web.yaml && git commit -am 'Scale up'");
        say("   moorline get && kubectl get pods -n shop");
        say(format!("   tail -f {}", quoted(log)));
        Ok(())
    }

    async fn finish(&self, plan: &str) -> Result<()> {
        say("\nRunning those steps now.");
        self.show(&["why", "ks/shop"]).await?;
        self.show(&["approve", "ks/shop", plan]).await?;
        self.until("the new image", &web(), |web| text(web, IMAGE) == "nginx:1.28").await?;
        self.until("the prune", &banner(), Value::is_null).await?;
        self.edit(|repository| {
            scratch::replace_text(repository, "shop/web.yaml", "replicas: 2", "replicas: 3")?;
            scratch::commit(repository, "Scale up")
        })
        .await?;
        self.until("three ready replicas", &web(), |web| web["status"]["readyReplicas"] == 3).await?;
        self.until("the rollout", &shop(), is_active).await?;
        self.show(&["get"]).await
    }

    async fn edit(&self, change: fn(&Path) -> Result<()>) -> Result<()> {
        let repository = self.repository.clone();
        blocking(move || change(&repository)).await
    }

    fn moorline(&self, args: &[&str]) -> Command {
        let mut command = process::command(process::own_program());
        process::pass_variables(&mut command, &["LD_LIBRARY_PATH", "PATH"]);
        command.args(args).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    async fn show(&self, args: &[&str]) -> Result<()> {
        say(format!("\n   $ moorline {}", args.join(" ")));
        let output = process::run(self.moorline(args), b"", PATIENCE).await?;
        String::from_utf8_lossy(&output.stdout).lines().for_each(|line| say(format!("   {line}").trim_end()));
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().into()) }
    }

    /// A missing object reads as null.
    async fn until(&self, what: &str, path: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            match self.client.get(path).await.map(Option::unwrap_or_default) {
                Ok(object) if holds(&object) => return Ok(object),
                _ => tokio::time::sleep(POLL).await,
            }
        }
        Err(format!("waited a minute for {what}").into())
    }
}
