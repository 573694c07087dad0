//! `get --watch`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::process::ExitCode;

use kube::core::DynamicObject;
use kube::runtime::watcher::{Config, Event};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Result;
use super::locate::Finder;
use super::output::{Columns, Format, resource_header, resource_line, resource_row};
use crate::api::ObjectId;
use crate::api::crd::KindInfo;
use crate::api::names::API_VERSION;
use crate::cluster::{Route, follow};
use crate::engine::Resource;

/// Room for `DependencyNotReady`, a revision and a plan's id, which the first rows may not have.
const USUAL_WIDTHS: [usize; 6] = [0, 0, 9, 18, 18, 17];

enum Sighting {
    Present(Value),
    Gone(ObjectId),
    Lost,
}

struct Printer {
    format: Option<Format>,
    columns: Columns,
    shown: HashMap<ObjectId, Resource>,
}

impl Printer {
    /// Without an `object`, the resource is gone.
    fn print(&mut self, object: Option<&Value>, resource: &Resource) -> Result<()> {
        let (mut row, is_gone) = (resource_row(resource), object.is_none());
        let before = self.shown.insert(resource.id.clone(), resource.clone());
        if is_gone {
            self.shown.remove(&resource.id);
            row.splice(2..6, ["Deleted", "", "", ""].map(str::to_owned));
        }
        let gone = json!({"apiVersion": API_VERSION, "kind": resource.id.kind, "metadata": {"name": resource.id.name, "namespace": resource.id.namespace}, "deleted": true});
        let text = match self.format {
            Some(_) if !is_gone && before.as_ref().is_some_and(|before| before.version == resource.version) => {
                return Ok(());
            }
            Some(Format::Json) => format!("{}\n", object.unwrap_or(&gone)),
            Some(Format::Yaml) => format!("---\n{}", serde_saphyr::to_string(object.unwrap_or(&gone))?),
            None if before.is_some_and(|before| resource_row(&before) == row) => return Ok(()),
            None => {
                self.columns.fit(&row);
                resource_line(&self.columns, &row, resource) + "\n"
            }
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

/// `first` are the resources as they were just listed. With `only`, the others are left out.
pub async fn watch(
    finder: &Finder,
    kinds: &[&'static KindInfo],
    first: Vec<Value>,
    only: Option<ObjectId>,
    format: Option<Format>,
) -> Result {
    let mut printer = Printer { format, columns: Columns::default(), shown: HashMap::new() };
    let (resources, header) = (Vec::from_iter(first.iter().map(Resource::read)), resource_header());
    let usual = USUAL_WIDTHS.map(|width| " ".repeat(width)).into();
    resources.iter().map(resource_row).chain([header.clone(), usual]).for_each(|row| printer.columns.fit(&row));
    if format.is_none() {
        super::output::say(printer.columns.line(&header, None));
    }
    let (sender, mut sightings) = mpsc::unbounded_channel();
    first.into_iter().for_each(|object| drop(sender.send(Sighting::Present(object))));
    let namespaces = only.as_ref().map_or(finder.namespaces.clone(), |only| vec![only.namespace.clone()]);
    for (kind, namespace) in
        kinds.iter().flat_map(|kind| namespaces.iter().map(move |namespace| (*kind, namespace.clone())))
    {
        let (client, sender) = (finder.client.clone(), sender.clone());
        // A tenant need not be able to watch the daemon's namespace.
        if !client.may("watch", kind, &namespace).await? {
            continue;
        }
        tokio::spawn(async move {
            let (mut known, mut unlisted) = (HashSet::new(), HashSet::new());
            let id = |object: &DynamicObject| {
                ObjectId::resource(
                    kind.kind,
                    object.metadata.namespace.as_deref().unwrap_or_default(),
                    object.metadata.name.as_deref().unwrap_or_default(),
                )
            };
            follow::<DynamicObject>(
                &client,
                &Route::moorline(kind),
                &namespace,
                Config::default(),
                |event| match event {
                    None => drop(sender.send(Sighting::Lost)),
                    Some(Event::Init) => unlisted.extend(known.drain()),
                    Some(Event::InitDone) => unlisted.drain().for_each(|id| drop(sender.send(Sighting::Gone(id)))),
                    Some(Event::Delete(object)) => drop(sender.send(Sighting::Gone(id(&object)))),
                    Some(Event::Apply(mut object) | Event::InitApply(mut object)) => {
                        unlisted.remove(&id(&object));
                        known.insert(id(&object));
                        object.metadata.managed_fields = None;
                        let mut value = json!(object);
                        (value["apiVersion"], value["kind"]) = (API_VERSION.into(), kind.kind.into());
                        let _ = sender.send(Sighting::Present(value));
                    }
                },
            )
            .await;
        });
    }
    drop(sender);
    let mut is_lost = false;
    while let Some(sighting) = sightings.recv().await {
        let was_lost = std::mem::replace(&mut is_lost, matches!(sighting, Sighting::Lost));
        let printed = match sighting {
            Sighting::Present(object) if only.as_ref().is_none_or(|only| *only == ObjectId::of(&object)) => {
                printer.print(Some(&object), &Resource::read(&object))
            }
            Sighting::Gone(id) => printer.shown.get(&id).cloned().map_or(Ok(()), |last| printer.print(None, &last)),
            Sighting::Lost if !was_lost => {
                eprintln!("The watch broke; trying again.");
                Ok(())
            }
            _ => Ok(()),
        };
        // The reader has gone away, as `head` does.
        if printed.is_err() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    Err(format!("nothing can be watched in {}; that needs the verb watch", finder.describe_scope()).into())
}
