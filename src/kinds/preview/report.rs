//! What a preview has found, for a terminal, a program or a comment.

use std::fmt::Write;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::crd::{FREEZE, kind_info};
use crate::api::{ApprovalMode, ObjectId};
use crate::engine::Resource;
use crate::gate;
use crate::kinds::objects::Preview;
use crate::kinds::subject::{Subject, Unplanned};
use crate::plan::{Change, LONGEST_MARKDOWN, PlanView, plural, printable, summary, truncate};

const MOST_ROWS: usize = 50;
/// The least room that is worth giving to a resource's details, and what their heading and remarks may take.
const LEAST_ROOM: usize = 1500;
const FRAME: usize = 1000;
const LONGEST_ERROR: usize = 2000;

pub(super) const LOOSER_RULE: &str =
    "its looser approval rule waits for an approval of its own, which reviews cannot give";

/// What the gate would do with a plan.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Applied,
    /// The prune guard holds a part of it.
    PartlyHeld,
    Held,
    /// The reviews of a pull request can approve it.
    HeldForReviews,
    Reported,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Changed,
    New,
    Removed,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Planned {
    pub changes: Vec<Change>,
    pub fate: Fate,
    /// For each change, whether it needs a person.
    #[serde(skip)]
    pub held: Vec<bool>,
    /// The cluster that it is for.
    #[serde(skip)]
    pub place: String,
    pub notes: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Previewed {
    pub resource: ObjectId,
    pub standing: Standing,
    pub outcome: Result<Planned, Unplanned>,
}

/// Parents come before their children.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Report(pub Vec<Previewed>);

impl Fate {
    pub fn words(self) -> &'static str {
        match self {
            Self::Applied => "would be applied without approval",
            Self::PartlyHeld => "would be applied, but for what the prune guard holds for approval",
            Self::Held => "would wait for approval",
            Self::HeldForReviews => "would wait for approval, which reviews can give",
            Self::Reported => "would only be reported",
        }
    }
}

impl Planned {
    /// `all` are the live resources, among which are the Freezes.
    pub(super) fn new<'a>(
        Subject { resource, access, .. }: &Subject,
        all: impl Iterator<Item = &'a Resource>,
        preview: Preview,
    ) -> Self {
        let (Preview { changes, mut notes }, gate, now) = (preview, &resource.common.gate, Timestamp::now());
        let is_ruled_teardown = resource.deleted_at.is_some() && gate.approval.is_some();
        let mode = gate.mode.max(if is_ruled_teardown { ApprovalMode::Manual } else { ApprovalMode::Auto });
        let is_divisible = kind_info(&resource.id.kind).is_some_and(|kind| kind.applies_objects);
        let gated = Vec::from_iter(&changes);
        let held = Vec::from_iter(changes.iter().map(gate::needs_approval_under(
            mode,
            gate.approval.as_ref(),
            is_divisible,
            &gated,
        )));
        let fate = match mode {
            ApprovalMode::Disable => Fate::Reported,
            _ if resource.looser_gate.is_some() => Fate::Held,
            _ if !held.contains(&true) => Fate::Applied,
            _ if gate.counts_reviews() => Fate::HeldForReviews,
            ApprovalMode::Auto if held.contains(&false) => Fate::PartlyHeld,
            _ => Fate::Held,
        };
        notes.extend(resource.looser_gate.as_ref().map(|_| format!("First, {LOOSER_RULE}.")));
        if resource.is_suspended(now) {
            notes.push("The resource is suspended.".into());
        }
        notes.extend(resource.closed_window(now).map(|closed| format!("Its window is closed; {closed}.")));
        let freezes = all.filter(|one| one.id.kind == FREEZE.kind);
        notes.extend(resource.freezes(freezes, now).iter().map(|frozen| format!("It is {frozen}.")));
        Self { changes, fate, held, place: access.cluster.place.to_string(), notes }
    }

    pub fn needs_approval(&self) -> bool {
        self.held.contains(&true)
    }

    pub fn view(&self, heading: String) -> PlanView<'_> {
        let sentences = [format!("Once committed, this {}.", self.fate.words())].into_iter();
        let closing = Vec::from_iter(sentences.chain(self.notes.iter().map(|note| printable(note)))).join(" ");
        PlanView { closing: Some(closing).filter(|_| !self.changes.is_empty()), ..PlanView::of(heading, &self.changes) }
    }
}

