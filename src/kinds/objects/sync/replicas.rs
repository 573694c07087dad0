//! Who sets a workload's `spec.replicas`: Git, an autoscaler, or a ManagedWorkload.

use k8s_openapi::api::autoscaling::v1::HorizontalPodAutoscaler;
use serde_json::Value;

use super::pointer::remove;
use super::update::owners_of_spec_field;
use super::{Inventory, Session};
use crate::api::names::manager;
use crate::api::{ObjectId, group_of};
use crate::cluster::{ApiError, Route, text};

const REPLICAS: &str = "/spec/replicas";
/// The field manager of the controller for HorizontalPodAutoscalers.
const BUILT_IN_SCALER: &str = "kube-controller-manager";

fn target(autoscaler: &Value, namespace: &str) -> ObjectId {
    let part = |name| text(&autoscaler["spec"]["scaleTargetRef"], name);
    ObjectId::new(group_of(part("/apiVersion")), part("/kind"), namespace, part("/name"))
}

impl Session<'_> {
    /// Sets or removes the count in `object`, which is about to be sent. `previous` is the manifest applied last.
    pub(super) async fn settle_replicas(
        &self,
        id: &ObjectId,
        object: &mut Value,
        live: &Value,
        previous: &Value,
    ) -> Result<(), ApiError> {
        let owners = || owners_of_spec_field(live, "replicas");
        let scaler = owners()
            .filter(|by| by["subresource"] == "scale")
            .map(|by| text(by, "/manager"))
            .find(|name| !name.starts_with("kubectl"));
        let wanted = object.pointer(REPLICAS).filter(|count| !count.is_null());
        // A scaler's claim on the field outlives the scaler, so the claim alone does not show that it is still there.
        let yields = match scaler {
            // Scaling to zero leaves no owner on the field, whoever does it, and scaling back up adds none.
            None if wanted.is_some_and(|count| *count != live["spec"]["replicas"]) && owners().next().is_none() => {
                let has_it = |autoscaler| live["spec"]["replicas"] != 0 || scales_to_zero(autoscaler);
                self.autoscalers(id).await?.iter().flatten().any(has_it)
            }
            None => false,
            Some(_) if wanted.is_none() => true,
            // Without the right to look, not fighting is the safer guess.
            Some(BUILT_IN_SCALER | manager::WORKLOAD) => {
                self.autoscalers(id).await?.is_none_or(|found| !found.is_empty())
            }
            Some(_) => previous.is_null() || previous.pointer(REPLICAS) == wanted,
        };
        if yields {
            remove(object, REPLICAS);
        } else if wanted.is_none()
            && owners().any(|by| by["manager"] == manager::APPLIER)
            && live["spec"]["replicas"].is_number()
            && let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut)
        {
            // Git dropped the field, most likely for an autoscaler that has not acted yet. Letting go would reset it to 1.
            spec.insert("replicas".into(), live["spec"]["replicas"].clone());
        }
        Ok(())
    }

    /// Those that target `id`, or `None` if they may not be listed.
    async fn autoscalers(&self, id: &ObjectId) -> Result<Option<Vec<Value>>, ApiError> {
        let targets_it = |one: &Value| {
            let to = target(one, &id.namespace);
            (&to.kind, &to.name) == (&id.kind, &id.name)
        };
        match self.cluster.client.list(&Route::of::<HorizontalPodAutoscaler>().collection(&id.namespace)).await {
            Ok(all) => Ok(Some(all.into_iter().filter(targets_it).collect())),
            Err(error) if error.code() == Some(403) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Under a hold. Leaving the field out would reset it to 1 for as long as only we own it.
pub fn leave_as_they_are(object: &mut Value, live: &Value) {
    let is_ours = owners_of_spec_field(live, "replicas").any(|by| by["manager"] == manager::APPLIER);

    if is_ours || object.pointer(REPLICAS).is_some() {
        object["spec"]["replicas"] = live["spec"]["replicas"].clone();
    }
}

/// An operator such as KEDA owns the autoscaler, and takes the step to zero itself.
fn scales_to_zero(autoscaler: &Value) -> bool {
    autoscaler["spec"]["minReplicas"] == 0 || autoscaler["metadata"]["ownerReferences"].is_array()
}

/// If `gone` is an autoscaler, its target is compared with Git again.
pub fn release_target(inventory: &mut Inventory, gone: &ObjectId) {
    let autoscaler = inventory.manifest(gone).filter(|_| gone.is("autoscaling", "HorizontalPodAutoscaler"));
    let scaled = autoscaler.map(|manifest| target(&manifest.value(), &gone.namespace));
    if let Some(entry) = scaled.and_then(|id| inventory.entries.get_mut(&id)) {
        entry.fingerprint = None;
    }
}
