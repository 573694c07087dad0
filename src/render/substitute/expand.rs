//! `${name}` and its forms, in one string.

use std::collections::BTreeSet;

use regex::Regex;

use super::variables::{Variable, Variables};
use crate::api::Compatibility;
use crate::text;

const DEEPEST: usize = 8;
const LONGEST: usize = 4 << 20;

/// Never holds a value, or the text around a variable.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the variable {0} has no value; write $${{{0}}} to keep it as it is")]
    Undefined(String),
    #[error("the variable {0} {1}")]
    NotText(String, text::Error),
    #[error("the variable {0} is used in a form that is not supported")]
    Unsupported(String),
    #[error("a ${{ is not closed; write $${{ to keep it")]
    Unclosed,
    #[error("a ${{ is not followed by a name; write $${{ to keep it")]
    Unnamed,
    #[error("variables are nested more than {DEEPEST} deep")]
    TooDeep,
    #[error("a value is above 4 MiB after substitution")]
    TooLong,
}

pub struct Expander<'a> {
    pub variables: &'a Variables,
    /// The secret values that were used, and what was made of them.
    pub secrets: Vec<String>,
    /// The variables without a value that were left empty.
    pub unset: BTreeSet<String>,
}

impl Expander<'_> {
    pub fn expand(&mut self, text: &str) -> Result<String, Error> {
        self.within(text, 0)
    }

    fn within(&mut self, mut text: &str, depth: usize) -> Result<String, Error> {
        if depth > DEEPEST {
            return Err(Error::TooDeep);
        }
        let mut result = String::new();
        // For Flux, every `$$` outside braces is an escape.
        let halves = self.variables.is_like_flux() && depth == 0;
        let literal = |text: &str| if halves { text.replace("$$", "$") } else { text.to_owned() };
        while let Some((before, rest)) = text.split_once("${") {
            result += &literal(before);
            let dollars = before.len() - before.trim_end_matches('$').len();
            let is_escaped = if halves { dollars % 2 == 1 } else { dollars > 0 };
            // `${{` belongs to a Terraform's `values`.
            if is_escaped || rest.starts_with('{') {
                result += if is_escaped { "{" } else { "${" };
                text = rest;
                continue;
            }
            let end = closing_brace(rest).ok_or(Error::Unclosed)?;
            let known = self.secrets.len();
            let value = self.evaluate(&rest[..end], depth)?;
            if self.secrets.len() > known {
                self.secrets.push(value.clone());
            }
            result += &value;
            if result.len() > LONGEST {
                return Err(Error::TooLong);
            }
            text = &rest[end + 1..];
        }
        Ok(result + &literal(text))
    }

    fn evaluate(&mut self, expression: &str, depth: usize) -> Result<String, Error> {
        let body = expression.strip_prefix('#').unwrap_or(expression);
        let (name, operation) =
            body.split_at(body.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(body.len()));
        if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Error::Unnamed);
        }
        let variable = self.variables.by_name.get(name);
        let signs: &[&str] =
            if self.variables.is_like_flux() { &[":=", ":-", "=", ":+", ":?"] } else { &[":=", ":-", "="] };
        let default = signs.iter().find_map(|sign| operation.strip_prefix(sign));
        if let Some(default) = default
            && variable.is_none_or(|variable| variable.value.as_deref() == Ok(""))
        {
            return self.within(default, depth + 1);
        }
        let empty = Variable { value: Ok(String::new()), is_secret: false };
        let may_be_unset = self.variables.compatibility == Some(Compatibility::OlderFlux) && !self.variables.is_partial;
        self.unset.extend((variable.is_none() && may_be_unset).then(|| name.to_owned()));
        let variable = variable.or(may_be_unset.then_some(&empty)).ok_or_else(|| Error::Undefined(name.to_owned()))?;
        let value = variable.value.as_ref().map_err(|error| Error::NotText(name.to_owned(), *error))?;
        if variable.is_secret {
            self.secrets.push(value.clone());
        }
        let result = if expression.starts_with('#') {
            operation.is_empty().then(|| value.chars().count().to_string())
        } else if default.is_some() {
            Some(value.clone())
        } else {
            transform(value, operation, &mut |text| self.within(text, depth + 1))?
        };
        // Flux passes over a position that is no number.
        let result =
            result.or_else(|| (self.variables.is_like_flux() && operation.starts_with(':')).then(|| value.clone()));
        result.ok_or_else(|| Error::Unsupported(name.to_owned()))
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.match_indices(['{', '}']).find_map(|(at, brace)| {
        open += if brace == "}" { -1 } else { i32::from(text[..at].ends_with('$')) };
        (open == 0).then_some(at)
    })
}

