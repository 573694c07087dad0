//! `preview`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use jiff::Timestamp;

use super::local_files::{BuildFlags, tell_skipped};
use super::locate::Place;
use super::output::{Colour, Format, ViewFlags, say, show, structured};
use super::tofu_settings::TofuFlags;
use super::{PLAN_WAITS, Result};
use crate::api::ApprovalMode;
use crate::daemon::{self, Target};
use crate::engine::Resource;
use crate::kinds;
use crate::plan::{Change, PlanView};
use crate::terraform::Runner;

#[derive(Args)]
pub struct Flags {
    /// Such as kustomization/shop or ks/shop
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    /// The top of a working copy of the resource's source
    #[arg(long, value_name = "PATH")]
    from: PathBuf,
    /// markdown fits a comment on a pull request
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Whether text is coloured; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: Colour,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    terraform: TofuFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
    Markdown,
}

pub async fn preview(Flags { resource, from, output, color, view, place, build, terraform }: Flags) -> Result {
    let finder = place.connect().await?;
    let resource = Resource::read(&finder.one(&resource).await?);
    let (scratch, stop) = (tempfile::Builder::new().prefix("moorline-preview-").tempdir()?, daemon::stop_signal()?);
    let runner = Runner::new(terraform.into_settings()?, scratch.path(), Target::credential_files(), stop.clone())?;
    let runner = Arc::new(runner);
    let interrupted = async {
        stop.cancelled().await;
        runner.stop().await;
    };
    let preview = tokio::select! {
        preview = kinds::preview(&finder.client, &resource, &from, &runner, build.sandbox(), build.dialect()) => preview?,
        () = interrupted => return Err("interrupted".into()),
    };
    tell_skipped(&preview.skipped);
    let changes = &preview.changes;
    let closing = (!changes.is_empty()).then(|| fate(&resource, changes));
    let plan_view = view.shape(PlanView { closing, ..PlanView::of(format!("Preview of {}", resource.id), changes) });
    let mut document = plan_view.json();
    document["needsApproval"] = resource.needs_approval_for(changes).into();
    match output {
        Output::Text => show(&plan_view, color),
        Output::Markdown => say(plan_view.markdown().trim_end()),
        Output::Json => structured(Format::Json, &document)?,
        Output::Yaml => structured(Format::Yaml, &document)?,
    }
    Ok(if changes.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(PLAN_WAITS) })
}

fn fate(resource: &Resource, changes: &[Change]) -> String {
    let gate = match resource.mode() {
        ApprovalMode::Disable => "would only be reported",
        ApprovalMode::Auto
            if resource.needs_approval_for(changes) && changes.iter().any(|change| change.guard.is_none()) =>
        {
            "would be applied, but for what the prune guard holds for approval"
        }
        _ if resource.needs_approval_for(changes) => "would wait for approval",
        _ => "would be applied without approval",
    };
    let caveat = match resource.closed_window(Timestamp::now()) {
        _ if resource.is_suspended(Timestamp::now()) => " The resource is suspended.".to_owned(),
        Some(closed) => format!(" Its window is closed; {closed}."),
        None => String::new(),
    };
    format!("Once committed, this {gate}.{caveat}")
}
