//! Version ranges, in the syntax of Helm and Flux.

use semver::{Comparator, Op, Prerelease, Version, VersionReq};

/// Any of the alternatives may hold.
pub struct Range(Vec<Bounds>);

#[derive(Default)]
struct Bounds {
    required: Vec<Comparator>,
    excluded: Vec<Comparator>,
}

impl Range {
    pub fn parse(range: &str) -> Result<Self, String> {
        let range = if range.trim().is_empty() { "*" } else { range };
        let alternatives: Result<_, _> = range.split("||").map(Bounds::parse).collect();
        alternatives.map(Self).map_err(|error| format!("{range:?} is not a version range: {error}"))
    }

    pub fn admits(&self, version: &str) -> bool {
        version_of(version).is_some_and(|version| self.0.iter().any(|bounds| bounds.admit(&version)))
    }

    pub fn highest<T>(&self, items: impl IntoIterator<Item = T>, version: impl Fn(&T) -> &str) -> Option<T> {
        items.into_iter().filter(|item| self.admits(version(item))).max_by_key(|item| version_of(version(item)))
    }
}

impl Bounds {
    /// Bounds are separated by spaces or commas, may have a `v`, and are exact without an operator.
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.split_once(" - ").map_or_else(|| text.to_owned(), |(low, high)| format!(">={low} <={high}"));
        let (mut bounds, mut operator, mut is_empty) = (Self::default(), String::new(), true);
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let version = word.trim_start_matches(['<', '>', '=', '~', '^', '!']);
            operator.push_str(&word[..word.len() - version.len()]);
            if version.is_empty() {
                continue;
            }
            let (list, sign) = match &*operator {
                "!=" => (&mut bounds.excluded, "="),
                "" => (&mut bounds.required, "="),
                "~>" => (&mut bounds.required, "~"),
                other => (&mut bounds.required, other),
            };
            if !version.split('.').all(|part| ["*", "x", "X"].contains(&part)) {
                let one = VersionReq::parse(&format!("{sign}{}", version.trim_start_matches('v')));
                list.extend(one.map_err(|error| error.to_string())?.comparators);
            }
            (operator, is_empty) = (String::new(), false);
        }
        if operator.is_empty() && !is_empty { Ok(bounds) } else { Err("a version is missing".into()) }
    }

    /// Unlike in Cargo, a bound that names a pre-release lets in those of any version.
    fn admit(&self, version: &Version) -> bool {
        let wants_previews = self.required.iter().any(|bound| !bound.pre.is_empty());
        (version.pre.is_empty() || wants_previews)
            && self.required.iter().all(|bound| holds(bound, version))
            && !self.excluded.iter().any(|bound| holds(bound, version))
    }
}

fn holds(bound: &Comparator, version: &Version) -> bool {
    let is_same_release =
        (bound.major, bound.minor, bound.patch) == (version.major, Some(version.minor), Some(version.patch));
    if is_same_release || bound.op == Op::Exact && bound.patch.is_some() {
        bound.matches(version)
    } else {
        bound.matches(&Version { pre: Prerelease::EMPTY, ..version.clone() })
    }
}

/// What is no version comes before any that is.
pub fn compare_versions(one: &str, other: &str) -> std::cmp::Ordering {
    version_of(one).cmp(&version_of(other))
}

/// A registry's tag has `_` in place of `+`.
fn version_of(tag: &str) -> Option<Version> {
    let bare = tag.strip_prefix('v').unwrap_or(tag).replace('_', "+");
    Version::parse(&bare).or_else(|_| Version::parse(&format!("{bare}.0"))).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_follow_helm_syntax() {
        let tags = ["v1.0.0", "1.2.0", "v1.10.1", "v2.0.0-rc.1", "v2.1", "latest", "2.2.0-beta", "0.3.0_build.7"];
        for (range, expected) in [
            ("1.x", Some("v1.10.1")),
            (">=1.0.0 <1.5.0", Some("1.2.0")),
            (">= v1.0.0, < 2", Some("v1.10.1")),
            ("1.0.0", Some("v1.0.0")),
            ("1.0.0 - 1.2.0", Some("1.2.0")),
            ("~1.0 || ~1.2", Some("1.2.0")),
            (">=2.0.0-0 <2.1.0", Some("v2.0.0-rc.1")),
            (">= 1.8.0-rc.0", Some("2.2.0-beta")),
            ("1.x !=1.10.1", Some("1.2.0")),
            ("0.3.0+build.7", Some("0.3.0_build.7")),
            ("*", Some("v2.1")),
            ("", Some("v2.1")),
            ("2.0.0", None),
            ("3.x", None),
        ] {
            assert_eq!(Range::parse(range).unwrap().highest(tags, |tag| tag), expected, "{range}");
        }
        assert!(["newest", ">=", "1 ||"].iter().all(|range| Range::parse(range).is_err()));
    }

    proptest! {
        #[test]
        fn no_text_makes_it_panic(range in "[-0-9v.x*<>=~^!|, é+a]{0,16}", version in "[-0-9v._é]{0,8}") {
            if let Ok(range) = Range::parse(&range) {
                prop_assert!(!range.admits(&version) || version_of(&version).is_some());
            }
        }
    }
}
