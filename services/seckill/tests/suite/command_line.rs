use serde_json::Value;

use crate::{DEFAULTS, NO_WRITER, WRITER, shop};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[tokio::test]
async fn an_operator_runs_a_sale_and_exports_it() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    let run = async |line| api.run(&words(line)).await;
    assert!(
        run("sale create tea --title Tea --price 19.99 --currency eur --stock 5")
            .await
            .ok()
            .contains("19.99 EUR")
    );
    run("sale create x --title X --price 1.5 --currency JPY --stock 5")
        .await
        .fails_with("too many decimals");
    run("sale edit tea --closes-at 2031-01-01T10:00:00").await.fails_with("zone");
    for line in [
        "sale edit tea --closes-at +2h",
        "sale restock tea -2",
        "sale pause tea",
        "sale resume tea",
    ] {
        run(line).await.ok();
    }
    let listed: Value = serde_json::from_str(&run("sale list --json").await.ok()).unwrap();
    assert_eq!((listed[1]["stock"].as_i64(), listed[1]["closes_at"].is_string()), (Some(3), true));

    let token = run("token =HYPERLINK(\"x\")").await.ok();
    harness::Answer::to(api.purchase("tea", token.trim(), 1, "k")).await.is(202);
    stack.written("tea", 1).await;
    let export = run("orders export tea").await.ok();
    assert!(
        export
            .lines()
            .nth(1)
            .unwrap()
            .contains(r#""tea","'=HYPERLINK(""x"")","1","unpaid","19.99""#),
        "{export}"
    );
    assert!(
        run("sale show tea").await.ok().contains("3 = 2 available + 0 queued + 1 unpaid + 0 paid")
    );
    assert!(run("completions bash").await.ok().contains("restock"));
}

#[tokio::test]
async fn the_audit_names_what_differs_and_a_writer_repairs_it() {
    let (stack, api) = shop(5, DEFAULTS, &[NO_WRITER]).await;
    let mut writer = stack.serve(&[WRITER]).await;
    api.buy("s", "a").await.is(202);
    stack.written("s", 1).await;
    api.run(&["audit"]).await.ok();
    writer.daemon.kill();
    stack.ask_redis(&["HINCRBY", &stack.key("s", "state").await, "held:0", "2"]).await;
    api.run(&["audit", "s"]).await.fails_with("units taken: 3 by the ledger, but 1");
    writer.start().await;
    api.reaches("s", "open", 4).await;
    assert!(api.run(&["sale", "recover", "s"]).await.ok().contains("Nothing is left to you"));
    api.run(&["audit"]).await.ok();
    stack.execute("DELETE FROM seckill.orders").await;
    api.run(&["audit"]).await.fails_with("unpaid units: 0 by the order rows, but 1");
}

#[tokio::test]
async fn an_import_is_all_or_nothing_and_safe_to_repeat() {
    let (stack, api) = shop(1, DEFAULTS, &[]).await;
    let file = stack.folder.path().join("sales.csv");
    let import = async |rows: &str, options: &[&str]| {
        std::fs::write(
            &file,
            format!("\u{feff}Slug,Title,Price,Currency,Stock,Opens at\r\n{rows}"),
        )
        .unwrap();
        api.run(&[&["sale", "import", file.to_str().unwrap()], options].concat()).await
    };
    let (good, zone) = (
        "a,A,19.99,USD,3,\r\nb,B,1500,JPY,4,2031-07-01 10:00\r\n",
        ["--time-zone", "Europe/Paris"],
    );
    import(good, &[]).await.fails_with("row 3, column opens_at");
    import(&format!("{good}s,Other,1,USD,1,\r\n"), &zone).await.fails_with("row 4, column title");
    assert!(
        import(good, &[zone[0], zone[1], "--dry-run"])
            .await
            .ok()
            .contains("2031-07-01 08:00:00 UTC")
    );
    assert_eq!(stack.number("SELECT count(*) FROM seckill.sales").await, 1);

    assert!(import(good, &zone).await.ok().contains("Created: 2. Already there: 0."));
    assert_eq!(api.buy("a", "x").await.is(202).json["total_minor"], 1999);
    api.restock("a", 5, "k").await.is(200);
    assert!(import(good, &zone).await.ok().contains("Created: 0. Already there: 2."));
}
