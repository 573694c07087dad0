//! Which names are one person, and who has written a plan's commits.

use std::collections::BTreeSet;

use crate::api::{Approval, Commit, GitHost};

/// Those who have written what a plan applies. By default there are none, as for a teardown.
#[derive(Debug, Default)]
pub struct Authors {
    pub emails: BTreeSet<String>,
    /// Something in the plan comes from no commit that is known.
    pub has_unknown: bool,
}

impl Authors {
    pub fn of<'a>(commits: impl Iterator<Item = &'a Commit>, is_partial: bool) -> Self {
        let mut authors = Self { emails: BTreeSet::new(), has_unknown: is_partial };
        for commit in commits {
            authors.has_unknown |= commit.emails.is_empty();
            authors.emails.extend(commit.emails.iter().cloned());
        }
        authors.has_unknown |= authors.emails.is_empty();
        authors
    }
}

/// In lower case, and for an address without a prefix such as `oidc:`.
fn plain(name: &str) -> String {
    let last = name.rsplit([':', '#']).next().filter(|last| last.contains('@'));
    last.unwrap_or(name).to_lowercase()
}

/// The same for all of one person's names.
pub(super) fn person(rule: &Approval, name: &str) -> String {
    let name = plain(name);
    let listed = rule.people.iter().find(|one| one.aliases.iter().any(|alias| plain(alias) == name));
    listed.map_or(name, |one| plain(&one.user))
}

/// Whether the rule says under which name the author of this address would approve.
pub(super) fn is_known(rule: &Approval, email: &str) -> bool {
    let (author, domain) = (person(rule, email), email.rsplit_once('@').map(|(_, domain)| domain));
    let users = rule.people.iter().map(|one| &one.user).chain(rule.approvers.iter().flat_map(|one| &one.user));
    rule.email_domains.iter().any(|known| domain.is_some_and(|domain| known.eq_ignore_ascii_case(domain)))
        || users.into_iter().any(|user| person(rule, user) == author)
}

/// All the names of whoever has this one.
fn names(rule: &Approval, name: &str) -> Vec<String> {
    let own = person(rule, name);
    let listed = rule.people.iter().filter(|one| plain(&one.user) == own);
    listed.flat_map(|one| &one.aliases).map(|alias| plain(alias)).chain([own.clone()]).collect()
}

/// Whether the rule says who this user of a Git host is elsewhere.
pub(super) fn has_name_off_host(rule: &Approval, name: &str) -> bool {
    names(rule, name).iter().any(|name| !GitHost::is_qualified(name))
}

/// Whether the rule says under which name this user of the cluster would review.
pub(super) fn has_name_on_host(rule: &Approval, name: &str) -> bool {
    names(rule, name).iter().any(|name| GitHost::is_qualified(name))
}
