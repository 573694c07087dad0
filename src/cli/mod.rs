//! Commands, settings and terminal output.

mod audit;
mod check;
mod cloud_settings;
mod decide;
mod demo;
mod diff;
mod forecast;
mod freeze;
mod handover;
mod inspect;
mod install;
mod local_files;
mod locate;
mod logging;
mod logs;
mod migrate;
mod oidc_settings;
mod output;
mod preview;
mod progress;
mod records;
mod render;
mod run;
mod savings;
mod settings;
mod sleep;
mod steer;
mod tofu_settings;
mod trace;
mod tree;
mod uninstall;
mod versions;
mod watch;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::locate::{Named, Scope};
use crate::api::GoDuration;
use crate::gate::Verb;
use crate::kinds::Bidding;
use crate::plan::printable;
use crate::process::blocking;
use crate::source::git;

/// A message for the user, who then gets exit code 1.
type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T = ExitCode> = std::result::Result<T, Error>;

/// The exit code that says there are changes which have not been applied.
const PLAN_WAITS: u8 = 2;

/// Keeps Kubernetes and OpenTofu modules equal to a Git repository. Every change is a plan, and a plan passes a gate before anything is
/// written.
#[derive(Parser)]
#[command(name = "moorline", version, max_term_width = 100)]
#[command(after_help = "Example:\n  moorline demo\n  moorline run --repo git@example.com:team/infra.git --observe")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    #[command(
        after_help = "Example:\n  moorline run --repo git@example.com:team/infra.git --path clusters/prod --observe"
    )]
    Run(Box<settings::Flags>),
    /// Show moorline at work on a throwaway control plane and repository
    #[command(after_help = "Example:\n  moorline demo")]
    Demo {
        /// Do every step, verify it and exit, as happens without a terminal
        #[arg(long)]
        check: bool,
        /// Show a pull request that is planned, reviewed and merged, on a local Gitea
        #[arg(long)]
        pull_request: bool,
    },
    /// Print the manifests that run the daemon in a cluster; needs no cluster
    #[command(
        after_help = "Example:\n  moorline install --image registry.example.com/moorline:1 | kubectl apply --server-side -f -"
    )]
    Install(Box<install::Flags>),
    /// Remove moorline from a cluster. What it has applied stays, and so do Terraform states
    #[command(after_help = "Example:\n  moorline uninstall")]
    Uninstall(uninstall::Flags),
    /// List resources
    #[command(after_help = "Example:\n  moorline get ks -A")]
    Get {
        /// A kind, or one resource
        #[arg(value_name = "KIND[/NAME]")]
        what: Option<String>,
        /// Go on, and print each change. With -o json, one object on each line
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show which revision, chart and images run where, what is on its way, and what that waits for
    #[command(after_help = "Example:\n  moorline versions -A")]
    Versions(versions::Flags),
    /// Say what a resource is waiting for, when it runs next, and what to do about it
    #[command(after_help = "Example:\n  moorline why ks/root")]
    Why(Named),
    /// Show what a resource applies, and what those apply, with their health
    #[command(after_help = "Example:\n  moorline tree ks/root")]
    Tree {
        /// By default, every resource that no other applies
        #[arg(value_name = "KIND/NAME")]
        resource: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// List a resource's transitions and decisions, newest first
    #[command(after_help = "Example:\n  moorline history ks/shop")]
    History(Named),
    /// List applies, decisions and changes of gates from the audit log, which outlives its resources
    #[command(
        after_help = "Examples:\n  moorline audit -A --since 7d\n  moorline audit ks/shop --object Deployment/web\n  moorline audit --verify"
    )]
    Audit(audit::Flags),
    /// Say which resource, file and commit a live object came from
    #[command(after_help = "Example:\n  moorline trace deploy/web -n shop")]
    Trace {
        /// Any object, named as for kubectl
        #[arg(value_name = "KIND/NAME")]
        object: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show the plan that waits, or the drift that is reported
    #[command(after_help = "Example:\n  moorline diff ks/root")]
    Diff(diff::Flags),
    /// Show what tofu said in its last run for a module, with secrets masked
    #[command(after_help = "Example:\n  moorline logs tf/network")]
    Logs(logs::Flags),
    /// Ask for a plan that replaces some of a module's resources. It passes the gate like any other
    #[command(after_help = "Example:\n  moorline replace tf/network 'aws_instance.bastion[0]'")]
    Replace(steer::Replace),
    /// Switch from Flux: show what would change, suspend its resources, and wait until moorline has taken over
    #[command(
        after_help = "Examples:\n  moorline handover --dry-run\n  moorline handover apps\n  moorline handover --back"
    )]
    Handover(handover::Flags),
    /// Release the lock that is in the way of a module. Make sure first that its holder is dead
    #[command(after_help = "Example:\n  moorline unlock tf/network 6e1bd3f0-5a1c-4c0e-9f43-0d2f8a77b1c9")]
    Unlock(steer::Unlock),
    /// Approve the plan that waits
    #[command(
        after_help = "Examples:\n  moorline approve ks/root\n  moorline approve ks/root plan-3f9c0a7be214\n  moorline approve --all -A"
    )]
    Approve {
        #[command(flatten)]
        decision: decide::Flags,
        /// In an emergency: apply this one plan even though its window is closed, or it is frozen. It is recorded
        #[arg(long)]
        override_window: bool,
        /// Approve it even though someone else has rejected it
        #[arg(long)]
        override_rejection: bool,
    },
    /// Reject the plan that waits
    #[command(after_help = "Example:\n  moorline reject ks/root plan-3f9c0a7be214")]
    Reject(decide::Flags),
    /// In an emergency: let a plan through a closed window or a freeze, without approving it. It is recorded
    #[command(after_help = "Example:\n  moorline override ks/root plan-3f9c0a7be214 --comment INC-4711")]
    Override(decide::Override),
    /// Keep plans from being applied in a namespace, or with -A in all. They are still made, and can be approved
    #[command(after_help = "Example:\n  moorline freeze -A --until 4h --reason 'INC-4711'")]
    Freeze(freeze::Freeze),
    /// End a freeze
    #[command(after_help = "Example:\n  moorline thaw -A")]
    Thaw(freeze::Thaw),
    /// Fetch the source and reconcile now, in full, trusting no cache
    #[command(after_help = "Example:\n  moorline reconcile ks/root")]
    Reconcile(steer::Reconcile),
    /// Start nothing new for a resource until it is resumed
    #[command(after_help = "Example:\n  moorline suspend ks/shop --for 2h")]
    Suspend {
        #[command(flatten)]
        steering: steer::Steering,
        /// Resume by itself after this long
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<GoDuration>,
    },
    /// End a suspension
    #[command(after_help = "Example:\n  moorline resume ks/shop")]
    Resume(steer::Steering),
    /// Let a version skip its soak or its wave. The gate still decides, and it is recorded
    #[command(after_help = "Example:\n  moorline promote ks/production --comment INC-4711")]
    Promote(versions::Promote),
    /// Go back to the last healthy render, until the inputs change. The way back is a plan, and passes the gate
    #[command(after_help = "Examples:\n  moorline rollback hr/shop\n  moorline rollback ks/shop --to 3f9c0a7b")]
    Rollback {
        #[command(flatten)]
        named: Named,
        /// Go to this commit of the source's history, or this version of a chart, and stay there until --cancel
        #[arg(long, value_name = "REVISION", value_parser = versions::one_word, conflicts_with = "cancel")]
        to: Option<String>,
        /// End a rollback, and try the latest inputs again
        #[arg(long)]
        cancel: bool,
    },
    /// Pause managed workloads now, whatever their schedules and signals say
    #[command(after_help = "Examples:\n  moorline sleep web --for 2h\n  moorline sleep --all -n shop")]
    Sleep {
        #[command(flatten)]
        flags: sleep::Flags,
        /// For how long [default: until its schedule next wakes it, or without one until it is woken]
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<GoDuration>,
    },
    /// Keep managed workloads running for a while, with what they depend on
    #[command(after_help = "Examples:\n  moorline wake web --for 2h\n  moorline wake -l team=shop -A")]
    Wake {
        #[command(flatten)]
        flags: sleep::Flags,
        /// For how long, from now
        #[arg(long = "for", default_value = "1h", value_name = "DURATION")]
        duration: GoDuration,
    },
    /// Show what pausing workloads has saved, and will save
    #[command(after_help = "Examples:\n  moorline savings -A --by namespace\n  moorline savings -A --month -o csv")]
    Savings(savings::Flags),
    /// Score the forecast on a CSV of timestamp,value, and draw it; needs no cluster
    #[command(after_help = "Example:\n  moorline forecast requests.csv -o json")]
    Forecast(forecast::Flags),
    /// Print the objects in a directory as moorline reads them; needs no cluster
    #[command(after_help = "Example:\n  moorline render apps/shop -o json")]
    Render(render::Flags),
    /// Find what is wrong in a working copy: syntax, schemas, builds, duplicates, references and cycles; needs no cluster
    #[command(after_help = "Example:\n  moorline check .")]
    Check(check::Flags),
    /// Rewrite Flux's resources as moorline's own, keeping comments and layout; needs no cluster. Exits 2 if some are left
    #[command(after_help = "Example:\n  moorline migrate . --dry-run")]
    Migrate(migrate::Flags),
    /// Show the plan that a working copy would cause; writes nothing. Exits 0 without changes, 2 with, 1 on failure
    #[command(after_help = "Example:\n  moorline preview --from .")]
    Preview(Box<preview::Flags>),
    /// Print the script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(moorline completions bash)")]
    Completions { shell: Shell },
    /// Not for users: these may change in any release
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

