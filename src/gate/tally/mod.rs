//! Counts the decisions on one plan. Their order does not matter.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::people::{Authors, has_name_off_host, has_name_on_host, is_known, person};
use super::{Decider, Decision};
use crate::api::{Approval, Approver, Channel, Verb};
use crate::plan::{list, plural, printable};

const UNVERIFIED: &str = "the name is not verified; use the pages, or the command under the approval policy";

#[derive(Debug, Default)]
pub struct Tally {
    pub is_approved: bool,
    /// One that stands, if any does.
    pub rejection: Option<Decision>,
    /// As many have rejected as would have to approve. That is what it takes to give up a teardown.
    pub is_rejected_by_all: bool,
    pub is_overridden: bool,
    /// Why a decision does not count, by its id.
    pub not_counted: BTreeMap<String, String>,
    /// Under a rule: such as `1 of 2 approvals, by ann; group sre could still approve`.
    pub progress: Option<String>,
}

impl Tally {
    /// The plan must pass all `rules`. Without any, one approval by anyone is enough.
    pub fn of(decisions: &[Decision], plan: &str, rules: &[&Approval], authors: &Authors) -> Self {
        let decisions = Vec::from_iter(decisions.iter().filter(|decision| decision.plan == plan));
        let under = |rule| Count { rule, authors, decisions: &decisions }.tally();
        rules.iter().map(|rule| under(Some(rule))).reduce(Self::and).unwrap_or_else(|| under(None))
    }

    fn and(mut self, other: Self) -> Self {
        self.not_counted.retain(|id, _| other.not_counted.contains_key(id));
        Self {
            is_approved: self.is_approved && other.is_approved,
            rejection: self.rejection.or(other.rejection),
            is_rejected_by_all: self.is_rejected_by_all && other.is_rejected_by_all,
            is_overridden: self.is_overridden && other.is_overridden,
            not_counted: self.not_counted,
            progress: self.progress.zip(other.progress).map(|(one, other)| format!("{one}; and also {other}")),
        }
    }
}

/// Under one rule, or none.
struct Count<'a> {
    rule: Option<&'a Approval>,
    authors: &'a Authors,
    decisions: &'a [&'a Decision],
}

fn admits(rule: &Approval, approver: &Approver, by: &Decider) -> bool {
    if let Some(receiver) = &by.receiver {
        return approver.receiver.as_ref() == Some(&receiver.name);
    }
    let is_named = approver.user.as_ref().zip(by.identity.as_ref()).is_some_and(|(user, name)| {
        user == name || by.channel == Channel::PullRequest && person(rule, user) == person(rule, name)
    });
    is_named || approver.group.as_ref().is_some_and(|group| by.groups.contains(group))
}

/// Whether it is a review by someone whom the rule knows by no other name.
fn is_unmatched(rule: &Approval, by: &Decider) -> bool {
    by.channel == Channel::PullRequest && !by.identity.as_ref().is_some_and(|name| has_name_off_host(rule, name))
}

/// What is certain of them.
fn name(by: &Decider) -> String {
    match &by.receiver {
        Some(receiver) => format!("Receiver/{}", receiver.name),
        None => printable(by.identity.as_deref().unwrap_or_default()),
    }
}

