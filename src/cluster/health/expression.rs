//! Health rules written in CEL.

use std::sync::Arc;

use cel::{Context, Env, Program};
use serde_json::Value;

use super::Health;
use crate::api::{HealthCheckExpr, ObjectId, group_of};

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
        Env::stdlib().compile(source).map(Self).map_err(|errors| {
            let first = errors.errors.first().map(|e| format!("at {}:{}: {}", e.pos.0, e.pos.1, e.msg));
            format!("is not valid CEL {}", first.unwrap_or_default())
        })
    }

    /// `None` if it gives no boolean. The error could quote a secret.
    pub fn holds(&self, variables: &[(&str, Value)]) -> Option<bool> {
        let mut context = Context::with_env(Arc::new(Env::stdlib()));
        variables.iter().for_each(|(name, value)| context.add_variable_from_value(*name, convert(value)));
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
        let mut context = Context::with_env(Arc::new(Env::stdlib()));
        for (name, value) in live.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, convert(value));
        }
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
                // Most often the status has not been written yet. An error can quote values, so a Secret's is not shown.
                Some(Err(_)) if id.is_secret() => {
                    return Some(Health::InProgress(format!("{name} cannot be evaluated")));
                }
                Some(Err(error)) => return Some(Health::InProgress(format!("{name} cannot be evaluated: {error}"))),
            }
        }
        Some(Health::InProgress("the current expression is false".into()))
    }
}

/// Serde would make every positive number a `uint`, which does not add to a literal.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(0.0).into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| (key.clone(), convert(item)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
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
