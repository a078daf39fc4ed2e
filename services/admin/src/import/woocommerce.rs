//! WooCommerce's product export has a row for each product, and one for each variation, which names its
//! parent by SKU or as `id:12`. It has no slugs, so those are made from the names.

use std::collections::{HashMap, HashSet};

use domain::Result;

use super::columns::Row;
use super::findings::Findings;
use super::table::{Line, Table, simplified};

const HEADINGS: [&str; 3] = ["Type", "Name", "Regular price"];
/// Leaves room for a number that tells two products of one name apart.
const SLUG_CHARACTERS: usize = 52;

pub fn is_heading(heading: &str) -> bool {
    HEADINGS.into_iter().any(|own| simplified(own) == heading)
}

/// The required fields that it has, if it is such an export.
pub fn fields(table: &Table) -> Option<Vec<&'static str>> {
    HEADINGS.into_iter().try_for_each(|heading| table.position(heading).map(drop))?;
    Some(
        ["slug", "title", "price"]
            .into_iter()
            .chain(table.position("Stock").map(|_| "stock"))
            .collect(),
    )
}

pub fn read(
    table: &Table,
    findings: &mut Findings,
    finish: impl Fn(&Line, Row) -> Row,
) -> Result<Vec<Row>> {
    let [kind, name, regular_price] = HEADINGS.map(|heading| table.position(heading));
    let [id, sku, parent, published, stock, sale_price, starts, ends, images, short, long] = [
        "ID",
        "SKU",
        "Parent",
        "Published",
        "Stock",
        "Sale price",
        "Date sale price starts",
        "Date sale price ends",
        "Images",
        "Short description",
        "Description",
    ]
    .map(|heading| table.position(heading));
    let attributes: Vec<_> =
        (1..).map_while(|n| table.position(&format!("Attribute {n} value(s)"))).collect();
    let is = |line: &Line, wanted: &str| {
        line.cell(kind).split(',').any(|one| one.trim().eq_ignore_ascii_case(wanted))
    };
    let own_row = |line: &Line, findings: &mut Findings| {
        let mut row = Row::new(line);
        row.set("price", line.cell(regular_price));
        if !line.cell(sale_price).is_empty() {
            for (field, at) in [
                ("price", sale_price),
                ("list_price", regular_price),
                ("opens_at", starts),
                ("closes_at", ends),
            ] {
                row.set(field, line.cell(at));
            }
            findings.note(
                line.number,
                "the sale price is the price, and any dates of it open and close the sale",
            );
        }
        // The stock of a variable product is that of its variations.
        row.set_stock(if is(line, "variable") { "" } else { line.cell(stock) }, findings);
        row
    };

    // A variation may stand before its parent, so the products are read first.
    let (mut rows, mut slugs, mut parents) = (Vec::new(), HashSet::new(), HashMap::new());
    table.each_row(findings, |line, findings| {
        if is(line, "grouped") || is(line, "external") {
            return findings.note(
                line.number,
                "a grouped or external product has no stock of its own, and is left out",
            );
        } else if is(line, "variation") {
            return;
        }
        let mut row = own_row(line, findings);
        let mut slug: String =
            slug::slugify(line.cell(name)).chars().take(SLUG_CHARACTERS).collect();
        if !slugs.insert(slug.clone()) {
            slug = format!("{slug}-{}", line.cell(id).parse().unwrap_or(line.number));
        }
        row.set("slug", &slug);
        row.set("title", line.cell(name));
        let description =
            if line.cell(long).is_empty() { line.cell(short) } else { line.cell(long) };
        row.set_description(&description.replace("\\n\\n", "<p>").replace("\\n", " "));
        row.set("images", &line.cell(images).replace(", ", "\n").replace(",http", "\nhttp"));
        if !matches!(line.cell(published), "" | "1") {
            row.set_unpublished(findings);
        }
        let row = finish(line, row);
        let slug = row.get("slug").unwrap_or_default().to_owned();
        parents.extend(
            [line.cell(sku).to_owned(), format!("id:{}", line.cell(id))]
                .map(|name| (name, slug.clone())),
        );
        rows.push(row);
    })?;
    // The first pass has reported the rows that are broken.
    table.each_row(&mut Findings::default(), |line, _| {
        match parents.get(line.cell(parent)).filter(|_| !line.cell(parent).is_empty()) {
            _ if !is(line, "variation") => {}
            None => findings.mistake(
                line.number,
                &format!("column Parent: the file has no product {:?}", line.cell(parent)),
            ),
            Some(_) if line.cell(published) == "0" => {
                findings.note(line.number, "a variation that is disabled is left out")
            }
            Some(slug) => {
                let mut row = own_row(line, findings);
                let values = attributes
                    .iter()
                    .map(|at| line.cell(Some(*at)).replace("\\,", ","))
                    .filter(|value| !value.is_empty());
                let label = values.collect::<Vec<_>>().join(" / ");
                row.set(
                    "variant",
                    [line.cell(sku), &label, line.cell(id)]
                        .into_iter()
                        .find(|name| !name.is_empty())
                        .unwrap_or_default(),
                );
                row.set("variant_label", &label);
                let mut row = finish(line, row);
                row.set("slug", slug);
                rows.push(row);
            }
        }
    })?;
    Ok(rows)
}
