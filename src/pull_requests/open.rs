//! A request while it is open: whether to plan it, and when to plan it again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;
use tracing::info;

use super::comment::is_command;
use super::desk::Error;
use super::follower::{Follower, Next, Stage};
use super::planning::Planned;
use super::record::{Basis, Page, Shown, Stamp};
use crate::git_host::{Check, PullRequest, State, Status};
use crate::kinds::Listing;
use crate::kinds::preview::{Report, Unplanned, code_block};
use crate::process::blocking;
use crate::source::git::Tip;

/// A plan that takes longer gets a pending status first. A quick one spares the host that write.
const QUICK: Duration = Duration::from_secs(2);
/// After a failure that may pass.
const RETRIES: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(30), Duration::from_mins(5)];
/// Plans that follow a change to a resource take at most this share of the time.
const DUTY: u32 = 10;
/// A host moves the branch first, and may list the request as open for a while after that.
const MERGING: Duration = Duration::from_mins(1);
/// A host may answer 404 for a request that is there.
const MOST_MISSES: usize = 5;

/// A plan that is being made. Dropping it leaves that to end by itself, so that no program is cut short.
struct Planning {
    basis: Basis,
    began: Instant,
    task: JoinHandle<Result<Planned, Unplanned>>,
    result: Option<Result<Planned, Unplanned>>,
    _outdated: DropGuard,
}

/// Whether it may be planned, and how it stood when that was settled.
struct Trust {
    basis: Basis,
    updated_at: Timestamp,
    is_given: bool,
}

#[derive(Default)]
pub struct Open {
    /// As it ended, if it has.
    pub ended: Option<PullRequest>,
    /// A request that was not in this listing, and was found to be open all the same.
    unlisted: Option<(Arc<Listing>, PullRequest)>,
    misses: usize,
    trust: Option<Trust>,
    /// By the host's clock.
    comments_read_at: Option<Timestamp>,
    last_listing: Option<Arc<Listing>>,
    is_asked: bool,
    was_asked: bool,
    /// What the last plan was begun for.
    tried: Option<Basis>,
    planning: Option<Planning>,
    retries: usize,
    retry_at: Option<Instant>,
    calm_until: Option<Instant>,
    /// Since when the base has had all that it changes.
    in_base_since: Option<Instant>,
}

impl Stage for Open {
    async fn step(&mut self, follower: &mut Follower) -> Result<Next, Error> {
        let Some(request) = self.find(follower).await? else { return Ok(Next::Never) };
        let subscription = &follower.listing.subscription;
        let (base, generation) = (subscription.artifact.digest.clone(), subscription.source.generation);
        let basis = Basis { head: request.head.clone(), base, generation };
        if !self.is_trusted(follower, &request, &basis).await? {
            (self.planning, self.tried) = (None, None);
            return Ok(Next::OnChange);
        }
        self.read_comments(follower, &request).await?;
        self.take_result(follower, &request, &basis).await?;
        let next = self.plan_if_due(follower, basis);

        let record = &follower.record;
        let is_worth_a_comment = record.comment.is_some() || !record.plans.is_empty() || self.was_asked;
        if record.basis.is_some() && is_worth_a_comment {
            follower.show(None).await?;
        }
        self.set_status(follower).await?;
        Ok(next)
    }

    async fn woken(&mut self) {
        let Some(planning) = self.planning.as_mut().filter(|planning| planning.result.is_none()) else {
            return std::future::pending().await;
        };
        let ended = (&mut planning.task).await;
        planning.result =
            Some(ended.unwrap_or_else(|_| Err(Unplanned::failed("a bug in moorline ended the plan; see its log"))));
    }
}

impl Open {
    /// `None` unless it is open, and into the source's branch.
    async fn find(&mut self, follower: &Follower) -> Result<Option<PullRequest>, Error> {
        let listing = &follower.listing;
        let unlisted =
            self.unlisted.as_ref().filter(|(then, _)| Arc::ptr_eq(then, listing)).map(|(_, request)| request);
        if let Some(request) = listing.open.get(&follower.number).or(unlisted) {
            return Ok(Some(request.clone()));
        }
        if follower.record.basis.is_none() {
            return Ok(None);
        }
        let request = match listing.repository.request(follower.number).await {
            Err(error) if error.is_status(404) && self.misses >= MOST_MISSES => return Ok(None),
            other => other.inspect_err(|error| self.misses += usize::from(error.is_status(404)))?,
        };
        if request.base_branch != listing.subscription.branch {
            return Ok(None);
        }
        if request.state == State::Open {
            return Ok(Some(self.unlisted.insert((listing.clone(), request)).1.clone()));
        }
        self.ended = Some(request);
        Ok(None)
    }

