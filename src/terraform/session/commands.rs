//! tofu's commands.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Ran, Session};
use crate::cluster::text;
use crate::process::blocking;
use crate::terraform::job::workspace_in_json;
use crate::terraform::module::join;
use crate::terraform::proposal::{Background, Draft, masked_text};
use crate::terraform::{Backend, Error, Facts, Proposal, Secrets, StateStore, Step};

const LOCK_POLL: Duration = Duration::from_millis(500);

fn words(command: &str) -> Vec<OsString> {
    command.split(' ').map(OsString::from).collect()
}

impl Session {
    /// Returns whether it had to run.
    async fn init(&mut self, anyway: bool) -> Result<bool, Error> {
        let stamp = format!("{} {:?} {:?}", self.job.requirements, self.program, self.runner.settings.mirror);
        if !anyway && self.workdir.is_initialised(&stamp).await && !self.workdir.follows_branch().await {
            return Ok(false);
        }
        let runner = self.runner.clone();
        let _alone = runner.turn_at_cache(&self.program).await;
        let has_own_lock =
            self.workdir.before_init(self.site.chosen_versions.clone(), false).await.map_err(Error::Disk)?;
        let mut init = words("init -json");
        let mut ran = self.run(Step::Init, init.clone(), false).await?;
        // Terraform has that flag since 1.9, and tofu since 1.7.
        if !ran.succeeded()
            && ran.transcript.lines.iter().any(|line| line.contains("not defined: -json") || line.starts_with("Usage:"))
        {
            init = words("init -no-color");
            ran = self.run(Step::Init, init.clone(), false).await?;
        }
        // The versions that an earlier `init` chose may no longer be allowed.
        if !ran.succeeded() && has_own_lock && ran.transcript.says("-upgrade") {
            self.workdir.before_init(None, true).await.map_err(Error::Disk)?;
            ran = self.run(Step::Init, init, false).await?;
        }
        if !ran.succeeded() {
            let is_preface = |error: &String| {
                error.contains("problems with the configuration") || error.contains("encountered problems")
            };
            let is_unreadable = ran.transcript.lines.iter().any(is_preface);
            ran.transcript.errors.retain(|error| !is_preface(error));
            return Err(if is_unreadable { self.blame_files(&ran).await } else { self.explain(&ran).await });
        }
        self.check_backend().await?;
        self.select_workspace().await?;
        self.workdir.mark_initialised(&stamp).await.map_err(Error::Disk)?;
        Ok(true)
    }

    async fn blame_files(&self, ran: &Ran) -> Error {
        let place = join(&self.job.module.directory, "");
        let place = if place.is_empty() { String::new() } else { format!("in {place}: ") };
        self.errors(ran).await.map_or_else(|error| error, |errors| Error::Module(format!("{place}{errors}")))
    }

    async fn check_backend(&self) -> Result<(), Error> {
        let backend = self.workdir.backend().await.map_err(Error::Disk)?;
        let path = if self.job.options.workspace == "default" { "/config/path" } else { "/config/workspace_dir" };
        if ["", "local"].contains(&text(&backend, "/type")) && !Path::new(text(&backend, path)).is_absolute() {
            return Err(Error::Module(
                "its state would be in a directory that may be deleted at any time. Remove the local backend to keep \
                 the state in the cluster, or give it an absolute path"
                    .into(),
            ));
        }
        Ok(())
    }

    async fn select_workspace(&mut self) -> Result<(), Error> {
        let job = self.job.clone();
        if let Some(workspace) = job.options.written_workspace() {
            let refused = self.workdir.name_workspace(workspace).await.map_err(Error::Disk)?;
            return refused.map_or(Ok(()), |file| Err(Error::Module(workspace_in_json(&file.to_string_lossy()))));
        }
        if job.options.workspace != "default" {
            let select =
                format!("workspace select -no-color -or-create={} {}", !self.site.is_read_only, job.options.workspace);
            self.demand(Step::Init, words(&select), false).await?;
        }
        Ok(())
    }

    fn lock_flag(&self, locking: bool) -> OsString {
        if locking && self.server.is_none() {
            format!("-lock-timeout={}ms", self.site.lock_timeout.as_millis()).into()
        } else {
            "-lock=false".into()
        }
    }

    fn parallelism(&self) -> Option<OsString> {
        (self.site.parallelism > 0).then(|| format!("-parallelism={}", self.site.parallelism).into())
    }

