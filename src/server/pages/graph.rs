//! What leads to what, across kinds, and what holds what back.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, State};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{self, Reply, Tab, named, path_of, state_words, text};
use super::layout::{Drawing, NODE_HEIGHT, NODE_WIDTH, Point, lay_out};
use super::visibility::Visibility;
use crate::api::{ObjectId, Reason};
use crate::engine::Resource;
use crate::insight::{Standing, awaited, message_of};
use crate::plan::plural;
use crate::server::Server;
use crate::server::caller::Caller;

const MOST_NODES: usize = 120;
const LONGEST_LABEL: usize = 23;

#[derive(Deserialize)]
pub struct View {
    /// As `namespace/plural/name`.
    focus: Option<String>,
}

/// The second needs the first. Of several between two resources, the one that comes first here is drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Blocks,
    Dependency,
    Parent,
    Source,
}

type Ties = BTreeMap<(ObjectId, ObjectId), Tie>;
type Known<'a> = HashMap<&'a ObjectId, &'a Resource>;

fn ties_of(resource: &Resource, known: &Known) -> Vec<(ObjectId, Tie)> {
    let (common, awaited) = (&resource.common, awaited(resource));
    let in_cycle = resource.status.reason() == Reason::DependencyCycle;
    let is_unready = |id: &ObjectId| known.get(id).is_none_or(|other| !other.is_ready());
    let blocks = |id: &ObjectId, tie| in_cycle && tie == Tie::Dependency && is_unready(id) || awaited.contains(id);
    let parent = resource.parent.iter().filter(|id| **id != resource.id && known.contains_key(id));
    // A parent on the same source says it already, and the lines from one source to all would hide the rest.
    let is_implied = |id: &ObjectId| parent.clone().any(|parent| known[parent].common.source.as_ref() == Some(id));
    let source = common.source.iter().filter(|id| !is_implied(id) || blocks(id, Tie::Source));
    let ties = common
        .depends_on
        .iter()
        .map(|id| (id, Tie::Dependency))
        .chain(parent.clone().map(|id| (id, Tie::Parent)))
        .chain(source.map(|id| (id, Tie::Source)));
    let ties = ties.map(|(id, tie)| (id.clone(), if blocks(id, tie) { Tie::Blocks } else { tie }));
    ties.chain(awaited.iter().map(|id| (id.clone(), Tie::Blocks))).collect()
}

/// Each of `seeds` in turn with all that leads to it, for as long as there is room.
fn choose(seeds: Vec<ObjectId>, ties: &Ties) -> BTreeSet<ObjectId> {
    let mut chosen = BTreeSet::new();
    for seed in seeds {
        let mut ahead = VecDeque::from([seed]);
        while let Some(id) = ahead.pop_front().filter(|_| chosen.len() < MOST_NODES) {
            if chosen.insert(id.clone()) {
                ahead.extend(ties.keys().filter(|(_, to)| *to == id).map(|(from, _)| from.clone()));
            }
        }
    }
    chosen
}

fn downstream(start: &ObjectId, ties: &Ties) -> Vec<ObjectId> {
    let (mut found, mut next) = (vec![start.clone()], 0);
    while let Some(id) = found.get(next).cloned().filter(|_| found.len() < MOST_NODES) {
        let after = ties.keys().filter(|(from, to)| *from == id && !found.contains(to));
        found.extend(Vec::from_iter(after.map(|(_, to)| to.clone())));
        next += 1;
    }
    found
}

