//! Nothing here reads a clock or a request, so a version has the same bytes on every instance.

use axum::http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use axum::http::{HeaderName, HeaderValue};
use domain::{Sale, money};
use maud::{DOCTYPE, Markup, html};
use web::{Asset, Bundle, Lifetime};

use crate::{Settings, placeholder};

const FILES: [(&str, &str); 6] = [
    ("shop.css", include_str!("../assets/shop.css")),
    ("clock.js", include_str!("../assets/clock.js")),
    ("buyer.js", include_str!("../assets/buyer.js")),
    ("sizes.js", include_str!("../assets/sizes.js")),
    ("sale.js", include_str!("../assets/sale.js")),
    ("icon.svg", include_str!("../assets/icon.svg")),
];

/// One version of a sale, ready to send.
pub struct Detail {
    pub sale: Sale,
    pub html: Asset,
    pub json: Asset,
}

impl Detail {
    pub fn bytes_held(&self) -> usize {
        self.html.bytes_held()
            + self.json.bytes_held()
            + self.sale.fields.description.len()
            + self.sale.variants.len() * 200
    }
}

pub struct Storefront {
    settings: Settings,
    pub bundle: Bundle,
}

impl Storefront {
    pub fn new(settings: Settings) -> Self {
        Self { settings, bundle: Bundle::new("/assets", &FILES) }
    }

    pub fn detail(&self, sale: Sale) -> Detail {
        let tag = format!("sale-{}", sale.slug);
        let json = serde_json::to_vec(&sale).expect("a sale has string keys");
        let json = tagged(Asset::new(json, "application/json", Lifetime::Page), &tag)
            .with_header(ACCESS_CONTROL_ALLOW_ORIGIN, &HeaderValue::from_static("*"));
        let json = match sale.fields.listed {
            true => json,
            false => json.with_header(
                HeaderName::from_static("x-robots-tag"),
                &HeaderValue::from_static("noindex"),
            ),
        };
        let html = self.document(
            &sale.fields.title,
            &["clock.js", "buyer.js", "sizes.js", "sale.js"],
            self.offer(&sale),
        );
        Detail { html: page(html, &tag), json, sale }
    }

    pub fn front(&self, sales: &[Sale]) -> Asset {
        let main = html! {
            main.front {
                h1 { "Drops" }
                @if sales.is_empty() { p.muted { "Nothing is on sale right now. Come back soon." } }
                ul.cards {
                    @for sale in sales {
                        li { a href={ "/sales/" (sale.slug) } {
                            (picture(sale)) h2 { (sale.fields.title) } (prices(sale)) p.muted { "From " (opening(sale)) }
                        } }
                    }
                }
            }
        };
        page(self.document("Drops", &["clock.js"], main), "sales")
    }

    pub fn apology(&self, not_found: bool) -> String {
        let title =
            if not_found { "There is no such sale" } else { "We can't show this sale just now" };
        self.document(
            title,
            &[],
            html! { main.front { h1 { (title) } p { a href="/" { "See all drops" } } } },
        )
    }

    fn offer(&self, sale: &Sale) -> Markup {
        let Settings { demo, login_url, checkout_url, .. } = &self.settings;
        html! {
            @if !sale.fields.listed { meta name="robots" content="noindex"; }
            main #sale data-slug=(sale.slug) data-version=(sale.version) data-opens=(sale.fields.opens_at.timestamp_millis())
                data-demo[*demo] data-login=[login_url] data-checkout=[checkout_url] {
                (picture(sale))
                section {
                    p #state { "Limited drop" }
                    h1 { (sale.fields.title) }
                    (prices(sale))
                    p.description { (sale.fields.description) }
                    .panel {
                        p #countdown role="timer" hidden {}
                        progress #bar aria-label="Units left" value="0" {}
                        p.facts { span #left { "Opens " (opening(sale)) } span { "Limit " (sale.fields.per_buyer_limit) " per buyer" } }
                        form #form {
                            (size_picker(sale))
                            label hidden[sale.fields.per_buyer_limit == 1] {
                                "Quantity" input #quantity type="number" value="1" min="1" max=(sale.fields.per_buyer_limit) required;
                            }
                            button #buy disabled { "Buy now" }
                        }
                        p #message role="status" {}
                        noscript { "Buying needs JavaScript." }
                    }
                    ul #orders aria-label="Your orders" aria-live="polite" {}
                }
            }
        }
    }

    fn document(&self, title: &str, scripts: &[&str], main: Markup) -> String {
        let markup = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width,initial-scale=1";
                    title { (title) }
                    link rel="icon" href=(self.bundle.path("icon.svg"));
                    link rel="stylesheet" href=(self.bundle.path("shop.css"));
                    @for script in scripts { script defer src=(self.bundle.path(script)) {} }
                }
                body {
                    header { a href="/" { "Drops" } @if self.settings.demo { span { "Demo shop: no money moves" } } }
                    (main)
                }
            }
        };
        markup.into_string()
    }
}

fn page(html: String, tag: &str) -> Asset {
    tagged(Asset::new(html, "text/html; charset=utf-8", Lifetime::Page), tag)
}

/// Cloudflare purges by the first header, and Fastly by the second.
fn tagged(asset: Asset, tag: &str) -> Asset {
    let tag = tag.parse().expect("slugs are ASCII");
    ["cache-tag", "surrogate-key"]
        .into_iter()
        .fold(asset, |asset, name| asset.with_header(HeaderName::from_static(name), &tag))
}

fn picture(sale: &Sale) -> Markup {
    html! {
        figure {
            @if let Some(url) = &sale.fields.image_url { img src=(url) alt="" referrerpolicy="no-referrer"; }
            @else { (placeholder::parcel(sale.slug.as_str())) }
        }
    }
}

/// The script marks the sizes that are gone, so the page stays the same for everyone.
fn size_picker(sale: &Sale) -> Markup {
    html! {
        fieldset #variants hidden[sale.variants.is_empty()] {
            legend { "Choose your size" }
            @for variant in &sale.variants {
                label { input type="radio" name="variant" value=(variant.id); span { (variant.label) } }
            }
        }
    }
}

fn prices(sale: &Sale) -> Markup {
    let amount = |minor| {
        let amount = money::to_amount(minor, &sale.fields.currency);
        html! { data value=(amount) data-currency=(sale.fields.currency) { (amount) " " (sale.fields.currency) } }
    };
    let list_price = sale.fields.list_price_minor.filter(|list| *list > sale.fields.price_minor);
    html! { p.price { (amount(sale.fields.price_minor)) @if let Some(list) = list_price { " " s { (amount(list)) } } } }
}

fn opening(sale: &Sale) -> Markup {
    html! { time datetime=(sale.fields.opens_at.format("%FT%TZ")) { (sale.fields.opens_at.format("%F %R UTC")) } }
}
