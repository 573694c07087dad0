use proptest::prelude::*;

use super::*;

/// The epoch was a Thursday.
const MONDAY: Hour = 4 * 24;
const WEEK: Hour = 168;

fn office(hour: Hour) -> f64 {
    if (hour - MONDAY) % WEEK < 5 * 24 && (9..17).contains(&(hour % 24)) { 500.0 } else { 0.0 }
}

fn learn(forecast: &mut Forecast, weeks: std::ops::Range<Hour>, demand: impl Fn(Hour) -> Option<f64>) -> Vec<Finding> {
    let hours = MONDAY + weeks.start * WEEK..MONDAY + weeks.end * WEEK;
    hours.filter_map(|hour| Some(forecast.learn(hour, demand(hour)?))).flatten().collect()
}

#[test]
fn zeros_are_learnt_and_each_season_is_scored_by_itself() {
    let mut forecast = Forecast::default();
    assert_eq!(forecast.usual(MONDAY, 0), None);
    // Each day of the week has its own level, which the daily pattern cannot know.
    learn(&mut forecast, 0..26, |hour| Some(office(hour) * ((hour / 24 % 7) + 1) as f64));
    let standing = forecast.standing(85);
    assert_eq!((standing.daily_phase, standing.weekly_phase), (ForecastPhase::Suggesting, ForecastPhase::Active));
    let monday = MONDAY + 26 * WEEK;
    assert_eq!([1, 9].map(|hour| forecast.expected(monday + hour, 85).map(f64::round)), [Some(0.0), Some(2500.0)]);
    // The threshold is the spec's of the moment.
    assert_eq!(forecast.standing(0).daily_phase, ForecastPhase::Active);
}

#[test]
fn an_hour_that_was_not_seen_is_not_a_zero() {
    let (mut forecast, minute) = (Forecast::default(), Duration::from_mins(1));
    for at in (0..3 * 7 * 24 * 60).map(|minutes| Timestamp::UNIX_EPOCH + minute * minutes) {
        let is_awake = (9 * 60 - 10..17 * 60).contains(&(at.as_second() / 60 % (24 * 60)));
        forecast.sample(at, &TimeZone::UTC, is_awake.then_some(100.0), minute);
    }
    assert_eq!([3, 8, 9].map(|hour| forecast.usual(hour, 85)), [None, None, Some(100.0)]);
}

#[test]
fn a_holiday_is_an_anomaly_and_a_lasting_shift_is_a_new_regime() {
    let mut forecast = Forecast::default();
    learn(&mut forecast, 0..4, |hour| Some(office(hour)));
    let findings =
        learn(&mut forecast, 4..5, |hour| Some(if (hour - MONDAY) % WEEK < 24 { 0.0 } else { office(hour) }));
    assert_eq!(findings, [Finding::Anomaly { actual: 0.0, expected: 500.0 }]);
    assert_eq!(forecast.usual(MONDAY + 9, 85), Some(500.0));

    let findings = learn(&mut forecast, 5..10, |hour| Some(office(hour + 8)));
    assert_eq!(findings.iter().filter(|finding| **finding == Finding::RegimeChange).count(), 1);
    assert_eq!([1, 9].map(|hour| forecast.usual(MONDAY + hour, 85)), [Some(500.0), Some(0.0)]);
}

#[test]
fn what_is_stored_predicts_the_same() {
    let mut forecast = Forecast::default();
    learn(&mut forecast, 0..3, |hour| Some(office(hour) + (hour % 5) as f64));
    let restored: Forecast = serde_json::from_str(&serde_json::to_string(&forecast).unwrap()).unwrap();
    let next = MONDAY + 3 * WEEK;
    assert!(forecast.expected(next, 85).is_some() && restored.expected(next, 85) == forecast.expected(next, 85));
}

#[test]
fn the_backtest_does_not_look_ahead() {
    let said_of = |changed: Hour| {
        let reading = |hour| {
            (Timestamp::from_second(hour * 3600).unwrap(), if hour >= changed { 9e3 } else { office(hour) + 1.0 })
        };
        let readings: Vec<_> = (MONDAY..MONDAY + 400).map(reading).collect();
        backtest(&readings, &TimeZone::UTC).unwrap().hours[100].2
    };
    let hour = MONDAY + 292;
    assert_eq!(said_of(hour), said_of(Hour::MAX));
    assert_eq!(said_of(hour - 23)[1], said_of(Hour::MAX)[1]);
    assert_ne!(said_of(hour - 1)[0], said_of(Hour::MAX)[0]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]
    #[test]
    fn any_series_gives_finite_forecasts(steps in prop::collection::vec((1..4i64, prop_oneof![Just(0.0), 0.0..1e12]), 1..400)) {
        let (mut forecast, mut hour) = (Forecast::default(), 0);
        for (gap, demand) in steps {
            hour += gap;
            forecast.learn(hour, demand);
            prop_assert!(forecast.expected(hour + 1, 0).is_none_or(|demand| demand.is_finite() && demand >= 0.0));
        }

        prop_assert!(serde_json::from_str::<Forecast>(&serde_json::to_string(&forecast).unwrap()).is_ok());
    }
}