impl<'a> Count<'a> {
    fn standing(&self, verb: Verb) -> impl Iterator<Item = &'a Decision> {
        self.decisions.iter().copied().filter(move |decision| decision.verb == verb && !decision.is_withdrawn)
    }

    /// What tells them from the other voters, or why they are none.
    fn voter(&self, by: &Decider) -> Result<String, &'static str> {
        if by.channel == Channel::PullRequest && !self.rule.is_some_and(|rule| rule.pull_requests) {
            return Err("the rule does not count reviews");
        }
        let Some(rule) = self.rule else { return Ok(by.to_string()) };
        let voter = match (&by.receiver, &by.identity) {
            // Whoever may create one Receiver may create two.
            (Some(_), _) if rule.approvers.is_empty() => "receivers".to_owned(),
            (Some(receiver), _) => format!("token {}", receiver.token),
            (None, Some(user)) if by.verified => format!("user {}", person(rule, user)),
            _ => return Err(UNVERIFIED),
        };
        let is_admitted = rule.approvers.is_empty() || rule.approvers.iter().any(|approver| admits(rule, approver, by));
        if is_admitted { Ok(voter) } else { Err("not among the approvers") }
    }

    fn is_author(&self, user: &str) -> bool {
        let Some(rule) = self.rule.filter(|rule| rule.exclude_authors) else { return false };
        self.authors.emails.iter().any(|email| person(rule, email) == person(rule, user))
    }

    fn is_one_person(&self, one: &Decider, other: &Decider) -> bool {
        let voters = [one, other].map(|by| self.voter(by).ok().filter(|_| self.rule.is_some()));
        match voters {
            [Some(one), Some(other)] => one == other,
            // Under a rule, a claimed name speaks for no verified one.
            [None, None] => one.is(other),
            _ => false,
        }
    }

    fn approver(&self, approval: &Decision) -> Result<String, &'static str> {
        let voter = self.voter(&approval.by)?;
        let mut own = self.decisions.iter().filter(|other| self.is_one_person(&other.by, &approval.by));
        if own.any(|other| other.verb == Verb::Reject && !approval.lifts.contains(&other.id())) {
            return Err("they have rejected the plan since");
        }
        if approval.by.identity.as_ref().is_some_and(|user| self.is_author(user)) {
            return Err("they have written a commit in the plan");
        }
        if self.rule.is_some_and(|rule| rule.exclude_authors && is_unmatched(rule, &approval.by)) {
            return Err("they may be an author, since people does not say who they are");
        }
        Ok(voter)
    }

    /// The reviews that may be by someone who has approved in the cluster too.
    fn doubles(&self, approvals: &BTreeMap<String, &Decision>) -> Vec<String> {
        let Some(rule) = self.rule else { return Vec::new() };
        let may_have_reviewed = |by: &Decider| {
            by.receiver.is_none() && by.identity.as_ref().is_some_and(|name| !has_name_on_host(rule, name))
        };
        let unmatched = approvals.iter().filter(|(_, one)| is_unmatched(rule, &one.by)).map(|(voter, _)| voter.clone());
        unmatched.take(approvals.values().filter(|one| may_have_reviewed(&one.by)).count()).collect()
    }

    fn lifter(&self, rejection: &Decision) -> Option<&'a Decision> {
        let (id, mut approvals) = (rejection.id(), self.standing(Verb::Approve));
        approvals.find(|approval| {
            approval.lifts.contains(&id)
                && (self.approver(approval).is_ok() || self.is_one_person(&approval.by, &rejection.by))
        })
    }

    /// An author who is not known may be any one of the approvers.
    fn unknown_author(&self) -> Option<String> {
        let rule = self.rule.filter(|rule| rule.exclude_authors)?;
        let has_decided = |email: &str| {
            let verified = self.decisions.iter().filter(|decision| decision.by.verified);
            verified.flat_map(|decision| &decision.by.identity).any(|user| person(rule, user) == person(rule, email))
        };
        match self.authors.emails.iter().find(|email| !is_known(rule, email) && !has_decided(email)) {
            Some(email) => Some(format!("the author <{}> is not in emailDomains or people", printable(email))),
            None => self.authors.has_unknown.then(|| "not all authors of the changes are known".to_owned()),
        }
    }

    fn tally(&self) -> Tally {
        let (mut tally, mut approvers, mut rejecters) = (Tally::default(), BTreeMap::new(), BTreeSet::new());
        for approval in self.standing(Verb::Approve) {
            match self.approver(approval) {
                Ok(voter) if self.rule.is_some() && approvers.contains_key(&voter) => {
                    tally.not_counted.insert(approval.id(), "the same voter has approved already".into());
                }
                Ok(voter) => _ = approvers.insert(voter, approval),
                Err(why) => _ = tally.not_counted.insert(approval.id(), why.into()),
            }
        }
        for review in Vec::from_iter(self.doubles(&approvers).iter().filter_map(|voter| approvers.remove(voter))) {
            let why = "they may have approved in the cluster too, since people does not say who they are";
            tally.not_counted.insert(review.id(), why.into());
        }
        for rejection in self.decisions.iter().filter(|decision| decision.verb == Verb::Reject) {
            match self.lifter(rejection) {
                Some(lifter) => _ = tally.not_counted.insert(rejection.id(), format!("lifted by {}", lifter.by)),
                None if rejection.is_withdrawn => {}
                None => {
                    tally.rejection = Some(Decision::clone(rejection));
                    rejecters.extend(self.voter(&rejection.by));
                }
            }
        }
        for exception in self.standing(Verb::Override) {
            if self.rule.is_none() || exception.by.verified {
                tally.is_overridden = true;
            } else {
                tally.not_counted.insert(exception.id(), UNVERIFIED.into());
            }
        }
        let count = self.rule.map_or(1, |rule| usize::try_from(rule.count).unwrap_or(1).max(1));
        let needed = count + usize::from(self.unknown_author().is_some());
        (tally.is_approved, tally.is_rejected_by_all) = (approvers.len() >= needed, rejecters.len() >= count);
        let approvers = Vec::from_iter(approvers.into_values().map(|approval| &approval.by));
        tally.progress = self.rule.map(|rule| self.progress(rule, &approvers, needed));
        tally
    }

    fn progress(&self, rule: &Approval, approvers: &[&Decider], needed: usize) -> String {
        let mut text = format!("{} of {}", approvers.len(), plural(needed, "approval"));
        if let Some(why) = self.unknown_author() {
            text += &format!(" (one more, since {why})");
        }
        if !approvers.is_empty() {
            text += &format!(", by {}", Vec::from_iter(approvers.iter().map(|by| name(by))).join(", "));
        }
        if approvers.len() >= needed {
            return text;
        }
        let is_left = |approver: &&Approver| {
            let has_approved = approver.group.is_none() && approvers.iter().any(|by| admits(rule, approver, by));
            !has_approved && !approver.user.as_ref().is_some_and(|user| self.is_author(user))
        };
        let left = match list(rule.approvers.iter().filter(is_left), ", ") {
            _ if rule.approvers.is_empty() => "anyone with the right".to_owned(),
            none if none.is_empty() => return text + "; no approver is left who could approve",
            left => left,
        };
        text += &printable(&format!("; {left} could still approve"));
        if rule.exclude_authors && !self.authors.emails.is_empty() {
            text += &printable(&format!(", but not {}", list(&self.authors.emails, ", ")));
        }
        text
    }
}
