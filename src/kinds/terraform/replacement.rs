//! `moorline replace`: a request that the next plan replace some resources.

use super::Turn;
use super::record::Record;
use crate::api::Reason;
use crate::engine::{Aim, Failure, Resource};
use crate::plan::{Action, Change};

/// The request that has not been dealt with.
pub fn open<'a>(resource: &'a Resource, record: &Record) -> Option<&'a str> {
    resource.replace_request().filter(|request| record.replaced.as_deref() != Some(request))
}

/// One on each line after the first, since a key may have spaces.
pub fn addresses(request: Option<&str>) -> Vec<String> {
    let lines = request.unwrap_or_default().lines().skip(1).map(str::trim);
    lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

impl Turn<'_> {
    /// The request that a plan for this aim is to answer.
    pub(super) async fn replacement(&mut self, aim: Aim) -> Result<Option<String>, Failure> {
        let resource = &self.cx.resource;
        let request = open(resource, &self.state.book.record).filter(|_| aim == Aim::Latest && !self.spec.destroy);
        // Or it would be in the plan for every later commit.
        if request.is_some() && request == self.state.planned_replacement.as_deref() && resource.is_plan_rejected() {
            self.close(request).await?;
            return Ok(None);
        }
        Ok(request.map(str::to_owned))
    }

    /// tofu passes over an address that it does not have. Returns the request, if it still stands.
    pub(super) async fn check_replacement(
        &mut self,
        request: Option<String>,
        changes: &[Change],
    ) -> Result<Option<String>, Failure> {
        self.state.planned_replacement.clone_from(&request);
        let is_requested = |change: &Change| change.action == Action::Replace;
        if request.is_none() || changes.iter().any(is_requested) {
            return Ok(request);
        }
        let wanted = addresses(request.as_deref()).join(", ");
        self.cx.warn(Reason::NothingToReplace, &format!("nothing is replaced, since the state has no {wanted}"));
        self.close(request.as_deref()).await?;
        Ok(None)
    }

    async fn close(&mut self, request: Option<&str>) -> Result<(), Failure> {
        self.state.book.record.replaced = request.map(str::to_owned);
        Ok(self.state.book.save(&self.cx.records).await?)
    }
}
