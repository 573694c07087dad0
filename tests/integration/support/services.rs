//! A real Gitea, Alertmanager, Prometheus and Vault, and a stand-in for AWS, on loopback.

use std::{
    fs,
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Value, command,
    http::{free_port, request},
    json, run, until,
};

pub struct Service {
    pub address: String,
    process: Child,
}

impl Service {
    /// Returns once `GET probe` succeeds; with an empty one, once it listens.
    pub(super) fn start(log: &Path, probe: &str, prepare: impl Fn(u16) -> Command) -> Self {
        for _ in 0..5 {
            let (port, file) = (free_port(), fs::File::create(log).unwrap());
            let process = prepare(port).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
            let mut service = Self { address: format!("127.0.0.1:{port}"), process };
            let state = || {
                let is_up = match probe {
                    "" => std::net::TcpStream::connect(&service.address).is_ok(),
                    _ => request(&service.address, &format!("GET {probe}"), &[], "").is_ok_and(|r| r.code == 200),
                };
                (service.process.try_wait().unwrap(), is_up)
            };
            if until(state, |(exit, is_up)| exit.is_some() || *is_up).0.is_none() {
                return service;
            }
        }
        panic!("it did not start: {}", fs::read_to_string(log).unwrap());
    }

    /// `None` if it is not installed.
    pub fn alertmanager(directory: &Path) -> Option<Self> {
        let is_there = |name: &&str| command(name).arg("--version").stdout(Stdio::null()).status().is_ok();
        let program = ["alertmanager", "prometheus-alertmanager"].into_iter().find(is_there)?;
        fs::write(directory.join("alertmanager.yaml"), "route: {receiver: none}\nreceivers: [{name: none}]\n").unwrap();
        Some(Self::start(&directory.join("alertmanager.log"), "/-/ready", |port| {
            let mut start = command(program);
            start.args(["--config.file=alertmanager.yaml", "--storage.path=alerts", "--cluster.listen-address="]);
            start.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(directory);
            start
        }))
    }
}

impl Service {
    /// It scrapes nothing, and holds `samples`: lines of OpenMetrics, with times. `None` if it is not installed.
    pub fn prometheus(directory: &Path, samples: &str) -> Option<Self> {
        command("prometheus").arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status().ok()?;
        fs::write(directory.join("prometheus.yaml"), "{}").unwrap();
        fs::write(directory.join("samples"), format!("{samples}# EOF\n")).unwrap();
        let fill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", "samples", "series"];
        run(command("promtool").args(fill).current_dir(directory)).ok();
        Some(Self::start(&directory.join("prometheus.log"), "/-/ready", |port| {
            let mut start = command("prometheus");
            start.args([
                "--config.file=prometheus.yaml",
                "--storage.tsdb.path=series",
                "--storage.tsdb.retention.time=1y",
            ]);
            start.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(directory);
            start
        }))
    }

    /// Each second it scrapes `target`, as the job `moorline`, and evaluates `rules`. `None` if it is not installed.
    pub fn scraping_prometheus(directory: &Path, target: &str, rules: &Path) -> Option<Self> {
        command("prometheus").arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status().ok()?;
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{"job_name": "moorline", "static_configs": [{"targets": [target]}]}],
        });
        fs::write(directory.join("prometheus.yaml"), config.to_string()).unwrap();
        Some(Self::start(&directory.join("prometheus.log"), "/-/ready", |port| {
            let mut start = command("prometheus");
            start.args(["--config.file=prometheus.yaml", "--storage.tsdb.path=series"]);
            start.arg(format!("--web.listen-address=127.0.0.1:{port}")).current_dir(directory);
            start
        }))
    }
}

impl Service {
    /// With a transit key `sops/keys/app`.
    pub fn vault(directory: &Path, token: &str) -> Self {
        let vault = Self::start(&directory.join("vault.log"), "/v1/sys/health", |port| {
            let mut start = command("vault");
            start.args(["server", "-dev", "-dev-no-store-token", &format!("-dev-root-token-id={token}")]);
            start.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
            start
        });
        for (path, body) in [("sys/mounts/sops", r#"{"type": "transit"}"#), ("sops/keys/app", "{}")] {
            let post =
                || request(&vault.address, &format!("POST /v1/{path}"), &[("X-Vault-Token", token)], body).unwrap();
            until(post, |reply| reply.code < 300);
        }
        vault
    }
}

impl Service {
    /// It stands in for AWS.
    pub fn moto(program: &Path, directory: &Path) -> Self {
        Self::start(&directory.join("moto.log"), "/moto-api/", |port| {
            let mut start = command(program);
            start.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
            start
        })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// With an administrator `team`.
pub struct Gitea {
    pub service: Service,
    pub token: String,
}

impl Gitea {
    pub fn start(directory: &Path) -> Self {
        let (home, config) = (directory.join("gitea"), directory.join("gitea.ini"));
        let gitea = |args: &str| {
            let mut gitea = command("gitea");
            gitea.env("HOME", &home).env("GITEA_WORK_DIR", &home).arg("--config").arg(&config).args(args.split(' '));
            gitea
        };
        fs::create_dir_all(&home).unwrap();
        let service = Service::start(&directory.join("gitea.log"), "/api/v1/version", |port| {
            let settings = format!(
                "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
                 [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
                 DISABLE_SSH = true\nOFFLINE_MODE = true\n\
                 [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n[security]\nINSTALL_LOCK = true\n\
                 [webhook]\nALLOWED_HOST_LIST = loopback\n[cron]\nENABLED = false\n\
                 [cron.update_checker]\nENABLED = false\n[actions]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n"
            );
            fs::write(&config, settings).unwrap();
            gitea("web")
        });
        let create = "admin user create --admin --username team --password test-only-1 --email team@moorline.invalid";
        run(gitea(create).arg("--must-change-password=false")).ok();
        let basic = format!("Basic {}", BASE64_STANDARD.encode("team:test-only-1"));
        let headers = [("Authorization", &*basic), ("Content-Type", "application/json")];
        let wanted = json!({"name": "test", "scopes": ["write:admin", "write:issue", "write:organization", "write:package", "write:repository", "write:user"]}).to_string();
        let reply = request(&service.address, "POST /api/v1/users/team/tokens", &headers, &wanted).unwrap();
        Self { token: reply.json(201)["sha1"].as_str().unwrap().to_owned(), service }
    }

    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let headers = [("Authorization", &*format!("token {}", self.token)), ("Content-Type", "application/json")];
        let reply = request(&self.service.address, &format!("{method} /api/v1/{path}"), &headers, &body.to_string());
        reply.unwrap().json(if method == "POST" { 201 } else { 200 })
    }
}
