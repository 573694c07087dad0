//! Turns a query into yes-or-no questions.
//!
//! A comparison filters: it gives nothing both when it is false and when its series are gone, and drops the series for which
//! it is false. With `bool` it does neither.

#[derive(Debug, PartialEq)]
pub enum Condition {
    /// It holds if there are samples and none is zero.
    AllTrue(String),
    /// It holds if there is a sample. Without one, `probe` has samples if the series exist.
    AnySample { query: String, probe: String },
}

/// The places that are in no string and in no brackets.
fn outermost(query: &str) -> Vec<usize> {
    let (mut depth, mut quote, mut is_escaped, mut places) = (0, None, false, Vec::new());
    for (at, c) in query.char_indices() {
        match (quote, c) {
            (Some(_), _) if std::mem::take(&mut is_escaped) => {}
            (Some('"' | '\''), '\\') => is_escaped = true,
            (Some(open), c) => quote = Some(open).filter(|open| *open != c),
            (None, '"' | '\'' | '`') => quote = Some(c),
            (None, '(' | '{' | '[') => depth += 1,
            (None, ')' | '}' | ']') => depth -= 1,
            (None, _) if depth == 0 => places.push(at),
            (None, _) => {}
        }
    }
    places
}

/// All must hold.
pub fn conditions(query: &str) -> Vec<Condition> {
    let (mut ahead, mut found) = (vec![query], Vec::new());
    while let Some(query) = ahead.pop().map(str::trim) {
        let places = outermost(query);
        let word = |word: &str| {
            let is_name = |c: char| c.is_alphanumeric() || "_:".contains(c);
            let stands_alone =
                |at: usize| !query[..at].ends_with(is_name) && !query[at + word.len()..].starts_with(is_name);
            places.iter().copied().find(|at| query[*at..].starts_with(word) && stands_alone(*at))
        };
        let is_joined = ["or", "unless", "on", "ignoring"].into_iter().any(|name| word(name).is_some());
        if let Some(inner) =
            query.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).filter(|_| places.is_empty())
        {
            ahead.push(inner);
        } else if let Some(at) = word("and").filter(|_| !is_joined) {
            ahead.extend([&query[at + 3..], &query[..at]]);
        } else {
            let is_comparison = |at: &&usize| ["==", "!=", "<", ">"].iter().any(|sign| query[**at..].starts_with(sign));
            let mut ends =
                places.iter().filter(is_comparison).map(|at| at + if query[at + 1..].starts_with('=') { 2 } else { 1 });
            // `or vector(0)` gives a sample that stands for no.
            let filters =
                |end: &usize| !query[*end..].trim_start().starts_with("bool") && !query[*end..].contains("vector(");
            let with_bool = ends.next().filter(filters).map(|end| format!("{} bool {}", &query[..end], &query[end..]));
            found.push(match with_bool {
                Some(probe) if is_joined || ends.next().is_some() => {
                    Condition::AnySample { query: query.to_owned(), probe }
                }
                Some(with_bool) => Condition::AllTrue(with_bool),
                None => Condition::AllTrue(query.to_owned()),
            });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_outermost_comparison_is_asked_with_bool() {
        for (query, asked) in [
            (r#"sum(rate(a{b!="c\"<"}[5m])) == 0"#, &[r#"sum(rate(a{b!="c\"<"}[5m])) == bool  0"#][..]),
            ("(a<1) and (band>=2)", &["a< bool 1", "band>= bool 2"]),
            ("a == bool 0", &["a == bool 0"]),
            ("count(a > 0)", &["count(a > 0)"]),
            ("a < 1 or vector(0)", &["a < 1 or vector(0)"]),
        ] {
            assert_eq!(conditions(query), Vec::from_iter(asked.iter().map(|one| Condition::AllTrue((*one).into()))));
        }
        assert!(matches!(conditions("a == 0 or absent(a)")[..], [Condition::AnySample { .. }]));
    }
}
