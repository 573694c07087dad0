//! What a working copy has of Flux's resources, as they are written, and which of them are carried.

use std::collections::BTreeSet;
use std::io;

use serde_json::Value;

use super::Graph;
use super::definitions::Definitions;
use super::files::{self, Use, YamlFile};
use crate::api::{Compatibility, ObjectId};
use crate::flux::{self, Finding, Findings, Member, Remark, Translation};
use crate::render::Problem;

/// One of the peers' resources, as a file has it.
pub struct Item {
    pub yaml_file: usize,
    pub document: usize,
    pub line: usize,
    pub id: ObjectId,
    pub translation: Translation,
    /// It is to be Flux's, by itself or beside its counterpart.
    pub stays: bool,
    /// Its source is not carried.
    pub is_stranded: bool,
    is_translated: bool,
    /// For an Alert, the index of its Provider.
    pub provider: Option<usize>,
    /// Something within the path applies it, and has found it wanting.
    is_shown: bool,
}

pub struct Stock {
    pub yaml_files: Vec<YamlFile>,
    pub items: Vec<Item>,
    /// Files that mention the peers and cannot be rewritten.
    pub skipped: Vec<Problem>,
    /// About objects that no file has as one of the peers' resources.
    pub strays: Findings,
    /// The indexes of the items.
    definitions: Definitions<usize>,
}

impl Stock {
    /// `findings` are from the graph's builds, and tell of what only shows once patches have done their work.
    pub fn take(graph: &Graph, inside: &str, findings: &Findings) -> io::Result<Self> {
        let mut skipped = Vec::new();
        let yaml_files = files::read(graph, inside, &mut skipped)?;
        let mut stock = Self {
            yaml_files,
            items: Vec::new(),
            skipped,
            strays: Findings::default(),
            definitions: Definitions::new(),
        };
        stock.find_items();
        stock.translate(graph.compatibility());
        findings.gaps.iter().for_each(|gap| stock.charge(gap));
        findings.notes.iter().for_each(|note| stock.note(note));
        stock.note_the_stranded();
        Ok(stock)
    }

    pub fn file_of(&self, item: &Item) -> &YamlFile {
        &self.yaml_files[item.yaml_file]
    }

    fn object_of(&self, item: &Item) -> &Value {
        &self.file_of(item).documents[item.document].1
    }

    /// The index of the item that `item` means by `id`.
    fn named_by(&self, item: &Item, id: &ObjectId) -> Option<usize> {
        self.definitions.nearest(id, &self.file_of(item).path).copied()
    }

    fn find_items(&mut self) {
        let mut needed = Vec::new();
        for (yaml_file, file) in self.yaml_files.iter().enumerate() {
            if !matches!(file.used_for, Use::Objects) {
                continue;
            }
            for (document, (line, object)) in file.documents.iter().enumerate() {
                let id = ObjectId::of(object);
                needed.extend(flux::needed_by_flux(object, &id.namespace));
                if flux::concerns(&id) {
                    self.definitions.add(&id, &file.path, self.items.len());
                    self.items.push(Item {
                        yaml_file,
                        document,
                        line: *line,
                        id,
                        translation: Translation::default(),
                        stays: false,
                        is_stranded: false,
                        is_translated: false,
                        provider: None,
                        is_shown: false,
                    });
                }
            }
        }
        for index in needed.iter().flat_map(|source| self.definitions.all(source)) {
            self.items[*index].stays = true;
        }
    }

    fn translate(&mut self, compatibility: Compatibility) {
        let mut members = Vec::new();
        for item in &self.items {
            let object = self.object_of(item);
            let provider = flux::provider_named_by(object, &item.id.namespace).and_then(|id| self.named_by(item, &id));
            members.push(Member { object, provider, is_kept: flux::is_kept(object) || self.file_of(item).is_theirs });
        }
        let translations = flux::translate_together(&members, compatibility);
        let providers: Vec<_> = members.iter().map(|member| member.provider).collect();
        for ((item, translation), provider) in self.items.iter_mut().zip(translations).zip(providers) {
            item.provider = provider;
            match translation {
                Some(translation) => (item.translation, item.is_translated) = (translation, true),
                None => item.stays = true,
            }
        }
    }

    /// The items that a rendered object may have come from.
    fn origins(&self, finding: &Finding) -> Vec<usize> {
        let is_origin = |item: &Item| item.line == finding.line && self.file_of(item).path == finding.file;
        match self.items.iter().position(is_origin) {
            Some(index) => vec![index],
            None => self.definitions.all(&finding.resource).into_iter().copied().collect(),
        }
    }

    /// A patch may have brought the field.
    fn note(&mut self, finding: &Finding) {
        let meant = self.origins(finding);
        self.strays.notes.extend(meant.is_empty().then(|| finding.clone()));
        meant.into_iter().for_each(|index| self.items[index].translation.notes.push(finding.remark.clone()));
    }

    fn note_the_stranded(&mut self) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            if let Some((field, source)) = flux::source_of(self.object_of(item), &item.id.namespace)
                && let Some(source) = self.named_by(item, &source)
                && !self.items[source].translation.gaps.is_empty()
            {
                self.items[index].is_stranded = true;
                self.items[index].translation.note(field, "its source is not carried, and it waits until that is");
            }
        }
    }

    /// Adds a gap in a rendered object to the document that it came from.
    fn charge(&mut self, finding: &Finding) {
        let meant = self.origins(finding);
        let knows =
            |index: &usize| self.items[*index].translation.gaps.iter().any(|gap| gap.field == finding.remark.field);
        if !meant.iter().any(knows) {
            self.strays.gaps.extend(meant.is_empty().then(|| finding.clone()));
            for index in meant {
                self.items[index].translation.gaps.push(finding.remark.clone());
                self.items[index].is_shown = true;
            }
        }
    }

    fn findings(&self, remarks: impl Fn(&Item) -> &[Remark]) -> BTreeSet<Finding> {
        let shown = self.items.iter().filter(|item| item.is_shown || self.file_of(item).is_inside);
        let about = |item: &Item, remark: &Remark| Finding {
            file: self.file_of(item).path.clone(),
            line: item.line,
            resource: item.id.clone(),
            remark: remark.clone(),
        };
        shown.flat_map(|item| remarks(item).iter().map(move |remark| about(item, remark))).collect()
    }

    pub fn not_carried(&self) -> BTreeSet<Finding> {
        self.findings(|item| &item.translation.gaps).into_iter().chain(self.strays.gaps.clone()).collect()
    }

    /// What the resources that are carried do differently.
    pub fn differences(&self) -> BTreeSet<Finding> {
        let notes = self.findings(|item| if self.is_carried(item) { &item.translation.notes } else { &[] });
        notes.into_iter().chain(self.strays.notes.clone()).collect()
    }

    pub fn is_carried(&self, item: &Item) -> bool {
        item.is_translated && item.translation.gaps.is_empty() && self.file_of(item).is_inside
    }

    /// Whether Flux's own document must remain: it is not carried, or is a Provider that such an Alert needs.
    pub fn remains(&self, index: usize) -> bool {
        let needs_it = |alert: &Item| alert.provider == Some(index) && !self.is_carried(alert);
        self.items[index].stays || !self.is_carried(&self.items[index]) || self.items.iter().any(needs_it)
    }
}
