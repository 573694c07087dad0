//! Renders the resources that a change touches, and those that these would add or change in turn.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::draft::{Draft, Kind};
use super::estate::Proposal;
use super::touched::touched;
use super::world::{Proposed, World};
use crate::api::ObjectId;
use crate::api::crd::{GIT_REPOSITORY, Role, role_of};
use crate::cluster::Right;
use crate::engine::Resource;
use crate::kinds::objects::sync::Desired;
use crate::kinds::subject::{Subject, Unplanned};
use crate::process::blocking;
use crate::render::Problem;

const MOST_RESOURCES: usize = 5000;
/// Of one resource, as its spec and then its inputs turn out to change.
const MOST_RENDERS: usize = 4;

pub struct Drafted {
    pub subject: Subject,
    pub draft: Draft,
    pub skipped: Vec<Problem>,
}

pub struct Walk<'a> {
    pub world: World<'a>,
    pub drafts: BTreeMap<ObjectId, Result<Drafted, Unplanned>>,
    /// By depth, so that a parent is rendered before the children whose specs it may change.
    ahead: BTreeSet<(usize, ObjectId)>,
    renders: HashMap<ObjectId, usize>,
}

impl<'a> Walk<'a> {
    /// Begins with the live resources that read a file which changes.
    pub async fn new(world: World<'a>, proposal: &Proposal) -> Self {
        let mut walk = Self { world, drafts: BTreeMap::new(), ahead: BTreeSet::new(), renders: HashMap::new() };
        for source in proposal.keys() {
            walk.add_readers(source).await;
        }
        walk
    }

    pub fn add(&mut self, id: &ObjectId) {
        self.ahead.insert((self.world.depth(id), id.clone()));
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&ObjectId) -> bool) {
        self.ahead.retain(|(_, id)| is_wanted(id));
    }

    /// Those that read the source, or one that is made of it.
    async fn add_readers(&mut self, changed: &ObjectId) {
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for reader in self.world.all().filter(|one| Kind::of(one).is_some() && one.deleted_at.is_none()) {
            reader
                .common
                .source
                .iter()
                .for_each(|source| by_source.entry(source.clone()).or_default().push(reader.clone()));
        }
        by_source.retain(|source, _| self.world.lineage(source).contains(changed));
        for (source, readers) in by_source {
            let touched = match self.world.files(&source, 0).await {
                Ok(files) => blocking(move || touched(readers, &files)).await,
                Err(_) => readers,
            };
            for reader in touched {
                let Some(source) = self.world.get(&source) else { continue };
                // Or anyone could have their name and their errors put into a comment.
                if self.world.estate.admits(source, &reader.id.namespace).await {
                    self.add(&reader.id);
                }
            }
        }
    }

    /// With `follows`, children get the specs, and readers the inputs, that the change gives them.
    pub async fn run(&mut self, follows: bool) {
        while let Some((_, id)) = self.ahead.pop_first() {
            let Some(resource) = self.world.get(&id).cloned() else { continue };
            let (count, renders) = (self.drafts.len(), self.renders.entry(id.clone()).or_default());
            *renders += 1;
            let drafted = if *renders > MOST_RENDERS {
                Err(Unplanned::skipped("what it renders keeps changing its own spec or inputs"))
            } else if count >= MOST_RESOURCES {
                Err(Unplanned::skipped(format!("the change touches more than {MOST_RESOURCES} resources")))
            } else {
                self.render(resource).await
            };
            if let Some(drafted) = drafted.as_ref().ok().filter(|_| follows) {
                self.follow(drafted).await;
            }
            self.drafts.insert(id, drafted);
        }
    }

    async fn render(&mut self, resource: Arc<Resource>) -> Result<Drafted, Unplanned> {
        let kind =
            Kind::of(&resource).ok_or_else(|| Unplanned::failed(format!("a {} has no plans", resource.id.kind)))?;
        let subject = self.world.subject(resource).await?;
        let material = self.world.material(kind, &subject).await?;
        let (draft, skipped) = kind.render(&subject, &material).await?;
        Ok(Drafted { subject, draft, skipped })
    }

    async fn follow(&mut self, Drafted { subject, draft, .. }: &Drafted) {
        let Some(objects) = draft.objects().filter(|_| subject.access.cluster.is_home()) else { return };
        let is_input = |id: &ObjectId| id.is_secret() || id.is("", "ConfigMap");
        let of_interest = Vec::from_iter(objects.unapplied().filter(|one| one.id.is_resource() || is_input(&one.id)));
        for desired in of_interest {
            // A tenant's change must not reach what its account could not write.
            if !may_write(subject, desired).await {
                continue;
            }
            if desired.id.is_resource() {
                self.follow_child(&subject.resource.id, desired).await;
            } else {
                self.follow_input(desired);
            }
        }
    }

    fn follow_input(&mut self, Desired { id, manifest }: &Desired) {
        let old = self.world.inputs.insert(id.clone(), manifest.clone());
        if old.is_none_or(|old| old.digest != manifest.digest) {
            self.world.readers_of(id).iter().for_each(|reader| self.add(&reader.id));
        }
    }

    async fn follow_child(&mut self, parent: &ObjectId, Desired { id, manifest }: &Desired) {
        let mut object = manifest.value();
        object["metadata"]["namespace"] = id.namespace.as_str().into();
        let live = self.world.live.get(id).filter(|live| live.deleted_at.is_none()).cloned();
        let resource = Arc::new(Resource::proposed(live.as_deref(), &object));
        let is_known = |known: &Proposed| known.resource.spec_digest() == resource.spec_digest();
        let Some(lender) = live.clone().or_else(|| self.world.lender(parent).cloned()) else { return };
        if self.world.proposed.get(id).is_some_and(is_known) {
            return;
        }
        if live.is_some_and(|live| !self.world.is_in_tree(&live)) {
            self.drafts
                .insert(id.clone(), Err(Unplanned::skipped("it exists, and is not applied from this repository")));
            return;
        }
        let has_plans = Kind::of(&resource).is_some();
        self.world.propose(Proposed { resource, parent: parent.clone(), lender });
        if has_plans {
            self.add(id);
        } else if role_of(id) == Some(Role::Source) && self.world.is_repointed(id) {
            if id.kind == GIT_REPOSITORY.kind && self.world.live.contains_key(id) {
                self.drafts
                    .insert(id.clone(), Err(Unplanned::skipped("what it fetches under its new spec is not known")));
            }
            self.add_readers(id).await;
        }
    }
}

async fn may_write(subject: &Subject, Desired { id, manifest }: &Desired) -> bool {
    let home = &subject.access.home;
    let route = home.discovery.route_in_any_version(&manifest.api_version, &id.kind).await.ok().flatten();
    let Some(route) = route else { return false };
    home.may(Right::to("patch", &route, &id.namespace).named(&id.name)).await.unwrap_or(false)
}
