//! Random histories of commits, mistakes, restarts and restores, played against the model.
//!
//! Safety: nothing that Git is meant to declare is ever deleted, and no volume goes past the guard. Progress: once Git
//! is sound, the cluster becomes equal to it. With promotion, one root is also never ahead of its stage, and never starved.
//! `MOORLINE_HISTORIES` sets how many histories are played.

mod cluster;
mod git;
mod promotion;

use rand::prelude::*;

use self::cluster::{Cluster, Outcome};
use self::git::{Commit, Git, SOURCES};
use self::promotion::Promotion;

const STEPS: usize = 120;
const MOST_ROUNDS: usize = 60;

/// A mistake in how the daemon uses the model. Each must make some history fail, or the simulation is too weak.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    PruneHoldsUpDependents,
    DroppedChildKeepsItsClaims,
    UnknownWantsNothing,
    BrokenWantsNothingNew,
    LeavingRescues,
    OwnContentsDoNotCount,
    WholePlanWaits,
    TeardownLetsGoAtOnce,
    SpecThatReturnsIsNotNew,
    PromotionTakesTheLatest,
    PromotionHidesTheLatest,
    LaterChildrenWantNothing,
}

struct History {
    rng: SmallRng,
    git: Git,
    pushed: [Commit; SOURCES],
    cluster: Cluster,
}

impl History {
    fn play(seed: u64, fault: Option<Fault>) -> Outcome {
        Self::new(seed, fault).run()
    }

    fn play_with_promotion(seed: u64, fault: Option<Fault>) -> Outcome {
        let mut history = Self::new(seed, fault);
        let roots = history.git.roots();
        history.cluster.promotion = Some(Promotion::new(roots[0].0.clone(), roots[1].0.clone()));
        history.git.production = Some(2);
        history.run()
    }

    fn new(seed: u64, fault: Option<Fault>) -> Self {
        let mut history = Self {
            rng: SmallRng::seed_from_u64(seed),
            git: Git::new(),
            pushed: Default::default(),
            cluster: Cluster::default(),
        };
        history.cluster.fault = fault;
        for (id, spec) in history.git.roots() {
            history.cluster.write_resource(&id, &spec, None);
        }
        history
    }

    fn run(mut self) -> Outcome {
        self.commit(25);
        self.git.mend();
        self.commit(0);
        self.settle()?;
        (0..STEPS).try_for_each(|_| self.step())?;
        self.settle()?;
        self.check_that_roots_create()?;
        self.git.mend();
        self.commit(0);
        self.cluster.serve_the_dropped();
        self.settle()?;
        self.cluster.promote_if_the_stage_needs_it();
        self.settle()?;
        self.check_equal_to_git()
    }

    fn commit(&mut self, edits: usize) {
        for _ in 0..edits {
            self.git.edit(&mut self.rng);
        }
        self.pushed = self.git.commit();
        self.cluster.meant = self.git.meant();
    }

    fn step(&mut self) -> Outcome {
        let Some(id) = self.cluster.ids().into_iter().choose(&mut self.rng) else { return Ok(()) };
        match self.rng.random_range(0..200) {
            0..14 => {
                let edits = self.rng.random_range(1..6);
                self.commit(edits);
            }
            14..40 => {
                let source = self.rng.random_range(0..SOURCES);
                self.cluster.fetch(source, self.pushed[source].clone());
            }
            40..43 => self.cluster.restart(),
            43 => self.cluster.restore(),
            44 => {
                if let Some(root) = self.git.remove_root(&mut self.rng) {
                    self.commit(0);
                    // The daemon cannot mind a commit that it has not fetched.
                    self.fetch_all();
                    self.cluster.delete_resource(&root);
                }
            }
            45..47 => self.settle()?,
            47..70 => self.cluster.render(&id),
            70..90 => self.cluster.act(&id, self.rng.random_range(0..3))?,
            _ => {
                self.cluster.render(&id);
                self.cluster.act(&id, usize::MAX)?;
            }
        }
        Ok(())
    }

    fn fetch_all(&mut self) {
        for (source, commit) in self.pushed.iter().enumerate() {
            self.cluster.fetch(source, commit.clone());
        }
    }

