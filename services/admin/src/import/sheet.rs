use std::collections::HashMap;

use chrono::SubsecRound;
use chrono_tz::Tz;
use csv::StringRecord;
use domain::{Error, FIELDS, Field, FieldKind, JsonObject, NewSale, Result, Slug, money};
use serde_json::{Value, json};

use super::cells;
use super::mistakes::Mistakes;

const MAX_ROWS: usize = 100_000;
/// Each cell costs the reader memory, however empty it is.
const MAX_SEPARATORS: usize = 30 * MAX_ROWS;
const MAX_COLUMNS: usize = 16_384;
/// Four times the longest description.
const MAX_CELL_BYTES: usize = 40_000;
/// Title rows and notes may stand above the header.
const HEADER_WITHIN_ROWS: usize = 20;
const SEPARATORS: &[u8] = b",;\t|";
/// For the sheet's readers; never imported.
const IGNORED: [&str; 5] = ["note", "notes", "comment", "comments", "remarks"];

pub struct SaleRow {
    /// As a spreadsheet shows it.
    pub number: u64,
    pub draft: NewSale,
    /// If not, the draft opens now.
    pub has_opening: bool,
}

fn column_names(required: bool) -> Vec<&'static str> {
    let own = ["slug", "stock"].into_iter().filter(|_| required);
    own.chain(FIELDS.iter().filter(|field| field.required == required).map(Field::name_as_text))
        .collect()
}

/// Returns the rows that could be read, and what is wrong with the others.
pub fn read(text: &str, zone: Option<Tz>) -> Result<(Vec<SaleRow>, Mistakes)> {
    if text.bytes().filter(|byte| SEPARATORS.contains(byte)).count() > MAX_SEPARATORS {
        return Err(Error::invalid(
            "file",
            format!("must have at most {MAX_SEPARATORS} separators"),
        ));
    }
    let is_header =
        |(_, record): &(u64, StringRecord)| record.iter().any(|cell| column_name(cell) == "slug");
    let separator = SEPARATORS
        .iter()
        .find(|by| records(text, **by).take(HEADER_WITHIN_ROWS).any(|row| is_header(&row)));
    let mut records = records(text, separator.copied().unwrap_or(b','));
    let Some((_, header)) = records.find(is_header) else {
        return Err(Error::invalid(
            "file",
            format!("no row names the columns {}", column_names(true).join(", ")),
        ));
    };
    let columns = columns(&header)?;

    let (mut sales, mut mistakes, mut seen) = (Vec::new(), Mistakes::default(), HashMap::new());
    for (count, (number, record)) in
        records.filter(|(_, record)| !record.iter().all(str::is_empty)).enumerate()
    {
        if count == MAX_ROWS {
            return Err(Error::invalid("file", format!("must have at most {MAX_ROWS} rows")));
        }
        let mut row = Row { columns: &columns, record: &record, mistakes: Vec::new() };
        if let Some(draft) = row.sale(zone) {
            let has_opening = !row.text("opens_at").is_empty();
            match seen.insert(draft.slug.clone(), number) {
                Some(earlier) => row
                    .mistakes
                    .push(format!("column slug: {} is also in row {earlier}", draft.slug)),
                None => sales.push(SaleRow { number, draft, has_opening }),
            }
        }
        row.mistakes.iter().for_each(|mistake| mistakes.add(number, mistake));
    }
    Ok((sales, mistakes))
}

/// The reader skips blank lines, which a spreadsheet counts as rows.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut number = 0;
    reader.from_reader(text.as_bytes()).into_records().flatten().map(move |record| {
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let gap = text[start..].bytes().take_while(|byte| b"\r\n".contains(byte));
        let line_feeds = gap.filter(|byte| *byte == b'\n').count() as u64;
        number += 1 + line_feeds - u64::from(line_feeds > 0 && text[..start].ends_with('\r'));
        (number, record)
    })
}

fn column_name(cell: &str) -> String {
    domain::shortened(cell.trim()).to_lowercase().replace([' ', '-'], "_")
}

/// A misspelt column is refused, because ignoring it would sell on other terms.
fn columns(header: &StringRecord) -> Result<Vec<String>> {
    let wrong = |reason: String| Err(Error::invalid("file", reason));
    if header.len() > MAX_COLUMNS {
        return wrong(format!("must have at most {MAX_COLUMNS} columns"));
    }
    let names: Vec<_> = header.iter().map(column_name).collect();
    let known = [column_names(true), column_names(false), IGNORED.into()].concat();
    for (at, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        if !known.contains(&name.as_str()) {
            return wrong(format!(
                "the column {name:?} is unknown; there are {}",
                known.join(", ")
            ));
        } else if names[..at].contains(name) {
            return wrong(format!("the column {name} is there twice"));
        }
    }
    match column_names(true).iter().find(|required| !names.iter().any(|name| name == *required)) {
        Some(missing) => wrong(format!("the column {missing} is missing")),
        None => Ok(names),
    }
}

