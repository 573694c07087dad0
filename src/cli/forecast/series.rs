//! Reads a CSV of `timestamp,value`.

use csv::{Position, ReaderBuilder, Trim};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

const LARGEST_VALUE: f64 = 1e15;

fn time(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    if let Ok(number) = text.parse::<f64>() {
        // From 1973 on, seconds and milliseconds cannot be mistaken for each other or for a spreadsheet's count of days.
        let seconds = if number >= 1e11 { number / 1000.0 } else { number };
        return Timestamp::from_second(seconds as i64).ok().filter(|_| seconds >= 1e8);
    }
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// A time without an offset is in `zone`. An empty value is a missing reading.
pub fn read(text: &str, zone: &TimeZone) -> Result<Vec<(Timestamp, f64)>, String> {
    let (mut readings, mut columns) = (Vec::new(), None);
    // Of the last line, since a title may stand above the table.
    let last = text.trim_end().rsplit(['\r', '\n']).next().unwrap_or_default();
    let separator = [b'\t', b';'].into_iter().find(|separator| last.as_bytes().contains(separator)).unwrap_or(b',');
    // The reader counts only line feeds.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    for row in reader.from_reader(text.as_bytes()).records() {
        let row = row.map_err(|error| error.to_string())?;
        let start = row.position().map_or(0, |position| position.byte() as usize);
        let blank_lines = text[start..].bytes().take_while(|byte| *byte == b'\n').count() as u64;
        let number = row.position().map_or(0, Position::line) + blank_lines;
        let cells: Vec<_> = row.iter().map(|cell| cell.trim_matches('"')).collect();
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let named = |name: &str| cells.iter().position(|cell| cell.eq_ignore_ascii_case(name));
        if filled == 0 || cells[0].starts_with('#') {
            continue;
        }
        if let (Some(time), Some(value)) = (named("timestamp"), named("value")) {
            columns = Some((time, value, filled));
            continue;
        }
        let (at, of, width) = columns.unwrap_or((0, 1, 2));
        let [when, value] = [at, of].map(|index| cells.get(index).copied().unwrap_or_default());
        let Some(when) = time(when, zone) else {
            // A title, or a header with other names.
            if readings.is_empty() && columns.is_none() && value.parse::<f64>().is_err() {
                continue;
            }
            return Err(format!(
                "line {number}: {when:?} is not a time; write it like 2026-03-01 09:00:00, or in Unix seconds"
            ));
        };
        if filled > width {
            return Err(format!("line {number}: it has more than {width} values; is there a comma in a number?"));
        }
        if !value.is_empty() {
            let parsed = value.parse().ok().filter(|value| (0.0..LARGEST_VALUE).contains(value));
            readings.push((
                when,
                parsed.ok_or_else(|| {
                    format!("line {number}: {value:?} is not a number from 0 to 1e15, such as 1234.5")
                })?,
            ));
        }
    }
    if readings.is_empty() {
        Err("no row has both a time and a value, as in timestamp,value".into())
    } else {
        Ok(readings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_it_is_saved_or_refused_by_its_line() {
        let read = |text: &str| {
            read(text, &TimeZone::UTC).map(|all| Vec::from_iter(all.iter().map(|(at, value)| (at.as_second(), *value))))
        };
        for text in [
            "timestamp,value\n2001-09-09 01:46:40,2.5\n2001-09-09 02:00:00,\n",
            "Requests\r\n\r\n\"Value\";\"Timestamp\";\r\n2.5;2001-09-09T03:46:40+02:00;\r\n",
            "1000000000000\t2.5",
        ] {
            assert_eq!(read(text), Ok(vec![(1_000_000_000, 2.5)]), "{text}");
        }
        for row in
            ["01/02/2024 09:00,1", "45000.5,1", "1000000000,1,234", "1000000000;1,5", "1000000000,-1", "1000000000,NaN"]
        {
            assert!(read(&format!("timestamp,value\n{row}")).unwrap_err().starts_with("line 2: "), "{row}");
        }
    }
}
