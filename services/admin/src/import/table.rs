use csv::StringRecord;
use domain::{Error, Result};

use super::findings::Findings;

const MAX_ROWS: usize = 100_000;
/// Each cell costs the reader memory, however empty it is.
const MAX_SEPARATORS_IN_A_LINE: usize = 16_384;
const MAX_SEPARATORS: usize = 100 * MAX_ROWS;
/// Title rows and notes may stand above the headings.
const HEADINGS_WITHIN_ROWS: usize = 20;
const SEPARATORS: &[u8] = b",;\t|";

pub struct Table<'a> {
    text: &'a str,
    separator: u8,
    headings_row: u64,
    pub headings: StringRecord,
}

pub struct Line<'a> {
    /// As a spreadsheet shows it.
    pub number: u64,
    pub cells: StringRecord,
    source: &'a str,
}

/// How headings are compared.
pub fn simplified(heading: &str) -> String {
    let words = domain::shortened(heading).to_lowercase().replace(['-', '_'], " ");
    words.split_whitespace().collect::<Vec<_>>().join("_")
}

impl<'a> Table<'a> {
    /// The headings are the row with the most cells that are known as headings, or else with the most cells.
    pub fn find(text: &'a str, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        let separators = |text: &str| text.bytes().filter(|byte| SEPARATORS.contains(byte)).count();
        if separators(text) > MAX_SEPARATORS
            || text.split(['\n', '\r']).any(|line| separators(line) > MAX_SEPARATORS_IN_A_LINE)
        {
            let limits = format!(
                "must have at most {MAX_SEPARATORS} separators, and {MAX_SEPARATORS_IN_A_LINE} in a line"
            );
            return Err(Error::invalid("file", limits));
        }
        let candidates = SEPARATORS.iter().flat_map(|&separator| {
            lines(text, separator).take(HEADINGS_WITHIN_ROWS).map(move |line| (separator, line))
        });
        let likeness = |(_, line): &(u8, Line)| {
            let filled =
                || line.cells.iter().filter(|cell| !cell.is_empty()).take(MAX_SEPARATORS_IN_A_LINE);
            std::cmp::Reverse((
                filled().filter(|cell| is_known(&simplified(cell))).count(),
                filled().count(),
            ))
        };
        let (separator, line) =
            candidates.min_by_key(likeness).ok_or_else(|| Error::invalid("file", "is empty"))?;
        Ok(Self { text, separator, headings_row: line.number, headings: line.cells })
    }

    pub fn position(&self, heading: &str) -> Option<usize> {
        self.headings.iter().position(|own| simplified(own) == simplified(heading))
    }

    /// The rows below the headings, without those that are empty or broken.
    pub fn each_row(
        &self,
        findings: &mut Findings,
        mut take: impl FnMut(&Line, &mut Findings),
    ) -> Result<()> {
        let below = lines(self.text, self.separator).filter(|line| line.number > self.headings_row);
        for (count, line) in
            below.filter(|line| line.cells.iter().any(|cell| !cell.is_empty())).enumerate()
        {
            let has_no_heading = |(at, cell): &(usize, &str)| {
                !cell.is_empty() && self.headings.get(*at).is_none_or(str::is_empty)
            };
            if count == MAX_ROWS {
                return Err(Error::invalid("file", format!("must have at most {MAX_ROWS} rows")));
            } else if let Some(column) = cell_with_unclosed_quote(line.source, self.separator) {
                let advice = "a quote opens this cell and does not close it; inside quotes, write a quote twice";
                findings.mistake(line.number, &format!("column {column}: {advice}"));
            } else if let Some((at, cell)) = line.cells.iter().enumerate().find(has_no_heading) {
                findings.mistake(
                    line.number,
                    &format!(
                        "column {}: {cell:?} has no heading; is a separator unquoted?",
                        at + 1
                    ),
                );
            } else if line.cells != self.headings {
                take(&line, findings);
            }
        }
        Ok(())
    }
}

impl Line<'_> {
    /// Empty where the file has no such column.
    pub fn cell(&self, position: Option<usize>) -> &str {
        position.and_then(|at| self.cells.get(at)).unwrap_or_default()
    }
}

/// The reader skips blank lines, which a spreadsheet counts as rows.
fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line<'_>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let (mut reader, mut number) = (reader.from_reader(text.as_bytes()), 0);
    std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        reader.read_record(&mut cells).ok().filter(|has_read| *has_read)?;
        let source =
            text[start..reader.position().byte() as usize].trim_start_matches(['\r', '\n']);
        let gap = text[start..].bytes().take_while(|byte| b"\r\n".contains(byte));
        let line_feeds = gap.filter(|byte| *byte == b'\n').count() as u64;
        number += 1 + line_feeds - u64::from(line_feeds > 0 && text[..start].ends_with('\r'));
        Some(Line { number, cells, source })
    })
}

/// The reader accepts any quoting, and would take the rows after an unclosed quote into its cell. Counts from 1.
fn cell_with_unclosed_quote(mut source: &str, separator: u8) -> Option<usize> {
    let separator = char::from(separator);
    for column in 1.. {
        while let Some(quoted) = source.strip_prefix('"') {
            let Some((_, rest)) = quoted.split_once('"') else { return Some(column) };
            if !rest.starts_with('"')
                && !rest
                    .trim_start_matches(' ')
                    .chars()
                    .next()
                    .is_none_or(|next| [separator, '\r', '\n'].contains(&next))
            {
                return Some(column);
            }
            source = rest;
        }
        source = source.split_once(separator)?.1;
    }
    None
}
