use domain::{Sale, money};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::layout::{Layout, json_in_script, opening, photos};
use super::{description, sharing};

pub fn render(layout: &Layout, sale: &Sale) -> String {
    let (fields, photos) = (&sale.fields, photos(sale));
    let language = (layout.language != layout.message_language).then(|| layout.language.tag());
    let head = html! {
        @if !fields.listed { meta name="robots" content="noindex"; }
        (sharing::head(layout, sale))
    };
    let main = html! {
        main #sale {
            // On a phone several photos scroll sideways, which a keyboard must be able to do too.
            div #photos role="group" aria-label=(layout.word("photos")) tabindex=[(photos.len() > 1).then_some(0)] {
                @if photos.is_empty() { figure { (layout.placeholder(sale)) } }
                @for (at, (url, alt)) in photos.iter().enumerate() {
                    figure { img src=(url) alt=(alt) loading=[(at > 0).then_some("lazy")] referrerpolicy="no-referrer"; }
                }
            }
            section {
                h1 #title dir="auto" lang=[&language] { (fields.title) }
                (buy_box(layout, sale))
                div #description.awaits-script.plain[!fields.markdown] dir="auto" lang=[&language] { (description::html(fields)) }
            }
        }
    };
    layout.document(&fields.title, head, main)
}

/// The script fills in all that depends on the visitor, the stock or the time.
fn buy_box(layout: &Layout, sale: &Sale) -> Markup {
    let word = |name| layout.word(name);
    html! {
        div #box.awaits-script lang=(layout.message_language.tag()) dir=(layout.message_language.direction()) {
            script #terms type="application/json" { (json_in_script(&terms(layout, sale))) }
            @if sale.fields.rehearsal { p #rehearsal { (word("rehearsal")) } }
            .summary { p #price.price { (layout.prices(sale)) } p #state { (word("state_unknown")) } }
            ul #orders aria-label=(word("your_orders")) {}
            .meter {
                p #countdown role="timer" dir="ltr" {}
                progress #bar aria-label=(word("units_left")) hidden {}
                p.facts { span #left { (opening(sale)) } span #limit {} }
            }
            form #form novalidate {
                fieldset #variants hidden[sale.variants.is_empty()] {
                    legend { (word("size")) }
                    @for variant in &sale.variants {
                        label { input type="radio" name="variant" value=(variant.id); span dir="auto" { (variant.label) } }
                    }
                }
                label hidden { small { (word("quantity")) } input #quantity type="number" value="1" min="1"; }
                button #buy aria-disabled="true" { (word("buy")) }
            }
            p #message role="status" {}
            noscript { (word("needs_script")) }
            a #calendar href={ "/sales/" (sale.slug) "/calendar.ics" } hidden { (word("add_to_calendar")) }
            #account { p #buyer.small tabindex="-1" {} button #sign-in.link hidden {} button #sign-out.link hidden {} }
            p #announcement.unseen aria-live="polite" {}
        }
    }
}

/// What the script needs to know. A value that would be null is left out.
fn terms(layout: &Layout, sale: &Sale) -> Value {
    let (fields, settings) = (&sale.fields, layout.settings());
    let mut terms = json!({
        "slug": sale.slug,
        "version": sale.version,
        "price": money::to_amount(fields.price_minor, &fields.currency),
        "price_minor": fields.price_minor,
        "currency": fields.currency,
        "per_buyer_limit": fields.per_buyer_limit,
        "waiting_list": fields.waiting_list,
        "early_group": fields.early_group,
        "early_opens_at": fields.early_opens_at,
        "opens_at": fields.opens_at,
        "draw_at": fields.draw_at,
        "closes_at": fields.closes_at,
        "seed_hash": sale.draw.as_ref().map(|draw| &draw.seed_hash),
        "demo": settings.demo.then_some(true),
        "login_url": settings.login_url,
        "checkout_url": settings.checkout_url,
        "language": layout.language.tag(),
        "messages_url": layout.path(&format!("{}.json", layout.message_file)),
        "messages": layout.replaced,
    });
    terms.as_object_mut().expect("it is an object").retain(|_, value| !value.is_null());
    terms
}
