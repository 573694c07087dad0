//! From a `kubeConfig` to the way into another cluster.

use super::Failure;
use crate::api::{InputKind, KubeConfig};
use crate::cloud::Identities;
use crate::cluster::{Connection, Inputs, kubeconfig};

pub fn kube_config_input(named: &KubeConfig) -> Result<(InputKind, String), Failure> {
    named
        .input()
        .ok_or_else(|| Failure::invalid_spec("spec.kubeConfig needs exactly one of secretRef and configMapRef"))
}

/// `inputs` has the object that it names.
pub async fn connection_in(
    inputs: &Inputs,
    named: &KubeConfig,
    identities: &Identities,
) -> Result<Connection, Failure> {
    let (kind, name) = kube_config_input(named)?;
    let id = inputs.id(kind, &name);
    if let Some(secret) = &named.secret_ref {
        let loaded = kubeconfig::load(kubeconfig::find(inputs, secret)?).await;
        return loaded.map_err(|why| Failure::invalid_spec(format!("the kubeconfig in {id} is refused: {why}")));
    }
    let keys = crate::text::decode_values(inputs.keys(kind, &name, false)?);
    let keys = keys.map_err(|error| Failure::invalid_spec(format!("{id} {error}")))?;
    identities.connection(&keys).await.map_err(|error| {
        let failure = Failure::from(error);
        Failure { message: format!("could not sign in to the cluster of {id}: {failure}"), ..failure }
    })
}