    /// A plan takes the lock only with `locking`: it writes nothing, and a stale one is refused at the apply.
    pub async fn plan(&mut self, destroy: bool, locking: bool, replace: &[String]) -> Result<(Proposal, Facts), Error> {
        self.check_for_rival().await?;
        let is_fresh = self.init(self.site.distrusts_caches).await?;
        let file = self.workdir.run.join("plan");
        let mut args =
            [words("plan -json"), vec![self.lock_flag(locking), format!("-out={}", file.display()).into()]].concat();
        args.extend(
            (destroy || self.job.options.destroy).then(|| "-destroy".into()).into_iter().chain(self.parallelism()),
        );
        args.extend(self.job.options.targets.iter().map(|target| format!("-target={target}").into()));
        args.extend(replace.iter().map(|address| format!("-replace={address}").into()));
        let mut ran = self.run(Step::Plan, args.clone(), false).await?;
        // The cache was emptied, or `init` has an input that we do not know of.
        if !ran.succeeded() && !is_fresh && ["init", "plugin", "schema"].iter().any(|word| ran.transcript.says(word)) {
            self.init(true).await?;
            ran = self.run(Step::Plan, args, false).await?;
        }
        if !ran.succeeded() {
            return Err(self.explain_plan(&ran).await);
        }
        self.note_memory();
        let mut facts = self.facts().await?;
        let shown = self.demand(Step::Plan, [words("show -json -no-color"), vec![file.into()]].concat(), true).await?;
        let (mut secrets, mut suspects) = (self.secrets.clone(), self.suspects.clone());
        let (digest, stored_data) = (self.job.digests.configuration.clone(), std::mem::take(&mut facts.stored_data));
        let configuration = self.workdir.configuration().await.map_err(Error::Disk)?;
        let read = move || {
            let background = Background { stored_data: &stored_data, configuration: &configuration };
            let draft = Draft::read(&shown, &background, &mut secrets)?;
            suspects.absorb(&draft.suspects(&secrets.masker(&Secrets::default())?));
            Ok::<_, Error>((
                draft.propose(&digest, &ran.transcript.warnings, &secrets.masker(&suspects)?),
                secrets,
                suspects,
            ))
        };
        let proposal: Proposal;
        (proposal, self.secrets, self.suspects) = blocking(read).await?;
        self.data.clone_from(&proposal.data);
        Ok((proposal, self.masked(facts).await?))
    }

    fn note_memory(&self) {
        self.runner.memory.note(&self.site.uid, &self.job.requirements, self.observer.peak());
    }

    /// The plan that this session made, in tofu's own words, masked.
    pub async fn plan_text(&mut self) -> Result<String, Error> {
        let args = [words("show -no-color"), vec![self.workdir.run.join("plan").into()]].concat();
        let shown = self.demand(Step::Plan, args, true).await?;
        self.with_masker(move |masker| masked_text(String::from_utf8_lossy(&shown).trim(), masker)).await
    }

    async fn explain_plan(&mut self, ran: &Ran) -> Error {
        if ran.ending.is_some() || ran.output.status.code() != Some(1) {
            return self.explain(ran).await;
        }
        // For the secrets in it.
        let _ = self.facts().await;
        // What `validate` finds is wrong whatever the state and the credentials are.
        if ran.transcript.blames_files
            && let Ok(check) = self.run(Step::Plan, words("validate -json"), false).await
            && check.transcript.blames_files
        {
            return self.blame_files(&check).await;
        }
        self.explain(ran).await
    }

    /// tofu-controller displaces a module's backend, so the state that counts may be in the cluster.
    async fn check_for_rival(&self) -> Result<(), Error> {
        if let Some(server) = &self.server {
            return server.state_store().read().await.map(drop);
        }
        let Backend::Module { rival: Some(place) } = &self.job.options.backend else { return Ok(()) };
        let state_store =
            StateStore::new(&self.site.client, &self.site.owner, &self.site.uid, place, Default::default());
        let Some(state) = state_store.read().await? else { return Ok(()) };
        if blocking(move || Facts::read(&state).is_some_and(|facts| facts.inventory.total == 0)).await {
            return Ok(());
        }
        Err(Error::Spec(format!(
            "the module has a backend, and there is also a state in {}. Set spec.backendConfig.inClusterConfig to use \
             that state, or spec.backendConfig.disable to use the backend",
            state_store.id()
        )))
    }

