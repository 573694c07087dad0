//! The new text of each file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use crate::api::ObjectId;
use crate::api::peers::{HELM_RELEASE, PEERS, PROVIDER, Peer, peer};
use crate::cluster::text;
use crate::flux::patches::{self, Mixed};
use crate::flux::{self, RENAMED};
use crate::render::edit;
use crate::repository::{Stock, Use, YamlFile};

#[derive(Default)]
struct Rewriter {
    mixed: Mixed,
    /// The resources that are not rewritten, without their namespaces. A patch that names one stays too.
    left: HashSet<ObjectId>,
    /// Those that exist twice afterwards, once for Flux. So must a patch that names one.
    doubled: HashSet<ObjectId>,
    /// By a Provider's name, the Notifiers that take its place.
    notifiers: BTreeMap<String, BTreeSet<String>>,
    /// What is patched may or may not be rewritten.
    is_unsure: bool,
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
    let ids = |carried: bool| {
        remaining
            .clone()
            .filter(|item| stock.is_carried(item) == carried)
            .map(|item| item.id.in_namespace(""))
            .collect()
    };
    let mut rewriter = Rewriter {
        mixed: remaining.clone().filter_map(|item| Some(peer(&item.id.group, &item.id.kind)?.kind)).collect(),
        left: ids(false),
        doubled: ids(true),
        ..Rewriter::default()
    };
    for (alert, provider) in stock.items.iter().filter_map(|alert| Some((alert, &stock.items[alert.provider?]))) {
        rewriter.notifiers.entry(provider.id.name.clone()).or_default().insert(alert.id.name.clone());
    }
    // That repository may be rewritten earlier, later or never.
    let for_foreign = Rewriter {
        mixed: PEERS.map(|peer| peer.kind).into(),
        notifiers: rewriter.notifiers.clone(),
        is_unsure: true,
        ..Rewriter::default()
    };
    let items: HashMap<_, _> =
        stock.items.iter().enumerate().map(|(index, item)| ((item.yaml_file, item.document), index)).collect();

    let mut files = BTreeMap::new();
    for (number, yaml_file) in
        stock.yaml_files.iter().enumerate().filter(|(_, yaml_file)| yaml_file.is_inside && !yaml_file.is_theirs)
    {
        let mut now = yaml_file.text.clone();
        // From the end, so that documents which come and go do not move the others.
        for (document, (_, object)) in yaml_file.documents.iter().enumerate().rev() {
            let index = items.get(&(number, document)).copied();
            let mut wanted = index.map_or_else(|| vec![object.clone()], |index| successors(stock, index, object));
            let rewriter = if foreign.contains(text(object, "/metadata/name")) { &for_foreign } else { &rewriter };
            wanted.iter_mut().for_each(|value| rewriter.document(yaml_file, value));
            if matches!(yaml_file.used_for, Use::Patch(None))
                && rewriter.doubled.contains(&ObjectId::of(object).in_namespace(""))
            {
                wanted.insert(0, object.clone());
            }
            if wanted == [object.clone()] {
                continue;
            }
            let obstacle = match () {
                () if !yaml_file.is_utf8 => Err("save the file as UTF-8"),
                () if yaml_file.documents.iter().any(|(_, one)| one["sops"].is_object()) => {
                    Err("the file is encrypted; decrypt it, migrate it, and encrypt it again")
                }
                () => edit::rewrite(&now, document, &wanted, &RENAMED)
                    .ok_or("its layout cannot be kept (merge keys, or bare CR line ends); write those out, or rewrite it by hand"),
            };
            match (obstacle, index.filter(|index| stock.is_carried(&stock.items[*index]))) {
                (Ok(text), _) => now = text,
                (Err(advice), Some(index)) => return Err((index, advice)),
                // If that matters, the result renders differently, and is refused for that.
                (Err(_), None) => {}
            }
        }
        files.extend((now != yaml_file.text).then(|| (yaml_file.path.clone(), now)));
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
    fn document(&self, yaml_file: &YamlFile, value: &mut Value) {
        match yaml_file.used_for {
            Use::Settings => self.settings(value),
            Use::Patch(target) => *value = self.patch(value, target),
            Use::Objects if value["kind"] == "Kustomization" && !flux::is_kept(value) => {
                if let Some(patches) = value.pointer_mut("/spec/patches") {
                    self.settings(patches);
                }
            }
            Use::Objects => {}
        }
    }

    /// Finds selectors and patches at any depth.
    fn settings(&self, value: &mut Value) {
        self.aim(value);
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
                    if let Some(notifiers) = self.notifiers_for(patches::selected(value), text(value, "/name")) {
                        let own = self.mixed.contains(PROVIDER.kind).then(|| text(value, "/name"));
                        value["name"] =
                            Vec::from_iter(notifiers.iter().map(String::as_str).chain(own)).join("|").into();
                    }
                    patches::retarget(value, &self.mixed);
                }
            }
            _ => {}
        }
    }

    fn notifiers_for(&self, kind: Option<&Peer>, name: &str) -> Option<&BTreeSet<String>> {
        self.notifiers.get(name).filter(|_| kind.is_some_and(|peer| peer.kind == PROVIDER.kind))
    }

    /// Gives a target to a patch without one, if it must find more than the one resource that it names.
    fn aim(&self, holder: &mut Value) {
        let documents = edit::documents(text(holder, "/patch")).unwrap_or_default();
        let ([(_, patch)], true) = (&documents[..], holder["target"].is_null()) else { return };
        let id = ObjectId::of(patch);
        let is_open = self.is_unsure || id.kind == PROVIDER.kind || self.doubled.contains(&id.in_namespace(""));
        if is_open && peer(&id.group, &id.kind).is_some() {
            holder["target"] = json!({"group": id.group, "kind": id.kind, "name": id.name});
            if !id.namespace.is_empty() {
                holder["target"]["namespace"] = id.namespace.as_str().into();
            }
        }
    }

    fn patch(&self, patch: &Value, target: Option<&'static Peer>) -> Value {
        let id = ObjectId::of(patch);
        let is_for_one_left = target.is_none() && self.left.contains(&id.in_namespace(""));
        let mut own =
            patches::translate_patch(patch, target).filter(|_| !is_for_one_left).unwrap_or_else(|| patch.clone());
        let notifiers =
            self.notifiers_for(peer(&id.group, &id.kind), &id.name).filter(|_| target.is_none() && own != *patch);
        if let Some(notifier) = notifiers.and_then(BTreeSet::first) {
            own["metadata"]["name"] = notifier.as_str().into();
        }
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
