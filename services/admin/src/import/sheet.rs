use std::collections::HashMap;

use chrono_tz::Tz;
use csv::StringRecord;
use domain::{Error, NewSale, Result, Slug, money};

use super::cells;

const MAX_ROWS: usize = 100_000;
/// Title rows and notes may stand above the header.
const HEADER_WITHIN_ROWS: usize = 20;
const REQUIRED: [&str; 5] = ["slug", "title", "price", "currency", "stock"];
const OPTIONAL: [&str; 7] = [
    "description",
    "image_url",
    "list_price",
    "per_buyer_limit",
    "opens_at",
    "closes_at",
    "pay_within_seconds",
];

/// For the sheet's readers; never imported.
const IGNORED: [&str; 5] = ["note", "notes", "comment", "comments", "remarks"];

/// Each with its row number, as a spreadsheet shows it.
type Numbered<T> = Vec<(u64, T)>;

/// Returns the sales of the good rows, and what is wrong with the others.
pub fn read(text: &str, zone: Option<Tz>) -> Result<(Numbered<NewSale>, Numbered<String>)> {
    let is_header =
        |(_, record): &(u64, StringRecord)| record.iter().any(|cell| column_name(cell) == "slug");
    let separator = b",;\t|"
        .iter()
        .find(|by| records(text, **by).take(HEADER_WITHIN_ROWS).any(|row| is_header(&row)));
    let mut records = records(text, separator.copied().unwrap_or(b','));
    let Some((_, header)) = records.find(is_header) else {
        return Err(Error::invalid(
            "file",
            format!("no row names the columns {}", REQUIRED.join(", ")),
        ));
    };
    let columns = columns(&header)?;

    let (mut sales, mut mistakes, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
    for (count, (number, record)) in
        records.filter(|(_, record)| !record.iter().all(str::is_empty)).enumerate()
    {
        if count == MAX_ROWS {
            return Err(Error::invalid("file", format!("must have at most {MAX_ROWS} rows")));
        }
        let mut row = Row { columns: &columns, record: &record, mistakes: Vec::new() };
        if let Some(sale) = row.sale(zone) {
            match seen.insert(sale.slug.clone(), number) {
                Some(earlier) => row
                    .mistakes
                    .push(format!("column slug: {} is also in row {earlier}", sale.slug)),
                None => sales.push((number, sale)),
            }
        }
        mistakes.extend(row.mistakes.into_iter().map(|mistake| (number, mistake)));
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
    cell.trim().to_lowercase().replace([' ', '-'], "_")
}

/// A misspelt column is refused, because ignoring it would sell on other terms.
fn columns(header: &StringRecord) -> Result<Vec<String>> {
    let names: Vec<_> = header.iter().map(column_name).collect();
    let known = [&REQUIRED[..], &OPTIONAL[..], &IGNORED[..]].concat();
    let wrong = |reason: String| Err(Error::invalid("file", reason));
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
    match REQUIRED.iter().find(|required| !names.iter().any(|name| name == *required)) {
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
                "column {}: {cell:?} has no heading; is a separator unquoted?",
                at + 1
            ));
            return None;
        }
        let text = |cell: &str| Ok(cell.replace("\r\n", "\n"));
        let slug =
            self.cell("slug", |cell| Slug::try_from(cell.to_lowercase()).map_err(String::from));
        let title = self.cell("title", text);
        let currency = self.cell("currency", |cell| {
            money::decimals(&cell.to_uppercase()).map(|_| cell.to_uppercase())
        });
        let mut price = |column| {
            self.cell(column, |cell| {
                currency.as_ref().map_or(Ok(0), |code| cells::price(cell, code))
            })
        };
        let (price_minor, list_price_minor) = (price("price"), price("list_price"));
        let stock = self.cell("stock", cells::count);
        let per_buyer_limit = self.cell("per_buyer_limit", cells::count);
        let pay_within_seconds = self.cell("pay_within_seconds", cells::count);
        let opens_at = self.cell("opens_at", |cell| cells::time(cell, zone));
        let closes_at = self.cell("closes_at", |cell| cells::time(cell, zone));
        let sale = NewSale {
            slug: slug?,
            title: title?,
            description: self.cell("description", text).unwrap_or_default(),
            image_url: self.cell("image_url", text),
            price_minor: price_minor?,
            list_price_minor,
            currency: currency?,
            stock: stock?,
            per_buyer_limit: per_buyer_limit.unwrap_or_else(NewSale::default_limit),
            opens_at,
            closes_at,
            pay_within_seconds: pay_within_seconds.unwrap_or_else(NewSale::default_pay_within),
        };
        if let Err(error) = sale.check() {
            self.mistakes.push(format!("column {}", error.detail.replacen("_minor", "", 1)));
        }
        self.mistakes.is_empty().then_some(sale)
    }

    fn cell<T>(&mut self, column: &str, read: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let cell =
            self.columns.iter().position(|name| name == column).and_then(|at| self.record.get(at));
        let value = match cell.unwrap_or_default() {
            "" if REQUIRED.contains(&column) => Err("is empty".into()),
            "" => return None,
            cell => read(cell),
        };
        value.map_err(|reason| self.mistakes.push(format!("column {column}: {reason}"))).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_sheet_as_saved_and_numbers_rows_as_shown() {
        let text = "January drops;;\r\n\r\nSlug;Title;Price;Currency;Stock;\r\nTea;\"Two\r\nlines\";19,99;eur;5;\r\n;;;\r\n\r\ncup;Cup;2,50;EUR;1 000\r\npot;Pot;x;EUR;\r\n";
        let (sales, mistakes) = read(text, None).unwrap();
        let sales: Vec<_> =
            sales.iter().map(|(row, sale)| (*row, sale.price_minor, sale.stock)).collect();
        assert_eq!(sales, [(7, 250, 1000)]);
        let places: Vec<_> =
            mistakes.iter().map(|(row, text)| (*row, text.split(':').next().unwrap())).collect();
        assert_eq!(places, [(4, "column title"), (8, "column price"), (8, "column stock")]);
    }
}
