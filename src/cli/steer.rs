//! The commands that change a resource: `reconcile`, `replace`, `suspend`, `resume`, `rollback` and `unlock`.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Result;
use super::locate::{Named, Targets, path_of};
use super::output::{Format, as_list, say, structured};
use super::progress::Progress;
use crate::api::crd::{TERRAFORM, kind_info};
use crate::api::names::annotation;
use crate::api::{ApprovalMode, GoDuration, Lifecycle, ObjectId, Reason};
use crate::cluster::{Client, Patch};
use crate::engine::{Resource, request_reconcile, steered_by};
use crate::plan::printable;

const POLL: Duration = Duration::from_millis(100);
const LONGEST_COMMENT: usize = 4096;
/// How many resources are steered at once.
const AT_ONCE: usize = 32;

/// The resources to steer, and why.
#[derive(Args)]
pub struct Steering {
    #[command(flatten)]
    targets: Targets,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT", value_parser = short_comment)]
    comment: Option<String>,
}

pub(super) fn short_comment(text: &str) -> std::result::Result<String, String> {
    if text.len() <= LONGEST_COMMENT {
        Ok(text.to_owned())
    } else {
        Err(format!("it may have {LONGEST_COMMENT} bytes"))
    }
}

#[derive(Args)]
pub struct Reconcile {
    #[command(flatten)]
    steering: Steering,
    /// How long to wait for the result
    #[arg(long, default_value = "2m", value_name = "DURATION")]
    timeout: GoDuration,
    /// Ask, and do not wait for the result
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args)]
pub struct Unlock {
    #[command(flatten)]
    named: Named,
    /// The whole id, as `moorline why` shows it
    #[arg(value_name = "LOCK-ID")]
    lock: String,
    /// How long to wait for the result
    #[arg(long, default_value = "2m", value_name = "DURATION")]
    timeout: GoDuration,
}

#[derive(Args)]
pub struct Replace {
    #[command(flatten)]
    named: Named,
    /// As for tofu's -replace
    #[arg(value_name = "ADDRESS", required_unless_present = "cancel")]
    addresses: Vec<String>,
    /// Take back a request that has not been applied
    #[arg(long, conflicts_with = "addresses")]
    cancel: bool,
}

async fn patch(client: &Client, resource: &Resource, control: &str, annotations: Value, spec: Value) -> Result<Value> {
    patch_with_comment(client, resource, control, "", annotations, spec).await
}

/// The UID makes sure that it is the resource that was read, and not a new one of that name.
pub(super) async fn patch_with_comment(
    client: &Client,
    resource: &Resource,
    control: &str,
    comment: &str,
    mut annotations: Value,
    spec: Value,
) -> Result<Value> {
    if let Ok(user) = client.who_am_i().await {
        annotations[annotation::STEERED_BY] = steered_by(control, &user.name, comment).into();
    }
    let patch = json!({"metadata": {"uid": resource.uid, "annotations": annotations}, "spec": spec});
    Ok(client.patch(&path_of(&resource.id)?, Patch::Merge, &patch).await?)
}

impl Steering {
    fn comment(&self) -> &str {
        self.comment.as_deref().unwrap_or_default()
    }

    /// `act` returns the resource and what to say of it. One that fails does not keep the others from their turn.
    async fn each(&self, act: impl AsyncFn(&Client, &Resource) -> Result<(Value, String)>) -> Result {
        let (client, resources) = self.targets.find().await?;
        let mut results = Results::default();
        results.gather(&client, &resources, self.targets.scope.output, act).await;
        results.end(self.targets.scope.output, self.targets.is_one())
    }
}

/// Of steering many resources.
#[derive(Default)]
pub(super) struct Results {
    objects: Vec<Value>,
    failures: Vec<String>,
}

impl Results {
    pub(super) async fn gather(
        &mut self,
        client: &Client,
        resources: &[Resource],
        output: Option<Format>,
        act: impl AsyncFn(&Client, &Resource) -> Result<(Value, String)>,
    ) {
        let mut results = futures::stream::iter(resources).map(|resource| act(client, resource)).buffered(AT_ONCE);
        while let Some(result) = results.next().await {
            match result {
                Ok((object, _)) if output.is_some() => self.objects.push(object),
                Ok((_, sentence)) => say(printable(&sentence)),
                Err(error) => self.failures.push(error.to_string()),
            }
        }
    }

    pub(super) fn end(mut self, output: Option<Format>, is_one: bool) -> Result {
        if let Some(format) = output.filter(|_| !self.objects.is_empty()) {
            structured(format, &if is_one { self.objects.swap_remove(0) } else { as_list(self.objects) })?;
        }
        if self.failures.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(self.failures.join("\n").into()) }
    }
}

