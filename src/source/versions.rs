//! Versions and ranges, as Helm and Flux read them.

use std::cmp::Ordering;

use semver::{BuildMetadata, Prerelease, Version};

/// Any of the alternatives may hold.
pub struct Range(Vec<Vec<Bound>>);

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

struct Bound {
    operator: Operator,
    /// With 0 for the numbers that are left open.
    version: Version,
    /// How many of the three numbers are given.
    given: usize,
}

impl Range {
    pub fn parse(range: &str) -> Result<Self, String> {
        let range = if range.trim().is_empty() { "*" } else { range };
        let alternatives: Result<_, _> = range.split("||").map(parse_bounds).collect();
        alternatives.map(Self).map_err(|error| format!("{range:?} is not a version range: {error}"))
    }

    /// Pre-releases count only if a bound names one.
    pub fn admits(&self, version: &str) -> bool {
        let Some(version) = version_of(version) else { return false };
        self.0.iter().any(|bounds| {
            let wants_previews = bounds.iter().any(|bound| !bound.version.pre.is_empty());
            (version.pre.is_empty() || wants_previews) && bounds.iter().all(|bound| bound.holds(&version))
        })
    }

    /// Of a chart's versions, which may have fewer than three numbers.
    pub fn highest<T>(&self, items: impl IntoIterator<Item = T>, version: impl Fn(&T) -> &str) -> Option<T> {
        items.into_iter().filter(|item| self.admits(version(item))).max_by_key(|item| version_of(version(item)))
    }

    /// A tag such as `7.1` moves along with `7.1.x`, and is no version.
    pub fn highest_tag<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        self.highest(tags.into_iter().filter(|tag| split(tag).is_some_and(|(numbers, _)| numbers.len() == 3)), |tag| {
            tag
        })
    }
}

/// Bounds are separated by spaces or commas.
fn parse_bounds(text: &str) -> Result<Vec<Bound>, String> {
    let (mut bounds, mut operator) = (Vec::<Bound>::new(), String::new());
    for word in text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty()) {
        if let (Some(low), "-", "") =
            (bounds.last_mut().filter(|low| low.operator == Operator::Equal), word, &*operator)
        {
            (low.operator, operator) = (Operator::AtLeast, "<=".into());
            continue;
        }
        let version = word.trim_start_matches(['<', '>', '=', '~', '^', '!']);
        operator.push_str(&word[..word.len() - version.len()]);
        if !version.is_empty() {
            bounds.push(Bound::parse(&std::mem::take(&mut operator), version)?);
        }
    }
    if operator.is_empty() && !bounds.is_empty() { Ok(bounds) } else { Err("a version is missing".into()) }
}

impl Bound {
    fn parse(operator: &str, text: &str) -> Result<Self, String> {
        let operator = match operator {
            "" | "=" => Operator::Equal,
            "!=" => Operator::NotEqual,
            ">" => Operator::Above,
            "<" => Operator::Below,
            ">=" | "=>" => Operator::AtLeast,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            other => return Err(format!("{other} is not an operator")),
        };
        let is_open = |part: &str| ["*", "x", "X"].contains(&part);
        let read = || {
            let (parts, rest) = split(text)?;
            let given = parts.iter().take_while(|part| !is_open(part)).count();
            let is_sound = parts[given..].iter().all(|part| is_open(part) || part.parse::<u64>().is_ok());
            Some(Self { operator, version: with_numbers(&parts[..given], rest).filter(|_| is_sound)?, given })
        };
        read().ok_or_else(|| format!("{text} is not a version"))
    }

    /// Whether the first `count` numbers are the same.
    fn shares(&self, version: &Version, count: usize) -> bool {
        numbers(version)[..count] == numbers(&self.version)[..count]
    }

    fn holds(&self, version: &Version) -> bool {
        let (order, given, own) = (version.cmp_precedence(&self.version), self.given, numbers(&self.version));
        // `1.2` stands for all of `1.2.x`.
        let coarse = if (1..3).contains(&given) { numbers(version)[..given].cmp(&own[..given]) } else { order };
        match self.operator {
            // Helm would take another build if the one that is named is missing.
            Operator::Equal if given == 3 => {
                order.is_eq() && (self.version.build.is_empty() || self.version == *version)
            }
            Operator::Tilde if given == 3 && own == [0; 3] => order.is_ge(),
            Operator::Equal | Operator::Tilde => order.is_ge() && self.shares(version, given.min(2)),
            Operator::NotEqual => coarse.is_ne() || given == 2 && version.pre != self.version.pre,
            Operator::Above => coarse.is_gt(),
            Operator::Below => order.is_lt(),
            Operator::AtLeast => order.is_ge(),
            Operator::AtMost if given == 0 => self.shares(version, 2),
            Operator::AtMost => coarse.is_le(),
            Operator::Caret => {
                let first_counted = own.iter().position(|number| *number > 0).map_or(3, |index| index + 1);
                order.is_ge() && self.shares(version, if given == 0 { 3 } else { first_counted.min(given) })
            }
        }
    }
}

