use super::*;

fn propose(change: Value, drift: Value, now: &str) -> Proposal {
    let resource = |change| json!([{"address": "a.b", "type": "a", "change": change}]);
    let drift = if drift.is_null() { json!([]) } else { resource(drift) };
    let plan = json!({"format_version": "1.2", "timestamp": now, "resource_changes": resource(change), "resource_drift": drift});
    let mut secrets = Secrets::default();
    secrets.add("new-secret");
    let draft = Draft::read(plan.to_string().as_bytes(), &mut secrets).unwrap();
    let suspects = draft.suspects(&secrets.masker(&Secrets::default()).unwrap());
    draft.propose("configuration", &secrets.masker(&suspects).unwrap())
}

fn update(before: Value, after: Value, unknown: Value) -> Value {
    json!({"actions": ["update"], "before": before, "after": after, "after_unknown": unknown})
}

#[test]
fn the_digest_leaves_out_what_moves_by_itself() {
    let digest = |size: u8, etag: &str, now: &str| {
        let before = json!({"size": 1, "etag": etag, "hits": etag});
        let change = update(before, json!({"size": size, "hits": etag, "at": now}), json!({"etag": true}));
        propose(change, Value::Null, now).changes[0].digest
    };
    assert_eq!(digest(2, "a", "T1"), digest(2, "b", "T2"));
    assert_ne!(digest(2, "a", "T1"), digest(3, "a", "T1"));
}

#[test]
fn an_old_value_is_masked_where_the_new_one_is_secret() {
    let before = json!({"in": "old-secret", "copy": {"url": "db://old-secret@host"}});
    let change = update(before, json!({"in": "new-secret", "copy": {"url": "none"}}), json!({}));
    let expected = "~ update a.b\n    ~ copy.url: \"db://***@host\" -> \"none\"\n    ~ in: \"***\" -> \"***\"\n";
    assert_eq!(propose(change, Value::Null, "").changes[0].to_string(), expected);
}

#[test]
fn drift_in_what_the_plan_does_not_set_explains_nothing() {
    let verdict = |change, moved: &str| {
        let proposal = propose(change, json!({"before": {moved: 0}, "after": {moved: 1}}), "");
        (proposal.undoes_drift, proposal.always_differs)
    };
    let (stamp, resize) = (
        update(json!({"at": 1}), json!({}), json!({"at": true})),
        update(json!({"size": 1}), json!({"size": 0}), json!({})),
    );
    assert_eq!(verdict(stamp, "etag"), (false, true));
    assert_eq!(verdict(resize.clone(), "size"), (true, false));
    assert_eq!(verdict(resize, "etag"), (false, false));
}

#[test]
fn an_old_line_is_masked_though_it_has_a_known_secret_in_it_too() {
    let text = |password: &str, size: u8| json!({"in": format!("kept\nnew-secret:{password}\nsize {size}\n")});
    let shown = |before, after| propose(update(before, after, json!({})), Value::Null, "").changes[0].to_string();
    let rotated = shown(text("old-password", 1), text("new-secret", 1));
    assert!(!rotated.contains("old-password") && rotated.contains("kept"), "{rotated}");
    assert!(shown(text("new-secret", 1), text("new-secret", 2)).contains("- size 1"));
}
