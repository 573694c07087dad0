//! `audit`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::Result;
use super::locate::{Finder, Scope, explain, parse_kind};
use super::output::{Colour, say, show, structured, table};
use crate::api::AuditPosition;
use crate::api::crd::KINDS;
use crate::api::names::HOME_NAMESPACE;
use crate::audit::{self, Filter, Record, parse_time};
use crate::cluster::Route;
use crate::engine::Resource;
use crate::insight::read_resource;
use crate::plan::{Commits, Detail, PlanView, plural, printable, truncate};

#[derive(Args)]
pub struct Flags {
    /// Such as ks/shop. It need not exist any more
    #[arg(value_name = "KIND/NAME")]
    resource: Option<String>,
    /// Only the applies that change this object: NAME, KIND/NAME or KIND/NAMESPACE/NAME
    #[arg(long, value_name = "OBJECT")]
    object: Option<String>,
    /// Only what someone with this in their name has decided, steered or committed
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Such as 36h, 7d or 2027-01-31
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Show one entry in full, with its commits and changes
    #[arg(long, value_name = "LOG/NUMBER")]
    entry: Option<AuditPosition>,
    /// How many of the newest entries to show [default: 100, or with --since all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Check that no entry of any log is missing or edited. Exits 1 if one is
    #[arg(long, conflicts_with_all = ["resource", "object", "by", "since", "entry", "limit"])]
    verify: bool,
    #[command(flatten)]
    scope: Scope,
}

fn unreadable(error: audit::Error) -> super::Error {
    match error {
        audit::Error::Api(_, error) if error.code() == Some(403) => format!(
            "the audit log is kept in Secrets in {HOME_NAMESPACE}, which you may not read. The daemon shows your part of it \
             on its pages, and to your token at /api/v1/audit"
        )
        .into(),
        audit::Error::Api(_, error) => explain(error),
        other => other.into(),
    }
}

impl Flags {
    fn filter(&self, finder: &Finder) -> Result<Filter> {
        let (kind, name) = match self.resource.as_deref().map(|named| named.split_once('/').unwrap_or((named, ""))) {
            Some((kind, name)) => (parse_kind(kind)?.kind, name),
            None => ("", ""),
        };
        let namespaces = finder.namespaces.iter().filter(|namespace| !namespace.is_empty() && self.entry.is_none());
        Ok(Filter {
            namespaces: namespaces.cloned().collect(),
            kind: kind.to_owned(),
            name: name.to_owned(),
            object: self.object.clone().unwrap_or_default(),
            by: self.by.clone().unwrap_or_default(),
            since: self.since,
            before: None,
            position: self.entry.clone(),
        })
    }
}

pub async fn audit(flags: &Flags) -> Result {
    let finder = flags.scope.place.connect().await?;
    if flags.verify {
        return verify(&finder, flags).await;
    }
    let limit = flags.limit.unwrap_or(if flags.since.is_some() { usize::MAX } else { 100 });
    let mut records =
        audit::read(&finder.client, &flags.filter(&finder)?, limit, async |_| true).await.map_err(unreadable)?;
    let unsettled =
        records.iter().filter(|record| [audit::Event::Apply, audit::Event::Failed].contains(&record.word()));
    for id in BTreeSet::from_iter(unsettled.filter_map(|record| record.entry.resource.clone())) {
        let resource = read_resource(&finder.client, &id).await;
        records.iter_mut().for_each(|record| record.confirm(resource.as_ref().map(|resource| &resource.status)));
    }
    match (flags.scope.output, &flags.entry, records.first()) {
        (_, Some(position), None) => {
            return Err(format!("there is no entry {position}; an outcome is shown with its apply").into());
        }
        (Some(format), ..) => structured(format, &json!(records))?,
        (None, Some(_), Some(record)) => show_whole(record)?,
        (None, None, None) if finder.namespaces.iter().any(String::is_empty) => eprintln!("There is no such entry."),
        (None, None, None) => {
            eprintln!("No such entry is in {}; -A looks in every namespace.", finder.describe_scope())
        }
        (None, None, Some(_)) => {
            let header = ["TIME", "ENTRY", "RESOURCE", "EVENT", "BY", "WHAT"].map(str::to_owned).into();
            say(table(&Vec::from_iter([header].into_iter().chain(records.iter().map(row)))));
        }
    }
    if records.len() == limit && flags.limit.is_none() {
        eprintln!("These are the newest {limit}; --since or --limit shows more.");
    }
    Ok(ExitCode::SUCCESS)
}

fn row(record: &Record) -> Vec<String> {
    let entry = &record.entry;
    let resource = entry.resource.as_ref().map(ToString::to_string).unwrap_or_default();
    let (time, position) = (format!("{:.0}", entry.time), entry.position().to_string());
    vec![time, position, resource, record.word().to_string(), record.who(), truncate(&entry.message, 160)]
}

fn show_whole(record: &Record) -> Result<()> {
    let entry = &record.entry;
    let outcome = record.outcome.as_ref().map(|outcome| format!("{} {}", outcome.event, outcome.message));
    let facts = [
        ("Time", Some(entry.time.to_string())),
        ("Resource", entry.resource.as_ref().map(ToString::to_string)),
        ("Event", Some(format!("{}: {}", entry.event, entry.message))),
        ("By", entry.by.as_ref().map(|_| record.who())),
        ("Revision", entry.revision.clone()),
        ("Cluster", entry.cluster.clone()),
        ("Gate", entry.gate.clone()),
        ("Outcome", outcome),
        (
            "Abridged",
            entry.abridged.map(|count| format!("the values of {} were too large to keep", plural(count, "change"))),
        ),
    ];
    say(table(&Vec::from_iter(facts.into_iter().filter_map(|(name, text)| Some(vec![format!("{name}:"), text?])))));
    let (changes, commits) = (entry.changes()?, Commits { listed: entry.commits.clone(), is_partial: false });
    if !changes.is_empty() {
        let view = PlanView::of(format!("\n{}", printable(entry.plan.as_deref().unwrap_or_default())), &changes);
        show(&PlanView { commits: Some(&commits), detail: Detail::Full, ..view }, Colour::Auto);
    }
    Ok(())
}

async fn verify(finder: &Finder, flags: &Flags) -> Result {
    let mut anchors = Vec::new();
    for kind in KINDS {
        let resources = match finder.client.list(&Route::moorline(kind).collection("")).await {
            Err(error) if error.code() == Some(404) => Vec::new(),
            listed => listed.map_err(explain)?,
        };
        anchors.extend(resources.iter().filter_map(|object| Resource::read(object).status.audit?.latest));
    }
    let report = audit::verify(&finder.client, anchors).await.map_err(unreadable)?;
    match flags.scope.output {
        Some(format) => structured(format, &json!(report))?,
        None if report.logs.is_empty() => say("There is no audit log."),
        None => {
            for log in &report.logs {
                say(printable(&format!(
                    "Log {} has entries {} to {}. The last one's SHA-256 is {}.",
                    log.log, log.first, log.last, log.hash
                )));
            }
        }
    }
    if report.faults.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(report.faults.join("\n").into()) }
}
