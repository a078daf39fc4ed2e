//! Numbers and times as spreadsheets save them. Whatever has two readings is refused.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;
use domain::{DateTime, money};

pub fn price(cell: &str, currency: &str) -> Result<i64, String> {
    let signs = [currency.to_owned(), money::symbol(currency).unwrap_or_default()];
    let bare = signs
        .iter()
        .fold(cell, |text, sign| text.trim_start_matches(sign).trim_end_matches(sign).trim());
    money::to_minor(&plain_number(bare, money::decimals(currency)?)?, currency)
}

pub fn count(cell: &str) -> Result<i64, String> {
    let plain = plain_number(cell, 0)?;
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let count = whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'));
    count.ok_or_else(|| format!("{cell:?} is not a whole number"))
}

pub fn yes_or_no(cell: &str) -> Result<bool, String> {
    match &*cell.to_lowercase() {
        "yes" | "y" | "true" | "1" => Ok(true),
        "no" | "n" | "false" | "0" => Ok(false),
        _ => Err(format!("{cell:?} is neither yes nor no")),
    }
}

/// Drops the marks between thousands, and makes the decimal mark a point.
fn plain_number(cell: &str, decimals: u32) -> Result<String, String> {
    let text = cell.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "_");
    let (whole, fraction) =
        match text.rfind([',', '.']).map(|at| (&text[..at], &text[at..=at], &text[at + 1..])) {
            Some((before, mark, _)) if before.contains(mark) => (&*text, ""),
            Some((before @ ("0" | ""), _, after)) => (before, after),
            Some((before, mark, after)) if after.len() == 3 && before.len() <= 3 => {
                match (mark, decimals) {
                    (",", 0) => (&*text, ""),
                    (".", 3..) => (before, after),
                    _ => {
                        return Err(format!(
                            "{cell:?} is ambiguous: the {mark:?} may mark thousands or decimals"
                        ));
                    }
                }
            }
            Some((before, _, after)) => (before, after),
            None => (&*text, ""),
        };
    let groups: Vec<_> = whole.split([',', '.', '_']).collect();
    let digits = groups.concat();
    if groups[1..].iter().any(|group| group.len() != 3)
        || !(digits.clone() + fraction).bytes().all(|b| b.is_ascii_digit())
        || text.is_empty()
    {
        return Err(format!("{cell:?} is not a number such as 1200 or 19.99"));
    }
    Ok(if fraction.is_empty() { digits } else { format!("{digits}.{fraction}") })
}

pub fn time(cell: &str, zone: Option<Tz>) -> Result<DateTime, String> {
    let unreadable = || format!("{cell:?} is not a time such as 2027-03-01T09:00:00+01:00");
    let upper = cell.to_uppercase();
    let (day, rest) = date(&upper)?.ok_or_else(unreadable)?;
    let rest = Some(rest.trim_start_matches(['T', ',', ' ']))
        .filter(|rest| !rest.is_empty())
        .unwrap_or("00:00");
    let clocks = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    let clock =
        clocks.iter().find_map(|format| NaiveTime::parse_and_remainder(rest.trim(), format).ok());
    let (clock, offset) = clock.ok_or_else(unreadable)?;
    let local = NaiveDateTime::new(day, clock);
    match (offset.trim(), zone) {
        ("Z" | "UTC" | "GMT", _) => Ok(local.and_utc()),
        ("", None) => Err(format!(
            "{cell:?} has no time zone; add an offset such as +01:00, or name the file's time zone"
        )),
        ("", Some(zone)) => match zone.from_local_datetime(&local).single() {
            Some(time) => Ok(time.to_utc()),
            None => Err(format!(
                "{cell:?} is ambiguous in {zone}, whose clocks change then; add an offset"
            )),
        },
        (offset, _) => {
            let time =
                chrono::DateTime::parse_from_str(&format!("{local} {offset}"), "%F %T%.f %#z");
            time.map(|time| time.to_utc()).map_err(|_| unreadable())
        }
    }
}

/// The day that the text begins with, and what follows it.
fn date(text: &str) -> Result<Option<(NaiveDate, &str)>, String> {
    let numeric =
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"];
    let formats = numeric.iter().chain(&["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]);
    let readings = formats.filter_map(|format| NaiveDate::parse_and_remainder(text, format).ok());
    // A year of two digits would be read as one of antiquity.
    let mut readings = readings.filter(|(day, _)| chrono::Datelike::year(day) >= 1000);
    match (readings.next(), readings.next()) {
        (Some((one, _)), Some((other, _))) if one != other => {
            Err(format!("{text:?} is ambiguous: write {one} or {other}"))
        }
        (reading, _) => Ok(reading),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_have_one_reading_or_none() {
        for (cell, currency, minor) in [
            ("19.99", "USD", 1999),
            ("19,99 €", "EUR", 1999),
            ("$1,299.5", "USD", 129_950),
            ("1.299,00", "EUR", 129_900),
            ("1,500", "JPY", 1500),
            ("1.250", "KWD", 1250),
        ] {
            assert_eq!(price(cell, currency), Ok(minor), "{cell}");
        }
        for (cell, currency) in [
            ("1,500", "USD"),
            ("1.500", "EUR"),
            ("1,250", "KWD"),
            ("€5", "USD"),
            ("1,2,3", "USD"),
            ("-1", "USD"),
            ("$", "USD"),
        ] {
            assert!(price(cell, currency).is_err(), "{cell}");
        }
        assert_eq!((count("12,000"), count("7.0")), (Ok(12_000), Ok(7)));
        assert!(count("7.5").is_err() && count("1.000").is_err());
    }

    #[test]
    fn times_are_never_guessed() {
        let berlin = Some(chrono_tz::Europe::Berlin);
        let nine = Ok("2027-03-14T08:00:00Z".parse().unwrap());
        for cell in [
            "2027-03-14T09:00:00+01:00",
            "2027-03-14 08:00 UTC",
            "14.03.2027 09:00",
            "3/14/2027 9:00 am",
            "14 Mar 2027 09:00",
            "March 14, 2027, 9:00 AM",
        ] {
            assert_eq!(time(cell, berlin), nine, "{cell}");
        }
        assert!(time("2027-03-14 09:00", None).unwrap_err().contains("no time zone"));
        assert!(time("03/04/2027 09:00", berlin).unwrap_err().contains("ambiguous"));
        assert!(time("2027-10-31 02:30", berlin).unwrap_err().contains("clocks change"));
    }
}
