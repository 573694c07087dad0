//! `config/approval-policy.yaml`, with two real service accounts.

use std::fs;

use crate::support::{manifests::*, *};

fn bound<'a>(w: &'a World, role: &str, can: &str) -> Account<'a> {
    let account = w.account(role, "");
    w.kubectl(&format!("create rolebinding {role} --clusterrole=moorline-{role} --serviceaccount={}:{role}", w.ns))
        .ok();
    account.wait_until_it_can(&format!("{can} kustomizations.moorline.dev"));
    account
}

#[test]
fn editing_and_approving_are_different_rights() {
    let w = World::pristine();
    w.start(&[]);
    w.add_source();
    w.add_gated_app();
    w.kubectl(&format!("apply -f {}/config/approval-policy.yaml", env!("CARGO_MANIFEST_DIR"))).ok();
    let (editor, approver) = (bound(&w, "editor", "update"), bound(&w, "approver", "patch"));
    eventually(|| editor.kubectl("annotate --dry-run=server ks/app moorline.dev/reject=x").code != Some(0));

    only_an_approver_decides(&w, &editor, &approver);
    only_an_approver_loosens_a_gate(&w, &editor);
    only_an_approver_creates_a_loose_gate(&w, &editor);
    an_editor_cannot_have_a_secret_sent_elsewhere(&w, &editor);
    a_module_needs_the_same_rights_and_that_to_read_secrets(&w, &editor);
    an_editor_chooses_no_account_and_no_cluster(&w, &editor);
    an_approver_edits_nothing(&approver);
    a_name_is_verified(&w, &approver);
    overriding_is_a_right_of_its_own(&w, &editor, &approver);
    a_rule_counts_the_command_s_votes_and_binds_editors(&w, &editor, &approver);

    // The daemon itself is not in the policy's way.
    w.repo.write("top/child.yaml", kustomization("child", json!({})));
    w.repo.write("child/b.yaml", config_map("b", "1"));
    w.synced("top", json!({"wait": true}));
    w.delete("ks/top");
    w.wait_gone("cm/b");
}

fn patch(account: &Account, patch: Value) -> Ran {
    account.run("kubectl", &["patch", "ks/app", "--dry-run=server", "--type=merge", "-p", &patch.to_string()])
}

fn a_module_needs_the_same_rights_and_that_to_read_secrets(w: &World, editor: &Account) {
    w.create(modules::terraform("m", json!({"approvePlan": "manual", "planOnly": true, "suspend": true})));
    let edit = |spec: Value| {
        editor.run(
            "kubectl",
            &["patch", "tf/m", "--dry-run=server", "--type=merge", "-p", &json!({"spec": spec}).to_string()],
        )
    };
    edit(json!({"force": true, "interval": "1m"})).ok();
    assert_has(edit(json!({"planOnly": false})).error(), "needs the verb approve");
    w.patch("tf/m", json!({"spec": {"planOnly": false}}));
    assert_has(edit(json!({"force": true})).error(), "needs the verb approve");
    assert_has(edit(json!({"envFrom": [{"secretRef": {"name": "any"}}]})).error(), "get on the namespace's Secrets");
    let from = |kind: &str| json!({"spec": {"postBuild": {"substituteFrom": [{"kind": kind, "name": "any"}]}}});
    patch(editor, from("ConfigMap")).ok();
    assert_has(patch(editor, from("Secret")).error(), "get on the namespace's Secrets");
}

fn an_editor_chooses_no_account_and_no_cluster(w: &World, editor: &Account) {
    let account = |name: Value| json!({"spec": {"serviceAccountName": name}});
    assert_has(patch(editor, account("boss".into())).error(), "needs the verb impersonate");
    patch(editor, account("editor".into())).ok();
    w.patch("ks/app", with(account("boss".into()), json!({"spec": {"suspend": true}})));
    assert_has(patch(editor, account(Value::Null)).error(), "needs the verb impersonate");
    w.patch("ks/app", json!({"spec": {"serviceAccountName": null, "suspend": false}}));
    assert_has(
        patch(editor, json!({"spec": {"kubeConfig": {"secretRef": {"name": "any"}}}})).error(),
        "get on its Secret",
    );
}

fn only_an_approver_decides(w: &World, editor: &Account, approver: &Account) {
    let plan = w.propose("2");
    for key in ["approve", "reject", "override-window"] {
        let refused = editor.kubectl(&format!("annotate --overwrite ks/app moorline.dev/{key}={plan}"));
        assert_has(refused.error(), "needs the verb approve");
    }
    assert_has(editor.moorline(&format!("approve ks/app {plan}")).error(), "needs the verb approve");
    assert_has(editor.call("POST kustomizations/app/approve", json!({"plan": plan})).problem(403), "the verb approve");
    approver.moorline(&format!("reject ks/app {plan}")).ok();
    editor.kubectl("annotate ks/app moorline.dev/reject-").error();
    assert_has(editor.moorline(&format!("reject ks/app {plan}")).error(), "needs the verb approve");
    assert_has(approver.moorline("diff ks/app").error(), "--external-url");
    assert_eq!((w.wait("ks/app", "PlanRejected").pending(), w.value("a")), (plan.clone(), "1".into()));
    approver.call("POST kustomizations/app/approve", json!({"plan": plan})).json(202);
    w.wait_value("a", "2");
}

