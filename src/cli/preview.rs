//! `preview`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::cloud_settings::CloudFlags;
use super::local_files::{BuildFlags, tell_skipped};
use super::locate::Place;
use super::output::{Colour, Format, ViewFlags, say, show, structured};
use super::tofu_settings::TofuFlags;
use super::{PLAN_WAITS, Result};
use crate::api::ObjectId;
use crate::api::crd::GIT_REPOSITORY;
use crate::daemon::{self, Target};
use crate::kinds::preview::{self, Caller, Planned, Report};
use crate::plan::printable;
use crate::terraform::Runner;

#[derive(Args)]
pub struct Flags {
    /// Such as ks/shop; by default all that the working copy changes
    #[arg(value_name = "KIND/NAME")]
    resource: Option<String>,
    /// A working copy of the repository
    #[arg(long, value_name = "PATH")]
    from: PathBuf,
    /// The source that it is a working copy of, such as gitrepo/root [default: those that it is a clone of]
    #[arg(long, value_name = "KIND/NAME", conflicts_with = "resource")]
    source: Option<String>,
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
    #[command(flatten)]
    cloud: CloudFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
    Markdown,
}

pub async fn preview(
    Flags { resource, from, source, output, color, view, place, build, terraform, cloud }: Flags,
) -> Result {
    let finder = place.connect().await?;
    let source =
        source.map(|name| if name.contains('/') { name } else { format!("{}/{name}", GIT_REPOSITORY.short_name) });
    let named = match resource.as_ref().or(source.as_ref()) {
        Some(named) => Some(ObjectId::of(&finder.one(named).await?)),
        None => None,
    };
    let (scratch, stop) = (tempfile::Builder::new().prefix("moorline-preview-").tempdir()?, daemon::stop_signal()?);
    let runner = Runner::new(terraform.into_settings()?, scratch.path(), Target::credential_files(), stop.clone())?;
    let runner = Arc::new(runner);
    let mut caller = Caller::new(
        &finder.client,
        &finder.namespaces,
        build.sandbox(),
        runner.clone(),
        build.dialect(),
        cloud.into_clouds()?,
    )
    .await;
    let printer = Printer { output, color, view };
    let work = async {
        let one = named.as_ref().filter(|_| resource.is_some());
        let copy = match one {
            Some(id) => caller.copy_for(id, &from).await?,
            None => caller.copy_of(named.as_ref(), &from).await?,
        };
        copy.warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
        let Some(id) = one else { return printer.tree(&preview::tree(&caller, &copy.proposal).await.0) };
        let (planned, skipped) = preview::one(&caller, &copy.proposal, id).await?;
        tell_skipped(&skipped);
        printer.one(id, &planned)
    };
    let interrupted = async {
        stop.cancelled().await;
        runner.stop().await;
    };
    tokio::select! {
        result = work => result,
        () = interrupted => Err("interrupted".into()),
    }
}

struct Printer {
    output: Output,
    color: Colour,
    view: ViewFlags,
}

impl Printer {
    fn one(&self, id: &ObjectId, planned: &Planned) -> Result {
        let plan_view = self.view.shape(planned.view(format!("Preview of {id}")));
        let mut document = plan_view.json();
        document["needsApproval"] = planned.needs_approval().into();
        match self.output {
            Output::Text => show(&plan_view, self.color),
            Output::Markdown => say(plan_view.markdown().trim_end()),
            Output::Json => structured(Format::Json, &document)?,
            Output::Yaml => structured(Format::Yaml, &document)?,
        }
        Ok(if planned.changes.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(PLAN_WAITS) })
    }

    fn tree(&self, report: &Report) -> Result {
        match self.output {
            Output::Text => self.tree_as_text(report),
            Output::Markdown => {
                say(format!("**Preview: {}**\n{}", report.summary(), report.markdown(false)).trim_end())
            }
            Output::Json => structured(Format::Json, &report.json())?,
            Output::Yaml => structured(Format::Yaml, &report.json())?,
        }
        Ok(match report.0.is_empty() {
            _ if report.has_failed() => ExitCode::FAILURE,
            true => ExitCode::SUCCESS,
            false => ExitCode::from(PLAN_WAITS),
        })
    }

    fn tree_as_text(&self, report: &Report) {
        say(format!("Preview: {}", report.summary()));
        for one in &report.0 {
            let heading = printable(&format!("{}{}", one.resource, one.remark()));
            say("");
            match &one.outcome {
                Ok(planned) => show(&self.view.shape(planned.view(heading)), self.color),
                Err(why) => {
                    say(format!("{heading}: {}", one.summary()));
                    why.message.lines().for_each(|line| say(format!("    {}", printable(line))));
                }
            }
        }
    }
}
