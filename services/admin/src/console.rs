//! The console's page holds no data. Everything it shows comes from routes behind the token.

use axum::Router;
use web::{Asset, Bundle, Lifetime};

const FILES: [(&str, &str); 5] = [
    ("console.css", include_str!("../assets/console.css")),
    ("charts.js", include_str!("../assets/charts.js")),
    ("console.js", include_str!("../assets/console.js")),
    ("shop.js", include_str!("../assets/shop.js")),
    ("icon.svg", include_str!("../assets/icon.svg")),
];

pub fn page() -> Router {
    let bundle = Bundle::new("/assets", &FILES);
    let link = |html: String, (name, _): &(&str, &str)| {
        html.replace(&format!("\"{name}\""), &format!("\"{}\"", bundle.path(name)))
    };
    let html = FILES.iter().fold(include_str!("../assets/console.html").to_owned(), link);
    Asset::new(html, "text/html; charset=utf-8", Lifetime::Revalidated)
        .route("/")
        .merge(bundle.routes)
}
