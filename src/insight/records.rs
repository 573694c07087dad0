//! What a resource's records may tell whoever can read the resource.

use serde::{Deserialize, Serialize};

use crate::api::{Commit, ObjectId};
use crate::cluster::{Store, StoreError};
use crate::engine::{PLAN_DOCUMENT, Resource};
use crate::kinds::objects::sync::Inventory;
use crate::kinds::{LOG_DOCUMENT, Log};
use crate::plan::Plan;

/// Without its digests.
pub async fn stored_plan(store: &Store, resource: &Resource) -> Result<Option<Plan>, StoreError> {
    let plan = store.load::<Plan>(PLAN_DOCUMENT, &resource.uid).await?.1.filter(|plan| resource.is_current(plan));
    Ok(plan.map(|plan| Plan { digest: String::new(), inputs: String::new(), pledges: Default::default(), ..plan }))
}

pub async fn stored_log(store: &Store, resource: &Resource) -> Result<Option<Log>, StoreError> {
    Ok(store.load(LOG_DOCUMENT, &resource.uid).await?.1)
}

/// Where one of its objects came from.
#[derive(Default, Deserialize, Serialize)]
pub struct Origin {
    /// With the line. `None` if the resource no longer has the object.
    pub file: Option<String>,
    pub revision: Option<String>,
    pub commits: Vec<Commit>,
}

impl Origin {
    pub async fn of(store: &Store, resource: &Resource, object: &ObjectId) -> Result<Self, StoreError> {
        let inventory = Inventory::load(store, &resource.uid).await?;
        Ok(Self {
            file: inventory.manifest(object).map(|manifest| manifest.place()),
            revision: inventory.revision_of(object).map(str::to_owned),
            commits: inventory.commits_of(object).iter().map(|commit| Commit::clone(commit)).collect(),
        })
    }
}
