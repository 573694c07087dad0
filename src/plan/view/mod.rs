//! A whole plan, laid out for a terminal, a program or a pull request.

mod budget;
#[cfg(test)]
mod tests;
mod topics;

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::{Value, json};

use self::budget::{Block, Cuts, fit};
use self::topics::{counts, only_namespace, short_name, topic_blocks};
use super::{Action, Change, Commits, Entry, Plan, PlanId, Purpose, Review};
use super::{highlights, list, plural, printable, summary};
use crate::api::ObjectId;

/// GitHub's limit on a comment is 65,536 characters.
pub const LONGEST_MARKDOWN: usize = 60_000;
/// Of a folded view; of its highlights; and of highlights that are read at a glance without a count before them.
const MOST_LINES: usize = 150;
const MOST_HIGHLIGHT_LINES: usize = 115;
const ONE_SCREEN: usize = 15;
/// For the heading, the count of what is folded, the closing, and the gaps between.
const FRAME_LINES: usize = 11;
const MOST_COMMITS: usize = 5;
/// Objects of one kind.
const FEW: usize = 5;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Detail {
    /// A line for each object.
    Stat,
    #[default]
    Folded,
    Full,
}

/// Which changes to show. An empty list lets all through.
#[derive(Clone, Default)]
pub struct Selection {
    pub kinds: Vec<String>,
    /// Parts of names.
    pub names: Vec<String>,
}

impl Selection {
    fn has(&self, object: &ObjectId) -> bool {
        (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind.eq_ignore_ascii_case(&object.kind)))
            && (self.names.is_empty() || self.names.iter().any(|name| object.name.contains(name)))
    }
}

pub struct PlanView<'a> {
    /// For Markdown it must hold only Kubernetes names and our own words, as must `closing`.
    pub heading: String,
    pub id: Option<&'a PlanId>,
    pub changes: &'a [Change],
    pub commits: Option<&'a Commits>,
    pub closing: Option<String>,
    pub detail: Detail,
    pub selection: Selection,
}

/// The text below the heading.
struct Body {
    /// With a gap between each two.
    paragraphs: Vec<Vec<String>>,
    /// What is not shown. It holds only our own words.
    omissions: Option<String>,
}

impl<'a> PlanView<'a> {
    pub fn of(heading: String, changes: &'a [Change]) -> Self {
        let (detail, selection) = Default::default();
        Self { heading, id: None, changes, commits: None, closing: None, detail, selection }
    }

    pub fn stored(resource: &ObjectId, plan: Option<&'a Plan>) -> Self {
        let Some(plan) = plan else {
            return Self::of(format!("No plan waits for {resource}"), &[]);
        };
        let heading = match plan.purpose {
            Purpose::Sync => format!("{} for {resource}", plan.id),
            Purpose::Teardown => format!("{} tears down {resource}", plan.id),
            Purpose::Report => format!("{resource} differs from Git, and is left as it is"),
        };
        let id = (plan.purpose != Purpose::Report).then_some(&plan.id);
        let closing = id.map(|id| {
            if plan.started {
                "It is approved; this is what remained at the last try.".to_owned()
            } else {
                format!("To apply it: moorline approve {} {id}", resource.cli_args())
            }
        });
        Self { id, commits: Some(&plan.commits), closing, ..Self::of(heading, &plan.changes) }
    }

