use serde_json::{Value, json};

use super::*;

/// The sales and the notes, or the refusal's text.
fn import(text: &str, query: &str) -> Result<(Vec<Value>, Vec<String>), String> {
    let options = Options::from_query(&format!("/?{query}").parse().unwrap()).unwrap();
    let (drafts, findings) = read(text.as_bytes(), &options).map_err(|error| error.to_string())?;
    let notes = findings.into_notes().map_err(|error| error.to_string())?;
    drafts.sales.iter().for_each(|sale| sale.check().unwrap());
    Ok((drafts.sales.iter().map(|sale| json!(sale)).collect(), notes))
}

/// One field of the first sale, from a file with a row for each of these cells.
fn column(name: &str, cells: &[&str], query: &str) -> Result<Value, String> {
    let rows: String =
        cells.iter().enumerate().map(|(n, cell)| format!("s{n},\"{cell}\"\n")).collect();
    let others = ["title=T", "price=1", "currency=USD", "stock=1"]
        .into_iter()
        .filter(|set| !set.starts_with(name));
    let query = format!("{}{query}", others.map(|set| format!("set={set}&")).collect::<String>());
    let sale = import(&format!("slug,{name}\n{rows}"), &query)?.0.remove(0);
    Ok(sale[if name == "price" { "price_minor" } else { name }].clone())
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, String>, parts: &[&str]) {
    let message = result.unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_price_has_one_reading_or_is_refused() {
    let price = |cells: &[&str], currency: &str| {
        column("price", cells, &format!("set=currency={currency}"))
    };
    for (cells, currency, minor) in [
        (&["19.99"][..], "USD", 1999),
        (&["19,99 €"], "EUR", 1999),
        (&["19,-"], "EUR", 1900),
        (&["US$1,299.5"], "USD", 129_950),
        (&["1.299,00"], "EUR", 129_900),
        (&["1,500"], "JPY", 1500),
        (&["1,500円"], "JPY", 1500),
        (&["1.250"], "KWD", 1250),
        (&["1,250", "2,5"], "KWD", 1250),
        (&["$1,500"], "USD", 150_000),
        (&["1.500 €"], "EUR", 150_000),
        (&["1,500", "19.99"], "USD", 150_000),
        (&["1.500", "19,99"], "EUR", 150_000),
        (&["₹1,50,000"], "INR", 15_000_000),
    ] {
        assert_eq!(price(cells, currency), Ok(minor.into()), "{cells:?}");
    }
    for (cells, currency) in [
        (&["1,500"][..], "USD"),
        (&["1.500"], "EUR"),
        (&["1.500", "19.99"], "EUR"),
        (&["1,500 €"], "EUR"),
        (&["1,250"], "KWD"),
        (&["1,500", "1.5", "2,5"], "USD"),
    ] {
        refused(price(cells, currency), &["row 2, column price", "ambiguous"]);
    }
    for cell in ["€5", "1,2,3", "-1", "$", "1e3"] {
        refused(price(&[cell], "USD"), &["not a number"]);
    }
    assert_eq!(
        (column("stock", &["12,000"], ""), column("stock", &["7.0"], "")),
        (Ok(12_000.into()), Ok(7.into()))
    );
    refused(column("stock", &["7.5"], ""), &["whole number"]);
    refused(column("stock", &["1.000"], ""), &["ambiguous"]);
}

#[test]
fn a_time_has_one_reading_or_is_refused() {
    let berlin = "time_zone=Europe/Berlin";
    for cell in [
        "2027-03-14T09:00:00+01:00",
        "2027-03-14 08:00 UTC",
        "14.03.2027 09:00",
        "14.03.27 9.00 Uhr",
        "3/14/2027 9:00 am",
        "3/14/27 9:00",
        "14/03/27 09:00",
        "14 March 2027 9am",
        "14-Mar-27 9 AM",
        "March 14, 2027, 9:00\u{202f}AM",
        "Sunday, March 14, 2027 at 9am",
        "2027-03-14 09:00 CET",
        "2027-03-14 4:00 EDT",
        "2027-03-14 17:00 Asia/Tokyo",
        "2027-03-14 16:00 GMT+8",
        "2027年3月14日 9:00",
        "14/03/2027 9h00",
    ] {
        assert_eq!(
            column("opens_at", &[cell], berlin),
            Ok("2027-03-14T08:00:00Z".into()),
            "{cell}"
        );
    }
    let april = Ok("2027-04-03T09:00:00Z".into());
    assert_eq!(column("opens_at", &["03/04/2027 09:00Z"], "date_order=dmy"), april);
    assert_eq!(column("opens_at", &["04/03/2027 09:00Z", "04/30/2027 09:00Z"], ""), april);
    assert_eq!(column("opens_at", &["2027-04-03 17:00 CST"], "time_zone=Asia/Shanghai"), april);
    for (cells, query, reason) in [
        (&["2027-03-14 09:00"][..], "", "no time zone"),
        (&["03/04/2027 09:00"], berlin, "--date-order"),
        (&["03/04/2027 09:00", "13/04/2027 09:00", "04/13/2027 09:00"], berlin, "--date-order"),
        (&["2027-10-31 02:30"], berlin, "clocks change"),
        (&["2027-07-01 09:00 CET"], berlin, "not on CET"),
        (&["2027-07-01 09:00 CST"], berlin, "more than one"),
        (&["46460.375"], berlin, "format the column"),
    ] {
        refused(column("opens_at", cells, query), &["row 2, column opens_at", reason]);
    }
    refused(column("draw_at", &["2099-03-14"], berlin), &["the hour"]);
}

#[test]
fn a_sale_closes_as_its_last_day_ends() {
    let (sales, notes) = import(
        "slug,title,price,currency,stock,closes_at\na,A,1,USD,1,2099-03-14",
        "time_zone=Asia/Tokyo",
    )
    .unwrap();
    assert_eq!(sales[0]["closes_at"], "2099-03-14T15:00:00Z");
    assert_eq!(notes, ["Row 2: closes_at has no hour, so the sale closes as that day ends."]);
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    let text = "January drops;;\r\n\r\nSlug;Title;Price;Currency;Stock;Description;\r\nTea;T;19,99;eur;5;\"Two\r\nlines\"\r\n;;;\r\n\r\ncup;Cup;2,50;EUR;1.000\r\n";
    let sales = import(text, "").unwrap().0;
    assert_eq!(
        (&sales[0]["description"], &sales[1]["stock"]),
        (&json!("Two\nlines"), &json!(1000))
    );
    refused(
        import(&format!("{text}pot;Pot;x;EUR;\r\n"), ""),
        &["row 8, column price", "row 8, column stock"],
    );
}

#[test]
fn a_quote_that_is_not_closed_swallows_no_rows() {
    let start = "slug,title,price,currency,stock,description\nz,Z,5,USD,1,\"a \"\"b\"\", c\"\n";
    assert_eq!(
        import(&format!("{start}a,12\" single,5,USD,1,\"\""), "").unwrap().0[1]["title"],
        "12\" single"
    );
    for rest in ["\"Red\nb,B,5,USD,1,Blue\n", "\"Red\nb,B,5,USD,1,\"Blue\"\n", "\"Red\" shoes\n"] {
        refused(import(&format!("{start}a,A,5,USD,1,{rest}"), ""), &["row 3, column 6", "quote"]);
    }
}

#[test]
fn all_unknown_and_missing_columns_are_named_at_once() {
    let text = "sku,Name,price,stock,colour\nA-1,Tea,5,3,green\n";
    refused(
        import(text, ""),
        &[
            "\"skip=sku\"",
            "\"skip=colour\"",
            "--column slug=",
            "--set currency=",
            "--column title=",
        ],
    );
    let sales =
        import(text, "column=slug=SKU&column=title=name&column=skip=colour&set=currency=eur")
            .unwrap()
            .0;
    assert_eq!(
        (&sales[0]["slug"], &sales[0]["title"], &sales[0]["currency"]),
        (&json!("a-1"), &json!("Tea"), &json!("EUR"))
    );
}

#[test]
fn rows_that_share_a_slug_are_one_sale() {
    let text = "slug,title,price,currency,variant,variant label,stock\na,A,5,USD,41,EU 41,2\nb,B,6,USD,,,9\nA,,5.00,,42,,3\n";
    let sales = import(text, "").unwrap().0;
    assert_eq!(
        sales[0]["variants"],
        json!([{ "id": "41", "label": "EU 41", "stock": 2 }, { "id": "42", "label": null, "stock": 3 }])
    );
    assert_eq!(sales[1]["stock"], 9);
    refused(
        import(&format!("{text}a,,7,,43,,1\na,,,,,,1\nb,B,6,USD,,,1"), ""),
        &["row 5, column price: differs from row 2", "row 6, column variant", "row 7, column slug"],
    );
}

#[test]
fn a_shopify_export_becomes_sales_with_sizes() {
    let old = include_str!("samples/shopify.csv");
    let headings = "URL handle,Title,Description,Vendor,Published on online store,Option1 name,Option1 value,Option2 name,Option2 value,SKU,Inventory quantity,Price,Compare-at price,Product image URL,Image position,Image alt text,Status";
    for text in [old, &format!("{headings}\n{}", old.split_once('\n').unwrap().1)] {
        refused(import(text, ""), &["--from shopify"]);
        refused(import(text, "from=shopify"), &["--set currency="]);
        let (sales, notes) = import(text, "from=shopify&set=currency=USD").unwrap();
        assert_eq!(
            sales[0]["variants"],
            json!([{ "id": "0041", "label": "41 / Moss", "stock": 12 }, { "id": "42 / Moss", "label": "42 / Moss", "stock": 0 }])
        );
        assert_eq!(
            (&sales[0]["price_minor"], &sales[0]["list_price_minor"]),
            (&json!(12900), &json!(15000))
        );
        assert_eq!(sales[0]["description"], "Light, and **waterproof**.\n\nMade to last.");
        assert_eq!(
            (sales[0]["images"].as_array().unwrap().len(), &sales[0]["images"][0]["alt"]),
            (3, &json!("From the side"))
        );
        assert_eq!(
            (&sales[1]["slug"], &sales[1]["stock"], &sales[1]["listed"]),
            (&json!("cafe-mug"), &json!(40), &json!(false))
        );
        assert_eq!((sales.len(), notes.len()), (2, 2));
    }
}

#[test]
fn a_woocommerce_export_becomes_sales_with_sizes() {
    let text = include_str!("samples/woocommerce.csv");
    refused(import(text, ""), &["--from woocommerce"]);
    let (sales, _) = import(text, "from=woocommerce&set=currency=EUR&time_zone=UTC").unwrap();
    assert_eq!(
        sales.iter().map(|sale| sale["slug"].as_str().unwrap()).collect::<Vec<_>>(),
        ["wool-jumper", "poster", "poster-22"]
    );
    assert_eq!(
        sales[0]["variants"],
        json!([{ "id": "JUMPER-S", "label": "S", "stock": 4 }, { "id": "M", "label": "M", "stock": 6 }])
    );
    assert_eq!(
        (&sales[0]["price_minor"], &sales[0]["description"], &sales[0]["images"][1]["url"]),
        (&json!(8950), &json!("Warm.\n\nKnitted *slowly*."), &json!("https://example.com/b.jpg"))
    );
    assert_eq!(
        (&sales[1]["price_minor"], &sales[1]["list_price_minor"], &sales[1]["opens_at"]),
        (&json!(1500), &json!(2000), &json!("2099-03-01T00:00:00Z"))
    );
}
