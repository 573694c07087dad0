//! A further control plane, which a `kubeConfig` leads to.

use std::{fs, path::PathBuf};

use rustix::process::{Pid, Signal, kill_process};

use super::{
    Api, Daemon, Value, World, control_plane, json,
    manifests::{namespace, secret},
    until,
};

pub struct Far {
    pub api: Api,
    pub kubeconfig: PathBuf,
    pub process: Daemon,
}

impl Far {
    /// It has the test's namespace, and the Secret `name` leads to it.
    pub fn start(w: &World, name: &str) -> Self {
        Self::start_with(w, name, &[])
    }

    /// With further flags for its API server.
    pub fn start_with(w: &World, name: &str, flags: &[&str]) -> Self {
        let (said, mut start) = (w.file(&format!("{name}.out")), control_plane(&w.file(name)));
        start.arg("--").args(flags).stdout(fs::File::create(&said).unwrap());
        let process = Daemon::of(&mut start, &said);
        process.wait_log("\n");
        let kubeconfig = PathBuf::from(process.log().trim());
        let api = Api::new(&kubeconfig);
        api.send("POST", "/api/v1/namespaces", &namespace(&w.ns)).unwrap();
        w.create(secret(name, json!({"value": fs::read_to_string(&kubeconfig).unwrap()})));
        Self { api, kubeconfig, process }
    }

    pub fn get(&self, w: &World, what: &str) -> Value {
        self.api.get(&w.path(what))
    }

    #[track_caller]
    pub fn wait_value(&self, w: &World, name: &str, value: &str) {
        until(|| self.get(w, &format!("cm/{name}")), |map| map["data"]["value"] == value);
    }

    pub fn signal_api_server(&self, signal: Signal) {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let children: String =
            threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok()).collect();
        let is_it = |pid: &&str| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "kube-apiserver\n";
        kill_process(Pid::from_raw(children.split_whitespace().find(is_it).unwrap().parse().unwrap()).unwrap(), signal)
            .unwrap();
    }
}
