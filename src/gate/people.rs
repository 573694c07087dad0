//! Which names are one person, and who has written a plan's commits.

use std::collections::BTreeSet;

use crate::api::{Approval, Commit};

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
