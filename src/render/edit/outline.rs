//! Where the parts of a YAML text are. Positions are in bytes.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

pub struct Node {
    /// Without its anchor. The end of a block collection or block scalar is not to be relied on.
    pub span: Range<usize>,
    pub anchor: Option<usize>,
    pub shape: Shape,
}

pub enum Shape {
    Scalar(ScalarStyle),
    Alias(usize),
    Collection { is_flow: bool, children: Vec<Child> },
}

/// An entry of a map, or an item of a list.
pub struct Child {
    /// With where it is written.
    pub key: Option<(String, Range<usize>)>,
    pub node: Node,
}

pub struct Outline {
    /// Without the empty ones.
    pub documents: Vec<Node>,
    pub comments: Vec<Range<usize>>,
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    comments: Vec<Range<usize>>,
}

impl Outline {
    /// `text` must have been loaded, which bounds its depth.
    pub fn of(text: &str) -> Option<Self> {
        let (mut reader, mut documents) =
            (Reader { parser: Parser::new_from_str(text), comments: Vec::new() }, Vec::new());
        while let Some((event, _)) = reader.next() {
            if matches!(event, Event::DocumentStart { .. }) {
                let (event, span) = reader.next()?;
                let is_null = event.scalar().is_some_and(|(text, style)| {
                    matches!(style, ScalarStyle::Plain { .. }) && ["", "~", "null", "Null", "NULL"].contains(&text)
                });
                documents.extend(Some(reader.node(&event, span)?).filter(|_| !is_null));
            }
        }
        Some(Self { documents, comments: reader.comments })
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Range<usize>)> {
        loop {
            let (event, span) = self.parser.next_event()?.ok()?;
            match event {
                Event::Comment { .. } => self.comments.push(span.byte_range()?),
                event => return Some((event, span.byte_range()?)),
            }
        }
    }

    fn node(&mut self, event: &Event<'a>, mut span: Range<usize>) -> Option<Node> {
        let shape = match event {
            Event::Scalar { style, .. } => Shape::Scalar(*style),
            Event::Alias { anchor_id, .. } => Shape::Alias(*anchor_id),
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                let mut children = Vec::new();
                span.end = loop {
                    let (next, at) = self.next()?;
                    let (key, (next, at)) = match (&next, event) {
                        (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => break at.end,
                        (_, Event::MappingStart { .. }) => {
                            (Some((next.scalar().map_or("", |(text, _)| text).to_owned(), at)), self.next()?)
                        }
                        _ => (None, (next, at)),
                    };
                    children.push(Child { key, node: self.node(&next, at)? });
                };
                Shape::Collection { is_flow: matches!(style, StructureStyle::Flow), children }
            }
            _ => return None,
        };
        let anchor = event.anchor_id().filter(|_| !matches!(shape, Shape::Alias(_)));
        Some(Node { span, anchor, shape })
    }
}

impl Node {
    pub fn children(&self) -> &[Child] {
        match &self.shape {
            Shape::Collection { children, .. } => children,
            _ => &[],
        }
    }

    /// Whether the last thing in it is a block of text.
    pub fn ends_in_block(&self) -> bool {
        matches!(self.shape, Shape::Scalar(ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }))
            || self.children().last().is_some_and(|last| last.node.ends_in_block())
    }

    pub fn defines(&self, anchor: usize) -> bool {
        self.anchor == Some(anchor) || self.children().iter().any(|child| child.node.defines(anchor))
    }
}

impl Child {
    pub fn is_named(&self, name: &str) -> bool {
        self.key.as_ref().is_some_and(|(key, _)| key == name)
    }

    /// Where its key or its dash is, in a block collection.
    pub fn head(&self, text: &str) -> usize {
        let mut end = match &self.key {
            Some((_, key)) => return key.start,
            None => self.node.span.start,
        };
        loop {
            let start = line_start(text, end);
            let lead = text[start..end].find(|c| !" -".contains(c)).map_or(end, |length| start + length);
            match text[start..lead].rfind('-') {
                Some(dash) => return start + dash,
                None if start == 0 => return 0,
                None => end = start - 1,
            }
        }
    }

    /// From its head to the end of its last line, in a block collection. Comments after it are the next one's.
    pub fn extent(&self, text: &str) -> Range<usize> {
        let head = self.head(text);
        let (column, mut end) = (head - line_start(text, head), line_end(text, head));
        let mut next = end;
        while next < text.len() {
            let line = &text[next + 1..line_end(text, next + 1)];
            let (content, after) = (line.trim_start_matches(' '), next + 1 + line.len());
            let depth = line.len() - content.len();
            let is_item = content == "-" || content.starts_with("- ");
            let is_its_own = depth == column && (self.key.is_some() && is_item || content.starts_with([']', '}']));
            match content.trim() {
                "" => {}
                _ if depth > column || is_its_own => end = after,
                comment if comment.starts_with('#') => {}
                _ => break,
            }
            next = after;
        }
        head..end
    }
}

pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

pub fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length)
}
