use std::sync::Arc;

use domain::language::{BUILT_IN, ENGLISH, Language, Message, Messages};
use domain::{Sale, Shop, money};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use web::{Asset, Lifetime};

use super::{Storefront, placeholder};
use crate::Settings;

/// The shop's look, in one language.
pub struct Layout<'a> {
    storefront: &'a Storefront,
    pub shop: Arc<Shop>,
    pub language: Language,
    /// English, if neither we nor the shop have messages in `language`.
    pub message_language: Language,
    /// Which of our files has the messages that the shop has not replaced.
    pub message_file: &'static str,
    pub replaced: Messages,
}

impl<'a> Layout<'a> {
    pub fn new(storefront: &'a Storefront, language: Option<&str>) -> Self {
        let shop = storefront.shop.load_full();
        let parse = |tag: &str| Language::parse("language", tag).ok();
        let language =
            language.or(shop.language.as_deref()).and_then(parse).unwrap_or_else(Language::english);
        // The tags are sorted, so the messages for `pt-BR` replace those for `pt`.
        let replaced_in = |language: &Language| -> Messages {
            let suiting = shop
                .messages
                .iter()
                .filter(|(tag, _)| parse(tag).is_some_and(|own| own.includes(language)));
            suiting.flat_map(|(_, messages)| messages.clone()).collect()
        };
        let own_file = BUILT_IN.get_key_value(language.base()).map(|(file, _)| *file);
        let has_messages = own_file.is_some() || !replaced_in(&language).is_empty();
        let message_language = if has_messages { language.clone() } else { Language::english() };
        let replaced = replaced_in(&message_language);
        Self {
            storefront,
            shop,
            language,
            message_language,
            message_file: own_file.unwrap_or(ENGLISH),
            replaced,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.storefront.settings
    }

    pub fn path(&self, file: &str) -> &str {
        self.storefront.bundle.path(file)
    }

    /// Only the browser fills in values and chooses plural forms.
    pub fn word(&self, name: &str) -> &str {
        match self.replaced.get(name).unwrap_or(&BUILT_IN[self.message_file][name]) {
            Message::Text(text) => text,
            Message::Plural(forms) => &forms["other"],
        }
    }

    pub fn shop_name(&self) -> &str {
        self.shop.name.as_deref().unwrap_or(self.word("shop_name"))
    }

    /// Black or white text reaches WCAG's contrast of 4.5 on any colour.
    fn accent_style(&self) -> Option<String> {
        let colour @ [red, green, blue] = self.shop.accent()?;
        let linear = colour.map(|part| f64::from(part) / 255.0).map(|part| {
            if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) }
        });
        let luminance = 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
        let text =
            if (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05) { "#000" } else { "#fff" };
        Some(format!(":root,:host{{--accent:#{red:02x}{green:02x}{blue:02x};--on-accent:{text}}}"))
    }

    pub fn asset(&self, html: String) -> Asset {
        let asset = Asset::new(html, "text/html; charset=utf-8", Lifetime::Page);
        match self.accent_style() {
            Some(style) => asset.allowing_style(&style),
            None => asset,
        }
    }

    pub fn document(&self, title: &str, head: Markup, main: Markup) -> String {
        let Self { shop, language, message_language, .. } = self;
        let other_language = Some(message_language).filter(|_| message_language != language);
        let markup = html! {
            (DOCTYPE)
            html lang=(language.tag()) dir=(language.direction()) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width,initial-scale=1";
                    title { (title) }
                    link rel="icon" href=(shop.logo_url.as_deref().unwrap_or(self.path("icon.svg")));
                    link #box-style rel="stylesheet" href=(self.path("box.css"));
                    link rel="stylesheet" href=(self.path("page.css"));
                    @if let Some(style) = self.accent_style() { style #accent { (PreEscaped(style)) } }
                    script defer data-storefront src=(self.path("buy-box.js")) {}
                    (head)
                }
                body lang=[other_language.map(Language::tag)] dir=[other_language.map(Language::direction)] {
                    header {
                        a href="/" dir="auto" {
                            @if let Some(url) = &shop.logo_url { img src=(url) alt=(self.shop_name()) referrerpolicy="no-referrer"; }
                            @else { (self.shop_name()) }
                        }
                        @if self.settings().demo { span.small { (self.word("demo")) } }
                    }
                    (main)
                    @if !shop.links.is_empty() {
                        footer.awaits-script { ul.small { @for link in &shop.links { li { a href=(link.url) dir="auto" { (link.label) } } } } }
                    }
                }
            }
        };
        markup.into_string()
    }

    pub fn placeholder(&self, sale: &Sale) -> Markup {
        html! { img src=(self.path(&placeholder::file_name(sale.slug.as_str()))) alt=""; }
    }

    pub fn prices(&self, sale: &Sale) -> Markup {
        let currency = &sale.fields.currency;
        let amount = |minor| {
            let amount = money::to_amount(minor, currency);
            html! { data value=(amount) data-currency=(currency) { (amount) " " (currency) } }
        };
        let list_price =
            sale.fields.list_price_minor.filter(|list| *list > sale.fields.price_minor);
        html! {
            (amount(sale.fields.price_minor))
            @if let Some(list) = list_price { " " s { span.unseen { (self.word("list_price")) " " } (amount(list)) } }
        }
    }
}

/// Each photo's address and alternative text.
pub fn photos(sale: &Sale) -> Vec<(&str, &str)> {
    let fields = &sale.fields;
    let first = fields
        .image_url
        .iter()
        .map(|url| (&**url, fields.image_alt.as_deref().unwrap_or_default()));
    let all = first.chain(fields.images.iter().map(|image| (&*image.url, &*image.alt)));
    all.map(|(url, alt)| (url, if alt.is_empty() { &fields.title } else { alt })).collect()
}

pub fn opening(sale: &Sale) -> Markup {
    html! { time datetime=(sale.fields.opens_at.format("%FT%TZ")) { (sale.fields.opens_at.format("%F %R UTC")) } }
}

/// With no `<` in it, no text can end the script element.
pub fn json_in_script(value: &serde_json::Value) -> Markup {
    PreEscaped(value.to_string().replace('<', "\\u003c"))
}
