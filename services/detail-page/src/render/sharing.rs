use chrono::{DateTime, TimeDelta};
use domain::{Sale, Shop, money};
use icalendar::{Calendar, Component, Event, EventLike};
use maud::{Markup, html};
use serde_json::json;

use super::description;
use super::layout::{Layout, json_in_script, photos};

const SUMMARY_CHARACTERS: usize = 200;
const EVENT_LASTS: TimeDelta = TimeDelta::minutes(15);

fn address(shop: &Shop, sale: &Sale) -> Option<String> {
    shop.url.as_ref().map(|url| format!("{}/sales/{}", url.trim_end_matches('/'), sale.slug))
}

/// Open Graph for a shared link, and schema.org's product for search engines.
pub fn head(layout: &Layout, sale: &Sale) -> Markup {
    let (fields, photo) = (&sale.fields, photos(sale).first().map(|(url, _)| *url));
    let price = money::to_amount(fields.price_minor, &fields.currency);
    let text: String = description::text(fields).chars().take(SUMMARY_CHARACTERS).collect();
    // Most previews show nothing but the title, the photo and this.
    let summary =
        format!("{price} {} · {} · {text}", fields.currency, fields.opens_at.format("%F %R UTC"));
    let offer = json!({ "@type": "Offer", "price": price, "priceCurrency": fields.currency, "availabilityStarts": fields.opens_at });
    let product = json!({ "@context": "https://schema.org", "@type": "Product", "name": fields.title, "image": photo.as_slice(), "offers": offer });
    html! {
        meta property="og:type" content="product";
        meta property="og:title" content=(fields.title);
        meta property="og:description" name="description" content=(summary.trim_end_matches([' ', '·']));
        meta property="product:price:amount" content=(price);
        meta property="product:price:currency" content=(fields.currency);
        @if let Some(name) = &layout.shop.name { meta property="og:site_name" content=(name); }
        @if let Some(url) = address(&layout.shop, sale) { meta property="og:url" content=(url); }
        @if let Some(url) = photo { meta property="og:image" content=(url); meta name="twitter:card" content="summary_large_image"; }
        script type="application/ld+json" { (json_in_script(&product)) }
    }
}

/// The opening, and in a draw the whole time for entries.
pub fn calendar(shop: &Shop, sale: &Sale) -> String {
    let fields = &sale.fields;
    let mut event = Event::new();
    event
        .uid(&format!("seckill-{}-{}", sale.slug, sale.id))
        .timestamp(DateTime::from_timestamp_micros(sale.version).unwrap_or_default())
        .summary(&fields.title)
        .starts(fields.opens_at)
        .ends(fields.draw_at.unwrap_or(fields.opens_at + EVENT_LASTS));
    if let Some(url) = address(shop, sale) {
        event.url(&url).description(&url);
    }
    Calendar::new().push(event.done()).to_string()
}
