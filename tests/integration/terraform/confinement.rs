//! What a module can reach. Each probe aims at the test's own daemon and files.

use std::os::unix::process::CommandExt;

use super::*;

/// Runs each command at apply time, and returns the names of those that succeeded.
fn reached(world: &World, name: &str, probes: &[(&str, String)]) -> String {
    let report = world.outside(name);
    let line = |(name, probe): &(&str, String)| format!("({probe}) >/dev/null 2>&1 && printf '{name} ' >>{report}\n");
    world.repo.write(&format!("{name}/probe.sh"), probes.iter().map(line).collect::<String>() + "true");
    world.settled(name, &shell("a", "", "sh probe.sh"), json!({}));
    world.read_outside(name)
}

fn probes(world: &World) -> Vec<(&'static str, String)> {
    let (data, daemon) = (world.file("data").display().to_string(), world.daemon_id());
    vec![
        ("own", "cat main.tf && touch made".into()),
        ("allowed", "test \"$CLOUD_ROLE\" = deployer".into()),
        ("variable", "test -n \"$KUBECONFIG\"".into()),
        ("kubeconfig", format!("cat {}", world.kubeconfig().display())),
        ("environment", format!("cat /proc/{daemon}/environ")),
        ("arguments", format!("cat /proc/{daemon}/cmdline")),
        ("neighbour", format!("cat {data}/cache/terraform/modules/{}/tree/other/main.tf", world.get("tf/other").uid())),
        ("sources", format!("ls {data}/cache/sources")),
        ("providers", "touch \"$TF_PLUGIN_CACHE_DIR/planted\"".into()),
        ("write", format!("touch {}", world.file("planted").display())),
    ]
}

#[test]
fn a_module_reaches_only_its_own_files_and_what_the_operator_allows() {
    let world = World::without_daemon();
    let start = |flags: &[&str]| {
        let mut command = world.command(MOORLINE);
        command.args(["run", "--allow-local-repos", "--terraform-allow-env", "CLOUD_*"]).args(flags);
        world.start_as(command.env("CLOUD_ROLE", "deployer"));
    };
    start(&[]);
    world.add_source();
    world.settled("other", "locals {}", json!({}));
    assert_eq!(reached(&world, "confined", &probes(&world)), "own allowed ");

    // The same probes do find something where nothing stops them.
    start(&["--terraform-unconfined"]);
    let all = "own allowed kubeconfig environment arguments neighbour sources providers write ";
    assert_eq!(reached(&world, "free", &probes(&world)), all);
}

#[test]
fn plan_time_code_is_confined_and_a_link_does_not_lead_the_daemon_astray() {
    let world = World::new();
    world.module("m", &datum("a", &format!("file(\"{}\")", world.kubeconfig().display())), json!({}));
    let failed = world.until("tf/m", |tf| tf.standing()[0] == "Error");
    assert_has(failed.message(), "permission denied");

    let victim = world.file("victim");
    std::fs::create_dir(&victim).unwrap();
    world.repo.write("m/files/a.txt", "planted");
    world.applied(
        "tf/m",
        &world.commit_module("m", &shell("a", "", &format!("rm -r files; ln -s {} files", victim.display()))),
    );
    assert_eq!((world.reconcile("tf/m").reason(), std::fs::read_dir(victim).unwrap().count()), ("Succeeded", 0));
}

#[test]
fn an_allowed_path_may_not_hold_the_daemons_own_files() {
    let world = World::without_daemon();
    for path in [world.directory.path(), world.kubeconfig().parent().unwrap()] {
        let refusal = run(world.command(MOORLINE).args(["run", "--once", "--terraform-allow-read"]).arg(path)).error();
        assert_has(refusal, "overlaps the daemon's");
    }
}

#[test]
fn without_landlock_nothing_runs_unless_the_operator_says_so() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    const LANDLOCK_CREATE_RULESET: i64 = 444;
    const ENOSYS: u32 = 38;
    let world = World::without_daemon();
    // An injected fault: the system call answers as on a kernel that lacks it.
    let start = |flags: &[&str]| {
        let (rules, machine) = ([(LANDLOCK_CREATE_RULESET, vec![])].into(), std::env::consts::ARCH.try_into().unwrap());
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(ENOSYS), machine).unwrap();
        let (filter, mut command) = (BpfProgram::try_from(filter).unwrap(), world.command(MOORLINE));
        #[expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]
        // SAFETY: two system calls, and no allocation.
        unsafe {
            command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| std::io::ErrorKind::Other.into()));
        }
        world.start_as(command.args(["run", "--allow-local-repos"]).args(flags));
    };
    start(&[]);
    world.add_source();
    world.module("m", &datum("a", "1"), json!({}));
    assert_has(world.wait("tf/m", "HelperFailed").message(), "this kernel has no Landlock");
    assert_eq!(world.runs("init"), 0);
    start(&["--terraform-unconfined"]);
    world.wait("tf/m", "Succeeded");
}
