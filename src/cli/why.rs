//! `why` and `history`.

use std::process::ExitCode;

use jiff::Timestamp;
use serde_json::json;

use super::Result;
use super::locate::Named;
use super::output::{age, say, structured, table};
use crate::api::HistoryEntry;
use crate::gate::Closed;
use crate::insight::{Explanation, explain, sentence};
use crate::plan::{short_revision, truncate};

pub async fn why(named: &Named) -> Result {
    let (client, resource) = named.find().await?;
    let (Explanation { causes, also, remarks, next, advice }, status) =
        (explain(&client, &resource).await, &resource.status);
    let [because, also] =
        [causes, also].map(|all| Vec::from_iter(all.iter().map(|one| format!("{} is {}", one.id, sentence(one)))));
    if let Some(format) = named.scope.output {
        let opening = resource.closed_window(Timestamp::now()).filter(|closed| matches!(closed, Closed::Until(_)));
        let explanation = json!({
            "resource": resource.id.to_string(),
            "lifecycle": status.lifecycle,
            "reason": status.reason_text(),
            "message": status.message(),
            "causes": because,
            "also": also,
            "next": next,
            "windowOpensAt": opening.map(Closed::look_again_at),
            "decisions": Vec::from_iter(status.decisions_on(status.decidable_plan().unwrap_or_default())),
            "advice": advice,
        });
        structured(format, &explanation)?;
        return Ok(ExitCode::SUCCESS);
    }
    let since = status.last_transition().map(|entry| format!(", since {} ago", age(entry.last_transition_at)));
    say(format!("{} is {:?}{}", resource.id, status.lifecycle, since.unwrap_or_default()));
    let mut rows = vec![vec!["Why:".to_owned(), sentence(&resource)]];
    rows.extend(because.into_iter().map(|cause| vec!["Cause:".to_owned(), cause]));
    rows.extend(also.into_iter().map(|other| vec!["Also:".to_owned(), other]));
    rows.extend(remarks.into_iter().map(|(heading, text)| vec![format!("{heading}:"), text]));
    rows.extend([vec!["Next:".to_owned(), next], vec!["To do:".to_owned(), advice]]);
    say(table(&rows));
    Ok(ExitCode::SUCCESS)
}

pub async fn history(named: &Named) -> Result {
    let (_, resource) = named.find().await?;
    let history = &resource.status.history;
    let row = |entry: &HistoryEntry| {
        let repeats = entry.occurrences.filter(|count| *count > 1).map(|count| format!(" (x{count})"));
        vec![
            format!("{:.0}", entry.last_transition_at),
            format!("{:?}", entry.lifecycle),
            format!("{}{}", entry.reason, repeats.unwrap_or_default()),
            entry.revision.as_deref().map(short_revision).unwrap_or_default().to_owned(),
            entry
                .commit
                .as_ref()
                .map(|commit| format!("{} ({})", commit.short_id(), commit.author))
                .unwrap_or_default(),
            truncate(&entry.message, 200),
        ]
    };
    let header = ["TIME", "LIFECYCLE", "REASON", "REVISION", "COMMIT", "MESSAGE"].map(str::to_owned).into();
    match named.scope.output {
        Some(format) => structured(format, &json!(history))?,
        None if history.is_empty() => eprintln!("{} has no history yet; is the daemon running?", resource.id),
        None => say(table(&Vec::from_iter([header].into_iter().chain(history.iter().map(row))))),
    }
    Ok(ExitCode::SUCCESS)
}
