//! The console's page holds no data. Everything it shows comes from routes behind the token.

use axum::Router;
use domain::money;
use web::{Asset, Bundle, Lifetime};

const FILES: [(&str, &str); 12] = [
    ("console.css", include_str!("../assets/console.css")),
    ("icon.svg", include_str!("../assets/icon.svg")),
    ("common.js", include_str!("../assets/common.js")),
    ("charts.js", include_str!("../assets/charts.js")),
    ("metrics.js", include_str!("../assets/metrics.js")),
    ("live.js", include_str!("../assets/live.js")),
    ("sales.js", include_str!("../assets/sales.js")),
    ("sale-form.js", include_str!("../assets/sale-form.js")),
    ("orders.js", include_str!("../assets/orders.js")),
    ("tokens.js", include_str!("../assets/tokens.js")),
    ("shop.js", include_str!("../assets/shop.js")),
    ("start.js", include_str!("../assets/start.js")),
];

pub fn page() -> Router {
    // Browsers count other decimals than ISO 4217 for some currencies.
    let currencies =
        format!("const DECIMALS = {};", serde_json::json!(money::decimals_by_currency()));
    let files = [&FILES[..], &[("currencies.js", &currencies)]].concat();
    let bundle = Bundle::new("/assets", &files);
    let link = |html: String, (name, _): &(&str, &str)| {
        html.replace(&format!("\"{name}\""), &format!("\"{}\"", bundle.path(name)))
    };
    let html = files.iter().fold(include_str!("../assets/console.html").to_owned(), link);
    Asset::new(html, "text/html; charset=utf-8", Lifetime::Revalidated)
        .route("/")
        .merge(bundle.routes)
}
