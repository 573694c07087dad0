//! Those who call the daemon or the cluster from outside: service accounts, and the holders of a Receiver's token.

use std::{fs, path::PathBuf};

use super::{
    MOORLINE, Ran, Status, Value, World, eventually,
    http::{Reply, request, signature},
    json,
    manifests::{config_map, object, secret},
    run,
};

pub const TOKEN: &str = "test-only-hook-token";

pub struct Account<'a> {
    world: &'a World,
    pub user: String,
    pub token: String,
    kubeconfig: PathBuf,
}

impl Account<'_> {
    /// A request to the daemon's API. `line` is the method, and the path below the test's namespace.
    pub fn call(&self, line: &str, body: Value) -> Reply {
        let line = line.replacen(' ', &format!(" /api/v1/namespaces/{}/", self.world.ns), 1);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.world.http(&line, &[("Authorization", &format!("Bearer {}", self.token))], &body)
    }

    /// Approves or rejects a plan of a Kustomization, under a verified name.
    pub fn decide(&self, verb: &str, name: &str, plan: &str) -> Reply {
        self.call(&format!("POST kustomizations/{name}/{verb}"), json!({"plan": plan}))
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Ran {
        run(self.world.command(program).env("KUBECONFIG", &self.kubeconfig).args(args).args(["-n", &self.world.ns]))
    }

    pub fn moorline(&self, args: &str) -> Ran {
        self.run(MOORLINE, &args.split(' ').collect::<Vec<_>>())
    }

    pub fn kubectl(&self, args: &str) -> Ran {
        self.run("kubectl", &args.split(' ').collect::<Vec<_>>())
    }

    pub fn wait_until_it_can(&self, what: &str) {
        eventually(|| self.kubectl(&format!("auth can-i {what}")).code == Some(0));
    }
}

impl World {
    /// `app` is manual, and has applied ConfigMap `a` with the value 1.
    pub fn gated() -> Self {
        let w = Self::new();
        w.add_gated_app();
        w
    }

    pub fn add_gated_app(&self) {
        self.repo.write("app/a.yaml", config_map("a", "1"));
        let revision = self.deploy("app", json!({"approvePlan": "manual"}));
        self.approve("ks/app");
        self.applied("ks/app", &revision);
    }

    /// Commits a value for ConfigMap `a`, and returns the id of the plan that waits.
    #[track_caller]
    pub fn propose(&self, value: &str) -> String {
        self.repo.write("app/a.yaml", config_map("a", value));
        self.attempted("ks/app", &self.push(), "AwaitingApproval").pending()
    }

    /// The newest decision in the history of `app`.
    pub fn last_decision(&self) -> Value {
        let history = self.get("ks/app")["status"]["history"].take();
        history.as_array().unwrap().iter().find(|entry| entry["by"].is_string()).cloned().unwrap_or_default()
    }

    /// Starts the daemon again, at an address that it knows as its `--external-url`.
    pub fn start_at(&self, port: u16, args: &[&str]) {
        let (listen, url) = (format!("127.0.0.1:{port}"), format!("http://127.0.0.1:{port}"));
        self.start(&[&["--listen", &listen, "--external-url", &url], args].concat());
    }

    /// Where the daemon listens.
    pub fn address(&self) -> String {
        self.log().rsplit("listening on ").next().unwrap().lines().next().unwrap().to_owned()
    }

    pub fn http(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        request(&self.address(), line, headers, body).unwrap()
    }

    /// A Receiver whose token is `TOKEN`, unless `spec` names another Secret.
    pub fn receiver(&self, name: &str, spec: Value) {
        if !self.exists("secret/hook") {
            self.create(secret("hook", json!({"token": format!("{TOKEN}\n")})));
        }
        let spec = super::manifests::with(json!({"secretRef": {"name": "hook"}}), spec);
        self.create(object("moorline.dev/v1", "Receiver", name, json!({"spec": spec})));
        self.wait(&format!("Receiver/{name}"), "Succeeded");
    }

    pub fn hook(&self, name: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        self.http(&format!("POST /hooks/{}/{name}", self.ns), headers, body)
    }

    pub fn signed_hook(&self, name: &str, body: &str) -> Reply {
        self.hook(name, &[("X-Signature", &signature(TOKEN, body))], body)
    }

    /// A service account with these verbs on moorline's resources in the test's namespace.
    pub fn account(&self, name: &str, verbs: &str) -> Account<'_> {
        self.kubectl(&format!("create serviceaccount {name}")).ok();
        let account = self.sign_in(name);
        if let Some((first, _)) = format!("{verbs},").split_once(',').filter(|_| !verbs.is_empty()) {
            self.kubectl(&format!("create role {name} --verb={verbs} --resource=*.moorline.dev")).ok();
            self.kubectl(&format!("create rolebinding {name} --role={name} --serviceaccount={}:{name}", self.ns)).ok();
            account.wait_until_it_can(&format!("{first} kustomizations.moorline.dev"));
        }
        account
    }

    /// As a service account that exists.
    pub fn sign_in(&self, name: &str) -> Account<'_> {
        let token = self.kubectl(&format!("create token {name}")).ok().trim().to_owned();
        let mut config: Value =
            serde_json::from_str(&self.kubectl("config view --raw --flatten -o json").ok()).unwrap();
        config["users"][0]["user"] = json!({"token": token});
        let kubeconfig = self.file(&format!("{name}.kubeconfig"));
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Account { world: self, user: format!("system:serviceaccount:{}:{name}", self.ns), token, kubeconfig }
    }
}
