//! Health rules written in CEL.

use serde_json::Value;

use super::Health;
use crate::api::{HealthCheckExpr, ObjectId, group_of};
use crate::expression::{self, Program};

struct Rule {
    group: String,
    kind: String,
    in_progress: Option<Program>,
    failed: Option<Program>,
    current: Program,
}

/// One expression by itself.
pub struct Condition(Program);

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        expression::compile(source).map(Self)
    }

    /// `None` if it gives no boolean.
    pub fn holds(&self, variables: &[(&str, Value)]) -> Option<bool> {
        let context = expression::context(variables.iter().map(|(name, value)| (*name, value)));
        if let Ok(cel::Value::Bool(holds)) = self.0.execute(&context) { Some(holds) } else { None }
    }
}

#[derive(Default)]
pub struct Expressions(Vec<Rule>);

impl Expressions {
    /// The error names the field and the position in it.
    pub fn compile(rules: &[HealthCheckExpr]) -> Result<Self, String> {
        let compiled = rules.iter().enumerate().map(|(index, rule)| {
            let compile = |field: &str, source: &str| {
                Condition::compile(source)
                    .map(|condition| condition.0)
                    .map_err(|why| format!("spec.healthCheckExprs[{index}].{field} {why}"))
            };
            Ok(Rule {
                group: group_of(&rule.api_version).to_owned(),
                kind: rule.kind.clone(),
                in_progress: rule.in_progress.as_deref().map(|source| compile("inProgress", source)).transpose()?,
                failed: rule.failed.as_deref().map(|source| compile("failed", source)).transpose()?,
                current: compile("current", &rule.current)?,
            })
        });
        compiled.collect::<Result<_, _>>().map(Self)
    }

    fn rule(&self, group: &str, kind: &str) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.group == group && rule.kind == kind)
    }

    pub(super) fn cover(&self, group: &str, kind: &str) -> bool {
        self.rule(group, kind).is_some()
    }

    pub(super) fn judge(&self, id: &ObjectId, live: &Value) -> Option<Health> {
        let rule = self.rule(&id.group, &id.kind)?;
        let context = expression::context(live.as_object().into_iter().flatten().map(|(name, value)| (&**name, value)));
        let tests = [
            ("inProgress", rule.in_progress.as_ref(), Health::InProgress("the inProgress expression is true".into())),
            ("failed", rule.failed.as_ref(), Health::Failed("the failed expression is true".into())),
            ("current", Some(&rule.current), Health::Current),
        ];
        for (name, program, verdict) in tests {
            match program.map(|program| program.execute(&context)) {
                None | Some(Ok(cel::Value::Bool(false))) => {}
                Some(Ok(cel::Value::Bool(true))) => return Some(verdict),
                Some(Ok(_)) => return Some(Health::Failed(format!("the {name} expression does not give a boolean"))),
                // Most often the status has not been written yet.
                Some(Err(error)) => return Some(Health::InProgress(format!("{name} cannot be evaluated: {error}"))),
            }
        }
        Some(Health::InProgress("the current expression is false".into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compile(current: &str) -> Result<Expressions, String> {
        let rule = json!({"apiVersion": "x.io/v1", "kind": "W", "failed": "status.n < 0", "current": current});
        Expressions::compile(&[serde_json::from_value(rule).unwrap()])
    }

    #[test]
    fn failed_is_tried_before_current_and_a_missing_status_waits() {
        let rules = compile("status.n + 1 > 2 && status.conditions.exists(c, c.type == 'Up')").unwrap();
        let judge = |live| rules.judge(&ObjectId::new("x.io", "W", "", "w"), &live).unwrap();
        assert_eq!(judge(json!({"status": {"n": 2, "conditions": [{"type": "Up"}]}})), Health::Current);
        assert!(matches!(judge(json!({"status": {"n": -1}})), Health::Failed(_)));
        assert!(matches!(judge(json!({"status": {"n": 0}})), Health::InProgress(_)));
        assert!(matches!(judge(json!({})), Health::InProgress(_)));
    }

    #[test]
    fn a_syntax_error_names_the_field() {
        assert!(
            compile("status.").err().unwrap().starts_with("spec.healthCheckExprs[0].current is not valid CEL at 1:")
        );
    }
}
