use std::collections::HashMap;

use chrono::SubsecRound;
use domain::{FIELDS, Field, FieldKind, Image, JsonObject, NewSale, Slug, money};
use serde_json::{Value, json};

use super::columns::{MAX_CELL_BYTES, Row};
use super::findings::Findings;
use super::numbers::{self, Numbers};
use super::options::Options;
use super::times::{self, Times};

#[derive(Default)]
pub struct Drafts {
    pub sales: Vec<NewSale>,
    /// One for each sale.
    pub origins: Vec<Origin>,
}

pub struct Origin {
    pub row: u64,
    /// If not, the draft opens now.
    pub has_opening: bool,
}

pub fn read(mut rows: Vec<Row>, options: &Options, findings: &mut Findings) -> Drafts {
    let cells_of = |kinds: &'static [FieldKind]| {
        let fields = FIELDS.iter().filter(move |field| kinds.contains(&field.kind));
        fields.flat_map(|field| rows.iter().filter_map(|row| row.get(field.name_as_text())))
    };
    let numbers = Numbers::of_file(
        cells_of(&[FieldKind::Price, FieldKind::Count])
            .chain(rows.iter().filter_map(|row| row.get("stock"))),
    );
    let times = Times::of_file(cells_of(&[FieldKind::Time]), options.zone, options.date_order);
    let mut reader = Reader { options, numbers, times, findings, has_failed: false };

    // Each sale's rows come together, and the sales keep their order.
    let slug_of = |row: &Row| text(options, row, "slug").map(str::to_lowercase);
    let mut first_rows = HashMap::new();
    for row in &rows {
        first_rows.entry(slug_of(row)).or_insert(row.number);
    }
    rows.sort_by_cached_key(|row| slug_of(row).map_or(row.number, |slug| first_rows[&Some(slug)]));
    let mut drafts = Drafts { sales: Vec::with_capacity(first_rows.len()), origins: Vec::new() };
    drop(first_rows);
    for rows in rows.chunk_by(|one, other| slug_of(one).is_some() && slug_of(one) == slug_of(other))
    {
        if let Some(sale) = reader.sale(rows) {
            drafts.sales.push(sale);
            drafts.origins.push(Origin {
                row: rows[0].number,
                has_opening: rows.iter().any(|row| text(options, row, "opens_at").is_some()),
            });
        }
    }
    drafts
}

/// A value that the caller has set comes before the file's.
fn text<'a>(options: &'a Options, row: &'a Row, field: &str) -> Option<&'a str> {
    match options.values.iter().rfind(|(own, _)| *own == field) {
        Some((_, value)) => Some(&**value).filter(|value| !value.is_empty()),
        None => row.get(field),
    }
}

struct Reader<'a> {
    options: &'a Options,
    numbers: Numbers,
    times: Times,
    findings: &'a mut Findings,
    has_failed: bool,
}

