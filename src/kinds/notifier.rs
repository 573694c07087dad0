//! The driver for `Notifier`. It hands the spec and the credentials to whatever does the sending.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;

use crate::api::crd::{KindInfo, NOTIFIER};
use crate::api::names::HOME_NAMESPACE;
use crate::api::{NotifierSpec, ObjectId};
use crate::engine::{Context, Failure, IntegrationDriver, named_kind};

pub trait Courier: Send + Sync {
    /// Sends this Notifier's messages by these settings from now on. Fails if they cannot work.
    fn open<'a>(
        &'a self,
        cx: &'a Context,
        spec: NotifierSpec,
        keys: BTreeMap<String, String>,
    ) -> BoxFuture<'a, Result<(), Failure>>;

    /// Keeps its messages until it is opened again.
    fn pause(&self, notifier: &ObjectId);

    fn close(&self, notifier: &ObjectId);

    /// Why the last delivery failed, if it did. A change to this wakes the Notifier.
    fn trouble(&self, notifier: &ObjectId) -> Option<Failure>;
}

pub struct Notifiers(pub Arc<dyn Courier>);

impl Notifiers {
    async fn open(&self, cx: &Context) -> Result<(), Failure> {
        let (spec, own) = (cx.resource.spec::<NotifierSpec>()?, &cx.resource.id.namespace);
        for (index, subject) in spec.resources.iter().enumerate() {
            if subject.kind != "*" {
                named_kind("resources", index, &subject.kind)?;
            }
            if !cx.sees_all_namespaces() && subject.namespace.as_ref().is_some_and(|namespace| namespace != own) {
                return Err(Failure::access_denied(format!(
                    "spec.resources[{index}].namespace: only a Notifier in {HOME_NAMESPACE} may report on other namespaces, or under \
                     --allow-cross-namespace-refs one that acts as no account"
                )));
            }
        }
        let mut keys = match &spec.secret_ref {
            Some(secret) => cx.read_keys(&secret.name).await?,
            None => BTreeMap::new(),
        };
        keys.extend(cx.read_proxy(spec.proxy_secret_ref.as_ref()).await?.map(|url| ("proxy".to_owned(), url.into())));
        self.0.open(cx, spec, keys).await
    }
}

impl IntegrationDriver for Notifiers {
    const KIND: &'static KindInfo = &NOTIFIER;

    async fn connect(&self, cx: &Context) -> Result<String, Failure> {
        let id = &cx.resource.id;
        if !cx.leads() {
            return Ok("only a leader sends".into());
        }
        self.open(cx).await.inspect_err(|_| self.0.pause(id))?;
        let message = if cx.is_observing() { "sends nothing while it only observes" } else { "ready to send" };
        self.0.trouble(id).map_or_else(|| Ok(message.to_owned()), Err)
    }

    fn disconnect(&self, id: &ObjectId) {
        self.0.close(id);
    }
}
