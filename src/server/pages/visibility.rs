//! Which resources a caller may list. The pages with many take them from the daemon's memory, and ask the cluster only that.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::api::ObjectId;
use crate::api::crd::kind_info;
use crate::cluster::concurrently;
use crate::engine::Resource;
use crate::server::Server;
use crate::server::caller::Caller;
use crate::server::problem::Problem;

/// For how long a right that was taken away may still show names and states.
const MEMORY: Duration = Duration::from_secs(10);

/// By kind and namespace; an empty one stands for all.
type Rights = HashMap<(String, String), bool>;

#[derive(Default)]
pub struct RightsCache(Mutex<HashMap<[u8; 32], (Instant, Rights)>>);

pub struct Visibility {
    /// By id.
    pub resources: Vec<Arc<Resource>>,
    rights: Rights,
}

impl Visibility {
    /// Whether the resource would be among them if it existed.
    pub fn covers(&self, id: &ObjectId) -> bool {
        ["", &id.namespace]
            .iter()
            .any(|namespace| self.rights.get(&(id.kind.clone(), (*namespace).to_owned())) == Some(&true))
    }

    /// In words: those in force that the caller may list, or that cover a resource which they may.
    pub async fn freezes(server: &Server, caller: &Caller) -> Result<Vec<String>, Problem> {
        let (all, now) = (server.backend()?.engine.freezes(), jiff::Timestamp::now());
        let in_force = Vec::from_iter(all.iter().filter_map(|one| Some((one.freeze(), one.frozen(now)?))));
        if in_force.is_empty() {
            return Ok(Vec::new());
        }
        let (visible, mut told) = (Self::of(server, caller).await?, Vec::new());
        for (freeze, frozen) in in_force {
            if visible.covers(&frozen.id) {
                told.push(format!("{} {frozen}", freeze.scope()));
            } else if visible.resources.iter().any(|resource| resource.is_covered_by(&freeze)) {
                told.push(format!("resources of yours are {frozen}"));
            }
        }
        Ok(told)
    }

    pub async fn of(server: &Server, caller: &Caller) -> Result<Self, Problem> {
        let mut all = server.backend()?.engine.resources();
        let (since, rights) = {
            let mut known = server.rights.0.lock();
            known.retain(|_, (since, _)| since.elapsed() < MEMORY);
            known.get(&caller.key).cloned().unwrap_or((Instant::now(), Rights::new()))
        };
        let mut visibility = Self { resources: Vec::new(), rights };
        let named =
            || all.iter().flat_map(|one| [&one.id].into_iter().chain(&one.common.depends_on).chain(&one.common.source));
        for is_cluster_wide in [true, false] {
            let place =
                |id: &ObjectId| (id.kind.clone(), if is_cluster_wide { String::new() } else { id.namespace.clone() });
            let unknown: BTreeSet<_> = named()
                .filter(|id| !visibility.covers(id))
                .map(place)
                .filter(|place| !visibility.rights.contains_key(place))
                .collect();
            let answers = concurrently(&caller.client, unknown, |(kind, namespace)| async move {
                let may = match kind_info(&kind) {
                    Some(info) => caller.client.may("list", info, &namespace).await,
                    None => Ok(false),
                };
                may.map(|may| ((kind, namespace), may))
            });
            visibility.rights.extend(answers.await.into_iter().collect::<Result<Vec<_>, _>>()?);
        }
        server.rights.0.lock().insert(caller.key, (since, visibility.rights.clone()));
        all.retain(|resource| visibility.covers(&resource.id));
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { resources: all, ..visibility })
    }
}
