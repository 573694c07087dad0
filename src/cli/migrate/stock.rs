//! What a working copy has of Flux's resources, and which of them are carried. `check --flux` and `migrate` both go by this.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::Path;

use serde_json::Value;

use crate::api::peers::{PROVIDER, Peer};
use crate::api::{Common, Compatibility, ObjectId};
use crate::cli::sites::{Site, nearness};
use crate::cluster::items;
use crate::flux::{self, Finding, Findings, Remark, Translation, patches};
use crate::render::{self, Problem, edit};
use crate::source::Tree;
use crate::source::paths::resolve;

/// What kustomize uses a file for.
#[derive(Clone, Copy)]
pub enum Use {
    Objects,
    /// With the kind that it is aimed at, if that is one of the peers'.
    Patch(Option<&'static Peer>),
    /// A kustomization file, or the settings of a transformer.
    Settings,
}

pub struct YamlFile {
    pub path: String,
    pub text: String,
    /// Each with its line.
    pub documents: Vec<(usize, Value)>,
    pub used_for: Use,
    /// It is within the path that was asked for.
    pub is_inside: bool,
    /// A Kustomization that stays Flux's reads it, or one for another cluster.
    pub is_theirs: bool,
    pub is_utf8: bool,
}

/// One of the peers' resources, as a file has it.
pub struct Item {
    pub yaml_file: usize,
    pub document: usize,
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

#[derive(Default)]
pub struct Stock {
    pub yaml_files: Vec<YamlFile>,
    pub items: Vec<Item>,
    /// Files that mention the peers and cannot be read.
    pub skipped: Vec<Problem>,
    /// About objects that no file has as one of the peers' resources.
    pub strays: Findings,
}

fn has_manifest_name(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    render::is_kustomization(path) || ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// A file may leave its namespace to kustomize.
fn may_be(one: &ObjectId, other: &ObjectId) -> bool {
    one.in_namespace("") == other.in_namespace("")
        && (one.namespace == other.namespace || one.namespace.is_empty() || other.namespace.is_empty())
}

impl Stock {
    /// `sites` tell of what only shows once patches have done their work.
    pub fn take(tree: &dyn Tree, inside: &str, sites: &[Site]) -> io::Result<Self> {
        let mut stock = Self::default();
        stock.read(tree, inside)?;
        stock.find_uses(tree)?;
        stock.set_aside(&sites.iter().flat_map(|site| &site.files_of_flux).collect());
        stock.translate();
        let mut appliers = sites.iter().flat_map(|site| &site.objects).filter(|object| object.id.is_resource());
        if appliers
            .any(|applier| Common::read(&applier.id, &applier.spec()).compatibility == Some(Compatibility::OlderFlux))
        {
            let translated = stock.items.iter_mut().flat_map(|item| &mut item.translation.objects);
            translated.for_each(|own| flux::version::pass_on(Compatibility::OlderFlux, own));
        }
        sites.iter().flat_map(|site| &site.findings.gaps).for_each(|gap| stock.charge(gap));
        sites.iter().flat_map(|site| &site.findings.notes).for_each(|note| stock.note(note));
        stock.note_the_stranded();
        Ok(stock)
    }

    fn read(&mut self, tree: &dyn Tree, inside: &str) -> io::Result<()> {
        for file in tree.files().iter().filter(|file| !file.link && has_manifest_name(&file.path)) {
            let (bytes, is_inside) = (tree.read(file)?, Path::new(&file.path).starts_with(inside));
            let Ok(decoded) = crate::text::decode(&bytes) else { continue };
            let text = String::from_utf8(bytes.clone()).unwrap_or_else(|_| decoded.clone().into_owned());
            match edit::documents(&text) {
                Ok(documents) => {
                    let used_for = if render::is_kustomization(&file.path) { Use::Settings } else { Use::Objects };
                    let is_utf8 = text.as_bytes() == bytes;
                    self.yaml_files.push(YamlFile {
                        path: file.path.clone(),
                        text,
                        documents,
                        used_for,
                        is_inside,
                        is_utf8,
                        is_theirs: false,
                    });
                }
                Err(why) if is_inside && text.contains("fluxcd.io/v") => {
                    self.skipped.push(Problem::in_file(&file.path, why))
                }
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn find_uses(&mut self, tree: &dyn Tree) -> io::Result<()> {
        let mut uses = HashMap::new();
        for yaml_file in &self.yaml_files {
            let directory = yaml_file.path.rsplit_once('/').unwrap_or_default().0;
            for (_, document) in &yaml_file.documents {
                let is_builtin = document["apiVersion"] == "builtin";
                if !is_builtin && !render::is_kustomization(&yaml_file.path) {
                    continue;
                }
                let listed = |lists: &'static [&str]| lists.iter().flat_map(|list| items(&document[list]));
                let patches =
                    listed(&["patches", "patchesJson6902", "patchesStrategicMerge", "paths"]).chain([document]);
                let patches = patches.map(|entry| (entry, Use::Patch(patches::selected(&entry["target"]))));
                for (entry, used_for) in
                    patches.chain(listed(&["configurations", "replacements"]).map(|it| (it, Use::Settings)))
                {
                    let Some(path) = entry.as_str().or(entry["path"].as_str()) else { continue };
                    uses.extend(resolve(tree, &format!("{directory}/{path}"))?.map(|path| (path, used_for)));
                }
                uses.extend(is_builtin.then(|| (yaml_file.path.clone(), Use::Settings)));
            }
        }
        for yaml_file in &mut self.yaml_files {
            // A Flux Kustomization may be in a file of that name.
            let is_theirs = yaml_file.documents.iter().any(|(_, document)| flux::concerns(&ObjectId::of(document)));
            let is_patch = yaml_file.documents.iter().any(|(_, document)| document["$patch"].is_string());
            let by_itself = if is_patch {
                Use::Patch(None)
            } else if is_theirs {
                Use::Objects
            } else {
                yaml_file.used_for
            };
            yaml_file.used_for = uses.get(&yaml_file.path).copied().unwrap_or(by_itself);
        }
        Ok(())
    }

    /// Rewritten, a resource that Flux applies would be pruned by it.
    fn set_aside(&mut self, files_of_flux: &HashSet<&String>) {
        for yaml_file in &mut self.yaml_files {
            yaml_file.is_theirs = files_of_flux.contains(&yaml_file.path);
            let is_concerned = |object: &Value| flux::concerns(&ObjectId::of(object));
            let mut documents =
                yaml_file.documents.iter().map(|(_, document)| document).filter(|_| yaml_file.is_inside);
            if yaml_file.is_theirs && documents.clone().any(is_concerned) {
                self.skipped.push(Problem::in_file(&yaml_file.path, "Flux applies it, or it goes to another cluster"));
            } else if documents.any(|list| items(&list["items"]).any(is_concerned)) {
                self.skipped.push(Problem::in_file(
                    &yaml_file.path,
                    "the items of a List are not rewritten; make each a document",
                ));
            }
        }
    }

    fn translate(&mut self) {
        let yaml_files =
            self.yaml_files.iter().enumerate().filter(|(_, yaml_file)| matches!(yaml_file.used_for, Use::Objects));
        let all = yaml_files.flat_map(|(yaml_file, it)| {
            it.documents
                .iter()
                .enumerate()
                .map(move |(document, (_, object))| (yaml_file, document, ObjectId::of(object), object))
        });
        let needed: Vec<_> =
            all.clone().flat_map(|(_, _, id, object)| flux::needed_by_flux(object, &id.namespace)).collect();
        let theirs: Vec<_> = all.filter(|(_, _, id, _)| flux::concerns(id)).collect();
        let provider_for = |(yaml_file, _, id, object): &(usize, usize, ObjectId, &Value)| {
            let wanted = ObjectId::new(PROVIDER.group, PROVIDER.kind, &id.namespace, flux::provider_of(object)?);
            let named = theirs.iter().enumerate().filter(|(_, (_, _, id, _))| may_be(id, &wanted));
            named
                .max_by_key(|(_, (other, ..))| {
                    nearness(&self.yaml_files[*other].path, &self.yaml_files[*yaml_file].path)
                })
                .map(|(index, _)| index)
        };

        let providers: Vec<_> = theirs.iter().map(provider_for).collect();
        let item =
            |((yaml_file, document, id, object), provider): (&(usize, usize, ObjectId, &Value), &Option<usize>)| {
                let is_translated = !flux::is_kept(object) && !self.yaml_files[*yaml_file].is_theirs;
                let is_needed = needed.iter().any(|source| may_be(source, id));
                let translation = is_translated.then(|| flux::translate(object, provider.map(|index| theirs[index].3)));
                let (translation, stays) = (translation.unwrap_or_default(), !is_translated || is_needed);
                Item {
                    yaml_file: *yaml_file,
                    document: *document,
                    id: id.clone(),
                    translation,
                    stays,
                    is_translated,
                    provider: *provider,
                    is_shown: false,
                    is_stranded: false,
                }
            };
        let mut items: Vec<_> = theirs.iter().zip(&providers).map(item).collect();
        for (alert, provider) in
            providers.iter().enumerate().filter_map(|(alert, provider)| Some((alert, (*provider)?)))
        {
            if !items[alert].is_translated {
                (items[provider].stays, items[provider].is_translated) = (true, false);
                items[provider].translation = Translation::default();
            }
        }
        self.items = items;
    }

    /// The items that a rendered object may have come from.
    fn origins(&self, finding: &Finding) -> Vec<usize> {
        let is_origin = |item: &Item| {
            let yaml_file = &self.yaml_files[item.yaml_file];
            (&yaml_file.path, yaml_file.documents[item.document].0) == (&finding.file, finding.line)
        };
        let meant: Vec<_> = (0..self.items.len()).filter(|index| is_origin(&self.items[*index])).collect();
        if !meant.is_empty() {
            return meant;
        }
        (0..self.items.len()).filter(|index| may_be(&self.items[*index].id, &finding.resource)).collect()
    }

    /// A patch may have brought the field.
    fn note(&mut self, finding: &Finding) {
        let meant = self.origins(finding);
        self.strays.notes.extend(meant.is_empty().then(|| finding.clone()));
        meant.into_iter().for_each(|index| self.items[index].translation.notes.push(finding.remark.clone()));
    }

    fn note_the_stranded(&mut self) {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        self.items.iter().for_each(|item| by_name.entry(item.id.in_namespace("")).or_default().push(item));
        let stranded = |(index, item): (usize, &Item)| {
            let (field, source) =
                flux::source_of(&self.yaml_files[item.yaml_file].documents[item.document].1, &item.id.namespace)?;
            let named = by_name.get(&source.in_namespace(""))?.iter().filter(|other| may_be(&other.id, &source));
            let near = |other: &&&Item| {
                nearness(&self.yaml_files[other.yaml_file].path, &self.yaml_files[item.yaml_file].path)
            };
            let nearest = named.max_by_key(near)?;
            (!nearest.translation.gaps.is_empty()).then_some((index, field))
        };
        for (index, field) in Vec::from_iter(self.items.iter().enumerate().filter_map(stranded)) {
            self.items[index].is_stranded = true;
            self.items[index].translation.note(field, "its source is not carried, and it waits until that is");
        }
    }

    /// Lays a gap in a rendered object at the door of the document that it came from.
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
        let shown = self.items.iter().filter(|item| item.is_shown || self.yaml_files[item.yaml_file].is_inside);
        let about = |item: &Item, remark: &Remark| {
            let yaml_file = &self.yaml_files[item.yaml_file];
            let line = yaml_file.documents[item.document].0;
            Finding { file: yaml_file.path.clone(), line, resource: item.id.clone(), remark: remark.clone() }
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
        item.is_translated && item.translation.gaps.is_empty() && self.yaml_files[item.yaml_file].is_inside
    }

    /// Whether Flux's own document must remain: it is not carried, or is a Provider that such an Alert needs.
    pub fn remains(&self, index: usize) -> bool {
        let needs_it = |alert: &Item| alert.provider == Some(index) && !self.is_carried(alert);
        self.items[index].stays || !self.is_carried(&self.items[index]) || self.items.iter().any(needs_it)
    }
}