    fn selected(&self) -> Vec<&'a Change> {
        self.changes.iter().filter(|change| self.selection.has(&change.object)).collect()
    }

    pub fn json(&self) -> Value {
        let changes = self.selected();
        json!({
            "plan": self.id,
            "summary": summary(self.changes),
            "commits": self.commits.map_or(&[][..], |commits| &commits.listed),
            "highlights": highlights(changes.iter().copied()),
            "changes": changes,
        })
    }

    pub fn text(&self) -> String {
        let Body { paragraphs, omissions } = self.body(" `--full` shows all.");
        let mut all = vec![format!("{}: {}", self.heading, summary(self.changes))];
        all.extend(paragraphs.iter().map(|lines| lines.join("\n")));
        all.extend(omissions.into_iter().chain(self.closing.clone()));
        all.join("\n\n") + "\n"
    }

    /// Whatever comes from the files or the cluster is inside one code block.
    pub fn markdown(&self) -> String {
        let closing = self.closing.as_ref().map(|closing| format!("\n{closing}\n")).unwrap_or_default();
        format!("**{}: {}**\n{closing}{}", self.heading, summary(self.changes), self.markdown_body(LONGEST_MARKDOWN))
    }

    /// Without heading and closing. The code block has about `room` bytes at most.
    pub fn markdown_body(&self, room: usize) -> String {
        let Body { paragraphs, omissions } = self.body("");
        let (mut page, mut block, mut left_out) = (String::new(), String::new(), 0);
        for line in paragraphs.join(&String::new()) {
            if left_out > 0 || block.len() + line.len() > room {
                left_out += 1;
            } else {
                block.extend([&as_diff(&line), "\n"]);
            }
        }
        if !block.is_empty() {
            // A fence may be indented by three spaces at most, and every line here begins with our own words or with more.
            let _ = write!(page, "\n```diff\n{block}```\n");
        }
        let too_long = (left_out > 0).then(|| format!("Too long for a comment: {}.", plural(left_out, "more line")));
        page.extend(omissions.into_iter().chain(too_long).map(|sentence| format!("\n{sentence}\n")));
        page
    }

    fn body(&self, how_to_unfold: &str) -> Body {
        let changes = self.selected();
        // A module's plan is as tofu's own, in which each line counts.
        let folds = self.detail == Detail::Folded && !changes.iter().any(|change| change.object.is_address());
        let review = if folds { Review::folded(&changes) } else { Review::full(&changes) };
        let (mut cuts, mut omissions) = (Cuts::default(), review.folds());

        let mut topics = topic_blocks(&review.highlights, ObjectId::to_string);
        let mut glance = Vec::new();
        if count_lines(&topics) > ONE_SCREEN {
            let namespace = only_namespace(&review.highlights);
            topics = topic_blocks(&review.highlights, |id| short_name(id, namespace));
            glance.push(counts(&review.highlights));
            glance.extend(namespace.map(|namespace| printable(&format!("Namespace: {namespace}"))));
        }
        if folds {
            topics = fit(topics, MOST_HIGHLIGHT_LINES, &mut cuts);
        }
        let mut paragraphs = vec![glance, self.commit_lines(), topics.concat()];

        let room = MOST_LINES.saturating_sub(FRAME_LINES + count_lines(&paragraphs));
        let mut blocks = if self.detail == Detail::Stat {
            review.entries.iter().map(stat).collect()
        } else {
            blocks(&review, folds)
        };
        let is_roomy = blocks.iter().map(|block| block.len() + 1).sum::<usize>() <= room;
        if folds && is_roomy {
            blocks = fit(blocks, room, &mut cuts);
        } else if folds {
            let (first, rest) = by_importance(&review);
            cuts.lines += count_lines(&blocks) - count_lines(&first) - count_lines(&rest);
            blocks = fit(first, room - rest.len().min(room / 4), &mut cuts);
            blocks.extend(fit(rest, room - count_lines(&blocks), &mut cuts));
        }
        if self.detail == Detail::Stat || folds && !is_roomy {
            paragraphs.push(blocks.concat());
        } else {
            paragraphs.extend(blocks);
        }
        paragraphs.retain(|lines| !lines.is_empty());

        let counts = [(cuts.blocks, "more change"), (cuts.lines, "line"), (cuts.line_ends, "line end")];
        omissions.extend(counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| plural(*count, noun)));
        let mut sentences = Vec::new();
        if changes.len() < self.changes.len() {
            sentences.push(format!("Showing {} of {}.", changes.len(), plural(self.changes.len(), "change")));
        }
        if !omissions.is_empty() {
            sentences.push(format!("Folded: {}.{how_to_unfold}", omissions.join("; ")));
        }
        Body { paragraphs, omissions: Some(sentences.join(" ")).filter(|text| !text.is_empty()) }
    }

    fn commit_lines(&self) -> Vec<String> {
        let Some(commits) = self.commits.filter(|commits| !commits.is_empty()) else { return Vec::new() };
        let most = if self.detail == Detail::Full { usize::MAX } else { MOST_COMMITS };
        let mut lines =
            vec![if commits.is_partial { "Commits (there may be earlier ones):" } else { "Commits:" }.to_owned()];
        for commit in commits.listed.iter().take(most) {
            lines.push(printable(format!("    {commit} {}", commit.url.as_deref().unwrap_or_default()).trim_end()));
        }
        if let Some(earlier) = commits.listed.get(most..).filter(|earlier| !earlier.is_empty()) {
            let authors = std::collections::BTreeSet::from_iter(earlier.iter().map(|commit| &commit.author));
            lines.push(printable(&format!("    and {} more, by {}", earlier.len(), list(authors, ", "))));
        }
        lines
    }
}

