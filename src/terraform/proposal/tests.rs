use super::*;

fn propose(change: Value, drift: Value, now: &str) -> Proposal {
    let resource = |change| json!([{"address": "a.b", "type": "a", "change": change}]);
    let drift = if drift.is_null() { json!([]) } else { resource(drift) };
    let plan = json!({"format_version": "1.2", "timestamp": now, "resource_changes": resource(change), "resource_drift": drift});
    read(&plan)
}

fn read(plan: &Value) -> Proposal {
    let mut secrets = Secrets::default();
    secrets.add("new-secret");
    let background = Background { stored_data: &HashMap::new(), configuration: &Configuration::default() };
    let draft = Draft::read(plan.to_string().as_bytes(), &background, &mut secrets).unwrap();
    let suspects = draft.suspects(&secrets.masker(&Secrets::default()).unwrap());
    draft.propose("configuration", &[], &secrets.masker(&suspects).unwrap())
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

#[test]
fn a_refresh_that_only_rewrites_a_value_is_no_change_outside() {
    let said = |before: Value, after: Value| {
        let change = update(json!({"v": after}), json!({"v": "ours"}), json!({}));
        propose(change, json!({"before": {"v": before}, "after": {"v": after}}), "").undoes_drift
    };
    let pairs = [(Value::Null, json!({})), (json!(r#"{"a": 1}"#), json!(r#"{"a":1}"#)), (json!("a"), json!("b"))];
    assert_eq!(pairs.map(|(before, after)| said(before, after)), [false, false, true]);
}

#[test]
fn an_item_that_is_added_to_a_set_shifts_no_other() {
    let rules = |ports: &[u16]| json!({"ingress": Vec::from_iter(ports.iter().map(|port| json!({"port": port})))});
    let change = update(rules(&[443, 8080]), rules(&[22, 443, 8080]), json!({}));
    assert_eq!(propose(change, Value::Null, "").changes[0].to_string(), "~ update a.b\n    + ingress[0].port: 22\n");
}

#[test]
fn where_a_provider_acts_is_part_of_the_digest_and_its_token_is_not() {
    let mut configuration = Configuration::default();
    configuration.add(
        "",
        "a.tf",
        b"provider \"p\" {\n role = data.s.s.auth_role\n region = data.s.s.value\n headers = f(data.s.s.token)\n}\nresource \"a\" \"b\" {}",
    );
    let digest = |role: u8, region: u8, token: u8| {
        let values = json!({"auth_role": role, "value": region, "token": token});
        let source = json!({"address": "data.s.s", "mode": "data", "values": values, "sensitive_values": {"value": true, "token": true}});
        let change = json!({"address": "a.b", "type": "a", "change": {"actions": ["create"], "after": {}}});
        let plan = json!({"format_version": "1.2", "resource_changes": [change], "prior_state": {"values": {"root_module": {"resources": [source]}}}});
        let background = Background { stored_data: &HashMap::new(), configuration: &configuration };
        let draft = Draft::read(plan.to_string().as_bytes(), &background, &mut Secrets::default()).unwrap();
        draft.propose("", &[], &Masker::default()).changes[0].digest
    };
    assert_eq!(
        [digest(2, 1, 1), digest(1, 2, 1), digest(1, 1, 2)].map(|other| other == digest(1, 1, 1)),
        [false, false, true]
    );
}

#[test]
fn a_secret_is_masked_as_the_key_of_an_address_and_as_a_child_modules_argument() {
    let call = json!({"expressions": {"v": {"constant_value": "top\"secret${x}"}}, "module": {"variables": {"v": {"sensitive": true}}}});
    let change =
        json!({"address": r#"a.b["top\"secret$${x}"]"#, "type": "a", "change": {"actions": ["create"], "after": {}}});
    let proposal = read(
        &json!({"format_version": "1.2", "resource_changes": [change], "configuration": {"root_module": {"module_calls": {"m": call}}}}),
    );
    assert!(!format!("{}{:?}", proposal.changes[0], proposal.json).contains("secret"));
}

#[test]
fn a_providers_action_is_a_change() {
    let trigger = json!({"triggering_resource_address": "a.b", "action_trigger_event": "AfterCreate"});
    let invocation = json!({"address": "action.f.g", "type": "f", "config_values": {"name": "x"}, "lifecycle_action_trigger": trigger});
    let changes = read(&json!({"format_version": "1.2", "action_invocations": [invocation]})).changes;
    assert_eq!(changes[0].to_string(), "! run action.f.g [on AfterCreate of a.b]\n    + name: \"x\"\n");
}
