//! The text of the comment. Nothing in it comes from a request's title or branch.

use std::fmt::Write;

use super::record::{Record, hash};
use crate::api::ObjectId;
use crate::kinds::preview::{code_block, code_span};
use crate::plan::truncate;

const MOST_ROWS: usize = 25;
const MOST_DETAILS: usize = 5;
const LONGEST_DETAIL: usize = 600;

/// What has become of one resource after the merge.
#[derive(Clone, PartialEq)]
pub struct Outcome {
    pub resource: ObjectId,
    /// Only our own.
    pub words: String,
    pub detail: Option<String>,
    pub course: Course,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Course {
    /// It is ready, and has applied nothing since.
    Unmoved,
    /// It is expected to change in a moment.
    Moving,
    Waiting,
    Ended,
}

pub struct Comment<'a> {
    pub mark: &'a str,
    pub cluster: Option<&'a str>,
    pub link: Option<&'a str>,
    pub record: &'a Record,
    /// `None` until it is merged.
    pub outcomes: Option<&'a [Outcome]>,
}

pub fn marker(mark: &str) -> String {
    format!("<!-- moorline {mark} -->")
}

/// Whether someone asks for a new plan with it.
pub fn is_command(text: &str) -> bool {
    text.split_whitespace().map(str::to_lowercase).eq(["moorline", "plan"])
}

impl Comment<'_> {
    pub fn text(&self) -> String {
        let record = self.record;
        let cluster = self.cluster.map(|name| format!(" for {name}")).unwrap_or_default();
        let mut text = format!("### moorline{cluster}: {}\n", record.summary);
        if let Some(outcomes) = self.outcomes {
            text += &after_the_merge(outcomes);
        }
        let head = record.basis.as_ref().map_or("", |basis| &basis.head);
        let head = String::from_iter(head.chars().filter(char::is_ascii_hexdigit).take(8));
        // The whole plans go with the record.
        let is_over = self.outcomes.is_some_and(|all| all.iter().all(|outcome| outcome.course == Course::Ended));
        let link =
            self.link.filter(|_| !is_over).map(|link| format!(" [Read the whole plan](<{link}>).")).unwrap_or_default();
        let _ = write!(text, "\nPlanned for the merge of `{head}`.{link}\n{}", record.plans);
        if self.outcomes.is_none() {
            text += "\n<sub>Comment `moorline plan` to plan again.</sub>\n";
        }
        // A change that no one can see, such as one to a Secret, still makes it another comment.
        let digests = hash(&String::from_iter(record.resources.iter().filter_map(|shown| shown.digest())));
        format!("{text}\n<!-- {} -->\n{}", &digests[..8], marker(self.mark))
    }
}

fn after_the_merge(outcomes: &[Outcome]) -> String {
    let mut all = Vec::from_iter(outcomes);
    all.sort_by_key(|outcome| outcome.detail.is_none());
    let mut text = "\n| Resource | Since the merge |\n|---|---|\n".to_owned();
    for Outcome { resource, words, .. } in all.iter().take(MOST_ROWS) {
        let _ = writeln!(text, "| {} | {words} |", code_span(resource));
    }
    if all.len() > MOST_ROWS {
        let _ = writeln!(text, "| and {} more | |", all.len() - MOST_ROWS);
    }
    let details = all
        .iter()
        .filter_map(|one| Some(truncate(&format!("{}: {}", one.resource, one.detail.as_ref()?), LONGEST_DETAIL)));
    let details = Vec::from_iter(details.take(MOST_DETAILS));
    if details.is_empty() { text } else { text + &code_block(&details.join("\n")) }
}