pub async fn page(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    Query(view): Query<View>,
) -> Reply {
    let visibility = Visibility::of(&server, &caller).await?;
    let known: Known = visibility.resources.iter().map(|resource| (&resource.id, &**resource)).collect();
    let mut ties = Ties::new();
    for resource in &visibility.resources {
        for (from, tie) in ties_of(resource, &known) {
            let strongest = ties.entry((from, resource.id.clone())).or_insert(tie);
            *strongest = tie.min(*strongest);
        }
    }
    let focus = view
        .focus
        .and_then(|path| known.keys().copied().find(|id| path_of(id).strip_prefix("/resources/") == Some(&path)));
    let mut by_need: Vec<_> =
        visibility.resources.iter().map(|resource| (Standing::of(resource), resource.id.clone())).collect();
    by_need.sort();
    let chosen = choose(
        focus.map_or_else(|| by_need.into_iter().map(|(_, id)| id).collect(), |id| downstream(id, &ties)),
        &ties,
    );
    let left_out = known.keys().filter(|id| !chosen.contains(id)).count();
    let nodes = Vec::from_iter(chosen);
    let place = |id| nodes.binary_search(id).ok();
    // A parent that waits for its child would be a cycle in the picture, so that is drawn on the line which is there already.
    let is_reverse = |from: &ObjectId, to: &ObjectId, tie| {
        tie == Tie::Blocks && ties.get(&(to.clone(), from.clone())) == Some(&Tie::Parent)
    };
    let drawn = ties.iter().filter(|((from, to), tie)| !is_reverse(from, to, **tie));
    let (edges, kinds): (Vec<_>, Vec<_>) = drawn
        .filter_map(|((from, to), tie)| {
            Some((
                (place(from)?, place(to)?),
                (*tie, *tie == Tie::Parent && ties.get(&(to.clone(), from.clone())) == Some(&Tie::Blocks)),
            ))
        })
        .unzip();
    let drawing = lay_out(nodes.len(), &edges);
    let content = html! {
        header.heading {
            div { h1 { "Graph" } @if let Some(id) = focus { p.meta { span { "Around " (named(id)) } a href="/graph" { "Show everything" } } } }
            p.legend { span.blocks { "holds back" } span.dependency { "is needed by" } span.parent { "applies" } span.source { "is the source of" } }
        }
        div #graph data-live {
            @if nodes.is_empty() { p.empty { "There is no resource that you may list." } } @else {
                div #canvas.card.scrolls {
                    svg.graph width=(drawing.size.0) height=(drawing.size.1) role="group" aria-label="Resources, each to the right of what it needs" {
                        @for (index, (tie, is_awaited)) in kinds.iter().enumerate() { (edge(&drawing, index, edges[index], *tie, *is_awaited)) }
                        @for (id, at) in nodes.iter().zip(&drawing.nodes) { (node(id, known.get(id).copied(), visibility.covers(id), *at, focus == Some(id), &nodes)) }
                    }
                }
            }
            @if left_out > 0 && focus.is_none() {
                p.hint { "What needs attention is drawn first, and " (plural(left_out, "resource")) " did not fit. Each resource's page leads to the graph around it." }
            }
            (blockers(&ties, &nodes, &known))
        }
    };
    Ok(frame::page(Some(&caller), Tab::Graph, "Graph", content))
}

/// The same in words.
fn blockers(ties: &Ties, nodes: &[ObjectId], known: &Known) -> Markup {
    let blocking: Vec<_> = ties.iter().filter(|((_, to), tie)| **tie == Tie::Blocks && nodes.contains(to)).collect();
    html! {
        @if !blocking.is_empty() {
            section.card { h2 { "What holds what back" } ul.objects { @for ((from, to), _) in blocking { li { div { (named(to)) " waits for " (frame::named_if(from, known.contains_key(from))) } } } } }
        }
    }
}

