//! `spec.ignore`: which fields of which objects to leave alone.

use std::sync::LazyLock;

use kube::core::{Expression, Selector as LabelSelector, SelectorExt};
use regex::Regex;
use serde_json::Value;

use super::Desired;
use crate::api::{IgnoreRule, ObjectId, Selector};
use crate::cluster::text;

struct Rule {
    paths: Vec<String>,
    /// For group, version, kind, namespace and name.
    patterns: Vec<Option<Regex>>,
    labels: LabelSelector,
    annotations: LabelSelector,
}

#[derive(Default)]
pub struct IgnoreRules {
    rules: Vec<Rule>,
    /// The rules as written.
    pub(super) source: String,
}

impl IgnoreRules {
    /// The error names the field.
    pub fn compile(rules: &[IgnoreRule]) -> Result<Self, String> {
        let compiled =
            rules.iter().enumerate().map(|(i, rule)| compile(rule).map_err(|e| format!("spec.ignore[{i}]{e}")));
        Ok(Self {
            rules: compiled.collect::<Result<_, _>>()?,
            source: serde_json::to_string(rules).unwrap_or_default(),
        })
    }

    /// The path `""` stands for the whole object: it is applied when it changes, and not looked at otherwise.
    pub(super) fn covers_whole(&self, desired: &Desired) -> bool {
        self.rules.iter().any(|rule| rule.paths.iter().any(String::is_empty))
            && self.matching(&desired.id, &desired.manifest.value()).contains(&"")
    }

    /// Those of single fields.
    pub(super) fn paths<'a>(&'a self, id: &ObjectId, object: &Value) -> Vec<&'a str> {
        self.matching(id, object).into_iter().filter(|path| !path.is_empty()).collect()
    }

    fn matching<'a>(&'a self, id: &ObjectId, object: &Value) -> Vec<&'a str> {
        let version = text(object, "/apiVersion").rsplit('/').next().unwrap_or_default();
        let facts = [id.group.as_str(), version, &id.kind, &id.namespace, &id.name];
        let map = |field: &str| serde_json::from_value(object["metadata"][field].clone()).unwrap_or_default();
        let applies = |rule: &&Rule| {
            rule.patterns.iter().zip(facts).all(|(pattern, fact)| pattern.as_ref().is_none_or(|p| p.is_match(fact)))
                && rule.labels.matches(&map("labels"))
                && rule.annotations.matches(&map("annotations"))
        };
        self.rules.iter().filter(applies).flat_map(|rule| rule.paths.iter().map(String::as_str)).collect()
    }
}

fn compile(rule: &IgnoreRule) -> Result<Rule, String> {
    let identity = ["/", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
    if let Some(path) =
        rule.paths.iter().find(|path| !path.is_empty() && !path.starts_with('/') || identity.contains(&path.as_str()))
    {
        return Err(format!(
            ".paths: {path:?} is not a JSON pointer to a field that can be ignored, like /spec/replicas"
        ));
    }
    let Selector { group, version, kind, namespace, name, label_selector, annotation_selector } =
        rule.target.clone().unwrap_or_default();
    let pattern = |(field, source): (&str, Option<String>)| {
        let whole = source.filter(|source| !source.is_empty()).map(|source| Regex::new(&format!("^(?:{source})$")));
        whole.transpose().map_err(|_| format!(".target.{field} is not a regular expression"))
    };
    let selector = |field: &str, source: Option<String>| {
        label_selector_from(&source.unwrap_or_default()).ok_or_else(|| format!(".target.{field} is not a selector"))
    };
    let fields = [("group", group), ("version", version), ("kind", kind), ("namespace", namespace), ("name", name)];
    Ok(Rule {
        paths: rule.paths.clone(),
        patterns: fields.into_iter().map(pattern).collect::<Result<_, _>>()?,
        labels: selector("labelSelector", label_selector)?,
        annotations: selector("annotationSelector", annotation_selector)?,
    })
}

fn label_selector_from(source: &str) -> Option<LabelSelector> {
    static TERM: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"^\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\b(in|notin)\s*\(([^()]*)\))?\s*(?:,|$)").ok()
    });
    let (mut rest, mut terms) = (source.trim(), Vec::new());
    while !rest.is_empty() {
        let found = TERM.as_ref()?.captures(rest)?;
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let (key, value) = (part(2).to_owned(), part(4).to_owned());
        let set = part(6).split(',').map(|item| item.trim().to_owned()).collect();
        terms.push(match (part(1), part(3), part(5)) {
            ("", "", "") => Expression::Exists(key),
            ("!", "", "") => Expression::DoesNotExist(key),
            ("", "=" | "==", _) => Expression::Equal(key, value),
            ("", "!=", _) => Expression::NotEqual(key, value),
            ("", _, "in") => Expression::In(key, set),
            ("", _, "notin") => Expression::NotIn(key, set),
            _ => return None,
        });
        rest = &rest[part(0).len()..];
    }
    Some(terms.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn applies(target: Value) -> Result<bool, String> {
        let rules =
            IgnoreRules::compile(&[serde_json::from_value(json!({"paths": ["/a"], "target": target})).unwrap()])?;
        let object = json!({"apiVersion": "apps/v1", "metadata": {"labels": {"tier": "web"}}});
        Ok(!rules.paths(&ObjectId::new("apps", "Deployment", "ns", "shop-1"), &object).is_empty())
    }

    #[test]
    fn patterns_match_whole_values() {
        assert_eq!(applies(json!({"kind": "Deployment|Job", "name": "shop-.*", "version": "v1"})), Ok(true));
        assert_eq!(applies(json!({"name": "shop"})), Ok(false));
        assert_eq!(applies(json!({"name": "("})), Err("spec.ignore[0].target.name is not a regular expression".into()));
    }

    #[test]
    fn label_selectors_follow_kubectl() {
        for (selector, expected) in
            [("tier=web", true), ("tier in (db, web),!x", true), ("tier,x", false), ("tier!=web", false)]
        {
            assert_eq!(applies(json!({"labelSelector": selector})), Ok(expected), "{selector}");
        }
        assert!(applies(json!({"labelSelector": "tier web"})).is_err());
    }
}
