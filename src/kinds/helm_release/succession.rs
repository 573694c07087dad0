//! A release outlives its HelmRelease if another names it, as after a rename. That is neither an uninstall nor an install.

use std::sync::Arc;

use super::State;
use super::ledger::{Entries, Ledger};
use super::rendering::{DOCUMENT, Stored};
use crate::api::{Release, Why};
use crate::engine::{Context, Failure, Resource};
use crate::kinds::objects::Objects;
use crate::kinds::objects::sync::Past;

/// The other resources that name the release. One that is being deleted may have run its delete hooks, and does not count.
/// A render holds values and lookups, so neither does one that acts as another account.
fn namesakes(cx: &Context, release: &Release) -> Vec<Arc<Resource>> {
    let mut others = cx.resources_with_release(release);
    others.retain(|other| other.uid != cx.resource.uid && other.deleted_at.is_none() && cx.acts_alike(other));
    others
}

/// Borrows what another has released and rendered, unless this one has a past of its own.
pub async fn inherit(cx: &Context, ledger: &mut Ledger, objects: &mut Objects) -> Result<(), Failure> {
    let Entries { is_borrowed, run, .. } = &ledger.entries;
    if !is_borrowed && (ledger.entries.live().is_some() || run.is_some()) {
        return Ok(());
    }
    let store = &cx.records;
    for other in cx.resource.common.release.as_ref().map(|own| namesakes(cx, own)).unwrap_or_default() {
        let theirs = Ledger::load(store, &other.uid).await?.entries;
        if theirs.is_borrowed || theirs.live().is_none() {
            continue;
        }
        objects.inherit(cx, &other).await?;
        if let (_, Some(renders)) = store.load::<Vec<Stored>>(DOCUMENT, &other.uid).await? {
            store.overwrite(DOCUMENT, &cx.resource.uid, renders).await?;
        }
        return Ok(ledger.edit(store, |own| *own = Entries { is_borrowed: true, ..theirs }).await?);
    }
    Ok(())
}

impl State {
    /// A borrowed ledger becomes its own with the objects, and is dropped if the spec names another release before that.
    pub(super) async fn settle_inheritance(&mut self, cx: &Context) -> Result<(), Failure> {
        let (store, entries) = (&cx.records, &self.ledger.entries);
        if !entries.is_borrowed {
        } else if entries.live().map(|live| &live.identity) != cx.resource.common.release.as_deref() {
            *self.objects.inventory.edit_past() = Past::default();
            self.ledger.edit(store, |ledger| *ledger = Entries::default()).await?;
        } else if self.objects.inventory.ids().next().is_some() {
            self.ledger.edit(store, |ledger| ledger.is_borrowed = false).await?;
        }
        Ok(())
    }

    /// Another resource that names the release which is live.
    pub(super) fn heir(&self, cx: &Context) -> Option<Arc<Resource>> {
        namesakes(cx, &self.ledger.entries.live()?.identity).pop()
    }

    /// Why the teardown must wait, if the heir has yet to say which objects it takes.
    pub(super) fn awaits_heir(&self, cx: &Context) -> Option<String> {
        self.objects.inventory.ids().next()?;
        let heir = self.heir(cx)?;
        cx.follow_claims(&heir.id);
        if cx.ownership().published(&heir.id).is_some_and(|heir| !heir.claims.wants.is_empty()) {
            return None;
        }
        cx.wait_for(Why::Prune, &heir.id);
        Some(format!("waiting for {} to render, as it names the same release", heir.id))
    }
}