type Expand<'a> = &'a mut dyn FnMut(&str) -> Result<String, Error>;

fn transform(value: &str, operation: &str, expand: Expand) -> Result<Option<String>, Error> {
    let (first, rest) = value.split_at(value.ceil_char_boundary(1));
    let signs = ["##", "#", "%%", "%", "//", "/#", "/%", "/", ":"];
    let found = signs.iter().find_map(|sign| Some((*sign, operation.strip_prefix(sign)?)));
    Ok(match (operation, found) {
        ("", _) => Some(value.to_owned()),
        ("^^", _) => Some(value.to_uppercase()),
        (",,", _) => Some(value.to_lowercase()),
        ("^", _) => Some(first.to_uppercase() + rest),
        (",", _) => Some(first.to_lowercase() + rest),
        (_, Some((":", range))) => substring(value, &expand(range)?),
        (_, Some((sign, arguments))) if sign.starts_with('/') => {
            let slash = arguments.match_indices('/').find(|(at, _)| !arguments[..*at].ends_with('\\'));
            let (old, new) = slash.map_or((arguments, ""), |(at, _)| (&arguments[..at], &arguments[at + 1..]));
            replace(value, sign, &expand(&old.replace("\\/", "/"))?, &expand(&new.replace("\\/", "/"))?)
        }
        (_, Some((sign, pattern))) => trim(value, sign, &expand(pattern)?),
        (_, None) => None,
    })
}

fn substring(value: &str, range: &str) -> Option<String> {
    let (start, length) = match range.split_once(':') {
        Some((start, length)) => (start, length.trim().parse().ok()?),
        None => (range, usize::MAX),
    };
    let start: isize = start.trim().parse().ok().filter(|_| !start.starts_with('+'))?;
    let skip = usize::try_from(start).unwrap_or_else(|_| value.chars().count().saturating_sub(start.unsigned_abs()));
    Some(value.chars().skip(skip).take(length).collect())
}

fn replace(value: &str, sign: &str, old: &str, new: &str) -> Option<String> {
    Some(match sign {
        _ if value.matches(old).count().saturating_mul(new.len()) > LONGEST => return None,
        "//" => value.replace(old, new),
        "/#" => value.strip_prefix(old).map_or_else(|| value.to_owned(), |rest| format!("{new}{rest}")),
        "/%" => value.strip_suffix(old).map_or_else(|| value.to_owned(), |rest| format!("{rest}{new}")),
        _ => value.replacen(old, new, 1),
    })
}

fn trim(value: &str, sign: &str, pattern: &str) -> Option<String> {
    let glob = regex::escape(pattern).replace(r"\?", ".");
    let whole = match sign {
        "#" => format!("{}(.*)", glob.replace(r"\*", ".*?")),
        "##" => format!("{}(.*)", glob.replace(r"\*", ".*")),
        "%" => format!("(.*){}", glob.replace(r"\*", ".*")),
        _ => format!("(.*?){}", glob.replace(r"\*", ".*")),
    };
    let found = Regex::new(&format!("(?s)^{whole}$")).ok()?.captures(value);
    Some(found.and_then(|found| found.get(1)).map_or(value, |kept| kept.as_str()).to_owned())
}
