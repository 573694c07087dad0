//! `versions`, `promote` and `rollback --to`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Result;
use super::locate::{Named, Scope, Selection, path_of};
use super::output::{say, structured, table};
use super::records::Records;
use super::steer::{caveat, confirm, patch_with_comment, short_comment};
use crate::api::names::annotation;
use crate::api::{PromotionStatus, Reason, VersionRequest};
use crate::cluster::Client;
use crate::engine::Resource;
use crate::insight::versions::{Row, has_versions};
use crate::plan::{printable, short_revision};

const AT_ONCE: usize = 8;
/// How long to give the daemon to find the revision.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Flags {
    /// Only this kind
    kind: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Args)]
pub struct Promote {
    #[command(flatten)]
    named: Named,
    /// The source's latest, one that a stage has run, or a chart's version [default: the one that is next]
    #[arg(long, value_name = "REVISION", value_parser = one_word)]
    revision: Option<String>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT", value_parser = short_comment)]
    comment: Option<String>,
}

pub fn one_word(text: &str) -> std::result::Result<String, &'static str> {
    let is_sound = (1..=300).contains(&text.len()) && !text.contains(|c: char| c.is_whitespace() || c.is_control());
    if is_sound {
        Ok(text.to_owned())
    } else {
        Err("write a revision, the start of a commit's id, or a chart's version")
    }
}

pub async fn versions(flags: &Flags) -> Result {
    let finder = flags.scope.place.connect().await?;
    let (records, mut resources) =
        (Records::new(&finder), finder.selected(flags.kind.as_deref(), &flags.selection).await?);
    resources.retain(has_versions);
    let row = async |resource| Row::new(resource, records.images(resource).await.ok());
    let rows: Vec<_> = futures::stream::iter(&resources).map(row).buffered(AT_ONCE).collect().await;
    match flags.scope.output {
        Some(format) => structured(format, &json!(rows))?,
        None if rows.is_empty() => eprintln!("Nothing is applied from a source in {}.", finder.describe_scope()),
        None => say(as_text(&rows)),
    }
    Ok(ExitCode::SUCCESS)
}

fn as_text(rows: &[Row]) -> String {
    let revision = |revision: &Option<String>| short_revision(revision.as_deref().unwrap_or("-")).to_owned();
    let line = |row: &Row| {
        let images = match &row.images {
            None => "?".to_owned(),
            Some(images) if images.is_empty() => "-".to_owned(),
            Some(images) => {
                Vec::from_iter(images.iter().map(|image| image.rsplit('/').next().unwrap_or(image))).join(",")
            }
        };
        let (chart, waits) = (row.chart.clone().unwrap_or("-".into()), row.waits_for.clone().unwrap_or_default());
        [row.resource.clone(), revision(&row.revision), chart, images, revision(&row.next), waits]
            .map(|cell| printable(&cell))
            .into()
    };
    let header = ["RESOURCE", "REVISION", "CHART", "IMAGES", "NEXT", "WHY NOT YET"].map(str::to_owned).into();
    table(&Vec::from_iter([header].into_iter().chain(rows.iter().map(line))))
}

pub async fn promote(Promote { named, revision, comment }: &Promote) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    if resource.rollback_to().is_some() {
        return Err(format!("{id} is rolled back; `moorline rollback {args} --cancel` ends that").into());
    }
    let Some(next) = resource.status.next_version() else {
        return Err(
            format!("no version waits to come to {id}; `moorline rollback {args} --to REVISION` goes back").into()
        );
    };
    let word = revision.as_ref().unwrap_or(&next.revision);
    let request = format!("{word} {}", Timestamp::now());
    let annotations = json!({annotation::PROMOTE: request});
    patch_with_comment(&client, &resource, "promote", comment.as_deref().unwrap_or_default(), annotations, json!({}))
        .await?;
    let (object, answer) = answer(&client, &resource, &request, |status| &status.promoted).await?;
    let version = answer.version.ok_or_else(|| {
        format!(
            "{word} is not the source's latest, in a stage's record or in the chart's range; see `moorline versions`"
        )
    })?;
    let name = short_revision(&version.revision);
    if resource.status.current_version().is_some_and(|current| !version.is_after(current)) {
        return Err(
            format!("{id} is at {name} or later already; `moorline rollback {args} --to {word}` goes back").into()
        );
    }
    confirm(named, &object, &format!("Promoted {name} to {id}.{}", caveat(&resource)))
}

pub async fn rollback_to(named: &Named, word: &str) -> Result {
    let (client, resource) = named.find().await?;
    let (id, args) = (&resource.id, resource.id.cli_args());
    if !has_versions(&resource) {
        return Err(format!("{id} is not applied from a source").into());
    }
    let request = format!("{}{word} {}", annotation::TO, Timestamp::now());
    let annotate =
        |value| patch_with_comment(&client, &resource, "rollback", "", json!({annotation::ROLLBACK: value}), json!({}));
    annotate(Some(request.as_str())).await?;
    match answer(&client, &resource, &request, |status| &status.rolled_back).await {
        Ok((object, answer)) => {
            let name = answer.version.as_ref().map_or(word, |version| short_revision(&version.revision));
            let until = format!("until `moorline rollback {args} --cancel`");
            confirm(named, &object, &format!("{id} goes to {name}, {until}.{}", caveat(&resource)))
        }
        Err(Unanswered::Refused(why)) => {
            annotate(resource.rollback_request()).await?;
            Err(why.into())
        }
        Err(late) => Err(late.into()),
    }
}

#[derive(Debug, thiserror::Error)]
enum Unanswered {
    #[error("{0}")]
    Refused(String),
    #[error("the request stands, and the daemon has not answered it; see `moorline why {0}`")]
    Late(String),
}

/// Waits until the status says what the request names.
async fn answer(
    client: &Client,
    before: &Resource,
    request: &str,
    of: impl Fn(&PromotionStatus) -> &Option<VersionRequest>,
) -> std::result::Result<(Value, VersionRequest), Unanswered> {
    let late = || Unanswered::Late(before.id.cli_args());
    let answered = async {
        loop {
            let object = client.read(&path_of(&before.id).map_err(|_| late())?).await.map_err(|_| late())?;
            let status = Resource::read(&object).status;
            let answer = status.promotion.as_ref().and_then(|status| of(status).clone());
            if let Some(answer) = answer.filter(|answer| answer.request == request) {
                return Ok((object, answer));
            }
            let is_seen = status.audit.iter().flat_map(|audit| audit.controls.values()).any(|known| known == request);
            if is_seen && [Reason::RefNotFound, Reason::InvalidSpec].contains(&status.reason()) {
                return Err(Unanswered::Refused(status.message().to_owned()));
            }
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(PATIENCE, answered).await.map_err(|_| late())?
}
