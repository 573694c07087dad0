//! What goes into a value that the plan leaves unknown is part of what is approved.

use std::fs;

use super::*;

fn file_source(world: &World, name: &str) -> String {
    fs::write(world.outside(name), "111").unwrap();
    format!("data \"local_file\" \"{name}\" {{ filename = \"{}\" }}\n", world.outside(name))
}

fn remote_state(outputs: &str) -> String {
    let output = json!({"value": outputs, "type": "string"});
    json!({"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "l", "outputs": {"account": output}, "resources": []}).to_string()
}

#[test]
fn what_is_read_after_the_review_makes_a_new_plan_by_whatever_way_it_is_used() {
    let world = World::new();
    fs::write(world.outside("state"), remote_state("111")).unwrap();
    let sources = ["direct", "local", "module", "key", "unused"].map(|name| file_source(&world, name)).concat();
    world.repo.write(
        "m/grant/main.tf",
        format!(
            "variable \"topic\" {{}}\nvariable \"to\" {{}}\n{}",
            datum("policy", r#""${var.topic} allows ${var.to}""#)
        ),
    );
    world.repo.write("m/names/main.tf", "variable \"account\" {}\noutput \"account\" { value = var.account }");
    let source = format!(
        r#"{sources}
        data "terraform_remote_state" "other" {{
          backend = "local"
          config  = {{ path = "{}" }}
        }}
        locals {{ partner = upper(data.local_file.local.content) }}
        resource "terraform_data" "topic" {{}}
        module "names" {{
          source   = "./names"
          for_each = toset([data.local_file.key.content])
          account  = each.key
        }}
        resource "terraform_data" "named" {{ input = "${{terraform_data.topic.id}} ${{one(values(module.names)).account}}" }}
        module "grant" {{
          source = "./grant"
          topic  = terraform_data.topic.id
          to     = data.local_file.module.content
        }}
        {}{}{}"#,
        world.outside("state"),
        datum("direct", r#""${terraform_data.topic.id} allows ${data.local_file.direct.content}""#),
        datum("local", r#""${terraform_data.topic.id} allows ${local.partner}""#),
        datum("remote", r#""${terraform_data.topic.id} allows ${data.terraform_remote_state.other.outputs.account}""#),
    );
    world.module("m", &source, json!({"approvePlan": "manual", "writeOutputsToSecret": {"name": "out"}}));
    let mut plan = world.new_plan("tf/m", "");
    assert_has(
        world.moorline("diff tf/m").ok(),
        "terraform_data.direct [also rests on data.local_file.direct.content]",
    );

    for (file, content) in
        [("direct", "999"), ("local", "999"), ("module", "999"), ("key", "999"), ("state", &remote_state("999"))]
    {
        fs::write(world.outside(file), content).unwrap();
        world.annotate("tf/m", "approve", &plan);
        plan = world.new_plan("tf/m", &plan);
        assert_eq!(world.runs("apply"), 0, "{file}");
    }
    assert_has(world.event("ApprovalVoided"), "what it rests on");
    fs::write(world.outside("unused"), "999").unwrap();
    world.annotate("tf/m", "approve", &plan);
    assert_eq!(world.wait("tf/m", "Succeeded")["status"]["plan"]["lastApplied"], plan);
    assert_has(world.key("out", "remote"), "allows 999");
}

#[test]
fn a_retry_is_not_covered_once_what_it_reads_has_changed() {
    let world = World::new();
    fs::write(world.outside("blocked"), "a file where a directory is wanted").unwrap();
    let policy =
        world.local_file("blocked/policy", r#""${terraform_data.topic.id} allows ${data.local_file.partner.content}""#);
    let source =
        file_source(&world, "partner") + &datum("topic", "1") + &policy.replace("\"blocked/policy\" {", "\"policy\" {");
    world.module("m", &source, json!({"approvePlan": "manual"}));
    let plan = world.approve("tf/m");
    world.wait("tf/m", "ApplyFailed");

    fs::write(world.outside("partner"), "999").unwrap();
    fs::remove_file(world.outside("blocked")).unwrap();
    world.reconcile("tf/m");
    world.new_plan("tf/m", &plan);
    assert_has(world.moorline("diff tf/m").ok(), "allows 999");
    assert_eq!(world.read_outside("blocked/policy"), "");
}

#[test]
fn a_file_with_a_computed_name_and_any_file_of_a_fetched_module_are_part_of_the_plan() {
    let world = World::new();
    let reading = |path: &str| {
        datum("topic", "1")
            + &datum("policy", &format!(r#""${{terraform_data.topic.id}} ${{file("${{path.module}}/{path}")}}""#))
    };
    let library = Repo::init(world.file("library"));
    library.write("main.tf", reading("policy.json")).write("policy.json", "111").commit();
    let server = git_servers::HttpGit::start(world.directory.path(), false, &[]);
    world.repo.write("m/a.md", "111");
    let call = format!(
        "variable \"name\" {{ default = \"a\" }}\nmodule \"a\" {{ source = \"git::{}/library?ref=main\" }}\n",
        server.base
    );
    world.module("m", &(call + &reading("${var.name}.md")), json!({"approvePlan": "manual"}));
    let first = world.new_plan("tf/m", "");

    world.repo.write("m/a.md", "999");
    world.push();
    let second = world.new_plan("tf/m", &first);
    library.write("policy.json", "999").commit();
    world.annotate("tf/m", "approve", &second);
    world.new_plan("tf/m", &second);
    assert_eq!(world.runs("apply"), 0);
}
