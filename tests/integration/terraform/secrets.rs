//! No secret shows, old or new.

use std::{fs, path::Path};

use super::*;

fn shown(world: &World) -> String {
    let events = json!(world.api.list(&world.path("events")));
    let commands = ["diff tf/m", "diff tf/m -o json", "logs tf/m"].map(|command| world.moorline(command).ok());
    format!("{} {events} {} {}", world.get("tf/m")["status"], world.log(), commands.join("\n"))
}

fn on_disk(directory: &Path, text: &str) -> bool {
    fs::read_dir(directory).into_iter().flatten().flatten().any(|entry| match entry.file_type().unwrap() {
        kind if kind.is_dir() => on_disk(&entry.path(), text),
        kind => kind.is_file() && fs::read_to_string(entry.path()).is_ok_and(|content| content.contains(text)),
    })
}

#[test]
fn a_rotated_secret_is_scrubbed_old_and_new() {
    let world = World::new();
    let (old, new) = ("the \"old\" <password>", "a new password\nin two lines");
    world.create(secret("in", json!({"password": old})));
    // `stale` keeps the old value, and nothing marks it.
    let source = |stale: &str| {
        format!(
            "variable \"password\" {{}}\n{}resource \"terraform_data\" \"stale\" {{\n input = {stale}\n}}\n",
            datum("a", "\"db://${var.password}\"")
        )
    };
    let kept = "[base64encode(var.password), var.password]\n lifecycle { ignore_changes = [input] }";
    world.settled("m", &source(kept), json!({"varsFrom": [{"kind": "Secret", "name": "in"}], "enableInventory": true}));
    world.patch("tf/m", json!({"spec": {"approvePlan": "manual"}}));
    world.patch("secret/in", json!({"stringData": {"password": new}}));
    let first = world.new_plan("tf/m", "");
    let rotation = shown(&world);
    assert_has(&rotation, r#"input: "db://***" -> "db://***""#);

    world.approve("tf/m");
    world.wait("tf/m", "Succeeded");
    world.restart_on_empty_disk();
    world.commit_module("m", &source("\"public\""));
    world.new_plan("tf/m", &first);
    let later = shown(&world);
    assert_has(&later, r#"input: ["***","***"] -> "public""#);
    for part in ["<password>", "u003cpassword", "dGhlICJvbGQi", "a new password", "in two lines"] {
        assert!(!rotation.contains(part) && !later.contains(part), "{part} in {rotation}{later}");
    }
    eventually(|| !on_disk(&world.file("data"), "a new password"));
}

#[test]
fn a_generated_secret_and_one_that_a_command_prints_are_scrubbed() {
    let world = World::new();
    world.create(secret(
        "access",
        json!({"TOKEN": "a token with spaces in it, long enough to be wrapped when tofu prints it in an error"}),
    ));
    let source = format!(
        "resource \"random_password\" \"p\" {{\n length = 20\n special = false\n}}\noutput \"p\" {{\n value = random_password.p.result\n sensitive = true\n}}\n{}{}",
        world.local_file("copy", "\"password=${nonsensitive(random_password.p.result)}\""),
        shell("leak", "local_file.copy", &format!("echo $TOKEN; cat {}; false", world.outside("copy"))),
    );
    world.module("m", &source, json!({"envFrom": [{"secretRef": {"name": "access"}}], "enableInventory": true}));
    assert_has(world.wait("tf/m", "ApplyFailed").message(), "Output: *** password=***");
    let (applying, content) = (shown(&world), world.read_outside("copy"));
    let (password, hash) = (content.replace("password=", ""), hex::encode(openssl::sha::sha1(content.as_bytes())));
    world.patch("tf/m", json!({"spec": {"destroy": true, "approvePlan": "manual"}}));
    world.new_plan("tf/m", "");
    let all = applying + &shown(&world);
    assert_has(&all, r#"content_sha1: "***""#);
    for part in [&password, &hash, "token with", "wrapped when"] {
        assert!(!all.contains(part), "{part} in {all}");
    }
}

#[test]
fn a_sensitive_variable_is_scrubbed_from_a_plan_that_fails() {
    let world = World::new();
    world.repo.write("m/terraform.tfvars", "a = \"from-a-file\"");
    let variables = ["a", "b"].map(|name| format!("variable \"{name}\" {{ sensitive = true }}\n")).concat();
    let source = variables + "data \"local_file\" \"f\" { filename = \"absent/${var.a}/${upper(var.b)}\" }";
    world.module("m", &source, json!({"vars": [{"name": "b", "value": "from-the-spec"}]}));
    assert_has(world.wait("tf/m", "PlanFailed").message(), "absent/***/***");
}
