use anyhow::Result;
use domain::Code;
use operations::Stores;
use serde_json::json;

/// Does nothing when the sale is there from an earlier start.
pub async fn create_sale(stores: &Stores) -> Result<()> {
    let sale = json!({
        "slug": "demo",
        "title": "The Mystery Box, first edition",
        "description": "One thousand numbered boxes, and no two alike inside. When they are gone, they are gone.",
        "price_minor": 1999,
        "list_price_minor": 4900,
        "currency": "USD",
        "stock": 1000,
    });
    match stores.create(&[serde_json::from_value(sale)?]).await {
        Err(error) if error.code != Code::SlugTaken => Err(error.into()),
        _ => Ok(()),
    }
}