    async fn is_trusted(&mut self, follower: &Follower, request: &PullRequest, basis: &Basis) -> Result<bool, Error> {
        // One that was refused is looked at again after a comment, as its author may have been given access.
        let is_same = |old: &&Trust| {
            (&old.basis.head, old.basis.generation) == (&basis.head, basis.generation)
                && (old.is_given || old.updated_at == request.updated_at)
        };
        if let Some(trust) = self.trust.as_ref().filter(is_same) {
            return Ok(trust.is_given);
        }
        let (host, subscription) = (follower.host(), &follower.listing.subscription);
        let is_named = subscription.settings.names(&request.author.name);
        let refusal = if request.is_fork && !subscription.settings.forks {
            Some("it is from a fork; see spec.pullRequests.forks")
        } else if !is_named && !host.may_write(&request.author).await? {
            Some("its author may not write to the repository; see spec.pullRequests.authors")
        } else {
            None
        };
        if let Some(why) = refusal {
            info!(resource = %subscription.source.id, "{} is not planned: {why}", host.name_of(request.number));
        }
        Ok(self
            .trust
            .insert(Trust { basis: basis.clone(), updated_at: request.updated_at, is_given: refusal.is_none() })
            .is_given)
    }

    async fn read_comments(&mut self, follower: &mut Follower, request: &PullRequest) -> Result<(), Error> {
        let listing = follower.listing.clone();
        let is_read = self.last_listing.as_ref().is_some_and(|last| Arc::ptr_eq(last, &listing));
        // Both are in whole seconds, so a comment may have followed within the same one.
        if is_read || self.comments_read_at.is_some_and(|at| request.updated_at.as_second() + 1 < at.as_second()) {
            return Ok(());
        }
        let comments = listing.repository.comments(follower.number).await?;
        follower.check_comment(&comments).await?;
        let last = follower.record.last_comment;
        for command in comments.iter().filter(|comment| comment.id > last && is_command(&comment.body)) {
            self.is_asked = self.is_asked || listing.repository.may_write(&command.author).await?;
            follower.record.last_comment = follower.record.last_comment.max(command.id);
            follower.is_unsaved = true;
        }
        (self.comments_read_at, self.last_listing) = (listing.at, Some(listing));
        Ok(())
    }

    fn plan_if_due(&mut self, follower: &Follower, basis: Basis) -> Next {
        let (record, engine, now) = (&follower.record, &follower.desk.engine, Instant::now());
        let latest = self.tried.as_ref().or(record.basis.as_ref());
        let is_new = self.is_asked || latest != Some(&basis);
        let has_moved = record
            .resources
            .iter()
            .any(|shown| engine.resource(&shown.resource).map(|now| Stamp::of(&now)) != shown.live);
        let due = self.retry_at.into_iter().chain(has_moved.then(|| self.calm_until.unwrap_or(now))).min();
        if is_new {
            self.retries = 0;
        } else if let Some(planning) = &self.planning {
            return QUICK.checked_sub(planning.began.elapsed()).map_or(Next::OnChange, Next::After);
        } else if due.is_none_or(|due| due > now) {
            return due.map_or(Next::OnChange, |due| Next::After(due - now));
        }
        self.was_asked |= std::mem::take(&mut self.is_asked);
        let (desk, listing, outdated) =
            (follower.desk.clone(), follower.listing.clone(), engine.stopping().child_token());
        let head = Tip { reference: listing.repository.head_ref(follower.number), commit: basis.head.clone() };
        let _outdated = outdated.clone().drop_guard();
        let task = tokio::spawn(async move {
            desk.workshop.plan(&desk.engine, &listing.subscription, &desk.clone, head, &outdated).await
        });
        self.tried = Some(basis.clone());
        (self.planning, self.retry_at) = (Some(Planning { basis, began: now, task, result: None, _outdated }), None);
        Next::After(QUICK)
    }

    /// Stores a plan that has been made, and puts it into the record.
    async fn take_result(
        &mut self,
        follower: &mut Follower,
        request: &PullRequest,
        basis: &Basis,
    ) -> Result<(), Error> {
        let Some(Planning { result: Some(result), began, .. }) = self.planning.as_ref().filter(|it| it.basis == *basis)
        else {
            return Ok(());
        };
        // The resources may have applied a newer base, which the next listing brings.
        if follower.desk.engine.stopping().is_cancelled() || follower.desk.latest().artifact.digest != basis.base {
            return Ok(());
        }
        let is_in_base = result.as_ref().is_ok_and(|planned| planned.is_in_base);
        self.in_base_since = is_in_base.then(|| self.in_base_since.unwrap_or_else(Instant::now));
        if self.may_be_merging(follower, basis) {
            follower.desk.engine.wake(&follower.listing.subscription.source.id);
            let again = Some(Instant::now() + RETRIES[self.retries.min(1)]);
            (self.planning, self.retries, self.retry_at, self.calm_until) = (None, self.retries + 1, again, again);
            return Ok(());
        }
        let is_transient = match result {
            Ok(planned) => planned.report.0.iter().any(|one| one.outcome.as_ref().is_err_and(|why| why.is_transient)),
            Err(why) => why.is_transient,
        };
        self.calm_until = Some(Instant::now() + (began.elapsed() * DUTY).max(QUICK));
        // A host may tell of a commit a moment before it can be fetched.
        if result.is_ok() || !is_transient || self.retries > 0 {
            keep(follower, request, basis, result).await?;
        }
        self.retry_at = RETRIES.get(self.retries).filter(|_| is_transient).map(|wait| Instant::now() + *wait);
        (self.planning, self.retries) = (None, self.retries + 1);
        Ok(())
    }