    /// Not masked yet. The session learns the state's secrets.
    async fn facts(&mut self) -> Result<Facts, Error> {
        let read = async |state: Vec<u8>| blocking(move || Facts::read(&state).map(|facts| (facts, state))).await;
        let mut found = match &self.server {
            Some(server) => match server.state_store().read().await? {
                Some(state) => read(state).await,
                None => return Ok(Facts::default()),
            },
            None => None,
        };
        // It is in the module's own backend, or encrypted.
        if found.is_none() {
            found = read(self.demand(Step::State, words("state pull -no-color"), true).await?).await;
        }
        let Some((mut facts, state)) = found else { return Ok(Facts::default()) };
        let rotated = self.site.earlier_secrets.clone().without(self.job.secrets());
        facts.old_secrets = blocking(move || rotated.left_in(&String::from_utf8_lossy(&state))).await;
        self.secrets.absorb(&facts.sensitive);
        let mut suspects = self.suspects.clone();
        let hashed = self.with_masker(move |masker| {
            suspects.add_hashes(&facts.attributes, masker);
            (facts, suspects)
        });
        (facts, self.suspects) = hashed.await?;
        Ok(facts)
    }

    async fn masked(&self, mut facts: Facts) -> Result<Facts, Error> {
        facts.data.clone_from(&self.data);
        facts.chosen_versions = self.workdir.chosen_versions().await.map_err(Error::Disk)?;
        self.with_masker(move |masker| {
            facts.mask(masker);
            facts
        })
        .await
    }

    /// Applies the plan that this session made. Also returns what the state says afterwards, if it can be read.
    pub async fn apply(&mut self) -> (Result<(), Error>, Result<Facts, Error>) {
        let mut args = [words("apply -json"), vec![self.lock_flag(true)]].concat();
        args.extend(self.parallelism().into_iter().chain([self.workdir.run.join("plan").into()]));
        let ran = match self.workdir.lead_rescue_to(self.runner.rescue(&self.site.owner)).await {
            Ok(()) => self.run_locked(Step::Apply, args).await,
            Err(error) => Err(Error::Disk(error)),
        };
        self.note_memory();
        let facts = self.facts().await;
        let result = match ran {
            Ok(ran) if ran.succeeded() => Ok(()),
            Ok(ran) => Err(self.explain(&ran).await),
            Err(error) => Err(error),
        };
        (result, async { self.masked(facts?).await }.await)
    }

    /// Saves the state that was rescued, if it follows from the one that is there, and removes the file.
    pub async fn push_rescued(&mut self) -> Result<(), Error> {
        self.init(false).await?;
        let rescue = self.runner.rescue(&self.site.owner);
        let args = [words("state push -no-color"), vec![self.lock_flag(true), rescue.clone().into()]].concat();
        let ran = self.run_locked(Step::State, args).await?;
        if !ran.succeeded() {
            return Err(self.explain(&ran).await);
        }
        tokio::fs::remove_file(rescue).await.map_err(Error::Disk)?;
        self.release().await
    }

    /// A lock in the cluster stays held afterwards: see [`Self::release`].
    async fn run_locked(&mut self, step: Step, args: Vec<OsString>) -> Result<Ran, Error> {
        if let Some(server) = &self.server {
            let (deadline, stop) =
                (Instant::now() + self.site.lock_timeout, self.runner.limits(&self.site.uid, Duration::ZERO).stop);
            let lock = loop {
                match server.state_store().lock().await {
                    Err(Error::Locked(_)) if Instant::now() < deadline && !stop.is_cancelled() => {
                        sleep(LOCK_POLL).await
                    }
                    result => break result?,
                }
            };
            server.write_under(Some(lock));
        }
        self.run(step, args, false).await
    }

    /// Gives up the lock in the cluster, if it holds one. While a state is unsaved, that lock keeps others from building
    /// on the old one.
    pub async fn release(&self) -> Result<(), Error> {
        match self.server.as_ref().and_then(|server| Some((server.state_store(), server.write_under(None)?))) {
            Some((state_store, lock)) => state_store.unlock(&lock).await,
            None => Ok(()),
        }
    }

    pub async fn force_unlock(&mut self, id: &str) -> Result<(), Error> {
        if let Some(server) = &self.server {
            return server.state_store().unlock(id).await;
        }
        let args = [words("force-unlock -no-color -force --"), vec![id.into()]].concat();
        self.demand(Step::State, args, false).await.map(drop)
    }
}
