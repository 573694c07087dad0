//! Places a graph's nodes in columns, so that its edges run from left to right and pass through no node.

use std::collections::BTreeSet;

pub const NODE_WIDTH: f64 = 212.0;
pub const NODE_HEIGHT: f64 = 58.0;
const COLUMN: f64 = NODE_WIDTH + 64.0;
const GAP: f64 = 16.0;
const MARGIN: f64 = 8.0;

pub type Point = (f64, f64);

pub struct Drawing {
    /// The middle of each node's left side.
    pub nodes: Vec<Point>,
    /// For each edge, the left end of its lane in each column between its nodes.
    pub lanes: Vec<Vec<Point>>,
    pub size: Point,
}

/// A node, or an edge's lane through a column.
struct Slot {
    column: usize,
    height: f64,
    before: Vec<usize>,
    middle: f64,
}

/// Each node is to the right of all that lead to it, except along one edge of each cycle.
fn columns(count: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let (mut column, mut left) = (vec![0; count], BTreeSet::from_iter(0..count));
    while let Some(&first) = left.first() {
        let waits_for =
            |node: usize| edges.iter().find(|(from, to)| *to == node && left.contains(from)).map(|(from, _)| *from);
        let in_cycle = || (0..count).fold(first, |node, _| waits_for(node).unwrap_or(node));
        let next = left.iter().copied().find(|node| waits_for(*node).is_none()).unwrap_or_else(in_cycle);
        column[next] = edges
            .iter()
            .filter(|(from, to)| *to == next && !left.contains(from))
            .map(|(from, _)| column[*from] + 1)
            .max()
            .unwrap_or(0);
        left.remove(&next);
    }
    column
}

pub fn lay_out(count: usize, edges: &[(usize, usize)]) -> Drawing {
    let slot = |column, height, before| Slot { column, height, before, middle: 0.0 };
    let mut slots: Vec<_> =
        columns(count, edges).into_iter().map(|column| slot(column, NODE_HEIGHT, Vec::new())).collect();
    let mut lanes = Vec::new();
    for &(from, to) in edges {
        let (mut last, start) = (from, slots.len());
        for column in slots[from].column + 1..slots[to].column {
            slots.push(slot(column, 0.0, vec![last]));
            last = slots.len() - 1;
        }
        if slots[from].column < slots[to].column {
            slots[to].before.push(last);
        }
        lanes.push(start..slots.len());
    }
    let (last_column, mut bottom) = (slots.iter().map(|slot| slot.column).max().unwrap_or(0), 0.0_f64);
    for column in 0..=last_column {
        // Each is as near as it can be to the middle of those that lead to it. Those that lead nowhere come last.
        let wish = |index: usize| match &slots[index].before[..] {
            [] => None,
            before => Some(before.iter().map(|other| slots[*other].middle).sum::<f64>() / before.len() as f64),
        };
        let mut here: Vec<_> =
            (0..slots.len()).filter(|index| slots[*index].column == column).map(|index| (wish(index), index)).collect();
        let leads_on = |index: usize| edges.iter().any(|(from, _)| *from == index);
        here.sort_by(|a, b| a.0.unwrap_or(0.0).total_cmp(&b.0.unwrap_or(0.0)).then(leads_on(b.1).cmp(&leads_on(a.1))));
        let mut free = MARGIN;
        for (wish, index) in here {
            let slot = &mut slots[index];
            slot.middle = wish.unwrap_or(0.0).max(free + slot.height / 2.0);
            free = slot.middle + slot.height / 2.0 + GAP;
        }
        bottom = bottom.max(free);
    }
    let point = |index: usize| (MARGIN + slots[index].column as f64 * COLUMN, slots[index].middle);
    Drawing {
        nodes: (0..count).map(point).collect(),
        lanes: lanes.into_iter().map(|lane| lane.map(point).collect()).collect(),
        size: (2.0 * MARGIN + last_column as f64 * COLUMN + NODE_WIDTH + GAP, bottom + GAP),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn nothing_overlaps_and_without_a_cycle_every_edge_runs_right(pairs in prop::collection::vec((0..9_usize, 0..9_usize), 0..20), is_acyclic: bool) {
            let edges: Vec<_> = pairs.into_iter().filter(|(from, to)| !is_acyclic || from > to).collect();
            let Drawing { nodes, lanes, size } = lay_out(9, &edges);
            for (index, (x, y)) in nodes.iter().enumerate() {
                prop_assert!(x + NODE_WIDTH <= size.0 && y + NODE_HEIGHT / 2.0 <= size.1);
                prop_assert!(nodes[..index].iter().all(|other| other.0 != *x || (other.1 - y).abs() > NODE_HEIGHT));
                prop_assert!(lanes.iter().flatten().all(|lane| lane.0 != *x || (lane.1 - y).abs() > NODE_HEIGHT / 2.0));
            }
            prop_assert!(!is_acyclic || edges.iter().all(|(from, to)| nodes[*from].0 < nodes[*to].0));
        }
    }
}