    /// If so, "no changes" must not take the place of the plan that was reviewed.
    fn may_be_merging(&self, follower: &Follower, basis: &Basis) -> bool {
        let record = &follower.record;
        let has_plan = !record.resources.is_empty() && record.basis.as_ref().is_some_and(|old| old.head == basis.head);
        has_plan && self.in_base_since.is_some_and(|since| follower.listing.subscription.fetch_began < since + MERGING)
    }

    async fn set_status(&self, follower: &mut Follower) -> Result<(), Error> {
        let record = &follower.record;
        let is_unplanned =
            |planning: &&Planning| record.basis.as_ref().is_none_or(|old| old.head != planning.basis.head);
        let (commit, check, description) =
            match (self.planning.as_ref().filter(is_unplanned), &record.basis, record.check) {
                (Some(planning), ..) if planning.began.elapsed() >= QUICK => {
                    (&planning.basis.head, Check::Pending, "planning")
                }
                (None, Some(basis), Some(check)) => (&basis.head, check, record.summary.as_str()),
                _ => return Ok(()),
            };
        let cluster = follower.listing.subscription.settings.cluster.clone();
        let status = Status {
            commit: commit.clone(),
            check,
            context: format!("moorline/plan/{}", cluster.unwrap_or_else(|| follower.desk.mark()[..6].to_owned())),
            description: description.to_owned(),
            link: follower.desk.link(follower.number).filter(|_| check != Check::Pending),
        };
        if record.status.as_ref() != Some(&status) {
            follower.host().set_status(&status).await?;
            (follower.record.status, follower.is_unsaved) = (Some(status), true);
        }
        Ok(())
    }
}

async fn keep(
    follower: &mut Follower,
    request: &PullRequest,
    basis: &Basis,
    result: &Result<Planned, Unplanned>,
) -> Result<(), Error> {
    let (desk, uid, nothing) = (follower.desk.clone(), follower.uid().to_owned(), Report::default());
    let (store, hides_values) = (desk.store(), follower.listing.subscription.settings.hide_values);
    let (report, renders) =
        result.as_ref().map_or((&nothing, [].as_slice()), |planned| (&planned.report, &planned.renders));
    let (summary, plans) = match result {
        Ok(_) => {
            let report = report.clone();
            blocking(move || (report.summary(), report.markdown(hides_values))).await
        }
        Err(why) => ("it could not be planned".to_owned(), code_block(&why.message)),
    };
    let stamp = |id| result.as_ref().ok().and_then(|planned| planned.stamps.get(id).cloned());
    let resources = Vec::from_iter(report.0.iter().map(|one| Shown::new(one, stamp(&one.resource), &desk.engine.key)));

    let record = &follower.record;
    let is_same = record.basis.as_ref().is_some_and(|old| old.head == basis.head)
        && record.plans == plans
        && record.resources.iter().map(Shown::digest).eq(resources.iter().map(Shown::digest));
    if !is_same {
        let shown = renders.iter().map(|render| render.document.clone()).collect();
        desk.renders.lock().insert(follower.number, shown);
        for render in renders {
            store.overwrite(&render.document, &uid, render.render.clone()).await?;
        }
        follower.drop_renders(Vec::from_iter(&record.renders)).await?;
        let failure = result.as_ref().err().map(|why| why.message.clone());
        let page = Page { title: request.title.clone(), head: basis.head.clone(), failure, report: report.clone() };
        store.overwrite(&Page::document(follower.number), &uid, page).await?;
        follower.record.renders = renders.iter().map(|render| render.document.clone()).collect();
    }
    // A new base that leaves the plan alone is not worth a write.
    let stamps = |all: &[Shown]| Vec::from_iter(all.iter().map(|shown| shown.live.clone()));
    follower.is_unsaved |= !is_same || stamps(&follower.record.resources) != stamps(&resources);
    let record = &mut follower.record;
    record.check = Some(if result.is_err() || report.has_failed() { Check::Failure } else { Check::Success });
    (record.basis, record.summary, record.plans, record.resources) = (Some(basis.clone()), summary, plans, resources);
    Ok(())
}