struct Row<'a> {
    columns: &'a [String],
    record: &'a StringRecord,
    mistakes: Vec<String>,
}

impl Row<'_> {
    fn sale(&mut self, zone: Option<Tz>) -> Option<NewSale> {
        let unnamed = |(at, cell): &(usize, &str)| {
            !cell.is_empty() && self.columns.get(*at).is_none_or(String::is_empty)
        };
        if let Some((at, cell)) = self.record.iter().enumerate().find(unnamed) {
            self.mistakes.push(format!(
                "column {}: {:?} has no heading; is a separator unquoted?",
                at + 1,
                domain::shortened(cell)
            ));
            return None;
        }
        let currency = self.text("currency").to_uppercase();
        let mut json = JsonObject::new();
        let slug = self.cell("slug", true, |cell| Ok(json!(Slug::try_from(cell.to_lowercase())?)));
        json.extend(slug.map(|slug| ("slug".into(), slug)));
        for field in FIELDS.iter() {
            let value = self.cell(field.name_as_text(), field.required, |cell| {
                read_cell(field, cell, &currency, zone)
            });
            json.extend(value.map(|value| (field.name.clone(), value)));
        }
        let stock = self.cell("stock", true, |cell| cells::count(cell).map(Value::from));
        json.extend(stock.map(|stock| ("stock".into(), stock)));
        if !self.mistakes.is_empty() {
            return None;
        }
        NewSale::from_json(json).map_err(|error| self.mistakes.push(format!("column {error}"))).ok()
    }

    fn text(&self, column: &str) -> &str {
        self.columns
            .iter()
            .position(|name| name == column)
            .and_then(|at| self.record.get(at))
            .unwrap_or_default()
    }

    fn cell(
        &mut self,
        column: &str,
        required: bool,
        read: impl Fn(&str) -> Result<Value, String>,
    ) -> Option<Value> {
        let value = match self.text(column) {
            "" if required => Err("is empty".into()),
            "" => return None,
            cell if cell.len() > MAX_CELL_BYTES => {
                Err(format!("is longer than {MAX_CELL_BYTES} bytes"))
            }
            cell => read(cell),
        };
        value.map_err(|reason| self.mistakes.push(format!("column {column}: {reason}"))).ok()
    }
}

fn read_cell(field: &Field, cell: &str, currency: &str, zone: Option<Tz>) -> Result<Value, String> {
    Ok(match field.kind {
        FieldKind::Text => cell.replace("\r\n", "\n").into(),
        FieldKind::Currency => money::decimals(currency).map(|_| currency)?.into(),
        FieldKind::Images => json!(domain::Image::from_lines(cell)),
        FieldKind::Count => cells::count(cell)?.into(),
        FieldKind::YesOrNo => cells::yes_or_no(cell)?.into(),
        // A wrong currency is reported once, in its own column.
        FieldKind::Price if money::decimals(currency).is_err() => 0.into(),
        FieldKind::Price => cells::price(cell, currency)?.into(),
        // Postgres keeps no more, and a repeated import must compare as equal.
        FieldKind::Time => json!(cells::time(cell, zone)?.trunc_subsecs(6)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_sheet_as_saved_and_numbers_rows_as_shown() {
        let text = "January drops;;\r\n\r\nSlug;Title;Price;Currency;Stock;\r\nTea;\"Two\r\nlines\";19,99;eur;5;\r\n;;;\r\n\r\ncup;Cup;2,50;EUR;1 000\r\npot;Pot;x;EUR;\r\n";
        let (sales, mistakes) = read(text, None).unwrap();
        let sales: Vec<_> = sales
            .iter()
            .map(|row| (row.number, row.draft.fields.price_minor, row.draft.total_stock()))
            .collect();
        assert_eq!(sales, [(4, 1999, 5), (7, 250, 1000)]);
        let places: Vec<_> = mistakes
            .first
            .iter()
            .map(|(row, text)| (*row, text.split(':').next().unwrap()))
            .collect();
        assert_eq!(places, [(8, "column price"), (8, "column stock")]);
    }
}
