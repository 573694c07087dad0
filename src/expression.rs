//! CEL, over JSON values.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError};
use serde_json::Value;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // It fails only if the names are taken, and a test shows that they are not.
    let _ = env.add_extension(cel::extensions::strings);
    env.into()
});

pub struct Program {
    compiled: cel::Program,
    source: Box<str>,
}

impl Program {
    /// The error quotes no value, as that may be secret.
    pub fn execute(&self, context: &Context) -> Result<cel::Value, String> {
        self.compiled.execute(context).map_err(|error| describe(&error, &self.source))
    }
}

/// The error completes a sentence that begins with the field's name.
pub fn compile(source: &str) -> Result<Program, String> {
    ENV.compile(source).map(|compiled| Program { compiled, source: source.into() }).map_err(|errors| {
        let first = errors.errors.first().map(|e| format!("at {}:{}: {}", e.pos.0, e.pos.1, e.msg));
        format!("is not valid CEL {}", first.unwrap_or_default())
    })
}

fn describe(error: &ExecutionError, source: &str) -> String {
    match error {
        ExecutionError::NoSuchKey(key) if !source.contains(key.as_str()) => "a key that it computes is missing".into(),
        ExecutionError::NoSuchKey(_)
        | ExecutionError::NoSuchOverload(_)
        | ExecutionError::UndeclaredReference(_)
        | ExecutionError::InvalidArgumentCount { .. } => error.to_string(),
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            format!("'{operator}' does not take {} and {}", left.type_of(), right.type_of())
        }
        ExecutionError::ValuesNotComparable(left, right) => {
            format!("{} cannot be compared to {}", left.type_of(), right.type_of())
        }
        ExecutionError::FunctionError { function, .. } => format!("{function}() does not take its argument"),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
        ExecutionError::Overflow(..) => "a number is too large".into(),
        ExecutionError::IndexOutOfBounds(_) => "an index is out of bounds".into(),
        _ => "a value has a type that does not fit there".into(),
    }
}

pub fn context<'a>(variables: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Context<'static, 'static> {
    let mut context = Context::with_env(ENV.clone());
    for (name, value) in variables {
        context.add_variable_from_value(name, convert(value));
    }
    context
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
    use super::*;

    #[test]
    fn a_missing_key_is_named_only_if_the_expression_spells_it_out() {
        let values = serde_json::json!({"word": "HUNTER2"});
        let error = |source| compile(source).unwrap().execute(&context([("inputs", &values)])).unwrap_err();
        assert_eq!(error("inputs.other"), "No such key: other");
        assert_eq!(error("{'a': 1}[inputs.word.lowerAscii()]"), "a key that it computes is missing");
    }
}
