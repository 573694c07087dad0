//! Keeps the Secret of `writeOutputsToSecret` equal to the outputs of the last apply.

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::Turn;
use crate::api::crd::TERRAFORM;
use crate::api::names::manager;
use crate::api::{ObjectId, Reason};
use crate::cluster::{ApiError, Route};
use crate::engine::Failure;
use crate::terraform::outputs::{owner_of, secret};

impl Turn<'_> {
    fn outputs_failed(&self, name: &str, why: impl std::fmt::Display) -> Failure {
        let namespace = &self.cx.resource.id.namespace;
        Failure::transient(
            Reason::OutputsFailed,
            format!("could not write the outputs to Secret/{namespace}/{name}: {why}"),
        )
    }

    /// The Secret goes only with what it describes.
    pub(super) async fn publish_outputs(&mut self, is_destroyed: bool) -> Result<(), Failure> {
        if self.is_read_only() {
            return Ok(());
        }
        if is_destroyed {
            return self.remove_outputs().await;
        }
        let (cx, record) = (self.cx, &self.state.book.record);
        let is_known = (record.settled.is_some() || !record.outputs.is_empty()) && cx.resource.deleted_at.is_none();
        let Some(wanted) = self.spec.write_outputs_to_secret.as_ref().filter(|_| is_known) else { return Ok(()) };
        let (own, route) = (&cx.resource.id, Route::of::<Secret>());
        let failed = |error: ApiError| self.outputs_failed(&wanted.name, error);
        let live = cx.read_object(&route, &own.namespace, &wanted.name).await.map_err(failed)?.unwrap_or_default();
        let objection = match owner_of(&live) {
            None => live.is_object().then(|| "it exists, and holds something else".to_owned()),
            Some(owner) if owner == own.name => None,
            Some(owner) => {
                let other = cx.lookup(&ObjectId::resource(TERRAFORM.kind, &own.namespace, owner));
                let still_writes = |spec: crate::api::TerraformSpec| {
                    spec.write_outputs_to_secret.is_some_and(|to| to.name == wanted.name)
                };
                other
                    .filter(|other| other.deleted_at.is_none() && other.spec().is_ok_and(still_writes))
                    .map(|other| format!("{} writes it", other.id))
            }
        };
        if let Some(objection) = objection {
            return Err(Failure { reason: Reason::OwnershipConflict, ..self.outputs_failed(&wanted.name, objection) });
        }
        let desired = secret(wanted, &record.outputs, &own.name, &live).map_err(Failure::invalid_spec)?;
        let client = cx.home.client.managing_as(manager::OUTPUTS);
        if live.is_null() {
            client.create(&route.collection(&own.namespace), &desired).await.map_err(failed)?;
        } else if desired != live {
            client.replace(&route.object(&own.namespace, &wanted.name), &desired).await.map_err(failed)?;
        }
        self.state.book.record.output_secrets.insert(wanted.name.clone());
        Ok(self.state.book.save(&cx.records).await?)
    }

    async fn remove_outputs(&mut self) -> Result<(), Failure> {
        let own = &self.cx.resource.id;
        for name in &self.state.book.record.output_secrets {
            let (path, failed) =
                (Route::of::<Secret>().object(&own.namespace, name), |error| self.outputs_failed(name, error));
            let live = self.cx.home.client.get(&path).await.map_err(failed)?;
            if let Some(live) = live.filter(|live| owner_of(live) == Some(&own.name)) {
                self.cx.home.client.delete(&path, json!({"uid": live["metadata"]["uid"]})).await.map_err(failed)?;
            }
        }
        self.state.book.record.output_secrets.clear();
        Ok(self.state.book.save(&self.cx.records).await?)
    }
}
