//! The words in a module's strings that could be relative paths.

use std::sync::LazyLock;

use regex::Regex;

use crate::terraform::hcl::{Lead, Piece};

pub enum Mention<'a> {
    Path {
        path: &'a str,
        /// A plain word that happens to be a directory's name does not count.
        may_be_directory: bool,
    },
    /// It goes up from a place that only tofu can work out.
    Anywhere,
}

/// Whether a configuration file reads a file that it does not name in full, or puts a name together for a command.
pub fn computes_file_name(source: &str) -> bool {
    static PATTERNS: LazyLock<Option<[Regex; 3]>> = LazyLock::new(|| {
        let call = r"\b(file\w*|templatefile)\s*\(";
        let literal = format!(r#"{call}\s*"(\$\{{path\.\w+\}})?[^"$%]*"\s*[,)]"#);
        Some([Regex::new(call).ok()?, Regex::new(&literal).ok()?, Regex::new(r"\}[\w.-]*\.(md|ya?ml|json)\b").ok()?])
    });
    PATTERNS.as_ref().is_none_or(|[call, literal, built]| {
        call.find_iter(source).count() > literal.find_iter(source).count() || built.is_match(source)
    })
}

pub fn mentions(piece: &Piece) -> Vec<Mention<'_>> {
    let words: Vec<_> = piece.text.split(|c: char| c.is_whitespace() || "\"'`=;:,&|<>()\\".contains(c)).collect();
    let each = words.iter().enumerate().filter_map(|(index, word)| {
        mention(
            word,
            if index == 0 { piece.lead } else { Lead::Nothing },
            piece.is_open && index + 1 == words.len(),
            words.len() == 1,
        )
    });
    // A name may have spaces in it.
    let whole = (words.len() > 1).then(|| mention(&piece.text, piece.lead, piece.is_open, false)).flatten();
    each.chain(whole.filter(|whole| !matches!(whole, Mention::Anywhere))).collect()
}

fn mention(word: &str, lead: Lead, is_open: bool, is_alone: bool) -> Option<Mention<'_>> {
    let goes_up = |text: &str| text.split('/').any(|part| part == "..");
    let (fixed, pattern) = word.split_at(word.find(['*', '?', '[', '{', '%', '$']).unwrap_or(word.len()));
    // Only dots and slashes: a part that is to be joined to others.
    let is_part = lead == Lead::Nothing && goes_up(word) && word.chars().all(|c| "./".contains(c));
    if is_part && is_alone || goes_up(pattern) || lead == Lead::Computed && goes_up(fixed) {
        return Some(Mention::Anywhere);
    }
    let is_whole = pattern.is_empty() && !is_open || fixed.ends_with("..");
    let path = if is_whole { fixed } else { &fixed[..fixed.rfind('/').map_or(0, |slash| slash + 1)] };
    let may_be_directory = match lead {
        Lead::Nothing if path.starts_with('/') => return None,
        Lead::Nothing => path.contains('/') || path == "..",
        Lead::Directory => true,
        Lead::Computed => false,
    };
    (!path.is_empty() || may_be_directory).then_some(Mention::Path { path, may_be_directory })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_is_computed_unless_it_is_written_out() {
        let sources = [
            r#"file("${path.module}/a.md")"#,
            r#"file("${var.n}")"#,
            "templatefile(local.f, {})",
            r#""cat ${var.n}.yaml""#,
        ];
        assert_eq!(sources.map(computes_file_name), [false, true, true, true]);
    }
}