/// A name in a change's files can be any text, so all else than what Kubernetes allows is left out.
pub fn code_span(id: &ObjectId) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-./".contains(c);
    format!("`{}`", truncate(&id.to_string(), 200).replace(|c| !is_plain(c), "?"))
}

/// Each line is indented, so that none can close the block or be a command to the Git host.
pub fn code_block(text: &str) -> String {
    let lines =
        truncate(text, LONGEST_ERROR).lines().map(|line| format!("    {}\n", printable(line))).collect::<String>();
    format!("\n```text\n{}```\n", truncate(&lines, 2 * LONGEST_ERROR))
}

/// It still shows whether each field comes, goes or changes.
fn with_values_hidden(change: &Change) -> Change {
    let mut bare = change.without_values();
    for (hidden, field) in Arc::make_mut(&mut bare.fields).iter_mut().zip(change.fields.iter()) {
        hidden.before = field.before.as_ref().map(|_| "(old)".into());
        hidden.after = field.after.as_ref().map(|_| "(new)".into());
    }
    bare
}

impl Previewed {
    /// Such as `2 to update` or `not planned`.
    pub fn summary(&self) -> String {
        match &self.outcome {
            Ok(planned) => summary(&planned.changes),
            Err(why) if why.is_failure => "failed".into(),
            Err(_) => "not planned".into(),
        }
    }

    pub fn remark(&self) -> &'static str {
        match self.standing {
            Standing::Changed => "",
            Standing::New => " (new)",
            Standing::Removed => " (removed)",
        }
    }

    fn details(&self, hides_values: bool, room: usize) -> String {
        let heading = format!("\n#### {}{}: {}\n", code_span(&self.resource), self.remark(), self.summary());
        let body = match &self.outcome {
            Err(why) if why.is_failure && hides_values => "\nThe error is in the pages.\n".to_owned(),
            Err(why) => code_block(&truncate(&why.message, room / 2)),
            Ok(planned) => {
                let notes = Some(planned.notes.join("\n")).filter(|notes| !notes.is_empty());
                let notes = notes.map(|notes| code_block(&truncate(&notes, room / 4))).unwrap_or_default();
                let bare = Vec::from_iter(planned.changes.iter().filter(|_| hides_values).map(with_values_hidden));
                let view = PlanView::of(String::new(), if hides_values { &bare } else { &planned.changes });
                view.markdown_body(room.saturating_sub(notes.len())) + &notes
            }
        };
        heading + &body
    }
}

impl Report {
    fn unplanned(&self, is_failure: bool) -> usize {
        self.0.iter().filter(|one| one.outcome.as_ref().is_err_and(|why| why.is_failure == is_failure)).count()
    }

    pub fn has_failed(&self) -> bool {
        self.unplanned(true) > 0
    }

    /// Such as `2 to update in 1 resource; 1 not planned`. It holds only our own words.
    pub fn summary(&self) -> String {
        let planned = Vec::from_iter(self.0.iter().filter_map(|one| one.outcome.as_ref().ok()));
        let changes = summary(planned.iter().flat_map(|planned| &planned.changes));
        let mut parts = Vec::from_iter(
            (!planned.is_empty()).then(|| format!("{changes} in {}", plural(planned.len(), "resource"))),
        );
        for (count, words) in [(self.unplanned(true), "failed"), (self.unplanned(false), "not planned")] {
            parts.extend((count > 0).then(|| format!("{} {words}", plural(count, "resource"))));
        }
        if parts.is_empty() { changes } else { parts.join("; ") }
    }

    pub fn json(&self) -> Value {
        let entry = |one: &Previewed| {
            let mut entry = match &one.outcome {
                Ok(planned) => planned.view(String::new()).json(),
                Err(why) => json!({if why.is_failure { "error" } else { "notPlanned" }: why.message}),
            };
            (entry["resource"], entry["standing"]) = (json!(one.resource.to_string()), json!(one.standing));
            if let Ok(planned) = &one.outcome {
                (entry["needsApproval"], entry["notes"]) = (json!(planned.needs_approval()), json!(planned.notes));
            }
            entry
        };
        json!({"summary": self.summary(), "resources": Vec::from_iter(self.0.iter().map(entry))})
    }

