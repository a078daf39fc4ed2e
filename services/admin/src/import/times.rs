//! Times as spreadsheets and people in any country write them.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeZone, Utc};
use chrono_tz::{OffsetName, Tz};
use domain::DateTime;
use serde::Deserialize;
use utoipa::ToSchema;

const UNREADABLE: &str = "is not a time such as 2027-03-01 09:00 +01:00";
/// Each has one meaning. CST, IST and BST have several, and are read only with the file's zone.
const ZONES: [(&[&str], Tz); 11] = [
    (&["CET", "CEST"], Tz::Europe__Berlin),
    (&["WET", "WEST"], Tz::Europe__Lisbon),
    (&["EET", "EEST"], Tz::Europe__Athens),
    (&["EST", "EDT"], Tz::America__New_York),
    (&["CDT"], Tz::America__Chicago),
    (&["MDT"], Tz::America__Denver),
    (&["PST", "PDT"], Tz::America__Los_Angeles),
    (&["JST"], Tz::Asia__Tokyo),
    (&["KST"], Tz::Asia__Seoul),
    (&["HKT"], Tz::Asia__Hong_Kong),
    (&["AEST", "AEDT"], Tz::Australia__Sydney),
];

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

pub struct Times {
    zone: Option<Tz>,
    order: Option<DateOrder>,
}

#[derive(Clone, Copy)]
struct Reading<'a> {
    day: NaiveDate,
    /// `None` if it does not depend on one.
    order: Option<DateOrder>,
    rest: &'a str,
}

impl Times {
    /// Without a given order, a date such as 3/14/2027 shows the order of the others.
    pub fn of_file<'a>(
        cells: impl Iterator<Item = &'a str>,
        zone: Option<Tz>,
        order: Option<DateOrder>,
    ) -> Self {
        let mut shown = cells.filter_map(|cell| match readings(cell)[..] {
            [only] => only.order,
            _ => None,
        });
        Self {
            zone,
            order: order
                .or_else(|| shown.next().filter(|first| shown.all(|order| order == *first))),
        }
    }

    /// The day that the cell begins with, and what follows it.
    pub fn day(&self, cell: &str) -> Result<(NaiveDate, String), String> {
        let mut readings = readings(cell);
        if self.order.is_some() && readings.iter().any(|one| one.order.is_some()) {
            readings.retain(|one| one.order == self.order);
        }
        let Some(Reading { day, rest, .. }) = readings.first() else {
            let is_number = cell.parse::<f64>().is_ok();
            return Err(format!(
                "{cell:?} {UNREADABLE}{}",
                if is_number { "; format the column as dates before saving" } else { "" }
            ));
        };
        match readings.iter().find(|other| other.day != *day) {
            Some(other) => Err(format!(
                "{cell:?} is ambiguous: write {day} or {}, or add --date-order dmy or mdy",
                other.day
            )),
            None => Ok((
                *day,
                rest.trim_start_matches(['T', 't', ',', ' '])
                    .trim_start_matches("at ")
                    .to_uppercase()
                    .replace(['\u{a0}', '\u{202f}'], " "),
            )),
        }
    }

    pub fn time(&self, day: NaiveDate, clock: &str) -> Result<DateTime, String> {
        // The parser wants minutes, which 9AM lacks.
        let hour_ends = clock.find(|c: char| !c.is_ascii_digit()).unwrap_or(clock.len());
        let clock = match clock.split_at(hour_ends) {
            ("", zone) => format!("00:00 {zone}"),
            (hour, rest) if rest.trim_start().starts_with(['A', 'P']) => {
                format!("{hour}:00 {rest}")
            }
            _ => clock.into(),
        };
        let formats =
            ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H.%M.%S", "%H.%M", "%HH%M"];
        let (time, zone) = formats
            .iter()
            .find_map(|format| NaiveTime::parse_and_remainder(&clock, format).ok())
            .ok_or(UNREADABLE)?;
        let (local, zone) = (day.and_time(time), zone.trim().trim_start_matches("UHR").trim());
        let offset = zone.trim_start_matches("UTC").trim_start_matches("GMT").trim();
        if offset == "Z" || offset.is_empty() && !zone.is_empty() {
            return Ok(local.and_utc());
        } else if offset.starts_with(['+', '-']) {
            let padding = if offset[1..].split(':').next().is_some_and(|hours| hours.len() == 1) {
                "0"
            } else {
                ""
            };
            let text = format!("{local} {}{padding}{}", &offset[..1], &offset[1..]);
            return chrono::DateTime::parse_from_str(&text, "%F %T%.f %#z")
                .map(|time| time.to_utc())
                .map_err(|_| UNREADABLE.into());
        }

        let named = Tz::from_str_insensitive(zone).ok().filter(|_| zone.contains('/'));
        let usual = ZONES.iter().find(|(names, _)| names.contains(&zone)).map(|(_, zone)| *zone);
        let places: Vec<_> = named
            .map_or([self.zone, usual], |named| [Some(named), None])
            .into_iter()
            .flatten()
            .collect();
        let possible = places
            .iter()
            .flat_map(|place| {
                [
                    place.from_local_datetime(&local).earliest(),
                    place.from_local_datetime(&local).latest(),
                ]
            })
            .flatten();
        let mut possible = possible.filter(|time| {
            named.is_some() || zone.is_empty() || time.offset().abbreviation() == Some(zone)
        });
        match (possible.next(), places.last()) {
            (Some(time), _) if possible.next() == Some(time) || named.is_none() && !zone.is_empty() => Ok(time.to_utc()),
            (_, None) if zone.is_empty() => Err("has no time zone; add an offset such as +01:00, or name the file's with --time-zone".into()),
            (_, Some(place)) if zone.is_empty() || named.is_some() => Err(format!("is ambiguous in {place}, whose clocks change then; add an offset")),
            (_, Some(place)) if usual.is_some() => Err(format!("is ambiguous: the clocks of {place} are not on {zone} then; write an offset such as +02:00")),
            _ => Err(format!("ends in {zone}, which is no zone or more than one; write an offset such as +01:00, or add --time-zone")),
        }
    }
}