fn only_an_approver_loosens_a_gate(w: &World, editor: &Account) {
    let window = |kind, hour| json!({"kind": kind, "schedule": format!("0 {hour} * * *"), "duration": "1h"});
    let (allow, deny) = (window("allow", 1), window("deny", 2));
    w.patch(
        "ks/app",
        json!({"metadata": {"annotations": {"moorline.dev/observe-only": "true"}}, "spec": {"windows": [allow, deny]}}),
    );
    for looser in [
        json!({"spec": {"approvePlan": "auto"}}),
        json!({"spec": {"approvePlan": "safe"}}),
        json!({"spec": {"approvePlan": null}}),
        json!({"spec": {"approvePlan": "plan-0123456789ab"}}),
        json!({"spec": {"pruneGuard": false}}),
        json!({"spec": {"windows": null}}),
        json!({"spec": {"windows": [allow]}}),
        json!({"spec": {"windows": [deny]}}),
        json!({"spec": {"windows": [allow, deny, window("allow", 3)]}}),
        json!({"metadata": {"annotations": {"moorline.dev/observe-only": null}}}),
        json!({"metadata": {"labels": {"moorline.dev/owner-name": "other"}}}),
    ] {
        assert_has(patch(editor, looser).error(), "needs the verb approve");
    }
    for harmless in [
        json!({"spec": {"approvePlan": "disable"}}),
        json!({"spec": {"approvePlan": ""}}),
        json!({"spec": {"path": "other", "suspend": true}}),
        json!({"spec": {"windows": [window("deny", 3), deny, allow]}}),
        json!({"metadata": {"labels": {"team": "a"}, "annotations": {"moorline.dev/requested-at": "now"}}}),
    ] {
        patch(editor, harmless).ok();
    }
    w.patch(
        "ks/app",
        json!({"metadata": {"annotations": {"moorline.dev/observe-only": null}}, "spec": {"windows": null}}),
    );
}

fn only_an_approver_creates_a_loose_gate(w: &World, editor: &Account) {
    let create = |object: Value| {
        fs::write(w.file("new.json"), object.to_string()).unwrap();
        editor.kubectl(&format!("create --dry-run=server -f {}", w.file("new.json").display()))
    };
    let manual = kustomization("new", json!({"approvePlan": "manual"}));
    let receiver = |kind: &str| {
        let spec =
            json!({"type": kind, "secretRef": {"name": "s"}, "resources": [{"kind": "Kustomization", "name": "*"}]});
        object("moorline.dev/v1", "Receiver", "new", json!({"spec": spec}))
    };
    for loose in [
        kustomization("new", json!({})),
        kustomization("new", json!({"approvePlan": "safe"})),
        kustomization("new", json!({"approvePlan": "plan-0123456789ab"})),
        with(manual.clone(), json!({"spec": {"pruneGuard": false}})),
        annotated(manual.clone(), "moorline.dev/approve", "plan-0123456789ab"),
        receiver("approval"),
        workloads::policy("new", json!({})),
    ] {
        assert_has(create(loose).error(), "needs the verb approve");
    }
    let policies = [json!({"mode": "suggest"}), json!({"template": {"approvePlan": "manual"}})];
    policies.into_iter().for_each(|spec| _ = create(workloads::policy("new", spec)).ok());
    for harmless in [manual, receiver("github"), git_repository("new", "https://git.invalid/r", json!({}))] {
        create(harmless).ok();
    }
}

fn an_editor_cannot_have_a_secret_sent_elsewhere(w: &World, editor: &Account) {
    let with_secret = json!({"secretRef": {"name": "hook"}, "suspend": true});
    let alerts = with(json!({"type": "alertmanager", "address": "http://127.0.0.1/a"}), with_secret.clone());
    for object in [notifier("n", alerts), git_repository("g", "https://git.invalid/r", with_secret)] {
        fs::write(w.file("new.json"), object.to_string()).unwrap();
        assert_has(
            editor.kubectl(&format!("create -f {}", w.file("new.json").display())).error(),
            "get on that Secret",
        );
        w.create(object);
    }
    for (what, field) in [("ntf/n", "address"), ("gitrepo/g", "url")] {
        let edit = |spec: Value| editor.kubectl(&format!("patch {what} --type=merge -p {}", json!({"spec": spec})));
        assert_has(edit(json!({field: "https://other.invalid/r"})).error(), "get on that Secret");
        edit(json!({"interval": "2h"})).ok();
    }
}

