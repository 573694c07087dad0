//! The driver for `Receiver`. It keeps each token at hand, so that an unverified request costs the cluster nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::api::crd::{KindInfo, RECEIVER, Role};
use crate::api::{ObjectId, Reason, ReceiverSpec, ReceiverType};
use crate::engine::{Context, Failure, IntegrationDriver, Resource, named_kind};

/// How long a request waits for the reconcile over a Receiver that is new or has changed.
const PATIENCE: Duration = Duration::from_secs(3);

struct Entry {
    uid: String,
    generation: i64,
    /// `None` if the Receiver has failed.
    token: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Tokens(watch::Sender<HashMap<ObjectId, Entry>>);

impl Tokens {
    pub async fn of(&self, receiver: &Resource) -> Option<Arc<str>> {
        let is_current = |entry: &Entry| entry.uid == receiver.uid && entry.generation >= receiver.generation;
        let mut entries = self.0.subscribe();
        let known = entries.wait_for(|entries| entries.get(&receiver.id).is_some_and(is_current));
        tokio::time::timeout(PATIENCE, known).await.ok()?.ok()?.get(&receiver.id)?.token.clone()
    }
}

pub struct Receivers(pub Arc<Tokens>);

impl IntegrationDriver for Receivers {
    const KIND: &'static KindInfo = &RECEIVER;

    async fn connect(&self, cx: &Context) -> Result<String, Failure> {
        let (Resource { id, uid, generation, .. }, token) = (&*cx.resource, token(cx).await);
        let entry = Entry { uid: uid.clone(), generation: *generation, token: token.clone().ok() };
        self.0.0.send_modify(|entries| drop(entries.insert(id.clone(), entry)));
        token?;
        Ok(if cx.resource.is_observe_only() {
            "refuses every request until its parent has applied it".to_owned()
        } else {
            format!("takes requests at /hooks/{}/{}", id.namespace, id.name)
        })
    }

    fn disconnect(&self, id: &ObjectId) {
        self.0.0.send_modify(|entries| drop(entries.remove(id)));
    }
}

async fn token(cx: &Context) -> Result<Arc<str>, Failure> {
    let spec: ReceiverSpec = cx.resource.spec()?;
    for (index, target) in spec.resources.iter().enumerate() {
        let role = named_kind("resources", index, &target.kind)?.role;
        let may_cross = spec.kind != ReceiverType::Approval && cx.allows_cross_namespace_refs();
        if !may_cross && target.namespace.as_ref().is_some_and(|other| *other != cx.resource.id.namespace) {
            return Err(Failure::access_denied(format!(
                "spec.resources[{index}].namespace: another needs --allow-cross-namespace-refs, and is not for approvals"
            )));
        }
        if spec.kind == ReceiverType::Approval && role != Role::Gated {
            return Err(Failure::invalid_spec(format!("spec.resources[{index}]: a {} has no plans", target.kind)));
        }
    }
    if !spec.events.is_empty() && matches!(spec.kind, ReceiverType::Approval | ReceiverType::GenericHmac) {
        return Err(Failure::invalid_spec("spec.events is only for a Git host's webhooks"));
    }
    let keys = cx.read_keys(&spec.secret_ref.name).await?;
    super::token_in(&keys).map(Arc::from).ok_or_else(|| {
        let secret = format!("Secret/{}/{}", cx.resource.id.namespace, spec.secret_ref.name);
        Failure::transient(Reason::AuthenticationFailed, format!("{secret} has no key named token, or it is empty"))
    })
}
