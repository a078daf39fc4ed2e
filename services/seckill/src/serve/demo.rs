use anyhow::Result;
use books::Books;
use domain::Code;
use serde_json::json;

/// Does nothing when the sale is there from an earlier start.
pub async fn create_sale(books: &Books) -> Result<()> {
    let sale = json!({
        "slug": "demo",
        "title": "The Mystery Box, first edition",
        "description": "One thousand numbered boxes, and no two alike inside. When they are gone, they are gone.",
        "price_minor": 1999,
        "list_price_minor": 4900,
        "currency": "USD",
        "stock": 1000,
    });
    match books.create(&[serde_json::from_value(sale)?]).await {
        Err(error) if error.code != Code::SlugTaken => Err(error.into()),
        _ => Ok(()),
    }
}
