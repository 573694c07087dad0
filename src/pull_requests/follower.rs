//! The task that follows one pull request, from its first plan until what it has merged is applied.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::comment::{Comment, Outcome, marker};
use super::desk::{Desk, Error};
use super::record::{self, Page, Posted, Record, hash};
use crate::cluster::Slot;
use crate::git_host::{self, Repository};
use crate::kinds::Listing;

/// Lets a burst of changes to resources be looked at once.
const GATHERING: Duration = Duration::from_millis(200);

/// When to look again, if nothing has changed by then.
pub enum Next {
    After(Duration),
    OnChange,
    Never,
}

/// A request's record, and what shows it.
pub struct Follower {
    pub desk: Arc<Desk>,
    pub number: u64,
    pub listing: Arc<Listing>,
    pub record: Record,
    pub is_unsaved: bool,
    slot: Slot,
}

/// What is done in each part of a request's life.
pub trait Stage {
    fn step(&mut self, follower: &mut Follower) -> impl Future<Output = Result<Next, Error>> + Send;

    /// Returns when there is something to do that no listing and no resource tells of.
    fn woken(&mut self) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }
}

impl Follower {
    pub async fn load(desk: Arc<Desk>, number: u64, listing: Arc<Listing>) -> Result<Self, Error> {
        let (document, uid) = (record::document(number), &listing.subscription.source.uid);
        let is_new = !desk.engine.documents_of(uid).contains(&document);
        let (slot, record) = desk.store().load_unless::<Record>(is_new, &document, uid).await?;
        let record = record.unwrap_or_default();
        desk.renders.lock().insert(number, record.renders.clone());
        Ok(Self { desk, number, listing, record, is_unsaved: false, slot })
    }

    pub fn host(&self) -> Arc<Repository> {
        self.listing.repository.clone()
    }

    pub fn uid(&self) -> &str {
        &self.listing.subscription.source.uid
    }

    /// Returns once the stage is over.
    pub async fn run(&mut self, stage: &mut (impl Stage + Send), listings: &mut watch::Receiver<Arc<Listing>>) {
        let mut changes = self.desk.engine.changes();
        loop {
            self.listing = listings.borrow_and_update().clone();
            changes.mark_unchanged();
            let result = stage.step(self).await;
            // What was done before a failure is stored too.
            let result = self.save().await.and(result);
            let pause = self.desk.note_result(self.number, result.as_ref().err());
            let (until, heeds_resources) = match result {
                Ok(Next::Never) => return,
                Ok(Next::After(wait)) => (Some(Instant::now() + wait), true),
                Ok(Next::OnChange) => (None, !self.record.resources.is_empty()),
                Err(_) => (Some(Instant::now() + pause), false),
            };
            tokio::select! {
                _ = listings.changed() => {}
                () = stage.woken() => {}
                _ = changes.changed(), if heeds_resources => tokio::select! {
                    () = sleep(GATHERING) => {}
                    _ = listings.changed() => {}
                },
                () = sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => {}
            }
        }
    }

    pub async fn save(&mut self) -> Result<(), Error> {
        if !self.is_unsaved {
            return Ok(());
        }
        let store = self.desk.store();
        if let Err(error) = store.save(&mut self.slot, self.record.clone()).await {
            // The write may have been made. No other task writes this record, so the next may go over it.
            self.slot = store.load::<Record>(&record::document(self.number), self.uid()).await?.0;
            return Err(error.into());
        }
        self.is_unsaved = false;
        Ok(())
    }

    /// Removes those of these renders that no request shows now.
    pub async fn drop_renders(&self, old: impl IntoIterator<Item = &String>) -> Result<(), Error> {
        for document in old {
            if !self.desk.renders.lock().values().any(|shown| shown.contains(document)) {
                self.desk.store().delete(document, self.uid()).await?;
            }
        }
        Ok(())
    }

    /// Removes all that is stored of it.
    pub async fn forget(&mut self) -> Result<(), Error> {
        self.desk.renders.lock().remove(&self.number);
        self.drop_renders(Vec::from_iter(&self.record.renders)).await?;
        if self.record.basis.is_some() {
            self.desk.store().delete(&Page::document(self.number), self.uid()).await?;
        }
        self.is_unsaved = false;
        self.desk.store().remove(&mut self.slot).await?;
        self.desk.engine.catalog().forget(&record::document(self.number), self.uid());
        Ok(())
    }

    /// Finds its comment among all. If that is not as it was written, what reviewers have seen is not known.
    pub async fn check_comment(&mut self, comments: &[git_host::Comment]) -> Result<(), Error> {
        let known = self
            .record
            .comment
            .as_ref()
            .and_then(|posted| Some((posted, comments.iter().find(|one| one.id == posted.id)?)));
        let mut own = match known {
            Some((posted, comment)) if hash(&comment.body) == posted.kept => return Ok(()),
            known => known.map(|(_, comment)| comment),
        };
        // Anyone can copy the marker.
        let marker = marker(&self.desk.mark());
        for comment in comments.iter().filter(|comment| comment.body.trim_end().ends_with(&marker)) {
            if own.is_none() && self.host().is_own(comment).await? {
                own = Some(comment);
            }
        }
        self.is_unsaved |= own.is_some() || self.record.comment.is_some();
        self.record.comment = own.map(|own| Posted { id: own.id, sent: String::new(), kept: hash(&own.body) });
        self.record.showings.clear();
        Ok(())
    }

    /// Makes the comment agree with the record.
    pub async fn show(&mut self, outcomes: Option<&[Outcome]>) -> Result<(), Error> {
        let (mark, link, settings) =
            (self.desk.mark(), self.desk.link(self.number), &self.listing.subscription.settings);
        let (cluster, link) = (settings.cluster.as_deref(), link.as_deref());
        let text = Comment { mark: &mark, cluster, link, record: &self.record, outcomes }.text();
        let posted = self.record.comment.as_ref();
        if posted.is_some_and(|posted| posted.sent == hash(&text)) {
            return Ok(());
        }
        let (host, id) = (self.host(), posted.map(|posted| posted.id));
        let comment = match host.comment(self.number, id, &text).await {
            Err(error) if error.is_status(404) && id.is_some() => {
                self.record.showings.clear();
                host.comment(self.number, None, &text).await?
            }
            other => other?,
        };
        self.record.comment = Some(Posted { id: comment.id, sent: hash(&text), kept: hash(&comment.body) });
        if outcomes.is_none() {
            self.record.note_shown(comment.updated_at);
        }
        self.is_unsaved = true;
        Ok(())
    }
}
