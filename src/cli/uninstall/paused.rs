//! Gives a paused workload its replicas back, as the daemon does when a ManagedWorkload is deleted.

use crate::api::names::manager;
use crate::cli::Result;
use crate::cli::output::say;
use crate::cluster::Client;
use crate::engine::Resource;
use crate::plan::printable;
use crate::workload::scaling::Scaler;

pub async fn restore(client: &Client, resource: &Resource) -> Result<()> {
    let (Some(pause), Some(target)) = (&resource.status.workload.pause, &resource.common.target) else { return Ok(()) };
    let scaler = Scaler { client: client.managing_as(manager::WORKLOAD), namespace: &resource.id.namespace, target };
    let failed = |error| format!("could not resume the target of {}: {error}", resource.id);
    if scaler.give_back(pause).await.map_err(failed)? {
        say(printable(&format!("Scaled the target of {} to {}.", resource.id, pause.previous_replicas)));
    }
    Ok(())
}
