//! `tree`: a resource, what it applies, and what those apply.

use std::collections::HashSet;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::Result;
use super::locate::{Scope, path_of};
use super::output::{Columns, say, structured};
use super::records::Records;
use crate::api::ObjectId;
use crate::api::crd::KINDS;
use crate::cluster::{Client, Discovery};
use crate::engine::Resource;
use crate::insight::{Standing, message_of, word_for};
use crate::plan::{short_revision, truncate};

struct Node {
    id: ObjectId,
    state: String,
    standing: Standing,
    detail: String,
    children: Vec<Node>,
}

struct Walk<'a> {
    records: Records<'a>,
    client: Client,
    discovery: Discovery,
    /// A resource may apply itself.
    seen: HashSet<ObjectId>,
}

impl Walk<'_> {
    async fn node(&mut self, resource: &Resource) -> Result<Node> {
        let standing = Standing::of(resource);
        let revision = resource.status.revision().map(short_revision).filter(|_| standing == Standing::Ready);
        let message = message_of(resource);
        let detail = revision.unwrap_or(message).to_owned();
        let mut node =
            Node { id: resource.id.clone(), state: word_for(resource), standing, detail, children: Vec::new() };
        if !self.seen.insert(resource.id.clone()) {
            return Ok(node);
        }
        let mut items = self.records.objects(resource, &self.discovery).await?;
        items.sort_by(|a, b| (&a.id.kind, &a.id).cmp(&(&b.id.kind, &b.id)));
        for item in items {
            let child =
                if item.id.is_resource() { self.client.get(&path_of(&item.id)?).await.ok().flatten() } else { None };
            let ((state, detail), standing) = (item.verdict.words(), item.verdict.standing());
            node.children.push(match child {
                Some(child) => Box::pin(self.node(&Resource::read(&child))).await?,
                None => Node {
                    state: state.to_owned(),
                    detail: detail.to_owned(),
                    standing,
                    id: item.id.clone(),
                    children: Vec::new(),
                },
            });
        }
        Ok(node)
    }
}

impl Node {
    fn json(&self) -> Value {
        let children = Value::from_iter(self.children.iter().map(Self::json));
        json!({"kind": self.id.kind, "namespace": self.id.namespace, "name": self.id.name, "state": self.state, "detail": self.detail, "children": children})
    }

    fn rows(&self, branch: &str, trunk: &str, into: &mut Vec<(Vec<String>, Standing)>) {
        into.push((
            vec![format!("{branch}{}", self.id), self.state.clone(), truncate(&self.detail, 100)],
            self.standing,
        ));
        for (index, child) in self.children.iter().enumerate() {
            let (fork, line) =
                if index + 1 == self.children.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
            child.rows(&format!("{trunk}{fork}"), &format!("{trunk}{line}"), into);
        }
    }
}

/// Without a name, of each resource that no other in sight applies.
pub async fn tree(named: Option<&str>, scope: &Scope) -> Result {
    let finder = scope.place.connect().await?;
    let mut roots = Vec::new();
    match named {
        Some(named) => roots.push(Resource::read(&finder.one(named).await?)),
        None => {
            for kind in KINDS {
                roots.extend(finder.all(kind).await?.iter().map(Resource::read));
            }
            let all: HashSet<_> = roots.iter().map(|resource| resource.id.clone()).collect();
            roots.retain(|resource| {
                resource.parent.as_ref().is_none_or(|parent| *parent == resource.id || !all.contains(parent))
            });
        }
    }
    let mut walk = Walk {
        records: Records::new(&finder),
        discovery: Discovery::new(finder.client.clone()),
        client: finder.client.clone(),
        seen: HashSet::new(),
    };
    let (mut trees, mut rows, mut columns) = (Vec::new(), Vec::new(), Columns::default());
    for root in &roots {
        trees.push(walk.node(root).await?);
    }
    trees.iter().for_each(|tree| tree.rows("", "", &mut rows));
    rows.iter().for_each(|(row, _)| columns.fit(row));
    match scope.output {
        Some(format) if named.is_some() => structured(format, &trees[0].json())?,
        Some(format) => structured(format, &trees.iter().map(Node::json).collect())?,
        None if rows.is_empty() => eprintln!("No resources in {}.", finder.describe_scope()),
        None => rows.iter().for_each(|(row, standing)| say(columns.line(row, Some((1, *standing))))),
    }
    Ok(ExitCode::SUCCESS)
}
