//! What a kind must supply. Drivers never write status: they answer, and the engine stores that.

use std::collections::HashSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Context, Failure};
use crate::api::crd::KindInfo;
use crate::api::{self, ObjectId, Reason, Requeue, Status};
use crate::gate::Permit;
use crate::ownership::Claims;
use crate::plan::{Change, TofuPlan};
use crate::source::Artifact;
use crate::source::git::Inputs;

/// A kind that changes something, and so passes plan and gate.
pub trait Driver: Send + Sync + 'static {
    const KIND: &'static KindInfo;
    /// How many reconciles of this kind may run at once.
    const WORKERS: usize;
    /// The driver holds its steps to `spec.timeout` itself, because they must not be dropped half-way.
    const KEEPS_TIME: bool = false;
    /// The documents of its records that are of use only together.
    const DOCUMENTS: &[&str] = &[];
    type Spec: DeserializeOwned + Send + Sync;
    /// Kept between reconciles. The engine drops it whenever it may have fallen behind what is stored.
    type State: Send + Sync + 'static;
    /// A plan, with what it takes to carry it out.
    type Work: Send + Sync;

    fn load(&self, cx: &Context) -> impl Future<Output = Result<Self::State, Failure>> + Send;

    /// Writes nothing.
    fn plan(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        state: &mut Self::State,
        aim: Aim,
    ) -> impl Future<Output = Result<Planned<Self::Work>, Failure>> + Send;

    fn changes(work: &Self::Work) -> &[Change];

    fn tofu_plan(_work: &Self::Work) -> Option<&Arc<TofuPlan>> {
        None
    }

    /// Whether the plan was made with records of what the resource has applied.
    fn recall(_state: &Self::State, _work: &Self::Work) -> Recall {
        Recall::Recorded
    }

    /// A driver whose plans are costly may answer with one that it remembers. If `work` is such a one, this makes the
    /// next plan a new one and returns true; a remembered plan is never applied.
    fn forget(_state: &mut Self::State, _work: &Self::Work) -> bool {
        false
    }

    /// Whether a change only makes, updates or removes a resource that exists to observe.
    fn is_scaffolding(work: &Self::Work, index: usize) -> bool;

    /// Makes the changes that `permit` allows. Called after every plan, even if it allows none. `made` gets
    /// the object of each change as it is made.
    fn apply(
        &self,
        cx: &Context,
        state: &mut Self::State,
        work: &Self::Work,
        permit: &Permit,
        made: &mut HashSet<ObjectId>,
    ) -> impl Future<Output = Result<Progress, Failure>> + Send;

    /// Fills in the fields of the status that only this kind has.
    fn describe(_spec: &Self::Spec, _state: &Self::State, _status: &mut Status) {}

    /// Removes what it keeps on disk for resources that are gone.
    fn tidy(&self, _gone: Gone<'_>) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// A [`Driver`] whose desired state comes from a source.
pub trait RenderingDriver: Driver {
    /// Otherwise it is rendered from an artifact without files if it names no source.
    const NEEDS_SOURCE: bool = true;

    /// Works out the desired state. It runs ahead of dependencies and gate, even while suspended, and writes nothing
    /// but the resource's own records.
    fn render(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        state: &mut Self::State,
        artifact: &Arc<Artifact>,
        revision: &str,
    ) -> impl Future<Output = Result<Rendered, Failure>> + Send;

    /// While it stays at an earlier version: the objects that the latest would give. No one may delete those meanwhile.
    fn foresee(
        &self,
        _cx: &Context,
        _spec: &Self::Spec,
        _state: &mut Self::State,
        _artifact: &Arc<Artifact>,
        _revision: &str,
    ) -> impl Future<Output = Result<Arc<HashSet<ObjectId>>, Failure>> + Send {
        async { Ok(Arc::default()) }
    }

    /// What it takes from a source that has many versions side by side.
    fn package(_spec: &Self::Spec) -> Option<Package<'_>> {
        None
    }

    /// The files of its source that it reads now, or has read for what it has applied.
    fn inputs<'a>(spec: &'a Self::Spec, state: &'a Self::State) -> Inputs<'a>;

    /// `rendered` says whether [`Self::render`] was called in this reconcile, successfully or not.
    fn claims(&self, _cx: &Context, _state: &Self::State, _rendered: bool) -> Claims {
        Claims::default()
    }

    /// For a resource that is being deleted: why nothing that it has made may be torn down, if so.
    fn reason_to_leave(&self, cx: &Context) -> impl Future<Output = Result<Option<String>, Failure>> + Send;

    /// What is not healthy yet, if anything.
    fn health(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Option<String>, Failure>> + Send;

    /// The latest desired state has failed to apply or to become healthy. Returns the failure to report.
    fn after_failure(
        &self,
        _cx: &Context,
        _spec: &Self::Spec,
        _state: &mut Self::State,
        failure: Failure,
    ) -> impl Future<Output = Failure> + Send {
        async { failure }
    }
}

/// A [`Driver`] that looks after something by steps of its own. Those pass no gate; what must, it plans.
pub trait SteppingDriver: Driver {
    /// Observes and decides, and writes nothing to what it looks after. What it decides goes out through
    /// [`Driver::describe`], and is stored before [`Self::act`] is called.
    fn consider(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Intent, Failure>> + Send;

    fn act(&self, cx: &Context, state: &mut Self::State) -> impl Future<Output = Result<(), Failure>> + Send;

    fn has_started(status: &Status) -> bool;

    fn note_suspension(status: &mut Status);

    /// Undoes what must not outlive the resource. Returns false if that has to wait until the daemon may write.
    fn let_go(&self, cx: &Context) -> impl Future<Output = Result<bool, Failure>> + Send;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Recall {
    Recorded,
    /// There are no records, as for a new resource.
    Blank,
    /// There are none, and live objects say that the resource has applied them.
    Lost,
}

pub struct Intent {
    /// [`SteppingDriver::act`] will write.
    pub acts: bool,
    /// There is more to decide at once.
    pub goes_on: bool,
    /// There may be something to plan.
    pub plans: bool,
    /// The timer that follows a success.
    pub requeue: Requeue,
    /// What a plan is made from.
    pub inputs: String,
    pub stance: Stance,
}

/// With the message for `Ready`.
pub enum Stance {
    Steady(String),
    /// It waits for something that a watch will report.
    Moving(String),
    Blocked(Reason, String),
}

/// A kind that fetches files for others. It changes nothing, so it skips plan and gate.
pub trait SourceDriver: Send + Sync + 'static {
    const KIND: &'static KindInfo;
    const WORKERS: usize;
    type Spec: DeserializeOwned + Send + Sync;
    type State: Default + Send + 'static;

    /// Leaves the current artifact in the cache, and describes it.
    fn fetch(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<api::Artifact, Failure>> + Send;

    /// Called in each reconcile that has fetched, with the time at which that began. Returns what is amiss beside the artifact.
    fn after_fetch(
        &self,
        _cx: &Context,
        _spec: &Self::Spec,
        _state: &mut Self::State,
        _began: Instant,
    ) -> impl Future<Output = Option<String>> + Send {
        async { None }
    }

    /// Makes the artifact of an earlier revision again, if the remote can give that. Returns its digest.
    fn fetch_again(
        &self,
        cx: &Context,
        spec: &Self::Spec,
        revision: &str,
    ) -> impl Future<Output = Result<String, Failure>> + Send;

    /// The revision in the history of `from` that a person means by `word`.
    fn find_earlier(
        &self,
        cx: &Context,
        _spec: &Self::Spec,
        _from: &str,
        word: &str,
    ) -> impl Future<Output = Result<String, Failure>> + Send {
        let message = format!("{word} is not in its history, and {} cannot be searched for it", cx.resource.id);
        async { Err(Failure::permanent(Reason::RefNotFound, message)) }
    }
}

/// A kind that connects moorline to another system. It changes nothing, so it skips plan and gate.
pub trait IntegrationDriver: Send + Sync + 'static {
    const KIND: &'static KindInfo;

    /// Puts the resource's spec and credentials into effect, or on a failure out of effect. It runs even while the
    /// resource is suspended. Returns the message for `Ready`.
    fn connect(&self, cx: &Context) -> impl Future<Output = Result<String, Failure>> + Send;

    fn disconnect(&self, id: &ObjectId);

    fn describe(_: &Context, _: &mut Status) {}
}

/// A kind that makes other resources. It changes nothing else, so it skips plan and gate.
pub trait SupervisingDriver: Send + Sync + 'static {
    const KIND: &'static KindInfo;
    type State: Default + Send + 'static;

    /// Makes, updates and deletes those resources. It runs even while this one is suspended.
    fn supervise(
        &self,
        cx: &Context,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Supervision, Failure>> + Send;

    fn describe(state: &Self::State, status: &mut Status);

    /// Deletes them all, and returns those that are not gone yet.
    fn release(&self, cx: &Context) -> impl Future<Output = Result<Vec<ObjectId>, Failure>> + Send;
}

pub struct Supervision {
    /// For `Ready`.
    pub message: String,
    pub requeue: Requeue,
}

#[derive(Default)]
pub struct Rendered {
    /// Keyed digest of the desired state. A second one may follow a slash, for what can change without superseding a plan
    /// that waits.
    pub inputs: String,
    /// It is not what was last applied.
    pub is_new: bool,
    /// What to call it, if the source's revision does not say.
    pub revision: Option<String>,
    /// Why an earlier state stands in for what the source has. Reaching that is no success.
    pub rolled_back: Option<String>,
    /// Why it is not ready even once this is applied and healthy.
    pub shortfall: Option<Shortfall>,
    /// Its children go by this, so it is stored before they are written.
    pub rollout: Option<Box<api::RolloutStatus>>,
}

#[derive(Clone)]
pub enum Shortfall {
    Waits(Reason, String),
    Fails(Failure),
}

/// A published chart.
pub struct Package<'a> {
    pub name: &'a str,
    pub range: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    /// What was just rendered.
    Latest,
    /// New desired state is held back; only drift is repaired.
    LastApplied,
    Teardown,
}

/// Resources, by UID.
#[derive(Clone, Copy)]
pub enum Gone<'a> {
    One(&'a str),
    AllBut(&'a HashSet<String>),
}

pub enum Planned<W> {
    Ready(W),
    /// Something else must happen first, and will wake the resource. The text says what.
    NotYet(String),
    /// The same, but it takes a person.
    Blocked(String),
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Done,
    /// For something that a watch will report. After `spec.timeout` that is a failure, with this reason.
    Waiting(Reason, String),
    /// The same, but the driver keeps the time.
    Running(String),
    /// A part is done, and the rest is to be planned again. The text says why.
    Checkpoint(&'static str),
    /// The plan no longer matches the live state, and is void. The text says where.
    Outdated(String),
}
