//! `savings`.

use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use jiff::civil::Date;
use regex::Regex;
use serde_json::json;

use super::Result;
use super::locate::Place;
use super::output::{Format, say, structured, table};
use crate::api::crd::{MANAGED_WORKLOAD, WORKLOAD_POLICY};
use crate::engine::Resource;
use crate::insight::savings::{self, Grouping, Row};
use crate::plan::{list, printable};
use crate::workload::cost::month_of;

const EACH: &str = "each";
const AMOUNTS: [&str; 4] = ["SAVED", "TO COME", "PER MONTH", "IF ENABLED"];

#[derive(Args)]
pub struct Flags {
    /// What each row stands for [default: workload, or with a bare --month the total]
    #[arg(long, value_name = "WHAT")]
    by: Option<By>,
    /// Month by month, or for one month such as 2027-01 [default: this one]
    #[arg(long, value_name = "MONTH", num_args = 0..=1, default_missing_value = EACH, value_parser = month)]
    month: Option<String>,
    /// Print data in place of text
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    place: Place,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Workload,
    Namespace,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Json,
    Yaml,
    Csv,
}

fn month(text: &str) -> std::result::Result<String, &'static str> {
    let is_sound = text == EACH || text.len() == "2027-01".len() && format!("{text}-01").parse::<Date>().is_ok();
    if is_sound { Ok(text.to_owned()) } else { Err("write a month such as 2027-01") }
}

pub async fn savings(Flags { by, month, output, place }: Flags) -> Result {
    let (finder, now) = (place.connect().await?, Timestamp::now());
    let (workloads, policies) = tokio::try_join!(finder.all(&MANAGED_WORKLOAD), finder.all(&WORKLOAD_POLICY))?;
    let lines = savings::lines(&Vec::from_iter(workloads.iter().chain(&policies).map(Resource::read)), now);
    let month = Some(month.unwrap_or_else(|| month_of(now))).filter(|month| month != EACH);
    let grouping = match by {
        Some(By::Namespace) => Grouping::Namespace,
        None if month.is_none() => Grouping::All,
        Some(By::Workload) | None => Grouping::Workload,
    };
    let rows = savings::rows(&lines, grouping, month.as_deref(), now);
    let totals = savings::rows(&lines, Grouping::All, month.as_deref(), now);
    match output {
        Some(Output::Json) => structured(Format::Json, &json!({"rows": rows, "totals": totals}))?,
        Some(Output::Yaml) => structured(Format::Yaml, &json!({"rows": rows, "totals": totals}))?,
        Some(Output::Csv) => say(as_csv(&rows)?.trim_end()),
        None if rows.is_empty() => eprintln!("There are no figures for that month in {}.", finder.describe_scope()),
        None => as_text(&rows, &totals, grouping),
    }
    Ok(ExitCode::SUCCESS)
}

fn amounts(row: &Row) -> [String; 4] {
    [row.saved, row.to_come, row.per_month, row.per_month_if_enabled].map(|amount| format!("{amount:.2}"))
}

fn as_text(rows: &[Row], totals: &[Row], grouping: Grouping) {
    let width = match grouping {
        Grouping::All => 1,
        Grouping::Namespace => 2,
        Grouping::Workload => 3,
    };
    let line = |names: [&str; 3], amounts: [String; 4]| {
        names.map(str::to_owned).into_iter().take(width).chain(amounts).collect()
    };
    let mut all = vec![line(["MONTH", "NAMESPACE", "WORKLOAD"], AMOUNTS.map(str::to_owned))];
    for row in rows {
        let is_unknown =
            grouping == Grouping::Workload && !row.without_requests.is_empty() && amounts(row) == ["0.00"; 4];
        let amounts = if is_unknown { ["?"; 4].map(str::to_owned) } else { amounts(row) };
        all.push(line([&row.month, &row.namespace, &row.workload], amounts));
    }
    if rows.len() > totals.len() {
        all.extend(totals.iter().map(|row| line([&row.month, "(total)", ""], amounts(row))));
    }
    say(table(&all));
    if let Some(Row { without_requests, .. }) = totals.last().filter(|row| !row.without_requests.is_empty()) {
        say(printable(&format!(
            "Not counted in full, for lack of a CPU or memory request: {}",
            list(without_requests, ", ")
        )));
    }
}

/// A spreadsheet would take these for a formula, a number, a date or a truth value.
fn as_text_cell(name: &str) -> String {
    static CONVERTED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i)^([^a-z(]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*-?\d[\d-]*$)")
            .ok()
    });
    let is_converted = CONVERTED.as_ref().is_none_or(|pattern| pattern.is_match(name));
    if is_converted { format!("'{name}") } else { name.to_owned() }
}

fn as_csv(rows: &[Row]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([
        "month",
        "namespace",
        "workload",
        "saved",
        "toCome",
        "perMonth",
        "perMonthIfEnabled",
        "withoutRequests",
    ])?;
    for row in rows {
        let month = month(&row.month).unwrap_or_else(|_| as_text_cell(&row.month));
        let names = [month, as_text_cell(&row.namespace), as_text_cell(&row.workload)];
        writer.write_record(
            names.into_iter().chain(amounts(row)).chain([as_text_cell(&row.without_requests.join(" "))]),
        )?;
    }
    Ok(String::from_utf8(writer.into_inner().map_err(|error| error.to_string())?)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_text_in_a_spreadsheet() {
        for name in ["=1+1", "+x", "-x", "@x", "\tx", "007", "1e5", "2027-01", "true", "mar-1", "dec2026"] {
            assert_eq!(super::as_text_cell(name), format!("'{name}"));
        }
        for name in ["", "shop", "marketing", "Deployment/007", "(no longer covered)"] {
            assert_eq!(super::as_text_cell(name), name);
        }
    }
}
