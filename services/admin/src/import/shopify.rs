//! Shopify's product export has a row for each variant, and more rows for further photos. They share
//! a handle, and only the first has the title. Each column has an older and a newer heading.

use domain::Result;

use super::columns::Row;
use super::findings::Findings;
use super::table::{Line, Table, simplified};

const HANDLE: [&str; 2] = ["Handle", "URL handle"];
const PRICE: [&str; 2] = ["Variant Price", "Price"];
const STOCK: [&str; 2] = ["Variant Inventory Qty", "Inventory quantity"];
const OPTIONS: [&str; 3] = ["Option1 Value", "Option2 Value", "Option3 Value"];
/// What the one variant of a product without options is called.
const NO_OPTION: &str = "Default Title";

pub fn is_heading(heading: &str) -> bool {
    [&HANDLE[..], &PRICE, &STOCK, &OPTIONS]
        .concat()
        .into_iter()
        .any(|own| simplified(own) == heading)
}

fn position(table: &Table, headings: [&str; 2]) -> Option<usize> {
    headings.into_iter().find_map(|heading| table.position(heading))
}

/// The required fields that it has, if it is such an export. With several locations, it has no stock.
pub fn fields(table: &Table) -> Option<Vec<&'static str>> {
    position(table, HANDLE)
        .and(table.position("Title"))
        .and(position(table, PRICE))
        .filter(|_| table.position("slug").is_none())?;
    Some(
        ["slug", "title", "price"]
            .into_iter()
            .chain(position(table, STOCK).map(|_| "stock"))
            .collect(),
    )
}

pub fn read(
    table: &Table,
    findings: &mut Findings,
    finish: impl Fn(&Line, Row) -> Row,
) -> Result<Vec<Row>> {
    let [handle, title, body, price, list_price, stock, sku, image, alt, published, status] = [
        HANDLE,
        ["Title"; 2],
        ["Body (HTML)", "Description"],
        PRICE,
        ["Variant Compare At Price", "Compare-at price"],
        STOCK,
        ["Variant SKU", "SKU"],
        ["Image Src", "Product image URL"],
        ["Image Alt Text"; 2],
        ["Published", "Published on online store"],
        ["Status"; 2],
    ]
    .map(|headings| position(table, headings));
    let (options, mut rows) = (OPTIONS.map(|heading| table.position(heading)), Vec::new());
    table.each_row(findings, |line, findings| {
        let mut row = Row::new(line);
        row.set("slug", &slug::slugify(line.cell(handle)));
        row.set("title", line.cell(title));
        row.set_description(line.cell(body));
        row.set("price", line.cell(price));
        row.set("list_price", line.cell(list_price));
        row.set_stock(line.cell(stock), findings);
        if !line.cell(image).is_empty() {
            row.set(
                "images",
                &format!(
                    "{} {}",
                    line.cell(image).replace(' ', "%20"),
                    line.cell(alt).replace(['\r', '\n'], " ")
                ),
            );
        }
        let values: Vec<_> = options
            .iter()
            .map(|at| line.cell(*at))
            .filter(|value| !value.is_empty() && *value != NO_OPTION)
            .collect();
        if !values.is_empty() {
            // An apostrophe keeps a spreadsheet from taking a SKU for a number.
            let (label, sku) = (values.join(" / "), line.cell(sku).trim_start_matches('\''));
            row.set("variant", if sku.is_empty() { &label } else { sku });
            row.set("variant_label", &label);
        }
        if line.cell(published).eq_ignore_ascii_case("false")
            || !matches!(&*line.cell(status).to_lowercase(), "" | "active")
        {
            row.set_unpublished(findings);
        }
        rows.push(finish(line, row));
    })?;
    Ok(rows)
}