fn numbers(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

/// What is no version comes before any that is.
pub fn compare_versions(one: &str, other: &str) -> Ordering {
    version_of(one).cmp(&version_of(other))
}

/// Whether it names one version, and no range.
pub fn is_exact(text: &str) -> bool {
    split(text).is_some_and(|(parts, rest)| parts.len() == 3 && with_numbers(&parts, rest).is_some())
}

/// The parts between the dots, and what follows them.
fn split(text: &str) -> Option<(Vec<&str>, &str)> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = bare.split_at(bare.find(['-', '+', '_']).unwrap_or(bare.len()));
    Some((Vec::from_iter(numbers.split('.')), rest)).filter(|(parts, _)| parts.len() <= 3)
}

/// Numbers may begin with zeros, as in a date. A registry's tag has `_` in place of `+`.
fn with_numbers(parts: &[&str], rest: &str) -> Option<Version> {
    let number = |index: usize| parts.get(index).map_or(Some(0), |part| part.parse().ok());
    let (pre, build) = rest.split_once(['+', '_']).unwrap_or((rest, ""));
    if pre == "-" || rest.ends_with(['+', '_']) {
        return None;
    }
    Some(Version {
        pre: Prerelease::new(pre.strip_prefix('-').unwrap_or_default()).ok()?,
        build: BuildMetadata::new(build).ok()?,
        ..Version::new(number(0)?, number(1)?, number(2)?)
    })
}

fn version_of(text: &str) -> Option<Version> {
    let (parts, rest) = split(text)?;
    with_numbers(&parts, rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::process;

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

    #[test]
    fn dates_builds_and_short_tags_are_taken_as_flux_takes_them() {
        let tags = ["1.2.3+1", "1.2.3+2", "6.1.4-rc.1", "7.1", "2024.01.15", "2025.02.01", "2026.1.0-0"];
        for (range, expected) in [
            ("1.2.3+1", Some("1.2.3+1")),
            ("1.2.3+3", None),
            ("1.2.3", Some("1.2.3+2")),
            ("2024.01.15", Some("2024.01.15")),
            (">=1.0.0", Some("2025.02.01")),
            (">= 6.1.x-0 <7", Some("6.1.4-rc.1")),
            ("*-0", Some("2026.1.0-0")),
            ("7.x", None),
        ] {
            assert_eq!(Range::parse(range).unwrap().highest_tag(tags), expected, "{range}");
        }
    }

    /// Helm's `semverCompare` is the function that it and Flux choose versions with.
    #[tokio::test]
    async fn every_range_admits_what_the_real_helm_admits() {
        let bounds = "* x 0 1 0.0 0.2 1.2 1.x 1.2.x 1.x.3 0.0.0 0.0.3 0.2.3 1.2.3 v1.2.3 01.02.03 *-0 1-0 1.2-rc.1 1.2.x-0 1.2.3-rc.1";
        let operators = ["", "=", "!=", ">", "<", ">= ", "=>", "<=", "=<", "~", "~>", "^"];
        let single = operators.iter().flat_map(|sign| bounds.split(' ').map(move |bound| format!("{sign}{bound}")));
        let joined =
            ["1.2 - 2", "0.2.3 - 1.2.3, != 1.0.0", ">=1.0.0-0 <2", "<1 || >=2.0.0-0", ">1,<=2.x", "1.x !=1.2.x-0"];
        let ranges = Vec::from_iter(single.chain(joined.map(str::to_owned)));
        let versions = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.0 0.2.3 0.2.9 0.3.0 1 1.0.0-a 1.2 1.2.0-rc.1 1.2.3-rc.1 1.2.3-rc.2 1.2.3 v1.2.3+7 \
                        1.2.4-0 1.2.9 1.3.0 1.3.0-a 2.0.0-rc.1 2.0.0 2.9.9 3.0.0 2025.02.01";
        let versions = Vec::from_iter(versions.split(' '));

        let chart = tempfile::tempdir().unwrap();
        let template = "answers: |\n{{- range $r := .Values.ranges }}\n  =\
                        {{- range $.Values.versions }}{{ semverCompare $r . | ternary 1 0 }}{{ end }}{{ end }}";
        let values = serde_json::json!({"ranges": ranges, "versions": versions}).to_string();
        std::fs::create_dir(chart.path().join("templates")).unwrap();
        let about = "{apiVersion: v2, name: ranges, version: 1.0.0}";
        for (name, text) in [("Chart.yaml", about), ("values.yaml", &values), ("templates/answers.yaml", template)] {
            std::fs::write(chart.path().join(name), text).unwrap();
        }
        let mut helm = process::command(process::locate("helm", "kubernetes-helm").unwrap());
        helm.arg("template").arg(chart.path()).env("HOME", chart.path());
        let output = process::run(helm, b"", std::time::Duration::from_mins(1)).await.unwrap();
        let said = String::from_utf8(output.stdout).unwrap();
        let answers = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("  =")));
        assert_eq!(answers.len(), ranges.len(), "{}", String::from_utf8_lossy(&output.stderr));

        let mut differences = Vec::new();
        for (range, answers) in ranges.iter().zip(answers) {
            let parsed = Range::parse(range).unwrap();
            let differs = |(version, answer): &(&&str, char)| parsed.admits(version) != (*answer == '1');
            differences.extend(versions.iter().zip(answers.chars()).filter(differs).map(|found| (range, found)));
        }
        assert!(differences.is_empty(), "{differences:?}");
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