impl Reader<'_> {
    fn mistake(&mut self, row: &Row, column: &str, reason: &str) {
        self.has_failed = true;
        self.findings.mistake(row.number, &format!("column {column}: {reason}"));
    }

    fn cell<T>(
        &mut self,
        row: &Row,
        column: &str,
        read: impl FnOnce(&mut Self, &str) -> Result<T, String>,
    ) -> Option<T> {
        let value = match text(self.options, row, column)? {
            cell if cell.len() > MAX_CELL_BYTES => {
                Err(format!("is longer than {MAX_CELL_BYTES} bytes"))
            }
            cell => read(self, cell),
        };
        value.map_err(|reason| self.mistake(row, column, &reason)).ok()
    }

    fn require(&mut self, rows: &[Row], column: &str) {
        if rows.iter().all(|row| text(self.options, row, column).is_none()) {
            self.mistake(&rows[0], column, "is empty");
        }
    }

    fn sale(&mut self, rows: &[Row]) -> Option<NewSale> {
        self.has_failed = false;
        let mut json = JsonObject::new();
        self.require(rows, "slug");
        let slug =
            self.cell(&rows[0], "slug", |_, cell| Ok(json!(Slug::try_from(cell.to_lowercase())?)));
        json.extend(slug.map(|slug| ("slug".into(), slug)));
        let currency = rows
            .iter()
            .find_map(|row| text(self.options, row, "currency"))
            .unwrap_or_default()
            .to_uppercase();
        for field in FIELDS.iter() {
            json.extend(
                self.field(rows, field, &currency).map(|value| (field.name.clone(), value)),
            );
        }
        json.extend([self.stock(rows)]);
        if self.has_failed {
            return None;
        }
        NewSale::from_json(json)
            .map_err(|error| self.findings.mistake(rows[0].number, &format!("column {error}")))
            .ok()
    }

    /// Any of a sale's rows may have the value, but they must agree. Photos add up.
    fn field(&mut self, rows: &[Row], field: &Field, currency: &str) -> Option<Value> {
        let (column, mut first) = (field.name_as_text(), None::<(u64, Value)>);
        if field.required {
            self.require(rows, column);
        }
        for row in rows {
            let Some(value) =
                self.cell(row, column, |reader, cell| reader.value(row, field, cell, currency))
            else {
                continue;
            };
            match (&mut first, value) {
                (None, value) => first = Some((row.number, value)),
                (Some((_, Value::Array(photos))), Value::Array(mut more)) => {
                    more.retain(|photo| !photos.contains(photo));
                    photos.extend(more);
                }
                (Some((earlier, known)), value) if *known != value => {
                    self.mistake(row, column, &format!("differs from row {earlier}, and a sale has one for all its variants; change it, or use --set {column}=VALUE"));
                }
                _ => {}
            }
        }
        first.map(|(_, value)| value)
    }

    fn value(
        &mut self,
        row: &Row,
        field: &Field,
        cell: &str,
        currency: &str,
    ) -> Result<Value, String> {
        Ok(match field.kind {
            FieldKind::Text => cell.replace("\r\n", "\n").into(),
            FieldKind::Currency => {
                money::decimals(&cell.to_uppercase()).map(|_| cell.to_uppercase())?.into()
            }
            FieldKind::Images => json!(Image::from_lines(cell)),
            FieldKind::Count => self.numbers.count(cell)?.into(),
            FieldKind::YesOrNo => numbers::yes_or_no(cell)?.into(),
            // A wrong currency is reported once, in its own column.
            FieldKind::Price if money::decimals(currency).is_err() => 0.into(),
            FieldKind::Price => self.numbers.price(cell, currency)?.into(),
            FieldKind::Time => {
                let (day, clock) = self.times.day(cell)?;
                let is_whole_day = !times::has_hour(&clock);
                let day = match &*field.name {
                    "closes_at" if is_whole_day => {
                        self.findings.note(
                            row.number,
                            "closes_at has no hour, so the sale closes as that day ends",
                        );
                        day + chrono::Days::new(1)
                    }
                    "draw_at" if is_whole_day => {
                        return Err(format!("{cell:?} needs the hour of the draw"));
                    }
                    _ => day,
                };
                // Postgres keeps no more, and a repeated import must compare as equal.
                json!(
                    self.times
                        .time(day, &clock)
                        .map_err(|reason| format!("{cell:?} {reason}"))?
                        .trunc_subsecs(6)
                )
            }
        })
    }

    /// The field `stock` or `variants`.
    fn stock(&mut self, rows: &[Row]) -> (String, Value) {
        let count = |reader: &mut Self, row: &Row| {
            reader.require(std::slice::from_ref(row), "stock");
            reader.cell(row, "stock", |reader, cell| reader.numbers.count(cell))
        };
        let (with_variant, others): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row.get("variant").is_some());
        if with_variant.is_empty() {
            // A further row can only add photos.
            for row in
                rows[1..].iter().filter(|row| row.get("stock").or(row.get("price")).is_some())
            {
                self.mistake(
                    row,
                    "slug",
                    &format!(
                        "is also in row {}; rows that share a slug each need a variant",
                        rows[0].number
                    ),
                );
            }
            return ("stock".into(), json!(count(self, &rows[0])));
        }
        for row in others.into_iter().filter(|row| row.get("stock").is_some()) {
            self.mistake(row, "variant", "is empty, though other rows of this sale have one");
        }
        let variant = |row: &Row| json!({ "id": row.get("variant"), "label": row.get("variant_label"), "stock": count(self, row) });
        ("variants".into(), with_variant.into_iter().map(variant).collect())
    }
}
