//! Coming from Flux. Its command and its CRDs are the real ones. Its controllers run only in `oracle`; elsewhere, tests do what
//! those would have done.

mod awkward;
mod carried;
mod example;
mod fields;
mod handover;
mod migrate;
mod oracle;
mod reading;
mod results;

use crate::support::{manifests::*, *};

const FLUX: &str = "flux-system";

fn theirs(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
        "Receiver" => "notification.toolkit.fluxcd.io/v1",
        "Alert" | "Provider" => "notification.toolkit.fluxcd.io/v1beta3",
        "ImageUpdateAutomation" => "image.toolkit.fluxcd.io/v1",
        "Terraform" => "infra.contrib.fluxcd.io/v1alpha2",
        "ManagedWorkload" => "hybernate.io/v1alpha1",
        _ => "source.toolkit.fluxcd.io/v1",
    };
    let interval = (!["Alert", "Provider", "ManagedWorkload"].contains(&kind)).then_some("1h");
    object(api_version, kind, name, json!({"spec": with(json!({}), with(json!({"interval": interval}), spec))}))
}

fn source() -> Value {
    json!({"kind": "GitRepository", "name": FLUX, "namespace": FLUX})
}

/// One of Flux's Kustomizations, in its namespace.
fn applying(name: &str, path: &str, spec: Value) -> Value {
    placed(theirs("Kustomization", name, with(json!({"sourceRef": source(), "path": path, "prune": true}), spec)), FLUX)
}

/// What `flux bootstrap` commits as `gotk-components.yaml`.
fn components() -> String {
    let extra = "--components-extra=image-reflector-controller,image-automation-controller,source-watcher";
    run(command("flux").args(["install", "--export", extra])).ok()
}

fn reading_flux() -> World {
    let w = World::without_daemon();
    w.start(&["--flux"]);
    w.add_source();
    w
}

impl World {
    /// With Flux installed.
    fn with_flux() -> Self {
        let w = Self::pristine();
        w.apply_as("flux", components());
        w.kubectl("wait --for=condition=Established crd --all").ok();
        w
    }

    #[track_caller]
    fn apply_as(&self, manager: &str, text: impl ToString) {
        std::fs::write(self.file("applied.yaml"), text.to_string()).unwrap();
        let mut apply = self.command("kubectl");
        apply.args(["apply", "--server-side", "--force-conflicts", "--field-manager", manager, "-f"]);
        run(apply.arg(self.file("applied.yaml"))).ok();
    }

    /// As kustomize-controller does for its Kustomization `owner`.
    #[track_caller]
    fn apply_for(&self, owner: &str, object: &Value) {
        let labels = json!({"kustomize.toolkit.fluxcd.io/name": owner, "kustomize.toolkit.fluxcd.io/namespace": FLUX});
        self.apply_as("kustomize-controller", with(object.clone(), json!({"metadata": {"labels": labels}})));
    }

    /// What `moorline handover` does to Flux's resources of this kind, without its checks and its waiting.
    #[track_caller]
    fn hand_over(&self, plural: &str) {
        let all = self.api.list(&format!(
            "/apis/{}/{plural}",
            if plural == "helmreleases" { "helm.toolkit.fluxcd.io/v2" } else { "kustomize.toolkit.fluxcd.io/v1" }
        ));
        for one in all {
            let [version, namespace, name] = ["/apiVersion", "/metadata/namespace", "/metadata/name"]
                .map(|at| one.pointer(at).unwrap().as_str().unwrap());
            let patch = annotated(json!({"spec": {"suspend": true}}), "moorline.dev/handed-over", "suspended");
            self.patch(&format!("/apis/{version}/namespaces/{namespace}/{plural}/{name}"), patch);
        }
    }

    #[track_caller]
    fn flux(&self, args: &str) {
        run(self.command("flux").args(args.split(' '))).ok();
    }
}