fn count_lines(blocks: &[Block]) -> usize {
    blocks.iter().map(Vec::len).sum()
}

fn stat(Entry { change, .. }: &Entry) -> Block {
    let heading = change.with_fields(Vec::new()).lines(false).swap_remove(0);
    vec![if change.fields.is_empty() {
        heading
    } else {
        format!("{heading} ({})", plural(change.fields.len(), "field"))
    }]
}

fn shared_blocks(review: &Review) -> impl Iterator<Item = Block> {
    review.shared.iter().map(|shared| {
        let named = Vec::from_iter(shared.objects.iter().take(3).map(ObjectId::to_string)).join(", ");
        let more = if shared.objects.len() > 3 { ", …" } else { "" };
        let heading = format!("~ update {} objects alike: {named}{more}", shared.objects.len());
        let fields = shared.fields.iter().flat_map(|field| field.lines(true));
        [heading].into_iter().chain(fields).map(|line| printable(&line)).collect()
    })
}

fn blocks(review: &Review, narrows: bool) -> Vec<Block> {
    review.entries.iter().map(|entry| entry.change.lines(narrows)).chain(shared_blocks(review)).collect()
}

/// For when not all fits: the blocks that get room first, and the rest. What is new shows only its heading, and what the
/// highlights name comes last.
fn by_importance(review: &Review) -> (Vec<Block>, Vec<Block>) {
    let mut of_kind = HashMap::<_, usize>::new();
    review.entries.iter().for_each(|entry| *of_kind.entry(&entry.change.object.kind).or_default() += 1);
    let is_brief = |change: &Change| {
        matches!(change.action, Action::Create | Action::Run | Action::Delete) && change.renames.is_none()
    };
    let (mut brief, mut changed): (Vec<_>, Vec<_>) = review.entries.iter().partition(|entry| is_brief(&entry.change));
    // Dashboards and alert rules come by the dozen.
    changed.sort_by_key(|entry| (!entry.change.is_weighty(), of_kind[&entry.change.object.kind]));
    brief.sort_by_key(|entry| (entry.change.action != Action::Create, of_kind[&entry.change.object.kind]));
    let (first, rest): (Vec<_>, Vec<_>) =
        changed.into_iter().partition(|entry| entry.change.is_weighty() || of_kind[&entry.change.object.kind] <= FEW);
    let (created, named): (Vec<_>, Vec<_>) = brief.into_iter().partition(|entry| entry.change.action == Action::Create);
    let lines = |entry: &Entry| entry.change.lines(true);
    let rest = created.into_iter().map(stat).chain(rest.into_iter().map(lines)).chain(named.into_iter().map(stat));
    (first.into_iter().map(lines).chain(shared_blocks(review)).collect(), rest.collect())
}

/// With its sign in the first column, where a highlighter looks for it.
fn as_diff(line: &str) -> String {
    match Change::sign_of(line) {
        Some((column, sign)) => {
            format!("{}{}{}", if sign == '~' { '!' } else { sign }, &line[..column], &line[column + 1..])
        }
        None => line.to_owned(),
    }
}
