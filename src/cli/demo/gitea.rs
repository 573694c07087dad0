//! A throwaway Gitea on loopback.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::PATIENCE;
use crate::cli::Result;
use crate::cluster::text;
use crate::{outbound, process};

const POLL: Duration = Duration::from_millis(200);
/// The daemon's account, which owns the repository.
pub const OWNER: &str = "moorline";

pub struct Gitea {
    pub url: String,
    /// Of all its accounts.
    pub password: String,
    pub process: Child,
    client: reqwest::Client,
}

fn command(program: &Path, home: &Path, args: &[&str]) -> Command {
    let mut command = process::command(program);
    process::pass_variables(&mut command, &["PATH", "USER"]);
    command.env("HOME", home).env("GITEA_WORK_DIR", home).arg("--config").arg(home.join("app.ini")).args(args);
    command
}

impl Gitea {
    /// With [`OWNER`] and these other accounts.
    pub async fn start(within: &Path, users: &[&str]) -> Result<Self> {
        let (program, home) = (process::locate("gitea", "gitea")?, within.join("gitea"));
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let (url, password) = (format!("http://127.0.0.1:{port}"), hex::encode(rand::random::<[u8; 6]>()));
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n[security]\nINSTALL_LOCK = true\n\
             [service]\nDISABLE_REGISTRATION = true\n[cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n\
             [actions]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n"
        );
        fs::create_dir(&home)?;
        fs::write(home.join("app.ini"), settings)?;
        let log = fs::File::create(home.join("log.txt"))?;
        let process = process::spawn(command(&program, &home, &["web"]).stdout(log.try_clone()?).stderr(log))?;
        let gitea =
            Self { url, password, process, client: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()? };
        let deadline = Instant::now() + PATIENCE;
        while gitea.client.get(format!("{}/api/v1/version", gitea.url)).send().await.is_err() {
            if Instant::now() > deadline {
                return Err(format!("Gitea did not start:\n{}", fs::read_to_string(home.join("log.txt"))?).into());
            }
            sleep(POLL).await;
        }
        for name in [OWNER].iter().chain(users) {
            let email = format!("{name}@moorline.invalid");
            let args =
                ["admin", "user", "create", "--must-change-password=false", "--username", name, "--email", &email];
            let mut create = command(&program, &home, &args);
            create.args(["--password", &gitea.password]);
            let output = process::run(create, b"", PATIENCE).await?;
            if !output.status.success() {
                return Err(format!("Gitea made no account: {}", String::from_utf8_lossy(&output.stderr)).into());
            }
        }
        Ok(gitea)
    }

    pub async fn call(&self, user: &str, method: Method, path: &str, body: Value) -> Result<Value> {
        let request =
            self.client.request(method, format!("{}/api/v1/{path}", self.url)).basic_auth(user, Some(&self.password));
        let reply = outbound::send(request.header(CONTENT_TYPE, "application/json").body(body.to_string())).await?;
        let said: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if reply.status.is_success() {
            Ok(said)
        } else {
            Err(format!("Gitea answered {} for {path}: {}", reply.status, text(&said, "/message")).into())
        }
    }

    /// Calls until the answer is as wanted. Gitea does much in the background.
    pub async fn until(
        &self,
        user: &str,
        method: Method,
        path: &str,
        body: Value,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.call(user, method.clone(), path, body.clone()).await {
                Ok(answer) if holds(&answer) => return Ok(answer),
                last if Instant::now() > deadline => {
                    return last.and(Err(format!("waited a minute for {path}").into()));
                }
                _ => sleep(POLL).await,
            }
        }
    }

    pub async fn token(&self) -> Result<String> {
        let wanted = json!({"name": "demo", "scopes": ["write:repository", "write:issue", "read:user"]});
        Ok(text(&self.call(OWNER, Method::POST, &format!("users/{OWNER}/tokens"), wanted).await?, "/sha1").to_owned())
    }
}
