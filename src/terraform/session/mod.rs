//! One turn with one module: its files are laid out, its state is served, and tofu runs there.

mod commands;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::OwnedSemaphorePermit;

use super::layout::{Layout, var_file_copy};
use super::secrets::sounds_secret;
use super::state::Server;
use super::transcript::Transcript;
use super::workdir::{Workdir, make_private};
use super::{Backend, Error, Job, LiveLog, Lock, Runner, Secrets, StateStore, Step};
use crate::api::{GoDuration, ObjectId};
use crate::cloud::{Federation, Identities};
use crate::cluster::Client;
use crate::plan::{Masker, list, truncate};
use crate::process::{self, Confinement, Ending, Observer, Output, Trace, blocking};
use std::collections::BTreeMap;

const LONGEST_LOG: usize = 512 << 10;

/// Whose session it is, and the parts of the spec that do not change what is desired.
pub struct Site {
    pub client: Client,
    pub owner: ObjectId,
    pub uid: String,
    pub timeout: Duration,
    pub lock_timeout: Duration,
    pub parallelism: u16,
    /// Nothing may be created in the backend, not even a workspace.
    pub is_read_only: bool,
    pub distrusts_caches: bool,
    /// It gets the variables and files that the operator allows.
    pub is_trusted: bool,
    pub identities: Identities,
    /// The secrets of earlier runs, which the state may still hold.
    pub earlier_secrets: Secrets,
    /// The lock file of an earlier `init`, for a module that has none in Git.
    pub chosen_versions: Option<String>,
}

pub struct Session {
    runner: Arc<Runner>,
    site: Site,
    job: Arc<Job>,
    program: PathBuf,
    confinement: Option<Confinement>,
    workdir: Workdir,
    server: Option<Server>,
    federation: Option<Federation>,
    secrets: Secrets,
    /// Hashes of what has a secret in it, and old values of attributes whose new value is secret.
    suspects: Secrets,
    /// See [`Facts::data`].
    data: BTreeMap<String, String>,
    /// Not masked yet: more secrets may come to light.
    log: Vec<String>,
    observer: Arc<Observer>,
    _turn: [OwnedSemaphorePermit; 2],
}

/// A run that has ended, however.
struct Ran {
    step: Step,
    output: Output,
    ending: Option<Ending>,
    transcript: Transcript,
}

impl Ran {
    fn succeeded(&self) -> bool {
        self.output.status.success()
    }
}

impl Site {
    pub fn state_store(&self, backend: &Backend) -> Option<StateStore> {
        let Backend::Cluster { place, labels } = backend else { return None };
        Some(StateStore::new(&self.client, &self.owner, &self.uid, place, labels.clone()))
    }
}