#[derive(Subcommand)]
enum Internal {
    /// The daemon's child for one Git fetch
    Fetch,
    /// A control plane with the node simulator and no daemon, for tests and benchmarks
    ControlPlane {
        data_dir: PathBuf,
        #[arg(long)]
        without_controllers: bool,
        #[arg(last = true)]
        apiserver_args: Vec<String>,
    },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) => {
            let _ = error.print();
            // Not clap's 2, which here means that a plan waits.
            return if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    execute(command).unwrap_or_else(|error| {
        let lines: Vec<_> = error.to_string().lines().map(printable).collect();
        eprintln!("error: {}", lines.join("\n"));
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result {
    match command {
        Command::Internal(Internal::Fetch) => Ok(git::serve().map(|()| ExitCode::SUCCESS)?),
        Command::Forecast(flags) => forecast::forecast(&flags),
        Command::Sleep { flags, duration } => block_on(sleep::run(&flags, Bidding::Sleep(duration.map(Into::into)))),
        Command::Wake { flags, duration } => block_on(sleep::run(&flags, Bidding::Wake(duration.into()))),
        Command::Savings(flags) => block_on(savings::savings(flags)),
        Command::Render(flags) => block_on(blocking(move || render::render(&flags))),
        Command::Check(flags) => block_on(blocking(move || check::check(&flags))),
        Command::Migrate(flags) => block_on(blocking(move || migrate::migrate(&flags))),
        Command::Versions(flags) => block_on(versions::versions(&flags)),
        Command::Promote(flags) => block_on(versions::promote(&flags)),
        Command::Rollback { named, to: Some(revision), .. } => block_on(versions::rollback_to(&named, &revision)),
        Command::Rollback { named, cancel, .. } => block_on(steer::rollback(&named, cancel)),
        Command::Run(flags) => block_on(run::run(*flags)),
        Command::Demo { check, pull_request } => block_on(demo::run(check, pull_request)),
        Command::Install(flags) => install::install(&flags),
        Command::Uninstall(flags) => block_on(uninstall::uninstall(&flags)),
        Command::Get { what, watch, scope } => block_on(inspect::get(what.as_deref(), watch, &scope)),
        Command::Tree { resource, scope } => block_on(tree::tree(resource.as_deref(), &scope)),
        Command::Audit(flags) => block_on(audit::audit(&flags)),
        Command::History(named) => block_on(why::history(&named)),
        Command::Trace { object, scope } => block_on(trace::trace(&object, &scope)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "moorline", &mut script);
            output::say(String::from_utf8_lossy(&script).trim_end());
            Ok(ExitCode::SUCCESS)
        }
        Command::Why(named) => block_on(why::why(&named)),
        Command::Diff(flags) => block_on(diff::diff(&flags)),
        Command::Handover(flags) => block_on(handover::handover(&flags)),
        Command::Logs(flags) => block_on(logs::logs(&flags)),
        Command::Replace(request) => block_on(steer::replace(&request)),
        Command::Unlock(request) => block_on(steer::unlock(&request)),
        Command::Preview(flags) => block_on(preview::preview(*flags)),
        Command::Approve { decision, override_window, override_rejection } => {
            let verb = if override_window { Verb::Override } else { Verb::Approve };
            block_on(decide::decide(verb, &decision, override_rejection))
        }
        Command::Reject(decision) => block_on(decide::decide(Verb::Reject, &decision, false)),
        Command::Override(flags) => block_on(decide::only_override(&flags)),
        Command::Freeze(flags) => block_on(freeze::freeze(&flags)),
        Command::Thaw(flags) => block_on(freeze::thaw(&flags)),
        Command::Reconcile(request) => block_on(steer::reconcile(&request)),
        Command::Suspend { steering, duration } => block_on(steer::suspend(&steering, duration)),
        Command::Resume(steering) => block_on(steer::resume(&steering)),
        Command::Internal(Internal::ControlPlane { data_dir, without_controllers, apiserver_args }) => {
            block_on(run::control_plane(data_dir, crate::local::Options { without_controllers, apiserver_args }))
        }
    }
}

fn block_on(command: impl Future<Output = Result>) -> Result {
    // The daemon mostly waits for the API server, so more threads would only cost memory.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // A reconcile is a deep future, whose frames are large in a debug build. Stack that is not touched costs nothing.
    let runtime = runtime.worker_threads(threads).thread_stack_size(8 << 20).enable_all().build()?;
    let result = runtime.block_on(command);
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    result
}
