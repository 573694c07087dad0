//! Random histories of commits, failures, outages and silent daemons, played against dev, two stagings and production.
//!
//! Safety: no resource is ever ahead of its stages, and none goes back. Progress: while sound commits keep coming faster
//! than any soak, production still moves; once they stop, it gets the last. `MOORLINE_HISTORIES` sets how many are played.

use rand::prelude::*;

use super::tests::{minute, version};
use super::*;

/// For each resource, those that it comes after.
const AFTER: [&[usize]; 4] = [&[], &[0], &[0], &[1, 2]];
const PRODUCTION: usize = 3;
const ROLLOUT: i64 = 3;
/// In minutes. Within it, each of two soaks in a row may starve, be held for, and be held for again.
const PATIENCE: i64 = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    NeverHolds,
    OldHealthCounts,
    FailureKeepsTheVerdict,
}

#[derive(Default)]
struct Environment {
    soak: i64,
    /// Its status.
    current: Option<Version>,
    soaks: Vec<Soak>,
    /// The truth: the commit that runs, from when its Pods are ready, and for how many minutes they have been.
    commit: usize,
    ready_at: i64,
    healthy_for: Option<i64>,
    /// For each commit that has run with the present content or an earlier one, the most that it has earned.
    earned: Vec<(usize, Option<i64>)>,
    sick_until: i64,
    unreachable_until: i64,
    silent_until: i64,
}

struct History {
    rng: SmallRng,
    fault: Option<Fault>,
    now: i64,
    /// For each commit, its content in each environment.
    commits: Vec<[usize; 4]>,
    environments: [Environment; 4],
}

type Outcome = Result<(), String>;

fn minutes(count: i64) -> Duration {
    Duration::from_mins(count.unsigned_abs())
}

fn commit_of(version: &Version) -> usize {
    version.revision.rsplit(':').next().unwrap().parse().unwrap()
}

impl History {
    fn play(seed: u64, fault: Option<Fault>) -> Outcome {
        let mut rng = SmallRng::seed_from_u64(seed);
        let environments = [(); 4].map(|()| Environment { soak: rng.random_range(5..15), ..Environment::default() });
        let mut history = Self { rng, fault, now: 0, commits: vec![[0; 4]], environments };
        (0..150).try_for_each(|_| history.minute(0.15, true))?;
        let before = history.commits.len();
        (0..PATIENCE).try_for_each(|_| history.minute(0.6, false))?;
        if history.environments[PRODUCTION].commit < before {
            return Err("production is starved".into());
        }
        (0..PATIENCE / 2).try_for_each(|_| history.minute(0.0, false))?;
        if history.environments.iter().any(|one| one.commit != history.commits.len() - 1) {
            return Err("the last commit is not everywhere".into());
        }
        Ok(())
    }

    fn minute(&mut self, commits: f64, has_faults: bool) -> Outcome {
        self.now += 1;
        if self.rng.random_bool(commits) {
            let (number, last) = (self.commits.len(), *self.commits.last().unwrap());
            self.commits.push(last.map(|content| if self.rng.random_bool(0.7) { number } else { content }));
        }
        let mut order = [0, 1, 2, 3];
        order.shuffle(&mut self.rng);
        for index in order {
            let (own, until) = (&mut self.environments[index], self.now + self.rng.random_range(1..20));
            match self.rng.random_range(0..150) {
                0 if has_faults && own.silent_until <= self.now => own.sick_until = until,
                1 if has_faults => own.unreachable_until = until,
                2 if has_faults => own.silent_until = until,
                _ => {}
            }
            if own.unreachable_until > self.now {
                pause(&mut own.soaks, minute(self.now));
            } else if own.silent_until > self.now {
                own.healthy_for = own.healthy_for.map(|time| time + 1);
            } else {
                self.reconcile(index)?;
            }
        }
        Ok(())
    }

