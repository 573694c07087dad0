//! `freeze` and `thaw`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::{Timestamp, Unit};
use serde_json::{Value, json};

use super::Result;
use super::locate::{Finder, Scope, explain, path_of};
use super::output::{as_list, say, structured};
use super::steer::patch_with_comment;
use crate::api::GoDuration;
use crate::api::crd::{FREEZE, KINDS, Role};
use crate::api::names::{API_VERSION, HOME_NAMESPACE, annotation};
use crate::cluster::{Client, Route};
use crate::engine::{Resource, steered_by};
use crate::plan::{plural, printable};

/// How long to wait for the daemon to see a change.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct Freeze {
    /// Why. It is shown wherever a plan waits
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Only the resources that have these labels, such as tier=web,team=shop
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = labels)]
    selector: Option<BTreeMap<String, String>>,
    /// End by itself then: a time such as 2027-01-04T08:00:00Z, or a duration such as 4h
    #[arg(long, value_name = "TIME", value_parser = future_time)]
    until: Option<Timestamp>,
    /// Go on undoing edits to live objects
    #[arg(long)]
    repair_drift: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
pub struct Thaw {
    /// The Freeze to end [default: all that are in force in the namespace]
    name: Option<String>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

fn labels(text: &str) -> std::result::Result<BTreeMap<String, String>, String> {
    let pair = |one: &str| {
        let (name, value) = one.split_once("==").or(one.split_once('=')).filter(|(name, _)| !name.ends_with('!'))?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    };
    text.split(',')
        .map(pair)
        .collect::<Option<_>>()
        .ok_or_else(|| "a freeze takes only labels such as tier=web,team=shop".into())
}

fn future_time(text: &str) -> std::result::Result<Timestamp, String> {
    let ahead =
        text.parse::<GoDuration>().ok().and_then(|ahead| Timestamp::now().checked_add(Duration::from(ahead)).ok());
    let time = ahead.or(text.parse().ok()).or(format!("{text}T00:00:00Z").parse().ok());
    let time = time.and_then(|time| time.round(Unit::Second).ok());
    let time = time.ok_or("write it like 4h, 2027-01-04 or 2027-01-04T08:00:00+01:00")?;
    if time > Timestamp::now() { Ok(time) } else { Err("that time has passed".into()) }
}

/// Whether the daemon has told of the Freeze as it is now.
async fn is_seen(client: &Client, freeze: &Resource) -> Result<bool> {
    let seen = async {
        while let Some(now) = client.get(&path_of(&freeze.id)?).await?.map(|object| Resource::read(&object)) {
            if now.is_observed() {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        Result::Ok(())
    };
    Ok(tokio::time::timeout(PATIENCE, seen).await.ok().transpose()?.is_some())
}

/// `None` if the caller may not list them.
async fn count_covered(finder: &Finder, freeze: &Resource) -> Option<usize> {
    let (scope, mut count) = (freeze.freeze(), 0);
    for kind in KINDS.into_iter().filter(|kind| kind.role == Role::Gated) {
        let all = finder.all(kind).await.ok()?;
        count += all.iter().filter(|object| Resource::read(object).is_covered_by(&scope)).count();
    }
    Some(count)
}

pub async fn freeze(flags: &Freeze) -> Result {
    let (place, finder) = (&flags.scope.place, flags.scope.place.connect().await?);
    let namespace =
        if place.is_everywhere() { HOME_NAMESPACE } else { place.namespace().unwrap_or(finder.target.namespace()) };
    let user = finder.client.who_am_i().await.ok();
    let annotations = user.map(|user| json!({annotation::STEERED_BY: steered_by("spec", &user.name, "")}));
    let spec = json!({
        "reason": flags.reason,
        "namespaces": place.is_everywhere().then_some(["*"]),
        "matchLabels": flags.selector,
        "until": flags.until,
        "repairDrift": flags.repair_drift,
    });
    let metadata = json!({"generateName": "freeze-", "annotations": annotations});
    let object = json!({"apiVersion": API_VERSION, "kind": FREEZE.kind, "metadata": metadata, "spec": spec});
    let created = finder.client.create(&Route::moorline(&FREEZE).collection(namespace), &object).await;
    let created = created.map_err(|error| if error.is_missing_object() { error.into() } else { explain(error) })?;
    let freeze = Resource::read(&created);
    if !is_seen(&finder.client, &freeze).await? {
        eprintln!("warning: no daemon has seen it yet; each heeds it before its next write");
    }
    if let Some(format) = flags.scope.output {
        return structured(format, &created).map(|()| ExitCode::SUCCESS);
    }
    let until = flags.until.map(|until| format!(" until {until}")).unwrap_or_default();
    let covered = count_covered(&finder, &freeze).await.map(|count| format!(", on {}", plural(count, "resource")));
    let covered = covered.unwrap_or_default();
    say(format!(
        "{} is in force{until}{covered}. To end it: moorline thaw {} -n {namespace}",
        freeze.id, freeze.id.name
    ));
    Ok(ExitCode::SUCCESS)
}

/// Returns it as it was last, and what to say.
async fn end(client: &Client, freeze: &Resource, comment: &str) -> Result<(Value, String)> {
    let (id, until) = (&freeze.id, freeze.frozen(Timestamp::now()).and_then(|frozen| frozen.until));
    if let Some(until) = until.filter(|_| freeze.freeze().is_scheduled()) {
        let annotations = json!({annotation::SUSPEND_UNTIL: until});
        let object = patch_with_comment(client, freeze, "suspend", comment, annotations, json!({})).await?;
        return Ok((object, format!("Thawed {id} for this period. Its schedule goes on after {until}.")));
    }
    if let Some(parent) = &freeze.parent {
        let annotations = json!({annotation::THAWED: freeze.generation.to_string()});
        let object = patch_with_comment(client, freeze, "suspend", comment, annotations, json!({})).await?;
        return Ok((object, format!("Thawed {id}. {parent} applies it, so a commit that changes it freezes again.")));
    }
    // First, so that the audit log has a name: Kubernetes does not say who deletes.
    let object = patch_with_comment(client, freeze, "suspend", comment, json!({}), json!({"suspend": true})).await?;
    is_seen(client, freeze).await?;
    client.delete(&path_of(id)?, json!({"uid": freeze.uid})).await?;
    Ok((object, format!("Thawed and deleted {id}.")))
}

pub async fn thaw(flags: &Thaw) -> Result {
    let mut finder = flags.scope.place.connect().await?;
    let found = match &flags.name {
        Some(name) => {
            vec![finder.one(&format!("{}/{}", FREEZE.short_name, name.rsplit('/').next().unwrap_or(name))).await?]
        }
        None => {
            // A freeze of the whole cluster is not ended in passing.
            finder.namespaces.truncate(1);
            finder.all(&FREEZE).await?
        }
    };
    let in_force =
        Vec::from_iter(found.iter().map(Resource::read).filter(|one| one.frozen(Timestamp::now()).is_some()));
    if in_force.is_empty() {
        return Err(
            format!("no such Freeze is in force in {}; see `moorline get freeze -A`", finder.describe_scope()).into()
        );
    }
    let mut objects = Vec::new();
    for freeze in &in_force {
        let (object, sentence) = end(&finder.client, freeze, flags.comment.as_deref().unwrap_or_default()).await?;
        match flags.scope.output {
            Some(_) => objects.push(object),
            None => say(printable(&sentence)),
        }
    }
    flags.scope.output.map(|format| structured(format, &as_list(objects))).transpose()?;
    Ok(ExitCode::SUCCESS)
}
