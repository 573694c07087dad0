//! Standard output.

use std::io::{self, IsTerminal, Write};

use clap::ValueEnum;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Result;
use crate::{
    api::names::reason,
    engine::Resource,
    plan::{Change, Sheet, printable, short_revision},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Colour {
    Auto,
    Always,
    Never,
}

pub fn show(sheet: &Sheet, colour: Colour) {
    let suits = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
    let coloured = colour == Colour::Always || colour == Colour::Auto && suits;
    let paint = |line: &str| {
        let Some((column, sign)) = Change::sign_of(line).filter(|_| coloured) else { return line.to_owned() };
        let hue = match sign {
            '+' => 32,
            '~' => 33,
            _ => 31,
        };
        format!("\x1b[{}{hue}m{line}\x1b[0m", if column == 0 { "1;" } else { "" })
    };
    say(sheet.text().lines().map(paint).collect::<Vec<_>>().join("\n"));
}

/// A reader that has gone away, as `head` does, is no error.
pub fn say(text: impl std::fmt::Display) {
    let _ = writeln!(io::stdout().lock(), "{text}");
}

pub fn structured(format: Format, value: &Value) -> Result<()> {
    match format {
        Format::Json => say(format!("{value:#}")),
        Format::Yaml => say(serde_saphyr::to_string(value)?.strip_suffix('\n').unwrap_or_default()),
    }
    Ok(())
}

pub fn as_list(items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn resource_table<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> String {
    let mut resources: Vec<_> = resources.into_iter().collect();
    resources.sort_by_key(|resource| (&resource.id.namespace, &resource.id));
    let header = ["NAMESPACE", "NAME", "LIFECYCLE", "REASON", "REVISION", "PLAN", "AGE"].map(str::to_owned).into();
    let row = |resource: &Resource| {
        let (id, status) = (&resource.id, &resource.status);
        vec![
            id.namespace.clone(),
            format!("{}/{}", id.kind.to_lowercase(), id.name),
            format!("{:?}", status.lifecycle),
            match status.workload.phase {
                _ if resource.is_suspended(Timestamp::now()) => reason::SUSPENDED.to_owned(),
                Some(phase) if [reason::SUCCEEDED, reason::PROGRESSING].contains(&status.reason()) => {
                    format!("{phase:?}")
                }
                _ => status.reason().to_owned(),
            },
            status.revision().map(short_revision).unwrap_or_default().to_owned(),
            status.pending_plan().unwrap_or_default().to_owned(),
            resource.created_at.map(age).unwrap_or_default(),
        ]
    };
    table(&[header].into_iter().chain(resources.into_iter().map(row)).collect::<Vec<_>>())
}

/// In its largest unit.
pub fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
