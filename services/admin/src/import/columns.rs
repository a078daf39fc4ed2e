use std::sync::LazyLock;

use domain::{Code, Error, FIELDS, Field, Result, shortened};

use super::findings::Findings;
use super::options::{Options, Platform};
use super::table::{Line, Table, simplified};
use super::{shopify, woocommerce};

const REQUIRED: [&str; 5] = ["slug", "title", "price", "currency", "stock"];
/// For the sheet's readers; never imported.
const IGNORED: [&str; 5] = ["note", "notes", "comment", "comments", "remarks"];
const PROBLEMS_SHOWN: usize = 40;
/// Four times the longest description.
pub const MAX_CELL_BYTES: usize = 40_000;

pub static FIELD_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    ["slug", "stock", "variant", "variant_label"]
        .into_iter()
        .chain(FIELDS.iter().map(Field::name_as_text))
        .collect()
});

pub fn field_named(heading: &str) -> Option<&'static str> {
    FIELD_NAMES.iter().copied().find(|name| *name == simplified(heading))
}

/// The cells of one row that are not empty, by field.
pub struct Row {
    pub number: u64,
    cells: Vec<(&'static str, Box<str>)>,
}

impl Row {
    pub fn new(line: &Line) -> Self {
        Self { number: line.number, cells: Vec::new() }
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        self.cells.iter().find(|(name, _)| *name == field).map(|(_, text)| &**text)
    }

    pub fn set(&mut self, field: &'static str, text: &str) {
        self.cells.retain(|(name, _)| *name != field);
        self.cells.extend((!text.is_empty()).then(|| (field, text.into())));
    }

    /// The platforms' descriptions are HTML.
    pub fn set_description(&mut self, html: &str) {
        let converter = htmd::HtmlToMarkdown::builder()
            .skip_tags(vec!["script", "style", "img", "iframe"])
            .build();
        let markdown = Some(html)
            .filter(|html| !html.is_empty() && html.len() <= MAX_CELL_BYTES)
            .and_then(|html| converter.convert(html).ok());
        self.set("description", markdown.as_deref().unwrap_or(html));
    }

    /// A shop that takes orders beyond its stock has a negative one.
    pub fn set_stock(&mut self, text: &str, findings: &mut Findings) {
        let is_negative = text.trim_start_matches('\'').parse().is_ok_and(i64::is_negative);
        if is_negative {
            findings.note(self.number, "a negative stock is taken as 0");
        }
        self.set("stock", if is_negative { "0" } else { text });
    }

    pub fn set_unpublished(&mut self, findings: &mut Findings) {
        findings.note(self.number, "a product that is not published becomes an unlisted sale");
        self.set("listed", "no");
    }
}

pub fn read(text: &str, options: &Options, findings: &mut Findings) -> Result<Vec<Row>> {
    let is_mapped =
        |heading: &str| options.columns.iter().any(|(_, named)| simplified(named) == heading);
    let is_exported =
        |heading: &str| shopify::is_heading(heading) || woocommerce::is_heading(heading);
    let table = Table::find(text, |heading| {
        is_mapped(heading) || field_named(heading).is_some() || is_exported(heading)
    })?;
    let columns = columns(&table, options)?;
    let copy_cells = |line: &Line, mut row: Row| {
        columns.iter().for_each(|(field, at)| row.set(field, line.cell(Some(*at))));
        row.cells.shrink_to_fit();
        row
    };
    match options.from {
        Some(Platform::Shopify) => shopify::read(&table, findings, copy_cells),
        Some(Platform::Woocommerce) => woocommerce::read(&table, findings, copy_cells),
        None => {
            let mut rows = Vec::new();
            table
                .each_row(findings, |line, _| rows.push(copy_cells(line, Row::new(line))))
                .map(|()| rows)
        }
    }
}

/// Where each field is. An unknown column is refused, because ignoring a misspelt one would sell on other terms.
fn columns(table: &Table, options: &Options) -> Result<Vec<(&'static str, usize)>> {
    let looks_like = [
        (Platform::Shopify, "shopify", shopify::fields(table)),
        (Platform::Woocommerce, "woocommerce", woocommerce::fields(table)),
    ];
    let (mut problems, mut columns, mut mapped, mut exported) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (platform, name, fields) in looks_like {
        match (fields, options.from) {
            (Some(fields), Some(from)) if from == platform => exported = fields,
            (None, Some(from)) if from == platform => {
                return Err(Error::invalid(
                    "from",
                    format!("the file lacks the English headings of a product export from {name}"),
                ));
            }
            (Some(_), None) if options.columns.is_empty() => {
                return Err(Error::invalid(
                    "file",
                    format!(
                        "looks like a product export; add --from {name} and a currency, such as --set currency=USD"
                    ),
                ));
            }
            _ => {}
        }
    }
    for (field, heading) in &options.columns {
        match table.position(heading) {
            Some(at) => {
                mapped.push(at);
                columns.extend(field.map(|field| (field, at)));
            }
            None => problems.push(format!("no column has the heading {:?}", shortened(heading))),
        }
    }
    let chosen = columns.len();
    for (at, heading) in table.headings.iter().enumerate().filter(|(at, heading)| {
        options.from.is_none() && !heading.is_empty() && !mapped.contains(at)
    }) {
        match field_named(heading)
            .map(|field| (field, columns.iter().position(|(taken, _)| *taken == field)))
        {
            Some((field, None)) => columns.push((field, at)),
            Some((_, Some(earlier))) if earlier < chosen => {}
            Some((field, Some(_))) => problems.push(format!("the column {field} is there twice")),
            None if IGNORED.contains(&&*simplified(heading)) => {}
            None => {
                let heading = shortened(heading);
                problems.push(format!("the column {heading:?} is unknown; read it with --column \"FIELD={heading}\", or leave it out with --column \"skip={heading}\""));
            }
        }
    }
    let is_given = |field| {
        exported.contains(&field)
            || columns.iter().any(|(own, _)| *own == field)
            || options.values.iter().any(|(own, _)| *own == field)
    };
    for field in REQUIRED.into_iter().filter(|field| !is_given(*field)) {
        problems.insert(0, format!("the column {field} is missing; name it with --column {field}=HEADING, or give all rows one with --set {field}=VALUE"));
    }
    if problems.is_empty() {
        return Ok(columns);
    }
    let more =
        problems.len().checked_sub(PROBLEMS_SHOWN + 1).map(|more| format!("and {} more", more + 1));
    let lines: Vec<_> = problems.into_iter().take(PROBLEMS_SHOWN).chain(more).collect();
    let detail = format!(
        "Nothing was imported.\n{}\nThe fields are: {}.",
        lines.join("\n"),
        FIELD_NAMES.join(", ")
    );
    Err(Error { field: Some("file".into()), ..Error::new(Code::InvalidRequest, detail) })
}
