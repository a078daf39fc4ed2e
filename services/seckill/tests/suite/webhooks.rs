//! Receivers that are down, overloaded or gone.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use harness::{Instance, eventually, pause};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{DEFAULTS, shop, sizes};

/// Answers as it is told to, and keeps every request.
struct Receiver {
    webhook: Value,
    answer: Arc<Mutex<(u16, &'static str)>>,
    requests: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Receiver {
    async fn add(api: &Instance, status: u16, retry_after: &'static str) -> Self {
        Self::for_events(api, status, retry_after, Value::Null).await
    }

    async fn for_events(
        api: &Instance,
        status: u16,
        retry_after: &'static str,
        events: Value,
    ) -> Self {
        let (answer, requests) =
            (Arc::new(Mutex::new((status, retry_after))), Arc::<Mutex<Vec<_>>>::default());
        let shared = (answer.clone(), requests.clone());
        let receive = async move |headers: HeaderMap, body: String| {
            shared.1.lock().push((headers, body));
            let (status, retry_after) = *shared.0.lock();
            (StatusCode::from_u16(status).unwrap(), [("retry-after", retry_after)])
        };
        let url = harness::serve(axum::Router::new().fallback(receive)).await;
        Self {
            webhook: api
                .admin_post("webhooks", json!({ "url": url, "events": events }))
                .await
                .is(201)
                .json,
            answer,
            requests,
        }
    }

    fn id(&self) -> &str {
        self.webhook["id"].as_str().unwrap()
    }

    fn heard(&self) -> usize {
        self.requests.lock().len()
    }
}

#[tokio::test]
async fn receivers_that_are_down_are_probed_and_their_events_stored_once() {
    let (stack, api) = shop(3000, DEFAULTS, &[]).await;
    let mut receivers = Vec::new();
    for _ in 0..16 {
        receivers.push(Receiver::add(&api, 500, "").await);
    }
    stack.fill("s", 0..3000, 500).await;
    eventually("all to be logged", async || {
        api.daemon.log().matches("receiver is down").count() == 16
    })
    .await;
    pause(2000).await;
    assert!(receivers.iter().all(|receiver| receiver.heard() < 100));
    assert!(
        stack.number("SELECT sum(json_array_length(events)) FROM seckill.event_batches").await
            <= 3000
    );
    assert!(stack.number("SELECT count(*) FROM seckill.deliveries").await <= 16 * 512);

    *receivers[0].answer.lock() = (200, "");
    eventually("every event to arrive", async || {
        api.metric(r#"webhooks_total{outcome="sent""#).await == 3000.0
    })
    .await;
    assert!(api.daemon.log().contains("answers again"));
    for receiver in &receivers[1..] {
        api.run(&["webhook", "remove", receiver.id()]).await.ok();
    }
    let left =
        "(SELECT count(*) FROM seckill.event_batches) + (SELECT count(*) FROM seckill.deliveries)";
    eventually("nothing to be left", async || stack.number(left).await == 0).await;
}

#[tokio::test]
async fn a_receiver_that_asks_for_a_pause_or_is_gone_is_left_alone_until_a_replay() {
    let (_stack, api) = shop(5, DEFAULTS, &[]).await;
    let receivers = [
        Receiver::add(&api, 503, "3600").await,
        Receiver::add(&api, 429, "Fri, 01 Jan 2100 00:00:00 GMT").await,
        Receiver::add(&api, 410, "").await,
    ];
    api.buy("s", "a").await.is(202);
    eventually("the first attempts", async || api.metric("webhooks_total").await == 3.0).await;
    api.buy("s", "b").await.is(202);
    pause(3000).await;
    assert_eq!(receivers.each_ref().map(Receiver::heard), [1; 3]);
    assert!(api.run(&["doctor"]).await.ok().contains("warning disabled webhooks: 1"));
    for receiver in &receivers {
        *receiver.answer.lock() = (200, "");
        api.run(&["webhook", "replay", receiver.id()]).await.ok();
        eventually("both events", async || receiver.heard() == 3).await;
    }
}

#[tokio::test]
async fn after_a_rotation_both_secrets_verify_for_a_day() {
    let (stack, api) = shop(0, sizes(&[5]), &[]).await;
    let receiver = Receiver::add(&api, 200, "").await;
    let rotated =
        api.admin_post(&format!("webhooks/{}/rotate", receiver.id()), json!({})).await.is(200);
    let secrets = [rotated.field("secret"), receiver.webhook["secret"].as_str().unwrap()];
    for (buyer, verified) in [("a", [true, true]), ("b", [true, false])] {
        pause(1200).await;
        api.order_variant("s", buyer, Some("0"), 1, "k").await.is(202);
        let (headers, body) =
            local_servers::until("the event", async || receiver.requests.lock().pop())
                .await
                .unwrap();
        let verifies = |secret| {
            standardwebhooks::Webhook::new(secret)
                .unwrap()
                .verify(body.as_bytes(), &headers)
                .is_ok()
        };
        assert_eq!(secrets.map(verifies), verified);
        assert!(headers["user-agent"].to_str().unwrap().starts_with("seckill/"));
        assert!(body.contains(r#""variant":"0""#) && body.contains(r#""total":"19.99""#), "{body}");
        stack.execute("UPDATE seckill.webhooks SET rotated_at = now() - interval '1 day'").await;
    }
}

#[tokio::test]
async fn a_winner_is_created_once_served_and_only_a_webhook_that_asks_hears_of_the_others() {
    let (stack, api) = shop(1, json!({ "draw_at": crate::in_seconds(3600) }), &[]).await;
    let usual = Receiver::add(&api, 200, "").await;
    let asking = Receiver::for_events(&api, 200, "", json!(["order.waiting", "order.lost"])).await;
    let misspelt = json!({ "url": "http://127.0.0.1:1", "events": ["order.won"] });
    assert_eq!(api.admin_post("webhooks", misspelt).await.is(422).field("field"), "events");
    stack.fill("s", 0..3, 3).await;
    stack.end_entries("s").await;
    eventually("the winner", async || usual.heard() == 1).await;
    api.admin_post("sales/s/close", json!({})).await.is(200);
    eventually("the others", async || asking.heard() == 5).await;

    let heard = |receiver: &Receiver| {
        let requests = receiver.requests.lock();
        let events = requests.iter().map(|(_, body)| serde_json::from_str::<Value>(body).unwrap());
        let mut events: Vec<_> = events
            .map(|event| format!("{} {}", event["type"].as_str().unwrap(), event["data"]["place"]))
            .collect();
        events.sort();
        events
    };
    assert_eq!(heard(&usual), ["order.created 1"]);
    assert_eq!(
        heard(&asking),
        [
            "order.lost 2",
            "order.lost 3",
            "order.waiting null",
            "order.waiting null",
            "order.waiting null"
        ]
    );
}