impl Session {
    /// Waits for a turn.
    pub async fn open(runner: &Arc<Runner>, mut site: Site, job: &Arc<Job>) -> Result<Self, Error> {
        let program = runner.programs.choose(job.options.version.as_deref()).await?;
        let turn = runner.turn(&site.uid, &job.requirements).await.ok_or(Error::Stopped(Step::Init))?;
        site.earlier_secrets = job.still_secret(&site.earlier_secrets);
        let (shared, for_disk, owner, uid) = (runner.clone(), job.clone(), site.owner.clone(), site.uid.clone());
        let is_trusted = site.is_trusted;
        let (program, confinement, mut workdir, layout) = blocking(move || {
            let confinement = shared.confinement(&program, is_trusted)?;
            let made =
                [shared.provider_cache(&owner), shared.keep(&owner)].iter().try_for_each(|path| make_private(path));
            let workdir = made.and_then(|()| {
                Workdir::open(shared.directory(&uid), &for_disk.module.directory, confinement.is_some())
            });
            Ok::<_, Error>((
                program,
                confinement,
                workdir.map_err(Error::Disk)?,
                Layout::of(&for_disk).map_err(Error::Source)?,
            ))
        })
        .await?;
        workdir.lay_out(layout, cli_configuration(runner, job)).await.map_err(Error::Disk)?;
        let federation = site.identities.federation(&workdir.identity).await.map_err(Error::Identity)?;

        let mut secrets = job.secrets().clone();
        federation.iter().flat_map(Federation::tokens).for_each(|token| secrets.add(&token));
        secrets.absorb(&site.earlier_secrets);
        let server = match site.state_store(&job.options.backend) {
            Some(state_store) => Some(
                Server::start(state_store)
                    .await
                    .map_err(|error| Error::State(format!("could not serve the state: {error}")))?,
            ),
            None => None,
        };
        secrets.add(server.as_ref().and_then(|server| server.address.rsplit('/').next()).unwrap_or_default());
        for (name, value) in runner.environment(None, true) {
            secrets.add(value.to_str().filter(|_| sounds_secret(&name.to_string_lossy())).unwrap_or_default());
        }
        let (runner, job, suspects) = (runner.clone(), job.clone(), Secrets::default());
        Ok(Self {
            runner,
            site,
            job,
            program,
            confinement,
            workdir,
            server,
            federation,
            secrets,
            suspects,
            data: BTreeMap::new(),
            log: Vec::new(),
            observer: Arc::default(),
            _turn: turn,
        })
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    /// All that tofu has said so far, masked.
    pub async fn log(&self) -> Result<String, Error> {
        Ok(truncate(&self.mask(self.log.join("\n")).await?, LONGEST_LOG))
    }

    pub fn live_log(&self) -> LiveLog {
        LiveLog { observer: self.observer.clone(), secrets: self.secrets.clone() }
    }

    async fn with_masker<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Masker) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (secrets, suspects) = (self.secrets.clone(), self.suspects.clone());
        blocking(move || Ok(work(&secrets.masker(&suspects)?))).await
    }

    async fn mask(&self, text: String) -> Result<String, Error> {
        let mut text = self.with_masker(move |masker| masker.scrub(&text)).await?;
        for (index, path) in self.job.module.var_files.iter().enumerate() {
            text = text.replace(&var_file_copy(index, path), path);
        }
        Ok(text)
    }

    fn command(&self, step: Step, args: &[OsString]) -> io::Result<Command> {
        let Self { runner, job, workdir, site, .. } = self;
        let mut command = process::detached(&self.program);
        // A run that changes something is left to finish, and to rescue its state.
        if matches!(step, Step::Init | Step::Plan) {
            process::signal_at_our_death(&mut command, Signal::INT);
        }
        command
            .args(args)
            .current_dir(&workdir.module)
            .envs(runner.environment(self.confinement.as_ref(), site.is_trusted));
        command.envs(self.federation.iter().flat_map(|federation| federation.variables.clone()));
        command.envs(ssh_command(job).map(|ssh| ("GIT_SSH_COMMAND", ssh)));
        command.envs(&job.given.environment).envs(&job.given.credentials.environment);
        command.env("HOME", workdir.run.join("home")).env("TMPDIR", &workdir.temporary);
        command.env("TF_DATA_DIR", workdir.data()).env("TF_CLI_CONFIG_FILE", workdir.run.join("cli.tfrc"));
        command.env("TF_PLUGIN_CACHE_DIR", runner.provider_cache(&site.owner));
        // Or the `init` of a module with no lock file would install a provider anew, under those that are running it.
        command.env("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "true");
        command.envs([("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0"), ("CHECKPOINT_DISABLE", "1")]);
        // Not as arguments, which every process on the machine can read.
        let quoted = |(key, value)| format!("'{}'", format!("-backend-config={key}={value}").replace('\'', r"'\''"));
        command.env("TF_CLI_ARGS_init", job.given.backend.iter().map(quoted).collect::<Vec<_>>().join(" "));
        if let Some(server) = &self.server {
            command.env("TF_HTTP_ADDRESS", &server.address);
            for name in ["TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS", "TF_HTTP_UPDATE_METHOD"] {
                command.env_remove(name);
            }
        }
        if let Some(mut confinement) = self.confinement.clone() {
            confinement.write.extend(workdir.writable());
            confinement.read.push(workdir.identity.clone());
            let (cache, keep) = (runner.provider_cache(&site.owner), runner.keep(&site.owner));
            // Only `init` may change the cache, and it runs no provider or provisioner.
            if step == Step::Init { &mut confinement.write } else { &mut confinement.read }.push(cache);
            match step {
                Step::Apply => confinement.write.push(keep),
                Step::State => confinement.read.push(keep),
                Step::Init | Step::Plan => {}
            }
            confinement.apply_to(&mut command)?;
        }
        Ok(command)
    }

    /// With `is_data` it prints a document, and is not worth a place in the log unless it fails.
    async fn run(&mut self, step: Step, args: Vec<OsString>, is_data: bool) -> Result<Ran, Error> {
        let observer = Some(self.observer.clone());
        let limits = process::Limits { observer, ..self.runner.limits(&self.site.uid, self.site.timeout) };
        if limits.stop.is_cancelled() && step != Step::State {
            return Err(Error::Stopped(step));
        }
        let never = tokio_util::sync::CancellationToken::new();
        // These are short, and record what an interrupted apply has done.
        let limits = if step == Step::State { process::Limits { stop: never, ..limits } } else { limits };
        let trace = Trace { file: &self.runner.trace(&self.site.owner), scratch: &self.workdir.temporary };
        let running = process::supervise(self.command(step, &args).map_err(Error::Disk)?, trace, &limits);
        let (output, ending) = match &self.federation {
            Some(federation) => federation.renewed_during(running).await?,
            None => running.await?,
        };
        self.federation.iter().flat_map(Federation::tokens).for_each(|token| self.secrets.add(&token));
        let (transcript, output) = blocking(move || (Transcript::of(&output, is_data), output)).await;
        if !is_data || !output.status.success() {
            let words = args
                .iter()
                .map(|arg| arg.to_string_lossy())
                .filter(|arg| !arg.starts_with('/') && !arg.starts_with("-out"));
            let name = self.program.file_name().unwrap_or_default().to_string_lossy();
            self.log.push(format!("$ {name} {}", words.collect::<Vec<_>>().join(" ")));
            self.log.extend(transcript.lines.iter().cloned());
        }
        tracing::debug!(resource = %self.site.owner, command = ?args[0], status = %output.status, "tofu ended");
        Ok(Ran { step, output, ending, transcript })
    }

    /// Runs it, and returns its standard output if it succeeds.
    async fn demand(&mut self, step: Step, args: Vec<OsString>, is_data: bool) -> Result<Vec<u8>, Error> {
        let ran = self.run(step, args, is_data).await?;
        if ran.succeeded() { Ok(ran.output.stdout) } else { Err(self.explain(&ran).await) }
    }

    async fn errors(&self, ran: &Ran) -> Result<String, Error> {
        let trouble = self.server.as_ref().and_then(Server::trouble);
        // Masked before anything is cut or joined, which could hide a secret from the mask.
        let all = trouble.iter().chain(&ran.transcript.errors).map(String::as_str).collect::<Vec<_>>().join("\0");
        let masked = self.mask(all).await?;
        Ok(list(masked.split('\0').map(|error| error.split_whitespace().collect::<Vec<_>>().join(" ")), "; "))
    }

    async fn explain(&self, ran: &Ran) -> Error {
        let (step, status, transcript) = (ran.step, ran.output.status, &ran.transcript);
        let errors = match self.errors(ran).await {
            Ok(errors) => errors,
            Err(error) => return error,
        };
        let timeout = GoDuration(self.site.timeout);
        // 1 is an error that tofu has reported; any other end is a crash.
        match ran.ending {
            Some(Ending::Deadline) if status.code().is_none() => {
                let grace = GoDuration(self.runner.settings.grace);
                Error::Died(
                    step,
                    format!("it took longer than spec.timeout, {timeout}, and was killed {grace} after an interrupt"),
                )
            }
            _ if status.code() != Some(1) => {
                Error::Died(step, format!("tofu ended with {status}. {errors}").trim().to_owned())
            }
            _ if ["Plugin did not respond", "Plugin error"].iter().any(|words| transcript.says(words)) => {
                Error::Died(step, errors)
            }
            Some(Ending::Deadline) => Error::TimedOut(step, timeout),
            Some(Ending::Stopped) => Error::Stopped(step),
            Some(Ending::TooMuchOutput) => Error::Failed(step, "it printed more than 512 MiB".into()),
            None if transcript.says("Saved plan is stale") || transcript.says("Saved plan does not match") => {
                Error::Stale
            }
            None => match transcript.errors.iter().find_map(|error| Lock::in_message(error)) {
                Some(lock) if self.server.is_none() => Error::Locked(lock.into()),
                _ => Error::Failed(step, errors),
            },
        }
    }
}

fn cli_configuration(runner: &Runner, job: &Job) -> String {
    let own = job.given.credentials.cli_configuration.clone().unwrap_or_default();
    match runner.settings.mirror.as_ref().filter(|_| !own.contains("provider_installation")) {
        Some(mirror) => {
            format!("{own}\nprovider_installation {{\n  filesystem_mirror {{\n    path = {}\n  }}\n}}\n", json!(mirror))
        }
        None => own,
    }
}

/// ssh looks for its files in the home that the password file names, and not in `$HOME`.
fn ssh_command(job: &Job) -> Option<String> {
    let mut options = Vec::new();
    for name in job.given.credentials.home_files.keys().filter_map(|path| path.strip_prefix(".ssh/")) {
        let path = format!(r#""$HOME"/.ssh/'{}'"#, name.replace('\'', r"'\''"));
        match name {
            "config" => options.push(format!("-F {path}")),
            "known_hosts" => options.push(format!("-o UserKnownHostsFile={path}")),
            _ if name.ends_with(".pub") => {}
            _ => options.push(format!("-i {path}")),
        }
    }
    (!options.is_empty()).then(|| format!("ssh -o BatchMode=yes {}", options.join(" ")))
}
