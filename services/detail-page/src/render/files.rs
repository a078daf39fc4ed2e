use axum::Router;
use domain::language::MESSAGE_FILES;
use web::{Asset, Bundle, Lifetime};

use super::placeholder;

/// One file for the browser, in a block of its own, so that none of its names reaches a shop's page.
const SCRIPT: &str = concat!(
    "\"use strict\";\n{\n",
    include_str!("../../assets/buy-box/storage.js"),
    include_str!("../../assets/buy-box/requests.js"),
    include_str!("../../assets/buy-box/elements.js"),
    include_str!("../../assets/buy-box/clock.js"),
    include_str!("../../assets/buy-box/words.js"),
    include_str!("../../assets/buy-box/buyer.js"),
    include_str!("../../assets/buy-box/account.js"),
    include_str!("../../assets/buy-box/sale.js"),
    include_str!("../../assets/buy-box/sizes.js"),
    include_str!("../../assets/buy-box/draw.js"),
    include_str!("../../assets/buy-box/order-card.js"),
    include_str!("../../assets/buy-box/orders.js"),
    include_str!("../../assets/buy-box/purchase.js"),
    include_str!("../../assets/buy-box/box.js"),
    include_str!("../../assets/buy-box/start.js"),
    "}\n",
);

const FILES: [(&str, &str); 4] = [
    ("box.css", include_str!("../../assets/box.css")),
    ("page.css", include_str!("../../assets/page.css")),
    ("icon.svg", include_str!("../../assets/icon.svg")),
    ("buy-box.js", SCRIPT),
];

pub fn bundle() -> Bundle {
    let messages = MESSAGE_FILES.map(|(language, file)| (format!("{language}.json"), file.into()));
    let files = FILES.map(|(name, content)| (name.to_owned(), content.to_owned()));
    Bundle::new(
        "/assets",
        &files.into_iter().chain(messages).chain(placeholder::files()).collect::<Vec<_>>(),
    )
}

/// The same script under a name that never changes, for a shop's own page.
pub fn buy_box_route() -> Router {
    Asset::new(SCRIPT, "text/javascript; charset=utf-8", Lifetime::Page)
        .open_to_any_origin()
        .route("/buy-box.js")
}