    /// Reconciles every resource, round after round, until nothing changes any more.
    fn settle(&mut self) -> Outcome {
        self.fetch_all();
        let mut quiet = 0;
        for _ in 0..MOST_ROUNDS {
            let before = (self.cluster.resources.clone(), self.cluster.live.clone());
            let mut ids = self.cluster.ids();
            ids.shuffle(&mut self.rng);
            for id in ids {
                self.cluster.render(&id);
                self.cluster.act(&id, usize::MAX)?;
            }
            // The first quiet round may still have published claims.
            quiet = if (&before.0, &before.1) == (&self.cluster.resources, &self.cluster.live) { quiet + 1 } else { 0 };
            if quiet == 2 {
                return Ok(());
            }
        }
        Err("it never comes to rest".into())
    }

    /// Whatever is wrong with its neighbours, a root that renders creates what no one else declares.
    fn check_that_roots_create(&self) -> Outcome {
        let cluster = &self.cluster;
        for (root, _) in self.git.roots() {
            let wanted = cluster.manifests(&root).unwrap_or_default().into_keys();
            let mut missing = wanted.filter(|id| !cluster.live.contains_key(id));
            if let Some(id) = missing.find(|id| !cluster.is_wanted_by_another(&root, id)) {
                return Err(format!("{root} does not create {id}"));
            }
        }
        Ok(())
    }

    fn check_equal_to_git(&self) -> Outcome {
        let Cluster { live, meant, resources, left, .. } = &self.cluster;
        if let Some((id, _)) = resources.iter().find(|(_, resource)| !resource.status.is_ready) {
            return Err(format!("{id} is stuck among:\n{}", self.cluster.describe()));
        }
        if let Some((id, owner)) = meant.iter().find(|(id, owner)| live.get(id) != Some(owner)) {
            return Err(format!("{id} should belong to {owner:?}, and is {:?}", live.get(id)));
        }
        match live.keys().find(|id| !meant.contains_key(id) && !left.contains(id)) {
            Some(id) => Err(format!("{id} is never pruned")),
            None => Ok(()),
        }
    }
}

fn histories() -> u64 {
    std::env::var("MOORLINE_HISTORIES").map_or(300, |count| count.parse().unwrap())
}

#[test]
fn every_history_is_safe_and_settles() {
    // In the last two, only a commit that waits for the heir could bring a silent owner back.
    for seed in (0..histories()).chain([63_468, 71_794]) {
        if let Err(broken) = History::play(seed, None) {
            panic!("history {seed}: {broken}");
        }
    }
}

#[test]
fn each_known_fault_fails_some_history() {
    for (fault, symptom) in [
        (Fault::PruneHoldsUpDependents, "is stuck"),
        (Fault::DroppedChildKeepsItsClaims, "is stuck"),
        (Fault::UnknownWantsNothing, "which Git declares"),
        (Fault::BrokenWantsNothingNew, "which Git declares"),
        (Fault::LeavingRescues, "past the guard"),
        (Fault::OwnContentsDoNotCount, "which Git declares"),
        (Fault::WholePlanWaits, "does not create"),
        (Fault::TeardownLetsGoAtOnce, "is never pruned"),
        (Fault::SpecThatReturnsIsNotNew, "which Git declares"),
    ] {
        // These are rare, so the search begins near a history that has shown them.
        let first = match fault {
            Fault::LeavingRescues => 780,
            Fault::SpecThatReturnsIsNotNew => 59_200,
            _ => 0,
        };
        let shows = |seed: &u64| History::play(*seed, Some(fault)).is_err_and(|broken| broken.contains(symptom));
        let seed = (first..first + 5000).find(shows).unwrap_or_else(|| panic!("{fault:?} goes unnoticed"));
        assert_eq!(History::play(seed, None), Ok(()), "history {seed} fails without {fault:?} too");
    }
}

#[test]
fn every_history_with_promotion_is_safe_and_settles() {
    for seed in 0..histories() {
        if let Err(broken) = History::play_with_promotion(seed, None) {
            panic!("history {seed}: {broken}");
        }
    }
}

#[test]
fn each_known_fault_of_promotion_fails_some_history() {
    for (fault, symptom) in [
        (Fault::PromotionTakesTheLatest, "is ahead of its stage"),
        (Fault::PromotionHidesTheLatest, "which Git declares"),
        (Fault::LaterChildrenWantNothing, "which Git declares"),
    ] {
        let shows =
            |seed| History::play_with_promotion(seed, Some(fault)).is_err_and(|broken| broken.contains(symptom));
        assert!((0..5000).any(shows), "{fault:?} goes unnoticed");
    }
}