fn an_approver_edits_nothing(approver: &Account) {
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"});
    for edit in [
        json!({"spec": {"path": "other"}}),
        json!({"spec": {"approvePlan": "auto"}}),
        json!({"metadata": {"finalizers": null}}),
        json!({"metadata": {"ownerReferences": [owner]}}),
        json!({"metadata": {"labels": {"moorline.dev/reconcile": "disabled"}}}),
        json!({"metadata": {"annotations": {"moorline.dev/suspend-until": "2999-01-01T00:00:00Z"}}}),
    ] {
        assert_has(patch(approver, edit).error(), "needs the verb update");
    }
}

fn a_name_is_verified(w: &World, approver: &Account) {
    let plan = w.propose("3");
    let forged = json!({"metadata": {"annotations": {"moorline.dev/decided-by": format!("approve {plan} admin")}}});
    assert_has(patch(approver, forged).error(), "must name the caller");
    w.annotate("ks/app", "decided-by", &format!("approve {plan} admin"));
    let borrowed = approver.kubectl(&format!("annotate --overwrite ks/app moorline.dev/approve={plan}"));
    assert_has(borrowed.error(), "someone else's name");
    approver.moorline(&format!("approve ks/app {plan} --comment=fine")).ok();
    w.wait_value("a", "3");
    let expected =
        format!("{plan} was approved by {} (verified) through the moorline command: \"fine\"", approver.user);
    assert_eq!((&w.last_decision()["message"], &w.last_decision()["verified"]), (&json!(expected), &json!(true)));

    // The name that is left from the plan before does not stick to the next.
    approver.kubectl(&format!("annotate --overwrite ks/app moorline.dev/approve={}", w.propose("4"))).ok();
    w.wait_value("a", "4");
    assert_eq!(w.last_decision()["by"], "annotation (kubectl-annotate)");
}

fn overriding_is_a_right_of_its_own(w: &World, editor: &Account, approver: &Account) {
    let (overrider, plan) = (bound(w, "overrider", "patch"), w.propose("5"));
    w.moorline("freeze --reason=sale").ok();
    assert_has(
        approver.moorline(&format!("approve ks/app {plan} --override-window")).error(),
        "needs the verb override",
    );
    assert_has(overrider.moorline(&format!("approve ks/app {plan}")).error(), "needs the verb approve");
    approver.moorline(&format!("approve ks/app {plan}")).ok();
    w.wait("ks/app", "Frozen");
    overrider.moorline(&format!("override ks/app {plan}")).ok();
    w.wait_value("a", "5");
    assert_eq!(w.last_decision()["identity"], overrider.user);
    w.moorline("thaw").ok();

    let promotion = json!({"promotion": {"after": [{"name": "app"}], "soak": "1h"}});
    w.create(kustomization("later", with(promotion, json!({"suspend": true}))));
    let edit = |account: &Account, patch: Value| {
        account.run("kubectl", &["patch", "ks/later", "--dry-run=server", "--type=merge", "-p", &patch.to_string()])
    };
    let ask = |key: &str, value: &str| annotated(json!({}), &format!("moorline.dev/{key}"), value);
    edit(&overrider, ask("promote", "main")).ok();
    edit(editor, ask("rollback", "now")).ok();
    for request in [ask("promote", "main"), ask("rollback", "to 0123456 now")] {
        assert_has(edit(editor, request).error(), "needs the verb override");
    }
    assert_has(edit(editor, json!({"spec": {"promotion": null}})).error(), "spec.promotion needs the verb approve");
    w.delete("ks/later");
}

fn a_rule_counts_the_command_s_votes_and_binds_editors(w: &World, editor: &Account, approver: &Account) {
    let rule = json!({"count": 2, "approvers": [{"group": "system:serviceaccounts"}, {"user": "admin"}]});
    w.patch("ks/app", json!({"spec": {"approval": rule}}));
    let plan = w.propose("6");
    w.moorline(&format!("reject ks/app {plan}")).ok();
    let ledger = w.wait("ks/app", "PlanRejected")["metadata"]["annotations"]["moorline.dev/attestation"].take();
    let set_ledger =
        |lines: String| patch(approver, json!({"metadata": {"annotations": {"moorline.dev/attestation": lines}}}));
    for names in ["admin".to_owned(), format!("{}\tsre", approver.user)] {
        assert_has(
            set_ledger(format!("{}\nclaim\t{names}\t{{}}", ledger.as_str().unwrap())).error(),
            "must name the caller",
        );
    }
    assert_has(set_ledger(String::new()).error(), "a rejection stays");
    approver.kubectl("annotate ks/app moorline.dev/reject-").ok();
    assert_eq!(w.reconcile("ks/app").reason(), "PlanRejected");
    assert_has(patch(editor, json!({"metadata": {"finalizers": null}})).error(), "under an approval rule");
    let owner = w.account("owner", "*");
    let cleared = owner.kubectl(r#"patch ks/app --subresource=status --type=merge -p {"status":{"gate":null}}"#);
    assert_has(cleared.error(), "under an approval rule");

    w.moorline(&format!("approve ks/app {plan}")).ok();
    w.until("ks/app", |app| app.message().contains("1 of 2 approvals, by admin"));
    approver.moorline(&format!("approve ks/app {plan}")).ok();
    w.wait_value("a", "6");
}
