//! Numbers as spreadsheets in any country save them.

use domain::money;

/// Their countries put the sign first, and mark thousands with a comma.
const COMMA_MARKS_THOUSANDS: [&str; 14] = [
    "USD", "GBP", "CAD", "AUD", "NZD", "JPY", "CNY", "INR", "HKD", "SGD", "MXN", "KRW", "TWD",
    "PHP",
];

pub struct Numbers {
    /// The mark before decimals, if the file's other cells show one and only one.
    decimal_mark: Option<char>,
}

impl Numbers {
    pub fn of_file<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let shown = |cell: &str| {
            let (before, mark, after) =
                split_at_last_mark(cell.trim_matches(|c: char| !c.is_ascii_digit()))?;
            Some(if before.contains(mark) { other(mark) } else { mark })
                .filter(|_| after.len() != 3 || before.contains([',', '.']))
        };
        let mut marks = cells.filter_map(shown);
        Self { decimal_mark: marks.next().filter(|first| marks.all(|mark| mark == *first)) }
    }

    pub fn price(&self, cell: &str, currency: &str) -> Result<i64, String> {
        let symbol = money::symbol(currency).unwrap_or_default();
        let signs = [
            currency,
            &format!("{}{symbol}", &currency[..2]),
            &symbol,
            match currency {
                "CNY" => "元",
                "JPY" => "円",
                _ => "",
            },
        ];
        let signs = signs.iter().filter(|sign| !sign.is_empty());
        let after_signs =
            signs.clone().fold(cell, |text, sign| text.trim_start_matches(sign).trim());
        let bare = signs.fold(after_signs, |text, sign| text.trim_end_matches(sign).trim());
        let sign_shows = match currency {
            "EUR" if bare != after_signs => Some(','),
            _ if after_signs != cell && COMMA_MARKS_THOUSANDS.contains(&currency) => Some('.'),
            _ => None,
        };
        // 19,- is a whole price in German.
        let bare = bare.strip_suffix(",-").or(bare.strip_suffix(".-")).unwrap_or(bare);
        money::to_minor(
            &plain(bare, money::decimals(currency)?, sign_shows.or(self.decimal_mark))?,
            currency,
        )
    }

    pub fn count(&self, cell: &str) -> Result<i64, String> {
        let plain = plain(cell, 0, self.decimal_mark)?;
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let count = whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'));
        count.ok_or_else(|| format!("{cell:?} is not a whole number"))
    }
}

pub fn yes_or_no(cell: &str) -> Result<bool, String> {
    match &*cell.to_lowercase() {
        "yes" | "y" | "true" | "1" | "wahr" | "vrai" | "verdadero" => Ok(true),
        "no" | "n" | "false" | "0" | "falsch" | "faux" | "falso" => Ok(false),
        _ => Err(format!("{cell:?} is neither yes nor no")),
    }
}

fn other(mark: char) -> char {
    if mark == ',' { '.' } else { ',' }
}

fn split_at_last_mark(text: &str) -> Option<(&str, char, &str)> {
    text.rfind([',', '.']).map(|at| (&text[..at], char::from(text.as_bytes()[at]), &text[at + 1..]))
}

/// Drops the marks between thousands, and makes the decimal mark a point.
fn plain(cell: &str, decimals: u32, decimal_mark: Option<char>) -> Result<String, String> {
    let text = cell.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "_");
    let (whole, fraction) = match split_at_last_mark(&text) {
        Some((before, mark, _)) if before.contains(mark) => (&*text, ""),
        Some((before @ ("0" | ""), _, after)) => (before, after),
        // Such as 1,500. Three decimals are believed only of a currency that has them.
        Some((before, mark, after)) if after.len() == 3 && before.len() <= 3 => {
            match (mark, decimals, decimal_mark) {
                (_, _, Some(known)) if known != mark => (&*text, ""),
                (_, 3.., Some(_)) | ('.', 3.., None) => (before, after),
                (',', 0, None) => (&*text, ""),
                _ => {
                    return Err(format!(
                        "{cell:?} is ambiguous: the {mark:?} may mark thousands or decimals; write it without"
                    ));
                }
            }
        }
        Some((before, _, after)) => (before, after),
        None => (&*text, ""),
    };
    // India groups all but the last three digits in twos.
    let groups: Vec<_> = whole.split([',', '.', '_']).collect();
    let is_grouped = |size| {
        groups[1..]
            .iter()
            .rev()
            .enumerate()
            .all(|(at, group)| group.len() == if at == 0 { 3 } else { size })
    };
    let digits = groups.concat();
    if !(is_grouped(3) || is_grouped(2))
        || !(digits.clone() + fraction).bytes().all(|byte| byte.is_ascii_digit())
        || text.is_empty()
    {
        return Err(format!("{cell:?} is not a number such as 1200 or 19.99"));
    }
    Ok(if fraction.is_empty() { digits } else { format!("{digits}.{fraction}") })
}
