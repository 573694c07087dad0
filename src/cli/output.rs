//! Standard output.

use std::env;
use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Result;
use crate::engine::Resource;
use crate::insight::{Standing, word_for};
use crate::plan::{Change, Detail, PlanView, Selection, printable, short_revision};
use crate::process::blocking;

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

/// How much of a plan to show.
#[derive(Args)]
pub struct ViewFlags {
    /// Fold nothing
    #[arg(long)]
    full: bool,
    /// Show a line for each object, and no fields
    #[arg(long, conflicts_with = "full")]
    stat: bool,
    /// Show only the objects of this kind, such as Deployment; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,
    /// Show only the objects whose name has this in it; may be repeated
    #[arg(long = "name", value_name = "TEXT")]
    names: Vec<String>,
}

impl ViewFlags {
    pub fn shape<'a>(&self, view: PlanView<'a>) -> PlanView<'a> {
        let detail = match (self.full, self.stat) {
            (true, _) => Detail::Full,
            (_, true) => Detail::Stat,
            _ => Detail::Folded,
        };
        PlanView { detail, selection: Selection { kinds: self.kinds.clone(), names: self.names.clone() }, ..view }
    }
}

/// Whether the answer is yes. `None` if there is no one to answer.
pub async fn ask(question: &str) -> Result<Option<bool>> {
    eprint!("\n{question} [y/N] ");
    let answer = blocking(|| io::stdin().lines().next().transpose()).await?;
    if answer.is_none() {
        eprintln!();
    }
    Ok(answer.map(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
}

/// For a command that has `--yes`. Fails unless the answer is yes.
pub async fn go_on(question: &str) -> Result<()> {
    match ask(question).await? {
        Some(true) => Ok(()),
        Some(false) => Err("nothing was changed".into()),
        None => Err("there was no answer, so nothing was changed; a script passes --yes".into()),
    }
}

fn suits_colour() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn paint(text: &str, standing: Standing) -> String {
    let hue = match standing {
        _ if !suits_colour() => return text.to_owned(),
        Standing::Approval => "1;35",
        Standing::Failed => "1;31",
        Standing::Drifted | Standing::Held => "33",
        Standing::Working => "36",
        Standing::Suspended => "2",
        Standing::Ready => "32",
    };
    format!("\x1b[{hue}m{text}\x1b[0m")
}

pub fn show(plan_view: &PlanView, colour: Colour) {
    let coloured = colour == Colour::Always || colour == Colour::Auto && suits_colour();
    let paint = |line: &str| {
        let Some((column, sign)) = Change::sign_of(line).filter(|_| coloured) else { return line.to_owned() };
        let hue = match sign {
            '+' => 32,
            '~' => 33,
            _ => 31,
        };
        format!("\x1b[{}{hue}m{line}\x1b[0m", if column == 0 { "1;" } else { "" })
    };
    say(plan_view.text().lines().map(paint).collect::<Vec<_>>().join("\n"));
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

/// Columns only ever widen, so that rows which come later line up with those before.
#[derive(Default)]
pub struct Columns(Vec<usize>);

impl Columns {
    pub fn fit(&mut self, row: &[String]) {
        self.0.resize(self.0.len().max(row.len()), 0);
        self.0.iter_mut().zip(row).for_each(|(width, cell)| *width = (*width).max(printable(cell).chars().count()));
    }

    /// `painted` is a column, and how it stands.
    pub fn line(&self, row: &[String], painted: Option<(usize, Standing)>) -> String {
        let cell = |(column, (cell, width)): (usize, (&String, &usize))| {
            let text = printable(cell);
            let padding = " ".repeat(width.saturating_sub(text.chars().count()));
            painted.filter(|(which, _)| *which == column).map_or(text.clone(), |(_, standing)| paint(&text, standing))
                + &padding
        };
        Vec::from_iter(row.iter().zip(&self.0).enumerate().map(cell)).join("  ").trim_end().to_owned()
    }
}

pub fn table(rows: &[Vec<String>]) -> String {
    let mut columns = Columns::default();
    rows.iter().for_each(|row| columns.fit(row));
    Vec::from_iter(rows.iter().map(|row| columns.line(row, None))).join("\n")
}

const REASON_COLUMN: usize = 3;

pub fn resource_header() -> Vec<String> {
    ["NAMESPACE", "NAME", "LIFECYCLE", "REASON", "REVISION", "PLAN", "AGE"].map(str::to_owned).into()
}

/// With the age last.
pub fn resource_row(resource: &Resource) -> Vec<String> {
    let (id, status) = (&resource.id, &resource.status);
    vec![
        id.namespace.clone(),
        format!("{}/{}", id.kind.to_lowercase(), id.name),
        format!("{:?}", status.lifecycle),
        word_for(resource),
        status.revision().map(short_revision).unwrap_or_default().to_owned(),
        status.pending_plan().unwrap_or_default().to_owned(),
        resource.created_at.map(age).unwrap_or_default(),
    ]
}

pub fn resource_line(columns: &Columns, row: &[String], resource: &Resource) -> String {
    columns.line(row, Some((REASON_COLUMN, Standing::of(resource))))
}

pub fn resource_table<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> String {
    let mut rows: Vec<_> = resources.into_iter().map(|resource| (resource_row(resource), resource)).collect();
    rows.sort_by_key(|(_, resource)| (&resource.id.namespace, &resource.id));
    let (mut columns, header) = (Columns::default(), resource_header());
    rows.iter().map(|(row, _)| row).chain([&header]).for_each(|row| columns.fit(row));
    let lines = rows.iter().map(|(row, resource)| resource_line(&columns, row, resource));
    Vec::from_iter([columns.line(&header, None)].into_iter().chain(lines)).join("\n")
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
