//! A whole plan, laid out for a terminal, a program or a pull request.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Change, Plan, PlanId, Purpose, plural, summary};
use crate::api::ObjectId;

/// GitHub's limit on a comment is 65,536 characters.
const LONGEST_MARKDOWN: usize = 60_000;
const LONGEST_CHANGE: usize = 10_000;

pub struct PlanView<'a> {
    /// For Markdown it must hold only Kubernetes names and our own words, as must `closing`.
    pub heading: String,
    pub id: Option<&'a PlanId>,
    pub changes: &'a [Change],
    pub closing: Option<String>,
}

impl<'a> PlanView<'a> {
    pub fn stored(resource: &ObjectId, plan: Option<&'a Plan>) -> Self {
        let Some(plan) = plan else {
            return Self { heading: format!("No plan waits for {resource}"), id: None, changes: &[], closing: None };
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
        Self { heading, id, changes: &plan.changes, closing }
    }

    pub fn json(&self) -> Value {
        json!({"plan": self.id, "summary": summary(self.changes), "changes": self.changes})
    }

    pub fn text(&self) -> String {
        let heading = format!("{}: {}\n", self.heading, summary(self.changes));
        let changes = self.changes.iter().map(Change::to_string);
        let closing = self.closing.iter().map(|closing| format!("{closing}\n"));
        [heading].into_iter().chain(changes).chain(closing).collect::<Vec<_>>().join("\n")
    }

    /// Whatever comes from the files or the cluster is inside one code block.
    pub fn markdown(&self) -> String {
        let mut page = format!("**{}: {}**\n", self.heading, summary(self.changes));
        if let Some(closing) = &self.closing {
            page.extend(["\n", closing, "\n"]);
        }
        let (mut block, mut shown) = (String::new(), 0);
        for change in self.changes.iter().map(as_diff) {
            if block.len() + change.len() > LONGEST_MARKDOWN {
                break;
            }
            block += &change;
            shown += 1;
        }
        if shown > 0 {
            // A fence may be indented by three spaces at most, and every line here begins with a sign or with more.
            let _ = write!(page, "\n```diff\n{block}```\n");
        }
        if shown < self.changes.len() {
            let _ = writeln!(page, "\nNot shown: {}.", plural(self.changes.len() - shown, "more change"));
        }
        page
    }
}

/// With each line's sign in the first column, where a highlighter looks for it.
fn as_diff(change: &Change) -> String {
    let mut diff = String::new();
    for line in change.to_string().lines() {
        if diff.len() + line.len() > LONGEST_CHANGE {
            return diff + "     …\n";
        }
        let _ = match Change::sign_of(line) {
            Some((column, sign)) => {
                let sign = if sign == '~' { '!' } else { sign };
                writeln!(diff, "{sign}{}{}", &line[..column], &line[column + 1..])
            }
            None => writeln!(diff, "{line}"),
        };
    }
    diff
}

#[cfg(test)]
mod tests {
    use super::super::{Action, FieldChange};
    use super::*;

    fn markdown(count: usize, before: &str, after: &str) -> String {
        let fields =
            vec![FieldChange { path: "data.a".into(), before: Some(before.into()), after: Some(after.into()) }];
        let object = ObjectId::new("", "ConfigMap", "web", "app");
        let change = Change { fields, ..Change::new(object, Action::Update, [0; 32]) };
        PlanView { heading: "Preview".into(), id: None, changes: &vec![change; count], closing: None }.markdown()
    }

    #[test]
    fn nothing_in_a_value_leaves_the_code_block() {
        let expected = [
            "**Preview: 1 to update**",
            "",
            "```diff",
            "! update ConfigMap/web/app",
            "!     data.a:",
            "          ```",
            "          - kept",
            "+         @all",
            "```",
        ];
        assert_eq!(markdown(1, "```\n- kept\n", "```\n- kept\n@all").lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_large_plan_fits_a_comment_and_says_what_is_left_out() {
        let page = markdown(500, "", &"line\n".repeat(5000));
        assert!(
            page.len() < 65_536 && page.ends_with("```\n\nNot shown: 495 more changes.\n"),
            "{}",
            &page[page.len() - 80..]
        );
    }
}
