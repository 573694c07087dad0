//! Splits HCL into words, pieces of text and brackets. It never fails and never recurses; tofu reports what is wrong.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A name, number or dotted reference.
    Word,
    /// The literal part of a string or heredoc up to its end or its next interpolation; it may be empty.
    Text {
        interpolation_follows: bool,
    },
    Open,
    Close,
    Newline,
    Sign,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Range<usize>,
    /// How many brackets and strings are around it.
    pub depth: usize,
}

#[derive(Clone, Copy)]
enum Within<'a> {
    Brackets,
    Quotes,
    /// Until a line with this word; with none, to the end.
    Heredoc(Option<&'a str>),
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    stack: Vec<Within<'a>>,
    tokens: Vec<Token<'a>>,
}

pub fn file(source: &str) -> Vec<Token<'_>> {
    Lexer { source, at: 0, stack: Vec::new(), tokens: Vec::new() }.run()
}

/// A string in the JSON syntax.
pub fn template(source: &str) -> Vec<Token<'_>> {
    Lexer { source, at: 0, stack: vec![Within::Heredoc(None)], tokens: Vec::new() }.run()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

impl<'a> Lexer<'a> {
    fn run(mut self) -> Vec<Token<'a>> {
        while let Some(first) = self.rest().chars().next() {
            match self.stack.last().copied() {
                None | Some(Within::Brackets) => self.code(first),
                Some(within) => self.text(within),
            }
        }
        self.tokens
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take(&mut self, kind: Kind, length: usize) {
        let span = self.at..self.at + length;
        self.at = span.end;
        self.tokens.push(Token { kind, text: &self.source[span.clone()], span, depth: self.stack.len() });
    }

    fn code(&mut self, first: char) {
        let rest = self.rest();
        let up_to = |end: &str| rest.find(end).unwrap_or(rest.len());
        match first {
            '\n' => self.take(Kind::Newline, 1),
            '#' => self.at += up_to("\n"),
            '/' if rest.starts_with("//") => self.at += up_to("\n"),
            '/' if rest.starts_with("/*") => self.at += rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            '"' => {
                self.at += 1;
                self.stack.push(Within::Quotes);
            }
            '<' if rest.starts_with("<<") => {
                self.stack.push(Within::Heredoc(Some(rest[2..up_to("\n")].trim_start_matches('-').trim())));
                self.at += up_to("\n");
            }
            '{' | '[' | '(' => {
                self.take(Kind::Open, 1);
                self.stack.push(Within::Brackets);
            }
            '}' | ']' | ')' => {
                self.stack.pop();
                self.take(Kind::Close, 1);
            }
            c if c.is_whitespace() => self.at += c.len_utf8(),
            c if is_in_word(c) => self.take(Kind::Word, rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())),
            c => self.take(Kind::Sign, c.len_utf8()),
        }
    }

    fn text(&mut self, within: Within) {
        let rest = self.rest();
        let mut index = 0;
        // How much ends the string, or `None` at an interpolation.
        let closer = loop {
            match (&rest.as_bytes()[index.min(rest.len())..], within) {
                ([], _) | ([b'\n', ..], Within::Quotes) => break Some(0),
                ([b'"', ..], Within::Quotes) => break Some(1),
                ([b'\\', ..], Within::Quotes) => index += 2,
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => index += 3,
                ([b'$' | b'%', b'{', ..], _) => break None,
                ([b'\n', ..], Within::Heredoc(Some(marker))) => {
                    let line = rest[index + 1..].split('\n').next().unwrap_or_default();
                    if line.trim() == marker {
                        break Some(line.len() + 1);
                    }
                    index += 1;
                }
                _ => index += 1,
            }
        };
        self.take(Kind::Text { interpolation_follows: closer.is_none() }, index.min(rest.len()));
        match closer {
            Some(length) => {
                self.at += length;
                self.stack.pop();
            }
            None => {
                self.take(Kind::Open, 2);
                self.stack.push(Within::Brackets);
            }
        }
    }
}

/// The blocks and attributes of a body whose own tokens are at `depth`.
pub fn items<'a, 'b>(body: &'a [Token<'b>], depth: usize) -> impl Iterator<Item = &'a [Token<'b>]> {
    body.split(move |token| token.kind == Kind::Newline && token.depth == depth).filter(|item| !item.is_empty())
}
