//! OpenTofu modules, and what they leave in the cluster and on disk.

use std::{fs, io::Read, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;

use super::{
    Status, Value, World, eventually, json,
    manifests::{kustomization, with},
    run,
    tofu_text::lines_without_counterpart,
};

/// The providers that `scripts/tools.sh` has installed. No test reaches a registry.
pub fn mirror() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(".tools/run/plugins")
}

/// A file of the tools that only the tests of cloud providers need. `None` if they are not installed.
pub fn cloud_tool(path: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(".tools/cloud").join(path);
    if !path.exists() {
        super::missing(&path.to_string_lossy());
        return None;
    }
    Some(path)
}

/// Runs the directory of its own name, under `auto` unless `spec` says otherwise.
pub fn terraform(name: &str, spec: Value) -> Value {
    with(kustomization(name, with(json!({"approvePlan": "auto"}), spec)), json!({"kind": "Terraform"}))
}

/// A resource that needs no provider, and an output of the same name.
pub fn datum(name: &str, input: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  input = {input}\n}}\noutput \"{name}\" {{\n  value = terraform_data.{name}.output\n}}\n"
    )
}

/// A resource that runs a shell command when it is made.
pub fn shell(name: &str, after: &str, command: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  depends_on = [{after}]\n  provisioner \"local-exec\" {{\n    command = {}\n  }}\n}}\n",
        json!(command)
    )
}

impl World {
    /// A path that modules may write to.
    pub fn outside(&self, name: &str) -> String {
        self.file("outside").canonicalize().unwrap().join(name).to_str().unwrap().to_owned()
    }

    /// Empty if it does not exist.
    pub fn read_outside(&self, name: &str) -> String {
        fs::read_to_string(self.outside(name)).unwrap_or_default()
    }

    pub fn local_file(&self, name: &str, content: &str) -> String {
        format!(
            "resource \"local_file\" \"{name}\" {{\n  filename = \"{}\"\n  content = {content}\n}}\n",
            self.outside(name)
        )
    }

    /// A command that notes tofu's process id, and waits until [`Self::open_door`] or for a minute.
    pub fn door(&self) -> String {
        let [pid, door] = ["pid", "door"].map(|name| self.outside(name));
        format!("echo $PPID >{pid}; for i in $(seq 600); do [ -e {door} ] && exit; sleep 0.1; done; exit 1")
    }

    /// Returns tofu's process id once it is at the door.
    pub fn at_door(&self) -> rustix::process::Pid {
        eventually(|| self.read_outside("pid").ends_with('\n'));
        let pid = self.read_outside("pid").trim().parse().unwrap();
        fs::remove_file(self.outside("pid")).unwrap();
        rustix::process::Pid::from_raw(pid).unwrap()
    }

    pub fn open_door(&self) {
        fs::write(self.outside("door"), "").unwrap();
    }

    /// Commits a module, and returns the revision.
    pub fn commit_module(&self, name: &str, source: &str) -> String {
        self.repo.write(&format!("{name}/main.tf"), source);
        self.push()
    }

    /// Also creates a Terraform for it.
    pub fn module(&self, name: &str, source: &str, spec: Value) -> String {
        let revision = self.commit_module(name, source);
        self.create(terraform(name, spec));
        revision
    }

    /// Also waits until it is applied.
    #[track_caller]
    pub fn settled(&self, name: &str, source: &str, spec: Value) -> Value {
        self.applied(&format!("tf/{name}"), &self.module(name, source, spec))
    }

    /// Waits for a plan other than `not`, compares it with tofu's own, and returns its id.
    #[track_caller]
    pub fn new_plan(&self, what: &str, not: &str) -> String {
        let id = self.until(what, |tf| tf.reason() == "AwaitingApproval" && tf.pending() != not).pending();
        if what.starts_with("tf/") {
            let named = match what.split('/').collect::<Vec<_>>()[..] {
                [kind, namespace, name] => format!("{kind}/{name} -n {namespace}"),
                _ => what.to_owned(),
            };
            let [theirs, ours] = [" -o tofu", ""].map(|form| self.moorline(&format!("diff {named}{form}")).ok());
            assert_eq!(lines_without_counterpart(&theirs, &ours), [""; 0], "{theirs}\n{ours}");
        }
        id
    }

    /// Empty if the Secret or the key does not exist.
    pub fn key(&self, secret: &str, key: &str) -> String {
        String::from_utf8(self.bytes(secret, key)).unwrap()
    }

    pub(super) fn bytes(&self, secret: &str, key: &str) -> Vec<u8> {
        BASE64_STANDARD.decode(self.get(&format!("secret/{secret}"))["data"][key].as_str().unwrap_or_default()).unwrap()
    }

    /// The names of the resources in a state of the default workspace.
    pub fn in_state(&self, name: &str) -> Vec<String> {
        let mut json = Vec::new();
        let _ = GzDecoder::new(&*self.bytes(&format!("tfstate-default-{name}"), "tfstate")).read_to_end(&mut json);
        let state: Value = serde_json::from_slice(&json).unwrap_or_default();
        state["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|one| one["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn lock_holder(&self, name: &str) -> Value {
        self.get(&format!("lease/lock-tfstate-default-{name}"))["spec"]["holderIdentity"].clone()
    }

    /// How often the daemon has run this command of tofu's, for any module.
    pub fn runs(&self, command: &str) -> usize {
        self.log().matches(&format!("command=\"{command}\"")).count()
    }

    /// tofu as a person or another controller runs it, in a directory of its own, with its own `kubernetes` backend.
    pub fn tofu_by_hand(&self, suffix: &str, source: &str) -> impl Fn(&str) -> std::process::Command + '_ {
        let directory = self.file(&format!("by-hand-{suffix}"));
        fs::create_dir_all(&directory).unwrap();
        let backend = format!(
            "terraform {{\n  backend \"kubernetes\" {{\n    secret_suffix = \"{suffix}\"\n    namespace = \"{}\"\n  }}\n}}\n",
            self.ns
        );
        fs::write(directory.join("main.tf"), backend + source).unwrap();
        let tofu = move |args: &str| {
            let mut tofu = self.command("tofu");
            tofu.current_dir(&directory).env("KUBE_CONFIG_PATH", self.kubeconfig()).args(args.split(' '));
            tofu
        };
        run(tofu("init").arg("-plugin-dir").arg(mirror())).ok();
        tofu
    }
}
