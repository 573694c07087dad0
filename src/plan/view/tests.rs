use super::*;
use crate::plan::{FieldChange, Rename};

fn field(path: &str, before: impl Into<Value>, after: impl Into<Value>) -> FieldChange {
    let [before, after] = [before.into(), after.into()].map(|side| Some(side).filter(|side| !side.is_null()));
    FieldChange { path: path.into(), before, after }
}

fn change(action: Action, name: &str, fields: Vec<FieldChange>) -> Change {
    Change { fields: fields.into(), ..Change::new(ObjectId::new("", "ConfigMap", "web", name), action, [0; 32]) }
}

fn view(changes: &[Change], detail: Detail) -> PlanView<'_> {
    PlanView { detail, ..PlanView::of("Preview".into(), changes) }
}

#[test]
fn nothing_in_a_value_leaves_the_code_block() {
    let changes = [change(Action::Update, "app", vec![field("data.a", "```\n- kept\n", "```\n- kept\n@all\n")])];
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
    assert_eq!(view(&changes, Detail::Folded).markdown().lines().collect::<Vec<_>>(), expected);
}

#[test]
fn a_large_plan_fits_a_comment_and_says_what_is_left_out() {
    let changes = vec![change(Action::Update, "app", vec![field("data.a", "", "line\n".repeat(5000))]); 5];
    let page = view(&changes, Detail::Full).markdown();
    assert!(page.len() < 65_536 && page.ends_with(" more lines.\n"), "{}", &page[page.len() - 80..]);
}

#[test]
fn the_same_change_is_said_once_and_a_rename_is_a_rename() {
    let label = || field("metadata.labels.chart", "1", "2");
    let own = field(r#"metadata.labels["moorline.dev/owner-name"]"#, "a", "b");
    let rename = Rename { from: ObjectId::new("", "ConfigMap", "web", "old"), fields: vec![field("data.a", "1", "2")] };
    let changes = [
        change(Action::Delete, "old", Vec::new()),
        change(Action::Update, "a", vec![label(), own]),
        change(Action::Update, "b", vec![label()]),
        change(Action::Update, "c", vec![label(), field("args", json!(["-a", "-b"]), json!(["-a", "-x", "-b"]))]),
        Change { renames: Some(rename.into()), ..change(Action::Create, "new", vec![field("data.a", (), "2")]) },
    ];
    let expected = r#"Preview: 1 to delete, 3 to update, 1 to create

Deleted:
    ConfigMap/web/old: renamed to new

~ update ConfigMap/web/c
    + args[1]: "-x"

! rename ConfigMap/web/old to new
    ~ data.a: "1" -> "2"

~ update 3 objects alike: ConfigMap/web/a, ConfigMap/web/b, ConfigMap/web/c
    ~ metadata.labels.chart: "1" -> "2"

Folded: 2 objects with no other change than those above. `--full` shows all.
"#;
    assert_eq!(view(&changes, Detail::Folded).text(), expected);
    let full = view(&changes, Detail::Full).text();
    assert_eq!(full.matches("labels.chart").count(), 3);
    assert!(full.contains("- delete ConfigMap/web/old") && full.contains("+ create") && !full.contains("moorline.dev"));
}

#[test]
fn any_plan_is_folded_to_150_lines_and_says_how_much_that_hides() {
    for (count, lines) in [(1, 5000), (40, 10), (3000, 1)] {
        let fields =
            |n: usize| Vec::from_iter((0..lines).map(|line| field(&format!("data.k{line}"), n, "x".repeat(300))));
        let action = |n: usize| [Action::Update, Action::Create, Action::Replace][n % 3];
        let changes: Vec<_> = (0..count).map(|n| change(action(n), &format!("o{n}"), fields(n))).collect();
        let text = view(&changes, Detail::Folded).text();
        assert!(text.lines().count() <= MOST_LINES && text.lines().all(|line| line.len() < 300), "{text}");
        assert!(text.ends_with("`--full` shows all.\n"), "{text}");
        assert_eq!(view(&changes, Detail::Full).text().matches("data.k").count(), count * lines);
    }
}

#[test]
fn a_selection_says_how_much_it_leaves_out() {
    let changes = ["web", "db"].map(|name| change(Action::Update, name, vec![field("data.a", 1, 2)]));
    let selection = Selection { kinds: vec!["configmap".into()], names: vec!["we".into()] };
    let text = PlanView { selection, ..view(&changes, Detail::Stat) }.text();
    assert_eq!(text, "Preview: 2 to update\n\n~ update ConfigMap/web/web (1 field)\n\nShowing 1 of 2 changes.\n");
}

#[test]
fn a_workload_is_not_crowded_out_by_dashboards() {
    let fields = |n: usize, count: usize| Vec::from_iter((0..count).map(|at| field(&format!("spec.k{at}"), n, "x")));
    let mut changes = Vec::from_iter((0..200).map(|n| change(Action::Update, &format!("board-{n}"), fields(n, 50))));
    let object = ObjectId::new("apps", "Deployment", "web", "app");
    changes.push(Change { object, ..change(Action::Update, "", fields(999, 20)) });
    assert_eq!(view(&changes, Detail::Folded).text().matches(": 999 -> ").count(), 20);
}

#[test]
fn a_hook_that_ran_before_is_told_by_what_differs() {
    let [image, privileged] = ["image", "securityContext.privileged"].map(|key| format!("spec.containers[a].{key}"));
    let hook = Change {
        note: Some("pre-upgrade hook".into()),
        since_last_run: Some(vec![field(&image, "a:1", "a:2")]),
        ..change(Action::Run, "migrate", vec![field(&image, (), "a:2"), field(&privileged, (), true)])
    };
    let text = view(std::slice::from_ref(&hook), Detail::Folded).text();
    assert!(text.contains("a:1 -> 2 in ") && !text.contains("privileged"), "{text}");
    assert!(view(&[hook], Detail::Full).text().contains("privileged: true"));
}
