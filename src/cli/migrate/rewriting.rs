//! The new text of each file.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::stock::{Sheet, Stock, Use};
use crate::{
    api::peers::{HELM_RELEASE, PEERS, PROVIDER, Peer, peer},
    cluster::text,
    flux::{
        self, RENAMED,
        patches::{self, Mixed},
    },
    plan::ObjectId,
    render::edit,
};

struct Rewriter {
    mixed: Mixed,
    /// The resources that are not rewritten, without their namespaces. A patch that names one stays too.
    left: HashSet<ObjectId>,
}

/// Also turns what cannot be rewritten into gaps. `foreign` are the names of Kustomizations that read another repository.
pub fn rewrite(stock: &mut Stock, foreign: &HashSet<&str>) -> BTreeMap<String, String> {
    loop {
        match attempt(stock, foreign) {
            Ok(files) => return files,
            // With it left, others may have to be rewritten differently.
            Err((index, advice)) => stock.items[index].translation.refuse("spec", advice),
        }
    }
}

/// Fails with the index of an item that cannot be rewritten.
fn attempt(stock: &Stock, foreign: &HashSet<&str>) -> Result<BTreeMap<String, String>, (usize, &'static str)> {
    let remaining = stock.items.iter().enumerate().filter(|(index, _)| stock.remains(*index)).map(|(_, item)| item);
    let rewriter = Rewriter {
        mixed: remaining.clone().filter_map(|item| Some(peer(&item.id.group, &item.id.kind)?.kind)).collect(),
        left: remaining.filter(|item| !stock.is_carried(item)).map(|item| item.id.in_namespace("")).collect(),
    };
    // That repository may be rewritten earlier, later or never.
    let for_foreign = Rewriter { mixed: PEERS.map(|peer| peer.kind).into(), left: HashSet::new() };
    let items: HashMap<_, _> =
        stock.items.iter().enumerate().map(|(index, item)| ((item.sheet, item.document), index)).collect();

    let mut files = BTreeMap::new();
    for (number, sheet) in stock.sheets.iter().enumerate().filter(|(_, sheet)| sheet.is_inside) {
        let mut now = sheet.text.clone();
        // From the end, so that documents which come and go do not move the others.
        for (document, (_, object)) in sheet.documents.iter().enumerate().rev() {
            let index = items.get(&(number, document)).copied();
            let mut wanted = index.map_or_else(|| vec![object.clone()], |index| successors(stock, index, object));
            let rewriter = if foreign.contains(text(object, "/metadata/name")) { &for_foreign } else { &rewriter };
            wanted.iter_mut().for_each(|value| rewriter.document(sheet, value));
            if wanted == [object.clone()] {
                continue;
            }
            let obstacle = match () {
                () if !sheet.is_utf8 => Err("save the file as UTF-8"),
                () if sheet.documents.iter().any(|(_, one)| one["sops"].is_object()) => {
                    Err("the file is encrypted; decrypt it, migrate it, and encrypt it again")
                }
                () => edit::rewrite(&now, document, &wanted, &RENAMED)
                    .ok_or("write out its YAML merge keys, or rewrite it by hand"),
            };
            match (obstacle, index.filter(|index| stock.is_carried(&stock.items[*index]))) {
                (Ok(text), _) => now = text,
                (Err(advice), Some(index)) => return Err((index, advice)),
                // If that matters, the result renders differently, and is refused for that.
                (Err(_), None) => {}
            }
        }
        files.extend((now != sheet.text).then(|| (sheet.path.clone(), now)));
    }
    Ok(files)
}

/// The documents that take the place of an item's.
fn successors(stock: &Stock, index: usize, object: &Value) -> Vec<Value> {
    let (item, mut own) = (&stock.items[index], object.clone());
    if item.stays && item.id.kind != PROVIDER.kind && stock.is_carried(item) {
        flux::mark_as_kept(&mut own);
    }
    let counterparts = item.translation.objects.iter().filter(|_| stock.is_carried(item)).cloned();
    stock.remains(index).then_some(own).into_iter().chain(counterparts).collect()
}

impl Rewriter {
    fn document(&self, sheet: &Sheet, value: &mut Value) {
        match sheet.used_for {
            Use::Settings => self.settings(value),
            Use::Patch(target) => *value = self.patch(value, target),
            Use::Objects if value["kind"] == "Kustomization" && !flux::is_kept(value) => {
                value.pointer_mut("/spec/patches").into_iter().for_each(|patches| self.settings(patches));
            }
            Use::Objects => {}
        }
    }

    /// Finds selectors and patches at any depth.
    fn settings(&self, value: &mut Value) {
        let target = patches::selected(&value["target"]);
        match value {
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.settings(item));
                // kustomize refuses a patch with no operation left.
                items.retain(|item| item["patch"] != "[]");
            }
            Value::Object(fields) => {
                for (name, field) in fields.iter_mut() {
                    match (name.as_str(), field) {
                        ("patch", Value::String(patch)) => self.embedded(patch, target),
                        ("patchesStrategicMerge", Value::Array(all)) => {
                            let texts = all
                                .iter_mut()
                                .filter_map(|one| if let Value::String(text) = one { Some(text) } else { None });
                            texts.for_each(|patch| self.embedded(patch, None));
                        }
                        (_, field) => self.settings(field),
                    }
                }
                if !fields.contains_key("apiVersion") {
                    patches::retarget(value, &self.mixed);
                }
            }
            _ => {}
        }
    }

    fn patch(&self, patch: &Value, target: Option<&'static Peer>) -> Value {
        let id = ObjectId::of(patch);
        let is_for_one_left = target.is_none() && self.left.contains(&id.in_namespace(""));
        let mut own =
            patches::translate_patch(patch, target).filter(|_| !is_for_one_left).unwrap_or_else(|| patch.clone());
        // A parent often hands its children patches for theirs. A chart's objects are not rewritten.
        match (target.map_or(&*id.kind, |peer| peer.kind), &mut own) {
            (kind, _) if kind == HELM_RELEASE.kind => {}
            (_, Value::Array(operations)) => {
                operations.iter_mut().filter_map(|one| one.get_mut("value")).for_each(|it| self.settings(it))
            }
            (_, own) => own.pointer_mut("/spec/patches").into_iter().for_each(|patches| self.settings(patches)),
        }
        own
    }

    fn embedded(&self, text: &mut String, target: Option<&'static Peer>) {
        for (index, (_, patch)) in edit::documents(text).unwrap_or_default().into_iter().enumerate().rev() {
            match self.patch(&patch, target) {
                own if own == patch => {}
                own if own.as_array().is_some_and(Vec::is_empty) => *text = "[]".into(),
                own => *text = edit::rewrite(text, index, &[own], &RENAMED).unwrap_or_else(|| text.clone()),
            }
        }
    }
}
