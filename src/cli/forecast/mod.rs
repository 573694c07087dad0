//! `forecast`.

mod series;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::Result;
use super::output::{Format, say, structured};
use crate::api::workload::Prediction;
use crate::cron;
use crate::text;
use crate::workload::forecast::{Backtest, backtest};

const LARGEST_FILE: u64 = 256 << 20;
const COLUMNS: usize = 96;
const ROWS: usize = 14;

#[derive(Args)]
pub struct Flags {
    /// Readings of timestamp,value. They are summed by the hour
    file: PathBuf,
    /// The zone of days and weeks, and of times without an offset
    #[arg(long, default_value = "UTC", value_name = "ZONE", value_parser = cron::zone)]
    time_zone: TimeZone,
    /// Print data in place of text
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub fn forecast(Flags { file, time_zone, output }: &Flags) -> Result {
    let run = || -> Result<Backtest> {
        if fs::metadata(file)?.len() > LARGEST_FILE {
            return Err("it is above the limit of 256 MiB".into());
        }
        let bytes = fs::read(file)?;
        let csv = text::decode(&bytes)
            .map_err(|error| format!("line {}: the file {error}; save it as UTF-8", error.line()))?;
        Ok(backtest(&series::read(&csv, time_zone)?, time_zone)?)
    };
    let result = run().map_err(|error| format!("{}: {error}", file.display()))?;
    let [next_hour, next_day] = [0, 1].map(|horizon| result.wape(horizon).map(|wape| (wape * 100.0).round() / 100.0));
    let standing = result.forecast.standing(Prediction::default().confidence);
    if let Some(format) = output {
        let scores = json!({"wape_1h": next_hour, "wape_24h": next_day, "hours": result.all_hours, "scored_hours": result.hours.len(), "prediction": standing});
        structured(*format, &scores)?;
        return Ok(ExitCode::SUCCESS);
    }
    say(chart(&result));
    let [next_hour, next_day] =
        [next_hour, next_day].map(|wape| wape.map_or("none, as there is no demand".into(), |wape| format!("{wape}%")));
    say(format!(
        "\n{} of {} hours were scored. Error (WAPE) 1 h ahead: {next_hour}; 24 h ahead: {next_day}.",
        result.hours.len(),
        result.all_hours
    ));
    say(format!(
        "Confidence at the end: {}% in the daily pattern, {}% in the weekly one.",
        standing.daily_confidence, standing.weekly_confidence
    ));
    Ok(ExitCode::SUCCESS)
}

/// The last four days, an hour to a column.
fn chart(result: &Backtest) -> String {
    let shown = &result.hours[result.hours.len().saturating_sub(COLUMNS)..];
    let top =
        shown.iter().flat_map(|(_, actual, said)| [*actual, said[0].unwrap_or(0.0)]).fold(f64::MIN_POSITIVE, f64::max);
    let row_of = |value: f64| (value / top * (ROWS - 1) as f64).round() as usize;
    let line = |row: usize| {
        let cell = |(_, actual, said): &(_, f64, [Option<f64>; 2])| match (
            row <= row_of(*actual),
            said[0].map(row_of) == Some(row),
        ) {
            (_, true) => '•',
            (true, false) => '░',
            (false, false) => ' ',
        };
        let label = if row == 0 || row == ROWS - 1 {
            format!("{:.1}", top * row as f64 / (ROWS - 1) as f64)
        } else {
            String::new()
        };
        format!("{label:>10} │{}", shown.iter().map(cell).collect::<String>()).trim_end().to_owned()
    };
    let time = |hour: Option<&(i64, _, _)>| {
        Timestamp::from_second(hour.map_or(0, |(hour, ..)| hour * 3600))
            .unwrap_or_default()
            .strftime("%a %F %R")
            .to_string()
    };
    let axis = format!(
        "{:>10} └{}\n{:12}{} to {}   ░ actual   • forecast 1 h before",
        "",
        "─".repeat(shown.len()),
        "",
        time(shown.first()),
        time(shown.last())
    );
    (0..ROWS).rev().map(line).chain([axis]).collect::<Vec<_>>().join("\n")
}
