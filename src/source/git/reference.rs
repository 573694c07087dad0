//! Chooses a commit from what a remote advertises.

use std::collections::BTreeMap;

use git2::Oid;

use super::Error;
use crate::api::GitRef;
use crate::source::Range;

/// What a remote has now. Only this counts: libgit2 keeps an old local ref when the remote's is gone.
#[derive(Default)]
pub struct Advertised {
    /// Full names; annotated tags are peeled to their commits.
    pub refs: BTreeMap<String, Oid>,
    /// The objects of annotated tags, by full name.
    pub tags: BTreeMap<String, Oid>,
    pub default_branch: Option<String>,
}

#[derive(Debug)]
pub struct Wanted {
    pub commit: Oid,
    /// The ref to fetch; none for a pinned commit.
    pub ref_name: Option<String>,
    /// The object of an annotated tag, if that must be fetched too.
    pub tag: Option<Oid>,
    pub revision: String,
}

fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|value| !value.is_empty())
}

/// Whether [`choose`] will go by a tag.
pub fn selects_tag(reference: &GitRef) -> bool {
    let by_version = || set(&reference.semver).or(set(&reference.tag)).is_some();
    set(&reference.commit).is_none()
        && set(&reference.name).map_or_else(by_version, |name| name.starts_with("refs/tags/"))
}

/// What [`choose`] turns into `revision` again: its commit, or if `by_tag`, its tag, for as long as that has not moved.
pub fn reference_to(revision: &str, by_tag: bool) -> GitRef {
    let (label, commit) = revision.rsplit_once("sha1:").unwrap_or(("", revision));
    match label.strip_suffix('@').map(str::to_owned) {
        Some(name) if by_tag && name.starts_with("refs/tags/") => GitRef { name: Some(name), ..GitRef::default() },
        Some(tag) if by_tag => GitRef { tag: Some(tag), ..GitRef::default() },
        branch => GitRef { branch, commit: Some(commit.to_owned()), ..GitRef::default() },
    }
}

pub fn choose(reference: &GitRef, with_tag: bool, remote: &Advertised) -> Result<Wanted, Error> {
    let named = |what: &str, prefix: &str, label: &str| {
        let ref_name = format!("{prefix}{label}");
        let missing = || Error::RefNotFound(format!("the remote has no {what} {label:?}"));
        let commit = *remote.refs.get(&ref_name).ok_or_else(missing)?;
        let tag = remote.tags.get(&ref_name).copied().filter(|_| with_tag);
        Ok(Wanted { commit, ref_name: Some(ref_name), tag, revision: format!("{label}@sha1:{commit}") })
    };
    if let Some(commit) = set(&reference.commit) {
        let commit = Oid::from_str(commit).map_err(|_| Error::Invalid("spec.ref.commit is not a commit id".into()))?;
        let branch = set(&reference.branch).map(|branch| format!("{branch}@")).unwrap_or_default();
        Ok(Wanted { commit, ref_name: None, tag: None, revision: format!("{branch}sha1:{commit}") })
    } else if let Some(name) = set(&reference.name) {
        named("reference", "", name)
    } else if let Some(range) = set(&reference.semver) {
        named("tag", "refs/tags/", highest_tag(range, remote)?)
    } else if let Some(tag) = set(&reference.tag) {
        named("tag", "refs/tags/", tag)
    } else if let Some(branch) = set(&reference.branch) {
        named("branch", "refs/heads/", branch)
    } else {
        let default = remote.default_branch.as_deref().and_then(|name| name.strip_prefix("refs/heads/"));
        let none = "the remote has no default branch; make a first commit, or name a branch";
        named("branch", "refs/heads/", default.ok_or_else(|| Error::RefNotFound(none.into()))?)
    }
}

fn highest_tag<'a>(range: &str, remote: &'a Advertised) -> Result<&'a str, Error> {
    let tags = remote.refs.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
    let found = Range::parse(range).map_err(|why| Error::Invalid(format!("spec.ref.semver {why}")))?.highest_tag(tags);
    found.ok_or_else(|| Error::RefNotFound(format!("the remote has no tag in the range {range:?}")))
}