    fn stages_of(&self, index: usize) -> Stages<'_> {
        let soaks = AFTER[index].iter().map(|stage| &self.environments[*stage].soaks[..]).collect();
        Stages { soaks, soak: minutes(self.environments[index].soak) }
    }

    fn followers(index: usize) -> impl Iterator<Item = usize> {
        (0..4).filter(move |other| AFTER[*other].contains(&index))
    }

    fn choose(&self, index: usize) -> Option<Version> {
        let (own, latest) = (&self.environments[index], version(self.commits.len() as i64 - 1));
        let hold = |follower| self.stages_of(follower).hold(&own.soaks, minutes(ROLLOUT), minute(self.now));
        let hold = Self::followers(index).find_map(hold).filter(|_| self.fault != Some(Fault::NeverHolds));
        let stages = self.stages_of(index);
        let situation = Situation {
            latest: Some(&latest),
            current: own.current.as_ref(),
            stages: Some(&stages).filter(|_| index > 0),
            hold: hold.as_ref().map(|hold| &hold.version),
            ..Situation::default()
        };
        match situation.target() {
            Target::Latest => Some(latest),
            Target::Version(version) => Some(version),
            Target::Nothing => None,
        }
    }

    fn check(&self, index: usize, commit: usize) -> Outcome {
        let own = &self.environments[index];
        if commit < own.commit {
            return Err(format!("{index} goes back from {} to {commit}", own.commit));
        }
        let has_earned = |stage: &&usize| {
            self.environments[**stage].earned.iter().any(|(known, time)| *known == commit && *time >= Some(own.soak))
        };
        match AFTER[index].iter().find(|stage| !has_earned(stage)) {
            Some(stage) => Err(format!("{index} is ahead of {stage} with {commit} at minute {}", self.now)),
            None => Ok(()),
        }
    }

    fn reconcile(&mut self, index: usize) -> Outcome {
        let Some(target) = self.choose(index) else { return Ok(()) };
        let (commit, now) = (commit_of(&target), self.now);
        let is_new = self.environments[index].current.as_ref() != Some(&target);
        if is_new {
            self.check(index, commit)?;
        }
        let wanted = Vec::from_iter(Self::followers(index).map(|other| minutes(self.environments[other].soak)));
        let (own, content) = (&mut self.environments[index], self.commits[commit][index]);
        let is_changed = own.current.is_none() || self.commits[own.commit][index] != content;
        if is_changed {
            (own.ready_at, own.healthy_for) = (now + self.rng.random_range(0..ROLLOUT), None);
        }
        own.earned.extend(is_new.then_some((commit, None)));
        (own.current, own.commit) = (Some(target.clone()), commit);
        let health = if own.sick_until > now {
            Health::Failed
        } else if own.ready_at > now {
            Health::Waiting
        } else {
            Health::Healthy
        };
        // The minute before a pause counts once the stage is found healthy after it.
        own.healthy_for = (health == Health::Healthy).then(|| own.healthy_for.map_or(0, |time| time + 1));
        for (_, time) in own.earned.iter_mut().filter(|(known, _)| self.commits[*known][index] == content) {
            *time = own.healthy_for;
        }
        let is_hidden = match self.fault {
            Some(Fault::FailureKeepsTheVerdict) => health == Health::Failed,
            Some(Fault::OldHealthCounts) => health == Health::Waiting,
            _ => false,
        };
        let content = if self.fault == Some(Fault::OldHealthCounts) { 0 } else { content };
        if !is_hidden {
            note(&mut own.soaks, &content.to_string(), &target, health, &wanted, minute(now));
        }
        Ok(())
    }
}

#[test]
fn no_history_is_ahead_of_a_stage_or_starved() {
    let histories = std::env::var("MOORLINE_HISTORIES").map_or(300, |count| count.parse().unwrap());
    for seed in 0..histories {
        assert_eq!(History::play(seed, None), Ok(()), "history {seed}");
    }
}

#[test]
fn each_known_fault_fails_some_history() {
    for (fault, symptom) in [
        (Fault::NeverHolds, "is starved"),
        (Fault::OldHealthCounts, "is ahead"),
        (Fault::FailureKeepsTheVerdict, "is ahead"),
    ] {
        let shows = |seed| History::play(seed, Some(fault)).is_err_and(|broken| broken.contains(symptom));
        assert!((0..300).any(shows), "{fault:?} goes unnoticed");
    }
}