pub(super) fn confirm(named: &Named, object: &Value, sentence: &str) -> Result {
    match named.scope.output {
        Some(format) => structured(format, object)?,
        None => say(printable(sentence)),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn suspend(steering: &Steering, duration: Option<GoDuration>) -> Result {
    let until =
        duration.map(|duration| (Timestamp::now() + Duration::from(duration)).round(jiff::Unit::Second)).transpose()?;
    let suspend = async |client: &Client, resource: &Resource| {
        let spec =
            if until.is_none() || resource.common.suspend { json!({"suspend": until.is_none()}) } else { json!({}) };
        let annotations = json!({annotation::SUSPEND_UNTIL: until});
        let object = patch_with_comment(client, resource, "suspend", steering.comment(), annotations, spec).await?;
        let end =
            until.map_or_else(|| format!("`moorline resume {}`", resource.id.cli_args()), |until| until.to_string());
        Ok((object, format!("Suspended {} until {end}.", resource.id)))
    };
    steering.each(suspend).await
}

pub async fn rollback(named: &Named, cancel: bool) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args, now) = (&resource.id, resource.id.cli_args(), Timestamp::now());
    let is_pinned = resource.rollback_to().is_some();
    if !kind_info(&id.kind).is_some_and(|info| info.applies_objects) && !is_pinned {
        let way = if id.kind == TERRAFORM.kind { "name a revision with --to" } else { "revert the commit" };
        return Err(format!("a {} cannot be rolled back to its last render; {way}", id.kind).into());
    }
    let (request, sentence) = match (&resource.status.rollback, cancel) {
        (back, true) if is_pinned || back.as_ref().is_some_and(|back| back.active) => {
            (format!("{} {now}", annotation::CANCEL), format!("{id} follows its latest inputs again"))
        }
        (_, true) => return Err(format!("{id} is not rolled back").into()),
        (None, false) => return Err(format!("{id} has no earlier render that was healthy").into()),
        (Some(back), false) if back.active => {
            return Err(format!("{id} is rolled back already; `moorline rollback {args} --cancel` ends that").into());
        }
        (Some(back), false) => {
            (now.to_string(), format!("{id} goes back to {}, until its inputs change", back.revision))
        }
    };
    let object = patch(&client, &resource, "rollback", json!({annotation::ROLLBACK: request}), json!({})).await?;
    confirm(named, &object, &format!("{sentence}.{}", caveat(&resource)))
}

/// What may keep a request from taking effect at once.
pub(super) fn caveat(resource: &Resource) -> String {
    match resource.mode() {
        _ if resource.is_suspended(Timestamp::now()) => " It is suspended, so nothing happens yet.".to_owned(),
        ApprovalMode::Auto => String::new(),
        _ => format!(" That is a plan, which may wait for approval: `moorline diff {}`.", resource.id.cli_args()),
    }
}

pub async fn replace(Replace { named, addresses, cancel }: &Replace) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    if id.kind != TERRAFORM.kind {
        return Err("only a Terraform has resources to replace".into());
    }
    let pattern =
        regex::Regex::new(r#"^[\w-]+(\.[\w-]+(\[(\d+|"([^"\\\n]|\\.)*")\])?)+$"#).map_err(|error| error.to_string())?;
    if let Some(address) = addresses.iter().find(|address| !pattern.is_match(address)) {
        return Err(format!("{address:?} is not an address such as module.a.aws_instance.b[0]").into());
    }
    let request = (!cancel).then(|| format!("{}\n{}", Timestamp::now(), addresses.join("\n")));
    let object = patch(&client, &resource, "replace", json!({annotation::REPLACE: request}), json!({})).await?;
    let next = match resource.mode() {
        _ if *cancel => return confirm(named, &object, &format!("{id} is no longer asked to replace anything.")),
        _ if resource.is_suspended(Timestamp::now()) => "It is suspended, so nothing happens yet".to_owned(),
        ApprovalMode::Auto => {
            format!("Its gate is auto, so no one is asked; `moorline logs {args} -f` follows the run")
        }
        _ => format!("Read the plan with `moorline diff {args}`"),
    };
    confirm(named, &object, &format!("Asked {id} to replace {}. {next}.", addresses.join(", ")))
}

pub async fn resume(steering: &Steering) -> Result {
    let resume = async |client: &Client, resource: &Resource| {
        if !steering.targets.is_one() && !resource.is_suspended(Timestamp::now()) {
            return Ok((client.read(&path_of(&resource.id)?).await?, format!("{} is not suspended.", resource.id)));
        }
        let (annotations, spec) = (json!({annotation::SUSPEND_UNTIL: null}), json!({"suspend": false}));
        let object = patch_with_comment(client, resource, "suspend", steering.comment(), annotations, spec).await?;
        Ok((object, format!("Resumed {}.", resource.id)))
    };
    steering.each(resume).await
}

