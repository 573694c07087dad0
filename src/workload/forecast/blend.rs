//! A dozen simple predictors, each weighted by how well it has done lately. No one of them suits every series.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Hour;
use super::season::Season;

/// Hours ahead. Each has its own weights.
pub const HORIZONS: [Hour; 2] = [1, 24];
/// How much of the last hour goes into a level: all, and some.
const PACES: [f64; 2] = [1.0, 0.4];
const ERROR_MEMORY: f64 = 0.99;
/// A predictor with 10% more error than the best gets half of its weight.
const SHARPNESS: i32 = 8;

/// The week, then the day.
pub type Seasons<'a> = [&'a Season; 2];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blend {
    last: Option<Recent>,
    /// For each horizon.
    scores: [Scores; 2],
}

/// At each pace: the level of demand, and that of what each season had expected.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Recent {
    hour: Hour,
    actual: [f64; 2],
    expected: [[f64; 2]; 2],
}

#[derive(Clone, Default, Deserialize, Serialize)]
struct Scores {
    errors: Vec<f64>,
    /// What each predictor has said of the hours to come.
    said: VecDeque<(Hour, Vec<f64>)>,
}

fn usual(seasons: Seasons, hour: Hour, otherwise: f64) -> [f64; 2] {
    let daily = seasons[1].at(hour).unwrap_or(otherwise);
    [seasons[0].at(hour).unwrap_or(daily), daily]
}

impl Blend {
    pub fn last_hour(&self) -> Option<Hour> {
        self.last.map(|last| last.hour)
    }

    /// Before the seasons learn of this hour.
    pub fn score(&mut self, hour: Hour, demand: f64, seasons: Seasons) {
        for Scores { errors, said } in &mut self.scores {
            if let Some((_, guesses)) = said.iter().find(|(about, _)| *about == hour) {
                errors.resize(guesses.len(), 0.0);
                errors
                    .iter_mut()
                    .zip(guesses)
                    .for_each(|(error, guess)| *error = *error * ERROR_MEMORY + (demand - guess).abs());
            }
            said.retain(|(about, _)| *about > hour);
        }
        // The levels from before a gap say nothing of now.
        let before = self.last.filter(|last| last.hour + 1 == hour);
        let follow =
            |old: Option<[f64; 2]>, new: f64| [0, 1].map(|i| old.map_or(new, |old| old[i] + PACES[i] * (new - old[i])));
        let expected = usual(seasons, hour, demand);
        self.last = Some(Recent {
            hour,
            actual: follow(before.map(|last| last.actual), demand),
            expected: [0, 1].map(|season| follow(before.map(|last| last.expected[season]), expected[season])),
        });
    }

    /// After they have.
    pub fn look_ahead(&mut self, hour: Hour, seasons: Seasons) {
        for (index, horizon) in HORIZONS.into_iter().enumerate() {
            let guesses = self.guesses(hour + horizon, seasons);
            self.scores[index].said.push_back((hour + horizon, guesses));
        }
    }

    fn guesses(&self, hour: Hour, seasons: Seasons) -> Vec<f64> {
        let Some(Recent { actual, expected, .. }) = self.last else { return Vec::new() };
        let [before, at, after] = [-1, 0, 1].map(|offset| usual(seasons, hour + offset, actual[0]));
        let mut guesses = actual.to_vec();
        for (season, expected) in expected.into_iter().enumerate() {
            let usual = at[season];
            let ratio =
                |pace: usize| if expected[pace] > 0.0 { (actual[pace] / expected[pace]).clamp(0.5, 2.0) } else { 1.0 };
            let smooth = (before[season] + 2.0 * usual + after[season]) / 4.0;
            guesses.extend([
                usual,
                usual * ratio(0),
                usual * ratio(1),
                (usual + actual[0] - expected[0]).max(0.0),
                smooth,
            ]);
        }
        guesses
    }

    pub fn predict(&self, hour: Hour, seasons: Seasons) -> Option<f64> {
        let errors = &self.scores[usize::from(hour - self.last_hour()? > 2)].errors;
        let least = errors.iter().copied().fold(f64::INFINITY, f64::min);
        let weight = |index: usize| {
            errors.get(index).filter(|error| **error > least).map_or(1.0, |error| (least / error).powi(SHARPNESS))
        };
        let weighted = self
            .guesses(hour, seasons)
            .into_iter()
            .enumerate()
            .map(|(index, guess)| (guess * weight(index), weight(index)));
        let (sum, weights) =
            weighted.fold((0.0, 0.0), |(sum, weights), (guess, weight)| (sum + guess, weights + weight));
        Some(sum / weights)
    }
}
