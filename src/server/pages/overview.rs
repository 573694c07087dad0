//! Every resource, with what wants attention first.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{self, Reply, Tab, label, path_of, text};
use super::visibility::Visibility;
use crate::api::ObjectId;
use crate::api::crd::kind_info;
use crate::engine::Resource;
use crate::insight::{Standing, advice, message_of};
use crate::plan::{list, plural, truncate};
use crate::server::Server;
use crate::server::caller::Caller;
use crate::server::problem::Problem;

const FIRST_ROWS: usize = 200;
const SHORTEST_OBJECT_SEARCH: usize = 2;
/// Room for what the API server says of one object.
const LONGEST_MESSAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    kind: String,
    namespace: String,
    state: String,
    all: Option<String>,
}

impl Filter {
    fn has_place_of(&self, id: &ObjectId) -> bool {
        [(&self.kind, &id.kind), (&self.namespace, &id.namespace)]
            .iter()
            .all(|(wanted, own)| wanted.is_empty() || wanted == own)
    }

    fn is_in(&self, haystack: &str) -> bool {
        let haystack = haystack.to_lowercase();
        self.q.to_lowercase().split_whitespace().all(|word| haystack.contains(word))
    }

    fn finds(&self, resource: &Resource) -> bool {
        let (id, status) = (&resource.id, &resource.status);
        let revision = status.revision().unwrap_or_default();
        self.has_place_of(id) && self.is_in(&format!("{id} {} {} {revision}", status.reason_text(), status.message()))
    }

    fn address(&self, state: &str, all: bool) -> String {
        let pairs = [
            ("q", &*self.q),
            ("kind", &self.kind),
            ("namespace", &self.namespace),
            ("state", state),
            ("all", if all { "1" } else { "" }),
        ];
        format!(
            "/?{}",
            url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()))
                .finish()
        )
    }
}

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    Query(filter): Query<Filter>,
) -> Reply {
    let Visibility { resources, .. } = Visibility::of(&server, &caller).await?;
    let owners = owners(&server, &caller, &resources, &filter).await?;
    let mut found: Vec<_> = resources
        .iter()
        .filter(|resource| filter.finds(resource) || owners.contains_key(&resource.id))
        .map(|resource| (Standing::of(resource), resource))
        .collect();
    found.sort_by_key(|(standing, resource)| {
        (
            *standing,
            resource.status.plan.as_ref().and_then(|plan| plan.pending_since),
            &resource.id.namespace,
            &resource.id.name,
        )
    });
    let count = |standing| found.iter().filter(|(own, _)| *own == standing).count();
    let shown: Vec<_> =
        found.iter().filter(|(standing, _)| filter.state.is_empty() || filter.state == standing.name()).collect();
    let limit = if filter.all.is_some() { usize::MAX } else { FIRST_ROWS };
    let choices = |name: &str, everything: &str, chosen: &str, of: fn(&Resource) -> &str| {
        html! {
            select name=(name) aria-label=(name) {
                option value="" { (everything) }
                @for choice in BTreeSet::from_iter(resources.iter().map(|resource| of(resource)).chain([chosen]).filter(|choice| !choice.is_empty())) {
                    option selected[choice == chosen] { (choice) }
                }
            }
        }
    };
    let content = html! {
        h1 { "Resources" }
        form #filter.filter role="search" action="/" {
            input #search type="search" name="q" value=(filter.q) placeholder="Search resources, their objects, messages, revisions" aria-label="Search" aria-keyshortcuts="/";
            (choices("kind", "All kinds", &filter.kind, |resource| &resource.id.kind))
            (choices("namespace", "All namespaces", &filter.namespace, |resource| &resource.id.namespace))
            input type="hidden" name="state" value=(filter.state);
            noscript { button { "Filter" } }
        }
        div #results data-live {
            nav.chips aria-label="States" {
                a href=(filter.address("", false)) aria-current=[filter.state.is_empty().then_some("true")] { "All " b { (found.len()) } }
                @for standing in Standing::ALL.into_iter().filter(|standing| count(*standing) > 0 || filter.state == standing.name()) {
                    a.(standing.name()) href=(filter.address(standing.name(), false)) aria-current=[(filter.state == standing.name()).then_some("true")] {
                        (label(standing)) " " b { (count(standing)) }
                    }
                }
            }
            @if resources.is_empty() {
                p.empty { "There is no resource that you may list. Either none exists yet, or " strong { (text(&caller.name)) } " needs the verb " code { "list" } " on moorline's kinds." }
            } @else if shown.is_empty() {
                p.empty { "Nothing matches. " a href="/" { "Show everything" } }
            } @else {
                table.resources {
                    thead { tr { th { "Resource" } th { "State" } th { "Details" } th { "Revision" } th { "Age" } } }
                    tbody { @for (standing, resource) in shown.iter().take(limit) { (row(*standing, resource, owners.get(&resource.id))) } }
                }
                @if shown.len() > limit {
                    p.empty { a href=(filter.address(&filter.state, true)) { "Show " (plural(shown.len() - limit, "more resource")) } }
                }
            }
        }
    };
    let title = match count(Standing::Approval) {
        0 => "Resources".to_owned(),
        waiting => format!("({waiting}) Resources"),
    };
    Ok(frame::page(Some(&caller), Tab::Resources, &title, content))
}

