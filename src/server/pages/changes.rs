//! A plan's changes: what matters first, then each object's fields.

use maud::{Markup, html};

use super::diff;
use super::frame::{self, named, text};
use crate::api::ObjectId;
use crate::plan::{Action, Change, Commits, Entry, Highlight, Review, Topic, plural};

/// On one page. Each change whose fields do not fit has a page of its own.
const MOST_FIELDS: usize = 5000;
/// Of each action, unless all are asked for.
const MOST_LISTED: usize = 300;
const MOST_UNFOLDED: usize = 30;
/// Before a click: the facts of one topic, and the objects of one fact.
const FIRST_FACTS: usize = 12;
const FIRST_OBJECTS: usize = 6;
const ORDER: [Action; 9] = [
    Action::Delete,
    Action::Replace,
    Action::Forget,
    Action::Run,
    Action::Update,
    Action::Read,
    Action::Create,
    Action::Import,
    Action::Move,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Folded,
    Full,
    /// The change at this place in the plan.
    One(usize),
}

impl Extent {
    pub fn of(change: Option<usize>, is_full: bool) -> Self {
        change.map_or(if is_full { Self::Full } else { Self::Folded }, Self::One)
    }
}

pub fn commits(commits: &Commits) -> Markup {
    html! {
        @if !commits.is_empty() {
            section #commits.card {
                h2 { "Commits" }
                ul.facts { @for commit in &commits.listed { li { (frame::commit(commit)) } } }
                @if commits.is_partial { p.hint { "There may be earlier ones." } }
            }
        }
    }
}

/// Blocks.
pub fn section(changes: &[Change], extent: Extent) -> Markup {
    let all = Vec::from_iter(changes);
    let review = match extent {
        Extent::Folded => Review::folded(&all),
        Extent::Full => Review::full(&all),
        Extent::One(index) => {
            return html! { @if let Some(change) = changes.get(index) { (listed(&[Entry::whole(index, change)], extent)) } };
        }
    };
    let count = |action| changes.iter().filter(|change| change.action == action).count();
    let folds = review.folds();
    html! {
        div.toolbar {
            nav.summary aria-label="Summary" {
                @for action in ORDER.into_iter().filter(|action| count(*action) > 0) {
                    a.(action.to_string()) href=(format!("#{action}")) { b { (count(action)) } " to " (action) }
                }
            }
            button #fold.quiet type="button" hidden { "Unfold all" }
        }
        (highlights(&review.highlights))
        (listed(&review.entries, extent))
        @if !review.shared.is_empty() {
            section #alike.changes.update {
                h2 { "The same on many objects" }
                @for shared in review.shared.iter().take(MOST_LISTED) {
                    div.change { div.headline { span.action { "update" } div { (objects(&shared.objects)) } } (diff::table(&shared.fields, &[])) }
                }
            }
        }
        @if !folds.is_empty() || review.shared.len() > MOST_LISTED {
            p #folded.hint { "Folded: " (folds.join("; ")) ". " a href="?full=1" { "Show all" } }
        }
    }
}

fn objects(objects: &[ObjectId]) -> Markup {
    let (first, rest) = objects.split_at(objects.len().min(FIRST_OBJECTS));
    let names = |ids: &[ObjectId]| text(&Vec::from_iter(ids.iter().map(ObjectId::to_string)).join(", "));
    html! { (names(first)) @if !rest.is_empty() { details.more { summary { "and " (rest.len()) " more" } (names(rest)) } } }
}

fn highlights(all: &[Highlight]) -> Markup {
    let facts = |facts: &[Highlight]| {
        html! { ul.facts { @for fact in facts { li { @if !fact.what.is_empty() { strong { (text(&fact.what)) } " " } (objects(&fact.objects)) } } } }
    };
    html! {
        @if !all.is_empty() {
            dl #highlights.card {
                @for same in all.chunk_by(|a, b| a.topic == b.topic) {
                    @let (first, rest) = same.split_at(same.len().min(FIRST_FACTS));
                    dt.grave[same[0].topic <= Topic::Exposure] { (same[0].topic) }
                    dd { (facts(first)) @if !rest.is_empty() { details.more { summary { "and " (rest.len()) " more" } (facts(rest)) } } }
                }
            }
        }
    }
}

fn listed(entries: &[Entry], extent: Extent) -> Markup {
    // A rename deletes an object too.
    let action_of = |change: &Change| if change.renames.is_some() { Action::Replace } else { change.action };
    let of = |action| Vec::from_iter(entries.iter().filter(|entry| action_of(&entry.change) == action));
    let (is_alone, most) =
        (matches!(extent, Extent::One(_)), if extent == Extent::Folded { MOST_LISTED } else { usize::MAX });
    let mut room = MOST_FIELDS;
    let mut fits =
        |change: &Change| is_alone || room.checked_sub(change.fields.len()).map(|left| room = left).is_some();
    let is_small = entries.len() - of(Action::Create).len() <= MOST_UNFOLDED;
    html! {
        @for (action, group) in ORDER.map(|action| (action, of(action))).into_iter().filter(|(_, group)| !group.is_empty()) {
            section.changes.(action.to_string()) id=(action) {
                h2 {
                    (heading(action, group.len()))
                    @if group.iter().any(|entry| entry.change.renames.is_some()) { ", or renamed" }
                }
                @for Entry { index, change } in group.iter().take(most) {
                    @let is_open = action.destroys() || action != Action::Create && is_small || entries.len() <= 3;
                    @if change.fields.is_empty() { div.change { div.headline { (headline(change)) } } }
                    @else if fits(change) { details.change open[is_open] { summary.headline { (headline(change)) } (diff::fields(change)) } }
                    @else { div.change { div.headline { (headline(change)) a href=(format!("?change={index}")) { "Show " (plural(change.fields.len(), "field")) } } } }
                }
                @if group.len() > most { p.hint { a href="?full=1" { "Show " (plural(group.len() - most, "more object")) } } }
            }
        }
    }
}

fn heading(action: Action, count: usize) -> String {
    let objects = plural(count, "object");
    match action {
        Action::Delete => format!("{objects} will be deleted"),
        Action::Replace => format!("{objects} will be deleted and created again"),
        Action::Run => format!("{} will run, in this order", plural(count, "hook")),
        Action::Forget => format!("{objects} will leave the state, and go on existing"),
        Action::Import => format!("{objects} will be imported"),
        Action::Move => format!("{objects} will get another address"),
        Action::Read => format!("{} will be read during the apply", plural(count, "data source")),
        Action::Update => format!("{objects} will be updated"),
        Action::Create => format!("{objects} will be created"),
    }
}

fn headline(change: &Change) -> Markup {
    html! {
        @match &change.renames {
            Some(rename) => { span.action { "rename" } span.object { (named(&rename.from)) " to " strong { (text(&change.object.name)) } } }
            // A resource that is yet to be created has no page.
            None if change.action == Action::Create => { span.action { (change.action) } span.object { (frame::name(&change.object)) } }
            None => { span.action { (change.action) } span.object { (named(&change.object)) } }
        }
        @if let Some(guard) = change.guard { span.tag.guard { (guard) } }
        @if change.drift { span.tag { "undoes a change made outside Git" } }
        @if let Some(note) = &change.note { span.tag { (text(note)) } }
    }
}
