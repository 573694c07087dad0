//! What a module's plan shows.

use super::*;

#[test]
fn imports_moves_and_forgets_are_counted_as_tofu_counts_them_and_safe_holds_a_forget() {
    let world = World::new();
    let plain = |name: &str| format!("resource \"terraform_data\" \"{name}\" {{}}\n");
    world.settled("m", &(plain("old") + &plain("kept")), json!({"approvePlan": "safe"}));
    let source = plain("new")
        + &plain("found")
        + "moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n"
        + "import {\n id = \"there\"\n to = terraform_data.found\n}\n"
        + "removed {\n from = terraform_data.kept\n lifecycle { destroy = false }\n}\n"
        + "output \"a\" { value = 1 }\noutput \"b\" { value = 2 }\n";
    world.commit_module("m", &source);
    world.new_plan("tf/m", "");
    assert_eq!(
        world.get("tf/m")["status"]["plan"]["summary"],
        "1 to forget, 1 to import, 1 to move, 2 outputs to change"
    );
    assert_has(
        world.moorline("diff tf/m -o tofu").ok(),
        "Plan: 1 to import, 0 to add, 0 to change, 0 to destroy, 1 to forget.",
    );
    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    assert_eq!(world.in_state("m"), ["found", "new"]);
}

#[test]
fn structures_in_strings_failed_checks_and_tofus_own_forms_are_shown_with_secrets_masked() {
    let world = World::new();
    world.create(secret("in", json!({"password": "top-secret-value"})));
    let source = |ports: &str, replicas: u8| {
        let input = format!(
            "{{ json = jsonencode({{ ports = [{ports}] }}), yaml = yamlencode({{ a = 1, replicas = {replicas} }}), url = \"{replicas}:${{var.password}}\" }}"
        );
        format!(
            "variable \"password\" {{}}\nlocals {{ replicas = {replicas} }}\nresource \"terraform_data\" \"a\" {{ input = {input} }}\n"
        ) + "check \"few\" {\n assert {\n condition = local.replicas < 3\n error_message = \"Too many replicas.\"\n }\n}\n"
    };
    let spec = json!({"varsFrom": [{"kind": "Secret", "name": "in"}]});
    world.settled("m", &source("443, 8080", 2), spec);
    world.patch("tf/m", json!({"spec": {"approvePlan": "manual"}}));
    world.commit_module("m", &source("22, 443, 8080", 3));
    world.new_plan("tf/m", "");

    let diff = world.moorline("diff tf/m").ok();
    ["+ input.json(json).ports[0]: 22", "~ input.yaml(yaml).replicas: 2 -> 3", "Too many replicas."]
        .iter()
        .for_each(|part| assert_has(&diff, part));
    assert!(!diff.contains("443 ->") && !diff.contains("outside tofu"), "{diff}");
    let (text, json) = (world.moorline("diff tf/m -o tofu").ok(), world.moorline("diff tf/m -o tofu-json").ok());
    assert_has(&text, "# terraform_data.a will be updated in-place");
    let change = &serde_json::from_str::<Value>(&json).unwrap()["resource_changes"][0]["change"];
    assert_eq!((&change["actions"], &change["after"]["input"]["url"]), (&json!(["update"]), &json!("3:***")));
    assert!(![diff, text, json, world.all_that_is_told("tf/m")].concat().contains("top-secret"));
}

#[test]
fn another_modules_outputs_are_masked_only_if_they_are_sensitive_and_keep_their_type() {
    let world = World::new();
    let network = |cidr: &str| {
        format!("output \"cidr\" {{ value = \"{cidr}\" }}\noutput \"zones\" {{ value = [\"a\", \"b\"] }}\n")
            + "output \"token\" {\n value = \"top-secret-value\"\n sensitive = true\n}\n"
    };
    world.settled("network", &network("10.0.0.0/16"), json!({"writeOutputsToSecret": {"name": "out"}}));
    let source = "variable \"cidr\" {}\nvariable \"token\" {}\nvariable \"zones\" { type = any }\n".to_owned()
        + &datum("rule", r#"{ from = var.cidr, zone = var.zones[1], auth = "${var.cidr} ${var.token}" }"#);
    world.settled("m", &source, json!({"varsFrom": [{"kind": "Secret", "name": "out"}]}));
    world.patch("tf/m", json!({"spec": {"approvePlan": "manual"}}));

    world.commit_module("network", &network("0.0.0.0/0"));
    world.new_plan("tf/m", "");
    assert_has(world.moorline("diff tf/m").ok(), r#"input.from: "10.0.0.0/16" -> "0.0.0.0/0""#);
    assert!(!world.all_that_is_told("tf/m").contains("top-secret"));
}
