//! Nothing here reads a clock or a request, so a version has the same bytes on every instance.
//!
//! | File | Makes |
//! |---|---|
//! | `files` | the scripts, styles and messages that pages load |
//! | `layout` | what every page has: the shop's name, colour, links and language |
//! | `sale_page`, `front_page` | the pages themselves |
//! | `description` | safe HTML from a sale's text |
//! | `sharing` | previews of a link, product data and a calendar entry |
//! | `placeholder` | a picture for a sale without one |

mod description;
mod files;
mod front_page;
mod layout;
mod placeholder;
mod sale_page;
mod sharing;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use arc_swap::ArcSwap;
use axum::Router;
use axum::http::{HeaderName, HeaderValue};
use domain::{Sale, Shop};
use maud::{Markup, html};
use web::{Asset, Bundle, Lifetime};

use crate::Settings;
use layout::Layout;

/// One version of a sale, ready to send.
pub struct Detail {
    pub sale: Sale,
    /// [`Storefront::shop_edits`] when it was rendered.
    pub shop_edits: u64,
    pub html: Asset,
    pub json: Asset,
}

impl Detail {
    pub fn bytes_held(&self) -> usize {
        // The sale itself is about as large as its JSON.
        self.html.bytes_held() + 2 * self.json.bytes_held()
    }
}

pub struct Storefront {
    settings: Settings,
    bundle: Bundle,
    shop: ArcSwap<Shop>,
    shop_edits: AtomicU64,
}

impl Storefront {
    pub fn new(settings: Settings) -> Self {
        Self { settings, bundle: files::bundle(), shop: ArcSwap::default(), shop_edits: 0.into() }
    }

    pub fn file_routes(&self) -> Router {
        self.bundle.routes.clone().merge(files::buy_box_route())
    }

    pub fn set_shop(&self, shop: &Shop) {
        if **self.shop.load() != *shop {
            self.shop.store(Arc::new(shop.clone()));
            self.shop_edits.fetch_add(1, SeqCst);
        }
    }

    /// A page that was rendered at a lower count is out of date.
    pub fn shop_edits(&self) -> u64 {
        self.shop_edits.load(SeqCst)
    }

    pub fn detail(&self, sale: Sale) -> Detail {
        let (shop_edits, tag) = (self.shop_edits(), format!("sale-{}", sale.slug));
        let layout = Layout::new(self, sale.fields.language.as_deref());
        let json = serde_json::to_vec(&sale).expect("a sale has string keys");
        let assets = [
            layout.asset(sale_page::render(&layout, &sale)),
            Asset::new(json, "application/json", Lifetime::Page),
        ];
        let [html, json] = assets.map(|asset| match sale.fields.listed {
            true => tagged(asset, &tag),
            false => tagged(asset, &tag).with_header(
                HeaderName::from_static("x-robots-tag"),
                &HeaderValue::from_static("noindex"),
            ),
        });
        Detail {
            html: html.open_to_any_origin(),
            json: json.open_to_any_origin(),
            sale,
            shop_edits,
        }
    }

    pub fn front(&self, sales: &[Sale]) -> Asset {
        let layout = Layout::new(self, None);
        tagged(layout.asset(front_page::render(&layout, sales)), "sales")
    }

    pub fn calendar(&self, sale: &Sale) -> String {
        sharing::calendar(&self.shop.load(), sale)
    }

    pub fn apology(&self, not_found: bool) -> String {
        let layout = Layout::new(self, None);
        let title = layout.word(if not_found { "no_such_sale" } else { "sale_unavailable" });
        let main =
            html! { main.front { h1 { (title) } p { a href="/" { (layout.word("all_sales")) } } } };
        layout.document(title, Markup::default(), main)
    }
}

/// Cloudflare purges by the first header, and Fastly by the second.
fn tagged(asset: Asset, tag: &str) -> Asset {
    let tag = tag.parse().expect("slugs are ASCII");
    ["cache-tag", "surrogate-key"]
        .into_iter()
        .fold(asset, |asset, name| asset.with_header(HeaderName::from_static(name), &tag))
}
