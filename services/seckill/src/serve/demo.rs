use anyhow::Result;
use chrono::{SubsecRound, TimeDelta, Utc};
use domain::{Code, NewSale};
use operations::Stores;
use serde_json::json;

/// Does nothing when a sale is there from an earlier start.
pub async fn create_sales(stores: &Stores) -> Result<()> {
    let plain = json!({
        "slug": "demo",
        "title": "The Mystery Box, first edition",
        "description": "One thousand numbered boxes, and no two alike inside. When they are gone, they are gone.",
        "price_minor": 1999,
        "list_price_minor": 4900,
        "currency": "USD",
        "stock": 1000,
    });
    let sizes =
        [(38, 2), (39, 5), (40, 20), (41, 30), (42, 30), (43, 30), (44, 20), (45, 5), (46, 0)];
    let with_sizes = json!({
        "slug": "demo-sizes",
        "title": "Runner One, in nine sizes",
        "description": "A light daily trainer, in a **numbered run**.\n\n- One pair for each buyer, whichever size they choose\n- Fifteen minutes to pay",
        "price_minor": 12900,
        "currency": "USD",
        "variants": sizes.map(|(size, stock)| json!({ "id": size.to_string(), "label": format!("EU {size}"), "stock": stock })),
    });
    let drawn = json!({
        "slug": "demo-draw",
        "title": "Signed print, by draw",
        "description": "Ten prints, and one chance for each buyer. The draw is five minutes after this shop first started.",
        "price_minor": 8000,
        "currency": "USD",
        "stock": 10,
        "draw_at": Utc::now().trunc_subsecs(0) + TimeDelta::minutes(5),
    });
    for sale in [plain, with_sizes, drawn] {
        match stores.create(&[NewSale::from_json(serde_json::from_value(sale)?)?]).await {
            Err(error) if error.code != Code::SlugTaken => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
