//! Chooses a commit from what a remote advertises.

use std::collections::BTreeMap;

use git2::Oid;
use semver::{Version, VersionReq};

use super::Error;
use crate::api::GitRef;

/// What a remote has now. Only this counts: libgit2 keeps an old local ref when the remote's is gone.
#[derive(Default)]
pub struct Advertised {
    /// Full names; annotated tags are peeled to their commits.
    pub refs: BTreeMap<String, Oid>,
    pub default_branch: Option<String>,
}

#[derive(Debug)]
pub struct Wanted {
    pub commit: Oid,
    /// The ref to fetch; none for a pinned commit.
    pub ref_name: Option<String>,
    pub revision: String,
}

pub fn choose(reference: &GitRef, remote: &Advertised) -> Result<Wanted, Error> {
    fn set(field: &Option<String>) -> Option<&str> {
        field.as_deref().filter(|value| !value.is_empty())
    }
    let named = |what: &str, prefix: &str, label: &str| {
        let ref_name = format!("{prefix}{label}");
        let missing = || Error::RefNotFound(format!("the remote has no {what} {label:?}"));
        let commit = *remote.refs.get(&ref_name).ok_or_else(missing)?;
        Ok(Wanted { commit, ref_name: Some(ref_name), revision: format!("{label}@sha1:{commit}") })
    };
    if let Some(commit) = set(&reference.commit) {
        let commit = Oid::from_str(commit).map_err(|_| Error::Invalid("spec.ref.commit is not a commit id".into()))?;
        let branch = set(&reference.branch).map(|branch| format!("{branch}@")).unwrap_or_default();
        Ok(Wanted { commit, ref_name: None, revision: format!("{branch}sha1:{commit}") })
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
    let alternatives: Vec<VersionReq> = range
        .split("||")
        .map(|alternative| cargo_syntax(alternative).parse())
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Invalid(format!("spec.ref.semver {range:?} is not a version range: {error}")))?;
    let tags = remote.refs.keys().filter_map(|name| name.strip_prefix("refs/tags/"));
    tags.filter_map(|tag| Some((version_of(tag)?, tag)))
        .filter(|(version, _)| alternatives.iter().any(|alternative| alternative.matches(version)))
        .max()
        .map(|(_, tag)| tag)
        .ok_or_else(|| Error::RefNotFound(format!("the remote has no tag in the range {range:?}")))
}

fn version_of(tag: &str) -> Option<Version> {
    let bare = tag.strip_prefix('v').unwrap_or(tag);
    Version::parse(bare).or_else(|_| Version::parse(&format!("{bare}.0"))).ok()
}

/// Helm and Flux separate bounds with spaces, allow `v` and `a - b`, and take a bare version as exact.
fn cargo_syntax(range: &str) -> String {
    let range = range.split_once(" - ").map_or_else(|| range.to_owned(), |(low, high)| format!(">={low} <={high}"));
    let (mut bounds, mut operator) = (Vec::new(), String::new());
    for word in range.split([' ', ',']).filter(|word| !word.is_empty()) {
        let version = word.trim_start_matches(['<', '>', '=', '~', '^', '!']);
        operator.push_str(&word[..word.len() - version.len()]);
        if !version.is_empty() {
            let exact = operator.is_empty() && !["*", "x", "X"].contains(&version);
            bounds.push(format!("{}{}", if exact { "=" } else { &operator }, version.trim_start_matches('v')));
            operator.clear();
        }
    }
    bounds.join(", ") + &operator
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_follow_helm_syntax() {
        let tags = ["v1.0.0", "1.2.0", "v1.10.1", "v2.0.0-rc.1", "v2.1", "latest"];
        let refs = tags.iter().map(|tag| (format!("refs/tags/{tag}"), Oid::ZERO_SHA1)).collect();
        let remote = Advertised { refs, default_branch: None };
        for (range, expected) in [
            ("1.x", "v1.10.1"),
            (">=1.0.0 <1.5.0", "1.2.0"),
            (">= v1.0.0, < 2", "v1.10.1"),
            ("1.0.0", "v1.0.0"),
            ("1.0.0 - 1.2.0", "1.2.0"),
            ("~1.0 || ~1.2", "1.2.0"),
            (">=2.0.0-0 <2.1.0", "v2.0.0-rc.1"),
            ("*", "v2.1"),
        ] {
            assert_eq!(highest_tag(range, &remote).unwrap(), expected, "{range}");
        }
        assert!(matches!(highest_tag("3.x", &remote), Err(Error::RefNotFound(_))));
        assert!(matches!(highest_tag("newest", &remote), Err(Error::Invalid(_))));
    }
}
