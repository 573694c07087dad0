//! A renamed resource goes on where the old one stood: with its rollback, its earlier renders and its history.

use super::Objects;
use super::sync::{Inventory, Past};
use crate::engine::{Context, Failure, Resource};

impl Objects {
    /// Until it has applied something, it looks for a resource that has much the same objects.
    pub async fn follow_rename(&mut self, cx: &Context) -> Result<(), Failure> {
        let Some(build) = self.build.as_ref().filter(|build| build.failure.is_none() && self.inventory.is_blank())
        else {
            return Ok(());
        };
        let found = cx.ownership().predecessor(&cx.resource.id, &cx.cluster.place, &build.set.ids);
        match found.and_then(|id| cx.lookup(&id)).filter(|other| cx.acts_alike(other)) {
            Some(other) => {
                self.inherit(cx, &other).await?;
                self.build.iter_mut().for_each(|build| build.digest_with(&cx.key()));
            }
            None => {
                // What it has inherited from a resource that only had the same path by mistake.
                let earlier = self.inventory.past().healthy.as_ref();
                if earlier.is_some_and(|earlier| !earlier.objects.iter().any(|one| build.set.ids.contains(&one.id))) {
                    *self.inventory.edit_past() = Past::default();
                }
            }
        }
        Ok(())
    }

    /// It is stored at once: the other resource is deleted as soon as this one has rendered.
    pub async fn inherit(&mut self, cx: &Context, other: &Resource) -> Result<(), Failure> {
        if cx.ownership().is_replaced(&other.id) {
            cx.inherit_history(other);
        }
        let past = Inventory::load(&cx.records, &other.uid).await?.into_past();
        cx.use_key_of(other).await?;
        if past.healthy.is_some() && past.outline() != self.inventory.past().outline() {
            *self.inventory.edit_past() = past;
            self.inventory.save(&cx.records).await?;
        }
        Ok(())
    }
}
