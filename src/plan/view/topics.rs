//! A plan's highlights as text.

use std::collections::HashSet;

use super::budget::{Block, wrapped};
use crate::api::ObjectId;
use crate::plan::{Highlight, Topic, printable};

fn by_topic(highlights: &[Highlight]) -> impl Iterator<Item = &[Highlight]> {
    highlights.chunk_by(|a, b| a.topic == b.topic)
}

/// How many objects, or images, each topic has.
pub fn counts(highlights: &[Highlight]) -> String {
    let count = |same: &[Highlight]| {
        let objects: HashSet<_> = same.iter().flat_map(|one| &one.objects).collect();
        format!("{}: {}", same[0].topic, if same[0].topic == Topic::Images { same.len() } else { objects.len() })
    };
    Vec::from_iter(by_topic(highlights).map(count)).join(" · ")
}

pub fn topic_blocks(highlights: &[Highlight], name: impl Fn(&ObjectId) -> String) -> Vec<Block> {
    let block = |same: &[Highlight]| {
        let lines = same.iter().flat_map(|highlight| wrapped(&printable(&highlight.text(&name))));
        [format!("{}:", same[0].topic)].into_iter().chain(lines).collect()
    };
    by_topic(highlights).map(block).collect()
}

/// The namespace of all objects that have one, if it is the same.
pub fn only_namespace(highlights: &[Highlight]) -> Option<&str> {
    let objects = highlights.iter().flat_map(|one| &one.objects);
    let mut namespaces = objects.map(|id| id.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    namespaces.next().filter(|first| namespaces.all(|other| other == *first))
}

pub fn short_name(id: &ObjectId, namespace: Option<&str>) -> String {
    if id.is_crd() {
        format!("CRD/{}", id.name)
    } else if namespace == Some(&id.namespace) {
        id.in_namespace("").to_string()
    } else {
        id.to_string()
    }
}
