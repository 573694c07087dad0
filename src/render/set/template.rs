//! An object with `${{ … }}` in its strings. Results go into parsed values, once, so they can never add a field beside
//! their own, and text that looks like an expression stays text.

use cel::Context;
use serde_json::{Map, Value};

use super::Input;
use crate::api::ObjectId;
use crate::api::names::GROUP;
use crate::expression::{self, Program};
use crate::plan::{child_path, truncate};

const OPEN: &str = "${{";
const CLOSE: &str = "}}";
const LONGEST_EXPRESSION: usize = 4096;
/// The fields of a moorline resource that are only handed on to its objects.
const HANDED_ON: [&str; 4] =
    ["spec.values", "spec.vars", "spec.postBuild.substitute", "spec.commonMetadata.annotations"];

pub enum Template {
    Fixed(Value),
    Text(Text),
    List(Vec<Self>),
    Map(Vec<(Text, Self)>),
}

pub struct Text(Vec<Part>);

enum Part {
    Literal(String),
    Expression(Program),
}

/// What expressions see of one input.
pub struct Scope {
    /// Without the text that anyone who opens a pull request chooses.
    trusted: Context<'static, 'static>,
    /// With that, if there is any.
    whole: Option<Context<'static, 'static>>,
}

impl Scope {
    pub fn of(input: &Input) -> Self {
        let context = |values: Value| expression::context([("inputs", &values)]);
        Self { trusted: context(input.values.clone().into()), whole: input.with_text().map(context) }
    }

    /// A list or a map could hold any field, so text goes only into single values.
    fn evaluate(&self, program: &Program, takes_text: bool) -> Result<Value, String> {
        let run = |context| {
            let value = program.execute(context).map_err(|error| truncate(&error, 200))?;
            value.json().map_err(|_| "it gives a value that JSON does not have".to_owned())
        };
        let Some(whole) = &self.whole else { return run(&self.trusted) };
        let value = run(whole)?;
        if takes_text && !value.is_object() && !value.is_array() || run(&self.trusted).is_ok_and(|same| same == value) {
            return Ok(value);
        }
        Err("a pull request's title, branch, author and labels cannot go here; use its number or sha".into())
    }

    pub fn holds(&self, program: &Program) -> Result<bool, String> {
        self.evaluate(program, false)?.as_bool().ok_or_else(|| "it gives no boolean".into())
    }
}

impl Text {
    pub fn compile(mut text: &str) -> Result<Self, String> {
        let (mut parts, mut literal) = (Vec::new(), String::new());
        while let Some((before, rest)) = text.split_once(OPEN) {
            if let Some(before) = before.strip_suffix('$') {
                literal += &format!("{before}{OPEN}");
                text = rest;
                continue;
            }
            literal += before;
            let (program, after) = expression_at(rest)?;
            parts.extend((!literal.is_empty()).then(|| Part::Literal(std::mem::take(&mut literal))));
            parts.push(Part::Expression(program));
            text = after;
        }
        literal += text;
        parts.extend((!literal.is_empty()).then_some(Part::Literal(literal)));
        Ok(Self(parts))
    }

    pub fn fill(&self, scope: &Scope, takes_text: bool) -> Result<String, String> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Literal(literal) => text += literal,
                Part::Expression(program) => match scope.evaluate(program, takes_text)? {
                    Value::String(value) => text += &value,
                    value @ (Value::Number(_) | Value::Bool(_)) => text += &value.to_string(),
                    _ => return Err("only text, a number or a boolean can be part of a text".into()),
                },
            }
        }
        Ok(text)
    }
}

/// A map or a string in the expression may have closing braces of its own, so it ends at the first that make it whole.
fn expression_at(text: &str) -> Result<(Program, &str), String> {
    if text.trim_start().starts_with(CLOSE) {
        return Err(format!("has nothing between {OPEN} and {CLOSE}"));
    }
    let mut first_error = None;
    let ends = text.match_indices('}').map(|(at, _)| at).filter(|at| text[*at..].starts_with(CLOSE));
    for end in ends.take_while(|end| *end <= LONGEST_EXPRESSION).take(16) {
        match expression::compile(text[..end].trim()) {
            Ok(program) => return Ok((program, &text[end + CLOSE.len()..])),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    let unclosed =
        || format!("has a {OPEN} that is not closed within {LONGEST_EXPRESSION} bytes; write ${OPEN} to keep it");
    Err(first_error.unwrap_or_else(unclosed))
}

impl Template {
    /// The error begins with the path of the field.
    pub fn compile(value: &Value, path: &str) -> Result<Self, String> {
        let text = |text: &str| Text::compile(text).map_err(|why| format!("{path} {why}"));
        Ok(match value {
            Value::String(written) if written.contains(OPEN) => Self::Text(text(written)?),
            Value::Array(items) => {
                let item = |(index, item)| Self::compile(item, &format!("{path}[{index}]"));
                Self::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let entry = |(key, item): (&String, _)| Ok((text(key)?, Self::compile(item, &child_path(path, key))?));
                Self::Map(map.iter().map(entry).collect::<Result<_, String>>()?)
            }
            other => Self::Fixed(other.clone()),
        })
    }

    /// The error begins with the path of the field within the object.
    pub fn fill(&self, scope: &Scope) -> Result<Value, String> {
        let mut header = Map::new();
        if let Self::Map(entries) = self {
            for (key, item) in entries {
                let key = key.fill(scope, false)?;
                if key == "apiVersion" || key == "kind" {
                    header.insert(key.clone(), item.walk(scope, &key, &|_| false)?);
                }
            }
        }
        let id = ObjectId::of(&header.into());
        self.walk(scope, "", &|path| takes_text(&id, path))
    }

    fn walk(&self, scope: &Scope, path: &str, takes_text: &dyn Fn(&str) -> bool) -> Result<Value, String> {
        let at_path = |why| format!("{path}: {why}");
        Ok(match self {
            Self::Fixed(value) => value.clone(),
            Self::Text(Text(parts)) if let [Part::Expression(program)] = &parts[..] => {
                scope.evaluate(program, takes_text(path)).map_err(at_path)?
            }
            Self::Text(text) => text.fill(scope, takes_text(path)).map_err(at_path)?.into(),
            Self::List(items) => {
                let item = |(index, item): (_, &Self)| item.walk(scope, &format!("{path}[{index}]"), takes_text);
                items.iter().enumerate().map(item).collect::<Result<_, _>>()?
            }
            Self::Map(entries) => {
                let mut map = Map::new();
                for (key, item) in entries {
                    let key = key.fill(scope, false).map_err(at_path)?;
                    let value = item.walk(scope, &child_path(path, &key), takes_text)?;
                    // That is how an expression leaves a field out.
                    if !(value.is_null() && matches!(item, Self::Text(_))) {
                        map.insert(key, value);
                    }
                }
                map.into()
            }
        })
    }
}

/// Whether a stranger's text may go into this field: it chooses no object, account, gate or cluster there.
fn takes_text(object: &ObjectId, path: &str) -> bool {
    let is_below = |field: &&str| path.strip_prefix(field).is_some_and(|rest| rest.starts_with(['.', '[']));
    if is_below(&"metadata.annotations") {
        return !path.contains(GROUP) && !path.contains("kubernetes.io") && object.kind != "ServiceAccount";
    }
    if object.is_resource() {
        return HANDED_ON.iter().any(is_below);
    }
    object.is("", "ConfigMap") && is_below(&"data") || path.contains(".env[") && path.ends_with("].value")
}
