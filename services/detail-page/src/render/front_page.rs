use domain::Sale;
use maud::{Markup, html};

use super::layout::{Layout, opening, photos};

pub fn render(layout: &Layout, sales: &[Sale]) -> String {
    let main = html! {
        main.front {
            h1 { (layout.word("sales")) }
            @if sales.is_empty() { p { (layout.word("no_sales")) } }
            ul.cards { @for sale in sales { li { (card(layout, sale)) } } }
        }
    };
    layout.document(layout.shop_name(), Markup::default(), main)
}

fn card(layout: &Layout, sale: &Sale) -> Markup {
    html! {
        a href={ "/sales/" (sale.slug) } {
            figure {
                @if let Some((url, _)) = photos(sale).first() { img src=(url) alt="" loading="lazy" referrerpolicy="no-referrer"; }
                @else { (layout.placeholder(sale)) }
            }
            h2 dir="auto" lang=[&sale.fields.language] { (sale.fields.title) }
            p.price.awaits-script { (layout.prices(sale)) }
            p.small.awaits-script { (opening(sale)) }
        }
    }
}