/// With `is_awaited`, it is its end that holds its start back.
fn edge(drawing: &Drawing, index: usize, (from, to): (usize, usize), tie: Tie, is_awaited: bool) -> Markup {
    let (start, end) = ((drawing.nodes[from].0 + NODE_WIDTH, drawing.nodes[from].1), drawing.nodes[to]);
    let curve =
        |a: Point, b: Point| format!("C{0:.0} {1:.0} {0:.0} {3:.0} {2:.0} {3:.0}", (a.0 + b.0) / 2.0, a.1, b.0, b.1);
    let (mut path, mut at) = (format!("M{:.0} {:.0}", start.0, start.1), start);
    for lane in &drawing.lanes[index] {
        path += &format!("{}h{NODE_WIDTH}", curve(at, *lane));
        at = (lane.0 + NODE_WIDTH, lane.1);
    }
    // The edge that closes a cycle goes back in the gap below its nodes.
    let below = |point: Point| point.1 + NODE_HEIGHT / 2.0 + 8.0;
    path += &match end.0 > start.0 {
        true => curve(at, end),
        false => format!("h10V{:.0}H{:.0}V{:.0}h8", below(start), end.0 - 8.0, end.1),
    };
    let class = match tie {
        _ if is_awaited => "blocks",
        Tie::Blocks => "blocks",
        Tie::Dependency => "dependency",
        Tie::Parent => "parent",
        Tie::Source => "source",
    };
    let head = if is_awaited {
        format!("M{:.0} {:.0}l8 -4.5v9z", start.0, start.1)
    } else {
        format!("M{:.0} {:.0}l-8 -4.5v9z", end.0, end.1)
    };
    html! { g.edge.(class) { path d=(path) {} path.head d=(head) {} } }
}

/// Cuts the middle out where that keeps it apart from its `peers`, which may differ only in a region or a number.
fn shortened(label: &str, most: usize, peers: &[String]) -> String {
    let cut = |label: &str, head: usize| -> String {
        let all: Vec<_> = label.chars().collect();
        if all.len() <= most {
            return label.to_owned();
        }
        all[..head].iter().chain(&['…']).chain(&all[all.len() - (most - 1 - head)..]).collect()
    };
    let mut heads: Vec<_> = (0..most).collect();
    heads.sort_by_key(|head| head.abs_diff(most / 2));
    let is_apart = |head: &usize| peers.iter().all(|peer| peer == label || cut(peer, *head) != cut(label, *head));
    if let Some(head) = heads.into_iter().find(is_apart) {
        return text(&cut(label, head));
    }
    // It differs from a peer only in its middle, so that is shown.
    let shared = |peer: &String| peer.chars().zip(label.chars()).take_while(|(a, b)| a == b).count();
    let differs_at = peers.iter().filter(|peer| *peer != label).map(shared).max().unwrap_or(0);
    let middle: String = label.chars().skip(differs_at.saturating_sub(most / 2)).take(most - 2).collect();
    text(&format!("…{middle}…"))
}

fn place_of(id: &ObjectId) -> String {
    format!("{} · {}", id.kind, id.namespace)
}

fn node(
    id: &ObjectId,
    resource: Option<&Resource>,
    is_in_sight: bool,
    (x, middle): Point,
    is_focus: bool,
    peers: &[ObjectId],
) -> Markup {
    let label = |of: fn(&ObjectId) -> String, most| shortened(&of(id), most, &Vec::from_iter(peers.iter().map(of)));
    let (class, state) = match resource {
        Some(resource) => (Standing::of(resource).name(), state_words(resource)),
        None if is_in_sight => ("failed absent", "Does not exist".to_owned()),
        None => ("suspended absent", "Not yours to see".to_owned()),
    };
    let y = middle - NODE_HEIGHT / 2.0;
    html! {
        a.node.(class).focus[is_focus] href=[resource.map(|_| path_of(id))] {
            title { (text(&format!("{id}: {}", resource.map_or(&*state, message_of)))) }
            rect x=(x) y=(y) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="8" {}
            text.small x=(x + 12.0) y=(y + 16.0) { (label(place_of, LONGEST_LABEL + 11)) }
            text.name x=(x + 12.0) y=(y + 33.0) { (label(|id| id.name.clone(), LONGEST_LABEL)) }
            text.state x=(x + 12.0) y=(y + 49.0) { (state) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_differ_anywhere_are_cut_so_that_they_still_do() {
        for pattern in
            ["payments-gateway-production-@", "@-payments-gateway-production", "payments-gateway-@-production"]
        {
            let names = ["eu-west-1", "eu-west-2"].map(|region| pattern.replace('@', region));
            let [one, other] = names.each_ref().map(|name| shortened(name, LONGEST_LABEL, &names));
            assert!(one != other && one.chars().count() == LONGEST_LABEL, "{one} {other}");
        }
    }
}
