//! `logs`.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use jiff::Timestamp;

use super::Result;
use super::locate::{Named, path_of};
use super::output::{say, structured};
use super::records::Records;
use crate::api::Reason;
use crate::api::crd::TERRAFORM;
use crate::cluster::Client;
use crate::engine::Resource;
use crate::kinds::{LOG_HEARTBEAT, Log};
use crate::plan::printable;
use crate::terraform::LiveLog;

const POLL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    named: Named,
    /// Go on until the run that is under way has ended
    #[arg(short, long, conflicts_with = "output")]
    follow: bool,
}

fn say_line(line: &str) {
    say(printable(&line.replace('\t', "    ")));
}

/// One that says so, and has gone silent, is what a daemon left when it died.
fn is_running(log: &Log) -> bool {
    log.is_running && log.ended + LOG_HEARTBEAT * 3 > Timestamp::now()
}

pub async fn logs(Flags { named, follow }: &Flags) -> Result {
    let (finder, resource) = named.locate().await?;
    if resource.id.kind != TERRAFORM.kind {
        return Err(format!("only a Terraform has logs; see `moorline why {}`", resource.id.cli_args()).into());
    }
    let (records, mut shown) = (Records::new(&finder), HashSet::new());
    let log = if *follow {
        until_ended(&finder.client, &records, &resource, &mut shown).await?
    } else {
        records.log(&resource).await?
    };
    let log = log.ok_or_else(|| format!("tofu has not run for {}: {}", resource.id, resource.status.message()))?;
    if let Some(format) = named.scope.output {
        structured(format, &serde_json::json!(log))?;
        return Ok(ExitCode::SUCCESS);
    }
    log.text.lines().filter(|line| !shown.contains(LiveLog::without_id(line))).for_each(say_line);
    match (log.is_running, is_running(&log)) {
        (false, _) => say(format!("The run ended at {:.0}.", log.ended)),
        (true, true) => say("The run goes on; -f follows it."),
        (true, false) => say(format!("Nothing has been heard of the run since {:.0}.", log.ended)),
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the progress, and returns the log as it is in the end.
async fn until_ended(
    client: &Client,
    records: &Records<'_>,
    resource: &Resource,
    shown: &mut HashSet<String>,
) -> Result<Option<Log>> {
    let mut last = None;
    loop {
        // First, since the status moves on only after the log is stored.
        let Some(now) = client.get(&path_of(&resource.id)?).await?.map(|object| Resource::read(&object)) else {
            return Ok(last);
        };
        let is_at_work = now.status.reason() == Reason::Progressing || now.is_approval_pending();
        last = records.log(resource).await?;
        match last.as_ref().filter(|log| is_running(log)) {
            Some(log) => log.text.lines().filter(|line| shown.insert((*line).to_owned())).for_each(say_line),
            None if is_at_work && !now.is_suspended(Timestamp::now()) => {}
            None => return Ok(last),
        }
        tokio::time::sleep(POLL).await;
    }
}
