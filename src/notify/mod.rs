//! Messages out: notifications, and the policy check.

mod alerts;
mod chat;
mod commit_status;
mod endpoint;
mod feed;
mod generic;
mod message;
mod outbox;
mod policy;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
pub use policy::{PolicyHook, PolicySettings};
use tokio_util::task::TaskTracker;

use self::endpoint::Endpoint;
use self::outbox::Outbox;
use crate::api::crd::NOTIFIER;
use crate::api::names::condition;
use crate::api::{NotifierSpec, NotifierType, ObjectId, Reason, Subject};
use crate::engine::{Context, Engine, Failure, Listener, Notification, NotificationKind, Resource};
use crate::kinds::Courier;
use std::sync::{OnceLock, Weak};

/// Has an outbox for each Notifier, so that a dead endpoint holds up nothing but its own messages.
#[derive(Default)]
pub struct Post {
    engine: OnceLock<Weak<Engine>>,
    outboxes: Mutex<HashMap<ObjectId, Arc<Outbox>>>,
    senders: TaskTracker,
}

impl Post {
    /// To be called before the engine starts.
    pub fn attach(&self, engine: &Arc<Engine>) {
        self.engine.get_or_init(|| Arc::downgrade(engine));
    }

    fn engine(&self) -> Option<Arc<Engine>> {
        self.engine.get()?.upgrade()
    }

    fn outbox(&self, notifier: &Resource) -> Arc<Outbox> {
        let mut outboxes = self.outboxes.lock();
        match outboxes.get(&notifier.id).filter(|outbox| outbox.uid == notifier.uid) {
            Some(outbox) => outbox.clone(),
            None => outboxes.entry(notifier.id.clone()).insert_entry(Arc::new(Outbox::new(notifier))).get().clone(),
        }
    }

    /// Stores what is unsent, and returns when nothing is left to send.
    pub async fn flush(&self) {
        let outboxes: Vec<_> = self.outboxes.lock().values().cloned().collect();
        if let Some(engine) = self.engine() {
            futures::future::join_all(outboxes.iter().map(|outbox| outbox.store(&engine))).await;
        }
        self.senders.close();
        self.senders.wait().await;
    }

    /// Tells how things stand: once to a Notifier that is new, mended or resumed, and to Alertmanager again and again,
    /// as alerts expire.
    async fn catch_up(&self, cx: &Context, spec: &NotifierSpec, outbox: &Arc<Outbox>, has_new_endpoint: bool) {
        let (Some(engine), status) = (self.engine(), &cx.resource.status) else { return };
        let has_missed_some = has_new_endpoint && status.reason() != Reason::Succeeded
            || status.condition(condition::SUSPENDED).is_some();
        let renews = spec.kind == NotifierType::Alertmanager && outbox.begin_renewal(cx.resource.common.interval / 2);
        if !renews && !has_missed_some {
            return;
        }
        for resource in engine.served().iter().filter(|other| covers(&engine, &cx.resource, spec, &other.id)) {
            if let Some(notification) = engine.current_notification(&resource.id).await
                && !(renews && notification.kind == NotificationKind::Synced)
                && endpoint::wants(spec, &notification)
            {
                outbox.put(spec.kind, Arc::new(notification));
            }
        }
    }
}

fn covers(engine: &Engine, notifier: &Resource, spec: &NotifierSpec, resource: &ObjectId) -> bool {
    let (sees_all, notifier) = (engine.sees_all_namespaces(notifier), &notifier.id);
    let fits = |pattern: &str, text: &str| pattern == "*" || pattern == text;
    let names_it = |subject: &Subject| {
        fits(&subject.kind, &resource.kind)
            && engine.has_labels(resource, &subject.match_labels)
            && fits(&subject.name, &resource.name)
            && fits(subject.namespace.as_ref().unwrap_or(&notifier.namespace), &resource.namespace)
    };
    let is_near = notifier.namespace == resource.namespace;
    resource != notifier
        && (is_near || sees_all)
        && if spec.resources.is_empty() { is_near } else { spec.resources.iter().any(names_it) }
}

fn is_silent(engine: &Engine, notifier: &Resource) -> bool {
    notifier.is_suspended(jiff::Timestamp::now()) || notifier.deleted_at.is_some() || engine.only_observes(notifier)
}

impl Listener for Post {
    /// Goes by the Notifiers that exist, not those that are open, so that nothing is lost before their first reconcile.
    fn hear(&self, notification: Notification) {
        let Some(engine) = &self.engine() else { return };
        let notification = Arc::new(notification);
        for notifier in engine.resources_of(&NOTIFIER).iter().filter(|notifier| !is_silent(engine, notifier)) {
            if let Ok(spec) = notifier.spec::<NotifierSpec>()
                && covers(engine, notifier, &spec, &notification.resource)
            {
                let outbox = self.outbox(notifier);
                if endpoint::wants(&spec, &notification) {
                    outbox.put(spec.kind, notification.clone());
                    outbox.start_sending(engine, &self.senders);
                } else if notification.kind == NotificationKind::Synced {
                    outbox.forget(&notification.resource);
                }
            }
        }
    }
}

impl Courier for Post {
    fn open<'a>(
        &'a self,
        cx: &'a Context,
        spec: NotifierSpec,
        keys: BTreeMap<String, String>,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let Some(engine) = self.engine() else { return Ok(()) };
            let outbox = self.outbox(&cx.resource);
            let is_new = !outbox.endpoint().is_some_and(|current| current.is_made_from(&spec, &keys));
            outbox.restore(&engine, spec.kind).await?;
            if is_new {
                outbox.set_endpoint(Some(Endpoint::new(spec.clone(), keys).await?));
                if let Some(endpoint) = outbox.endpoint().filter(|endpoint| endpoint.audit_spec().is_some()) {
                    tokio::spawn(feed::run(engine.clone(), outbox.clone(), endpoint));
                }
            } else if cx.resource.status.condition(condition::SUSPENDED).is_some() {
                outbox.changed.notify_waiters();
            }
            outbox.forget_all_but(|id| engine.resource(id).is_some());
            if !is_silent(&engine, &cx.resource) {
                self.catch_up(cx, &spec, &outbox, is_new).await;
            }
            outbox.start_sending(&engine, &self.senders);
            Ok(())
        })
    }

    fn pause(&self, notifier: &ObjectId) {
        if let Some(outbox) = self.outboxes.lock().get(notifier) {
            outbox.set_endpoint(None);
        }
    }

    fn close(&self, notifier: &ObjectId) {
        if let Some(outbox) = self.outboxes.lock().remove(notifier) {
            outbox.set_endpoint(None);
            if let Some(engine) = self.engine() {
                self.senders.spawn(async move { engine.store.purge(&outbox.uid).await });
            }
        }
    }

    fn trouble(&self, notifier: &ObjectId) -> Option<Failure> {
        let trouble = self.outboxes.lock().get(notifier)?.trouble()?;
        Some(Failure::transient(Reason::DeliveryFailed, trouble))
    }
}