    /// A table, and then as much of each plan as fits a comment.
    pub fn markdown(&self, hides_values: bool) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        // What is wrong must not be lost among the rest.
        let mut all = Vec::from_iter(&self.0);
        all.sort_by_key(|one| one.outcome.as_ref().err().is_none_or(|why| !why.is_failure));
        let mut page = "\n| Resource | Plan | After the merge, it |\n|---|---|---|\n".to_owned();
        for one in all.iter().take(MOST_ROWS) {
            let fate = match &one.outcome {
                Ok(planned) => planned.fate.words(),
                Err(why) if why.is_failure => "would fail too, unless the cause goes",
                Err(_) => "is planned and gated as usual",
            };
            let _ = writeln!(page, "| {}{} | {} | {fate} |", code_span(&one.resource), one.remark(), one.summary());
        }
        if all.len() > MOST_ROWS {
            let _ = writeln!(page, "| and {} more | | |", all.len() - MOST_ROWS);
        }
        // Room is left for what is put around it.
        let most = LONGEST_MARKDOWN - 10_000;
        for (index, one) in all.iter().enumerate() {
            let (room, left) = (most.saturating_sub(page.len() + FRAME), all.len() - index);
            if room < LEAST_ROOM {
                let _ = writeln!(page, "\nToo long for a comment: the plans of {}.", plural(left, "more resource"));
                break;
            }
            page += &one.details(hides_values, (room / left.min(2)).max(LEAST_ROOM));
        }
        page
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Action, FieldChange};

    fn previewed(name: &str, value: &str, count: usize) -> Previewed {
        let change = |index| Change {
            fields: [FieldChange { path: format!("data.k{index}"), before: None, after: Some(value.into()) }].into(),
            ..Change::new(ObjectId::new("", "ConfigMap", "n", &format!("{name}{index}")), Action::Update, [0; 32])
        };
        let planned = Planned {
            changes: (0..count).map(change).collect(),
            fate: Fate::Held,
            held: Vec::new(),
            place: String::new(),
            notes: vec![value.into()],
        };
        Previewed {
            resource: ObjectId::resource("Kustomization", "n", name),
            standing: Standing::New,
            outcome: Ok(planned),
        }
    }

    #[test]
    fn a_changes_text_stays_inside_code() {
        let evil = "x\n```\n/merge\n@all | <img src=x> `";
        let failed = Previewed { outcome: Err(Unplanned::failed(evil)), ..previewed(evil, evil, 1) };
        let page = Report(vec![previewed(evil, evil, 1), failed]).markdown(false);
        let mut is_code = false;
        for line in page.lines() {
            is_code ^= line.starts_with("```") || line.starts_with(" ") && line.find("```").is_some_and(|at| at < 4);
            assert!(!line.starts_with('/') && (is_code || !line.contains(['@', '<'])), "{page}");
        }
        assert!(!is_code && page.contains("/merge"));
    }

    #[test]
    fn a_comment_fits_however_large_the_plans_and_can_leave_values_out() {
        let value = "a-long-value ".repeat(400);
        let mut all = Vec::from_iter((0..1000).map(|index| previewed(&format!("r{index}"), &value, 3)));
        all[900].outcome = Err(Unplanned::failed(format!("broken {value}")));
        let report = Report(all);
        let page = report.markdown(false);
        assert!(
            page.len() < LONGEST_MARKDOWN - 9000 && page.contains("broken") && page.contains("Too long"),
            "{}",
            page.len()
        );
        assert_eq!(report.summary(), "2997 to update in 999 resources; 1 resource failed");

        let mut one = previewed("r", "s3cret", 1);
        one.outcome.iter_mut().for_each(|planned| planned.notes.clear());
        let failed = Previewed { outcome: Err(Unplanned::failed("s3cret")), ..one.clone() };
        let page = Report(vec![one, failed]).markdown(true);
        assert!(page.contains(r#"+     data.k0: "(new)""#) && !page.contains("s3cret"), "{page}");
    }
}