pub async fn reconcile(flags: &Reconcile) -> Result {
    let fetches = Fetches::default();
    flags.steering.each(async |client, resource| reconcile_one(client, resource, flags, &fetches).await).await
}

/// A source that many resources share is asked once.
type Fetches = parking_lot::Mutex<HashMap<ObjectId, Arc<OnceCell<()>>>>;

async fn reconcile_one(
    client: &Client,
    resource: &Resource,
    flags: &Reconcile,
    fetches: &Fetches,
) -> Result<(Value, String)> {
    let (Reconcile { steering, timeout, no_wait }, id, args) = (flags, &resource.id, resource.id.cli_args());
    if resource.is_suspended(Timestamp::now()) {
        let sentence = format!("{id} is suspended; `moorline resume {args}` ends that");
        return if steering.targets.is_one() {
            Err(sentence.into())
        } else {
            Ok((client.read(&path_of(id)?).await?, sentence))
        };
    }
    if let Some(comment) = &steering.comment {
        patch_with_comment(client, resource, "reconcile", comment, json!({}), json!({})).await?;
    }
    let both = async {
        // The source may be missing, or not this user's to change; the resource is reconciled all the same.
        let (mut ahead, mut sources) = (Vec::from_iter(resource.common.source.clone()), Vec::new());
        ahead.extend_from_slice(&resource.common.upstreams);
        while let Some(id) = ahead.pop() {
            if let Ok(source) = client.read(&path_of(&id)?).await.map(|object| Resource::read(&object)) {
                ahead.extend_from_slice(&source.common.upstreams);
                sources.push(source);
            }
        }
        for source in sources.iter().rev().filter(|source| !source.is_suspended(Timestamp::now())) {
            let fetch = fetches.lock().entry(source.id.clone()).or_default().clone();
            fetch.get_or_init(async || drop(request(client, source, *no_wait).await)).await;
        }
        request(client, resource, *no_wait).await
    };
    let late = |_| format!("{id} has no result after {timeout}; is the daemon running? See `moorline why {args}`");
    let object = tokio::time::timeout((*timeout).into(), both).await.map_err(late)??;
    let status = Resource::read(&object).status;
    if *no_wait {
        return Ok((object, format!("Asked {id} to reconcile.")));
    }
    let sentence = format!("{id}: {}: {}", status.reason_text(), status.message());
    if status.lifecycle == Lifecycle::Error { Err(sentence.into()) } else { Ok((object, sentence)) }
}

pub async fn unlock(Unlock { named, lock, timeout }: &Unlock) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    let is_blocked = |resource: &Resource| resource.status.lock.as_ref().is_some_and(|held| held.pending == *lock);
    match &resource.status.lock {
        None => return Err(format!("no lock is in the way of {id}; see `moorline why {args}`").into()),
        Some(held) if held.pending != *lock => {
            return Err(format!("the lock in the way of {id} is {}", held.pending).into());
        }
        Some(_) if resource.is_suspended(Timestamp::now()) || resource.mode() == ApprovalMode::Disable => {
            return Err(format!("{id} is suspended or may only plan, so it releases no lock").into());
        }
        Some(_) => {}
    }
    let mut object = patch(&client, &resource, "unlock", json!({annotation::UNLOCK: lock}), json!({})).await?;
    let released = async {
        let mut progress = Progress::start();
        while is_blocked(&Resource::read(&object)) {
            progress.show("waiting for the daemon to release the lock");
            tokio::time::sleep(POLL).await;
            let Some(now) = client.get(&path_of(id)?).await? else { break };
            object = now;
        }
        Result::Ok(())
    };
    let late = |_| format!("{id} has not released the lock after {timeout}; see `moorline why {args}`");
    tokio::time::timeout((*timeout).into(), released).await.map_err(late)??;
    confirm(named, &object, &format!("The lock {lock} is no longer in the way of {id}."))
}

async fn request(client: &Client, resource: &Resource, no_wait: bool) -> Result<Value> {
    let (mut object, mut progress) = (request_reconcile(client, &resource.id).await?, Progress::start());
    loop {
        let now = Resource::read(&object);
        if no_wait || now.open_request().is_none() && now.status.reason() != Reason::Progressing {
            return Ok(object);
        }
        let doing =
            if now.status.reason() == Reason::Progressing { now.status.message() } else { "waiting for its reconcile" };
        progress.show(&format!("{}: {doing}", now.id.name));
        tokio::time::sleep(POLL).await;
        object = client.read(&path_of(&resource.id)?).await?;
    }
}
