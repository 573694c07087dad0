//! A release outlives its HelmRelease if another names it, as after a rename. That is neither an uninstall nor an install.

use std::sync::Arc;

use super::{
    ledger::Ledger,
    rendering::{DOCUMENT, Stored},
};
use crate::{
    api::crd::HELM_RELEASE,
    engine::{Context, Failure, Resource},
    render::helm::Release,
};

fn identity(resource: &Resource) -> Option<Release> {
    Some(Release::of(&resource.id, &resource.spec().ok()?))
}

/// Another resource that names the same release.
fn namesake(cx: &Context, matches: impl Fn(&Resource) -> bool) -> Option<Arc<Resource>> {
    let own = identity(&cx.resource)?;
    let mut others = cx.engine.resources_of(&HELM_RELEASE).into_iter();
    others.find(|other| other.uid != cx.resource.uid && matches(other) && identity(other).as_ref() == Some(&own))
}

pub fn has_heir(cx: &Context) -> bool {
    namesake(cx, |other| other.deleted_at.is_none()).is_some()
}

/// Takes over what another has released and rendered, unless this one has a past of its own.
pub async fn inherit(cx: &Context, ledger: &mut Ledger) -> Result<(), Failure> {
    if ledger.entries.live().is_some() || ledger.entries.run.is_some() {
        return Ok(());
    }
    // One that is being deleted may have run its delete hooks.
    let Some(other) = namesake(cx, |other| other.status.chart.is_some() && other.deleted_at.is_none()) else {
        return Ok(());
    };
    let store = &cx.engine.store;
    let completed = Ledger::load(store, &other.uid).await?.entries.completed;
    if let (_, Some(renders)) = store.load::<Vec<Stored>>(DOCUMENT, &other.uid).await? {
        store.overwrite(DOCUMENT, &cx.resource.uid, renders).await?;
    }
    Ok(ledger.edit(store, |ledger| ledger.completed = completed).await?)
}
