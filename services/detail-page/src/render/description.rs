//! Markdown becomes only the elements that the parser itself writes. Any HTML in it stays text.

use domain::SaleFields;
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

pub fn html(fields: &SaleFields) -> Markup {
    if !fields.markdown {
        return html! { (fields.description) };
    }
    let mut output = String::new();
    pulldown_cmark::html::push_html(&mut output, safe_events(&fields.description));
    PreEscaped(output)
}

/// On one line, and without any markup.
pub fn text(fields: &SaleFields) -> String {
    let words = |event| match event {
        Event::Text(text) | Event::Code(text) => text,
        Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Heading(_)) => {
            " ".into()
        }
        _ => "".into(),
    };
    let text = match fields.markdown {
        true => safe_events(&fields.description)
            .map(words)
            .fold(String::new(), |text, more| text + &more),
        false => fields.description.clone(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn safe_events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    // For each link that is open, whether it was kept. A picture becomes a link to itself.
    let (mut links, mut top_level) = (Vec::new(), None);
    // The title is the page's first heading, and the next may not skip a level.
    let mut below_title = move |level| {
        if level <= *top_level.get_or_insert(level) { HeadingLevel::H2 } else { HeadingLevel::H3 }
    };
    Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH).filter_map(move |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::SoftBreak => Some(Event::HardBreak),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Heading { level, id, classes, attrs }) => {
            Some(Event::Start(Tag::Heading { level: below_title(level), id, classes, attrs }))
        }
        Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(below_title(level)))),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_safe = link_type == LinkType::Email
                || Url::parse(&dest_url)
                    .is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
            links.push(is_safe);
            is_safe.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            links.pop()?.then_some(Event::End(TagEnd::Link))
        }
        event => Some(event),
    })
}