pub fn has_hour(clock: &str) -> bool {
    clock.starts_with(|c: char| c.is_ascii_digit())
}

fn readings(cell: &str) -> Vec<Reading<'_>> {
    use DateOrder::*;
    let by_order = [("%d/%m/%Y", Dmy), ("%m/%d/%Y", Mdy), ("%d-%m-%Y", Dmy), ("%m-%d-%Y", Mdy)];
    let plain = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y. %m. %d.",
        "%Y.%m.%d",
        "%Y年%m月%d日",
        "%d. %m. %Y",
        "%d %B %Y",
        "%d-%B-%Y",
        "%B %d, %Y",
        "%B %d %Y",
        "%A, %B %d, %Y",
        "%A, %d %B %Y",
        "%A %d %B %Y",
    ];
    let formats = by_order
        .map(|(format, order)| (format, Some(order)))
        .into_iter()
        .chain(plain.map(|format| (format, None)));
    let mut readings = Vec::new();
    for (format, order) in formats {
        let Ok((day, rest)) = NaiveDate::parse_and_remainder(cell, format) else { continue };
        match day.year() {
            1000.. => readings.push(Reading { day, order, rest }),
            // A year of two digits comes first only if that is no past year, as it would be in 14/03/27.
            year @ 10..100
                if !rest.starts_with(|c: char| c.is_ascii_digit())
                    && (!format.starts_with("%Y") || 2000 + year >= Utc::now().year()) =>
            {
                readings.extend(day.with_year(2000 + year).map(|day| Reading { day, order, rest }));
            }
            _ => {}
        }
    }
    readings
}
