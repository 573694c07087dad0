//! What a policy's ManagedWorkloads have saved outlives them, in the policy's status.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::api::workload::FormerSavings;
use crate::engine::{Context, Resource};
use crate::workload::{Rules, cost};

/// Beyond this many, the oldest months go.
const MOST_ENTRIES: usize = 2000;

/// By UID, those that are being deleted, as they last stood.
#[derive(Default)]
pub struct Departures(Mutex<HashMap<String, Arc<Resource>>>);

impl Departures {
    pub fn note(&self, leaving: &Arc<Resource>) {
        if leaving.policy.is_some() {
            self.0.lock().insert(leaving.uid.clone(), leaving.clone());
        }
    }

    /// Adds the savings of those of this policy that are gone.
    pub(super) fn hand_over(&self, cx: &Context, former: &mut Vec<FormerSavings>) {
        let is_gone = |one: &Resource| cx.lookup(&one.id).is_none_or(|now| now.uid != one.uid);
        let gone: Vec<_> = self.0.lock().extract_if(|_, one| super::is_made_by(cx, one) && is_gone(one)).collect();
        for (_, one) in gone {
            let rules = one.spec().ok().and_then(|spec| Rules::new(spec).ok());
            let Some((rules, cost)) = rules.zip(one.status.workload.cost.as_ref()) else { continue };
            let months = cost::saved(cost, rules.prices, Timestamp::now());
            for (month, saved) in months.into_iter().filter(|(_, saved)| *saved > 0.0) {
                let namespace = one.id.namespace.clone();
                match former.iter_mut().find(|entry| entry.month == month && entry.namespace == namespace) {
                    Some(entry) => entry.saved += saved,
                    None => former.push(FormerSavings { month, namespace, saved }),
                }
            }
        }
        former.sort_by(|a, b| b.month.cmp(&a.month));
        former.truncate(MOST_ENTRIES);
    }
}
