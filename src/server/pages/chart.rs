//! A workload's demand against its forecast, with the time that it was paused.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::api::crd::MANAGED_WORKLOAD;
use crate::cluster::Store;
use crate::engine::Resource;
use crate::kinds::FORECAST_DOCUMENT;
use crate::workload::Rules;
use crate::workload::forecast::{Forecast, Hour, SHOWN_HOURS, hour_of};

const AHEAD: Hour = 24;
const LEFT: f64 = 52.0;
const RIGHT: f64 = 712.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 196.0;

pub async fn section(store: &Store, resource: &Resource) -> Option<Markup> {
    let rules = Rules::new(resource.spec().ok().filter(|_| resource.id.kind == MANAGED_WORKLOAD.kind)?).ok();
    let rules = rules.filter(Rules::reads_signals)?;
    let forecast = store.load::<Forecast>(FORECAST_DOCUMENT, &resource.uid).await.ok()?.1.unwrap_or_default();
    let now = Timestamp::now();
    let is_trusted = forecast.usual(hour_of(now, &rules.zone), rules.spec.prediction.confidence).is_some();
    Some(html! {
        section.card {
            h2 { "Demand and forecast" }
            div.scrolls { (drawing(&forecast, &rules.zone, now)) }
            p.legend { span.demand { "CPU used" } span.forecast { "Forecast" } span.paused { "Paused" } }
            p.hint {
                "The last week and the next day, in " (rules.zone.iana_name().unwrap_or("UTC")) ". "
                @if forecast.recent.is_empty() { "No hour of demand has been seen yet." }
                @else if !is_trusted { "The forecast is not trusted yet, so signals alone decide." }
            }
        }
    })
}

/// An hour without a value breaks the line.
fn line(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let mut is_down = false;
    let step = |point: Option<(f64, f64)>| {
        let was_down = std::mem::replace(&mut is_down, point.is_some());
        point.map(|(x, y)| if was_down { format!("L{x:.1} {y:.1}") } else { format!("M{x:.1} {y:.1}h0.1") })
    };
    points.filter_map(step).collect()
}

fn drawing(forecast: &Forecast, zone: &TimeZone, now: Timestamp) -> Markup {
    let present = hour_of(now, zone);
    let hours = present - SHOWN_HOURS..present + AHEAD;
    let seen = |hour| forecast.recent.iter().find(|seen| seen.hour == hour);
    let demand = |hour| seen(hour).map(|seen| seen.demand);
    // What was expected before an hour was learnt, and not with hindsight.
    let expected = |hour| seen(hour).map_or_else(|| forecast.pattern(hour), |seen| seen.expected);
    let highest = hours.clone().flat_map(|hour| [demand(hour), expected(hour)]).flatten().fold(10.0, f64::max);
    let unit = 10_f64.powf(highest.log10().floor());
    let top = (highest / unit * 2.0).ceil() * unit / 2.0;
    let x = |hour: f64| {
        (LEFT + (hour - hours.start as f64) / (SHOWN_HOURS + AHEAD) as f64 * (RIGHT - LEFT)).clamp(LEFT, RIGHT)
    };
    let y = |cpu: f64| BOTTOM - cpu / top * (BOTTOM - TOP);
    // To the ten minutes, so that the page does not change at every look.
    let at = |time: Timestamp| x(((time.as_second() + i64::from(zone.to_offset(time).seconds())) / 600) as f64 / 6.0);
    let series = |value: &dyn Fn(Hour) -> Option<f64>| {
        line(hours.clone().map(|hour| Some((x(hour as f64 + 0.5), y(value(hour)?)))))
    };
    let day = |hour: Hour| {
        DateTime::constant(1970, 1, 1, 0, 0, 0, 0)
            .saturating_add(jiff::SignedDuration::from_hours(hour))
            .strftime("%a %-d")
            .to_string()
    };
    html! {
        svg.chart viewBox="0 0 720 220" role="img" aria-label="CPU used and forecast for each hour, and the pauses" {
            @for (from, to) in &forecast.pauses {
                rect.paused x=(format!("{:.1}", at(*from))) y=(TOP) width=(format!("{:.1}", (at(to.unwrap_or(now)) - at(*from)).max(1.5))) height=(BOTTOM - TOP) {}
            }
            @for cpu in [0.0, top / 2.0, top] {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(y(cpu)) y2=(y(cpu)) {}
                text x=(LEFT - 6.0) y=(y(cpu) + 4.0) text-anchor="end" { (format!("{cpu:.0}m")) }
            }
            @for midnight in hours.clone().filter(|hour| hour % 24 == 0) {
                line.grid x1=(x(midnight as f64)) x2=(x(midnight as f64)) y1=(TOP) y2=(BOTTOM + 4.0) {}
                @if midnight + 12 < hours.end { text x=(x(midnight as f64) + 4.0) y=(BOTTOM + 16.0) { (day(midnight)) } }
            }
            line.now x1=(at(now)) x2=(at(now)) y1=(TOP) y2=(BOTTOM) {}
            text x=(at(now)) y=(TOP - 3.0) text-anchor="middle" { "now" }
            path.forecast d=(series(&expected)) {}
            path.demand d=(series(&demand)) {}
        }
    }
}