/// The resources that have objects which the search finds, with those objects. Their names take the right to get the resource.
async fn owners(
    server: &Server,
    caller: &Caller,
    resources: &[Arc<Resource>],
    filter: &Filter,
) -> Result<HashMap<ObjectId, Vec<ObjectId>>, Problem> {
    let (engine, mut owners, mut rights) = (&server.backend()?.engine, HashMap::new(), HashMap::new());
    let candidates = resources.iter().map(|resource| &resource.id).filter(|id| filter.has_place_of(id));
    for id in candidates.filter(|_| filter.q.trim().len() >= SHORTEST_OBJECT_SEARCH) {
        let mut objects = engine.objects_of(id, |object| !object.is_resource() && filter.is_in(&object.to_string()));
        let Some(kind) = kind_info(&id.kind).filter(|_| !objects.is_empty()) else { continue };
        for namespace in ["", &id.namespace] {
            if let Entry::Vacant(unknown) = rights.entry((kind.kind, namespace)) {
                unknown.insert(caller.client.may("get", kind, namespace).await?);
            }
            if rights[&(kind.kind, namespace)] {
                objects.sort();
                owners.insert(id.clone(), objects);
                break;
            }
        }
    }
    Ok(owners)
}

fn row(standing: Standing, resource: &Resource, objects: Option<&Vec<ObjectId>>) -> Markup {
    let (id, status, path) = (&resource.id, &resource.status, path_of(&resource.id));
    let plan = status.plan.as_ref().filter(|_| standing == Standing::Approval);
    html! {
        tr.(standing.name()) {
            th scope="row" { a href=(path) { (text(&id.name)) } small { (id.kind) " · " (text(&id.namespace)) } }
            td { (frame::state(resource)) }
            td.details {
                @if let Some(plan) = plan {
                    a.button.primary href=(format!("{path}/plan")) aria-label=(format!("Review the plan for {}", id.name)) { "Review" }
                    span { (text(plan.summary.as_deref().unwrap_or_default())) @if let Some(approvals) = &plan.approvals { small { (text(approvals)) } } @if let Some(since) = plan.pending_since { small { "planned " (frame::time(since)) } } }
                } @else if ![Standing::Ready, Standing::Suspended].contains(&standing) {
                    span { (text(&truncate(message_of(resource), LONGEST_MESSAGE))) }
                    @if standing == Standing::Failed { small.next { "To do: " (frame::with_code(&advice(resource))) } }
                }
                @if let Some(objects) = objects { small.owns { "Applies " (text(&list(objects, ", "))) } }
            }
            td { @if let Some(revision) = status.revision() { (frame::revision(revision)) } }
            td.age { @if let Some(created) = resource.created_at { (frame::time(created)) } }
        }
    }
}
