//! Which of a ResourceSet's inputs may take a change next.

use crate::api::Rollout;

/// How far an input has got with the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Soaked,
    Soaking,
    /// Neither healthy nor failed.
    Unreachable,
    Changing,
    Failed,
    /// It has not been given the change.
    Behind,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub wave: usize,
    pub progress: Progress,
}

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    /// The members that are behind, and may take the change now.
    pub released: Vec<usize>,
    /// The member that the rest wait for. `None` once the change is everywhere.
    pub awaited: Option<usize>,
}

pub fn step(members: &[Member], rollout: &Rollout) -> Step {
    let mut unreachable = Vec::new();
    for wave in 0..=members.iter().map(|member| member.wave).max().unwrap_or_default() {
        let with = |progress: Progress| {
            let is_it = |index: &usize| members[*index].wave == wave && members[*index].progress == progress;
            Vec::from_iter((0..members.len()).filter(is_it))
        };
        if let Some(failed) = with(Progress::Failed).first() {
            return Step { released: Vec::new(), awaited: Some(*failed) };
        }
        let (changing, behind, silent) =
            (with(Progress::Changing), with(Progress::Behind), with(Progress::Unreachable));
        unreachable.extend_from_slice(&silent);
        // Those over the limit may have been cut off by the change itself, so they keep their places.
        let excess = unreachable.len().saturating_sub(rollout.max_unreachable as usize);
        let room = rollout.at_once.map_or(usize::MAX, |most| (most as usize).saturating_sub(changing.len() + excess));
        if !changing.is_empty() || !behind.is_empty() {
            let released = Vec::from_iter(behind.into_iter().take(room));
            let awaited = changing.first().or(released.first()).or(unreachable.first()).copied();
            return Step { released, awaited };
        }
        let is_needed = members.iter().any(|member| member.wave > wave && member.progress == Progress::Behind);
        // A wave that no one has seen proves nothing, whatever the limit.
        let is_unseen = !silent.is_empty() && silent.len() == members.iter().filter(|one| one.wave == wave).count();
        let blind = unreachable.last().copied().filter(|_| excess > 0 || is_unseen);
        if let Some(awaited) = blind.or(with(Progress::Soaking).first().copied()).filter(|_| is_needed) {
            return Step { released: Vec::new(), awaited: Some(awaited) };
        }
    }
    Step::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each input, and a space between waves.
    fn step_of(waves: &str, at_once: Option<u32>, max_unreachable: u32) -> Step {
        let progress = |letter| match letter {
            'o' => Progress::Soaked,
            's' => Progress::Soaking,
            'u' => Progress::Unreachable,
            'c' => Progress::Changing,
            'f' => Progress::Failed,
            _ => Progress::Behind,
        };
        let members = waves
            .split(' ')
            .enumerate()
            .flat_map(|(wave, letters)| letters.chars().map(move |letter| Member { wave, progress: progress(letter) }));
        step(&Vec::from_iter(members), &Rollout { at_once, max_unreachable, ..Rollout::default() })
    }

    #[test]
    fn a_change_goes_wave_by_wave_and_stops_at_a_failure() {
        for (waves, at_once, max_unreachable, released, awaited) in [
            ("bb bb", None, 0, vec![0, 1], Some(0)),
            ("bbb b", Some(2), 0, vec![0, 1], Some(0)),
            ("cbb b", Some(2), 0, vec![1], Some(0)),
            ("scb b", Some(1), 0, vec![], Some(1)),
            ("os bb", None, 0, vec![], Some(1)),
            ("oo bb", None, 0, vec![2, 3], Some(2)),
            ("o  b", None, 0, vec![1], Some(1)),
            ("oo ss", None, 0, vec![], None),
            ("fb bb", None, 0, vec![], Some(0)),
            ("bb fb", None, 0, vec![0, 1], Some(0)),
            ("ou bb", None, 0, vec![], Some(1)),
            ("ou bb", None, 1, vec![2, 3], Some(2)),
            ("ou uo b", None, 1, vec![], Some(2)),
            ("u bb", None, 5, vec![], Some(0)),
            ("ub", Some(1), 0, vec![], Some(0)),
            ("ub", Some(1), 1, vec![1], Some(1)),
            ("oo ou", None, 0, vec![], None),
            ("", None, 0, vec![], None),
        ] {
            assert_eq!(step_of(waves, at_once, max_unreachable), Step { released, awaited }, "{waves:?}");
        }
    }
}
