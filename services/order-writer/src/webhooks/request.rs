use std::time::{Duration, SystemTime};

use chrono::{TimeDelta, Utc};
use database::{Delivery, Webhook};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, StatusCode};
use serde_json::json;

const TIMEOUT: Duration = Duration::from_secs(15);
const OLD_SECRET_SIGNS_FOR: TimeDelta = TimeDelta::days(1);
/// For a receiver that says it is overloaded, but not for how long.
const PAUSE_WHEN_OVERLOADED: Duration = Duration::from_secs(1);

pub struct Failure {
    pub text: String,
    /// It answered 410, and wants no more events.
    pub is_gone: bool,
    /// It asked for no requests for this long.
    pub pause: Option<Duration>,
}

pub fn client() -> reqwest::Result<Client> {
    Client::builder()
        .user_agent(concat!("seckill/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .build()
}

#[tracing::instrument(target = "order", name = "order", level = "debug", skip_all,
    fields(id = %delivery.data.id, sale = %delivery.data.sale))]
pub async fn send(client: &Client, webhook: &Webhook, delivery: &Delivery) -> Result<(), Failure> {
    let failure = match post(client, webhook, delivery).await {
        Ok(response) if response.status().is_success() => None,
        Ok(response) => Some(Failure {
            text: format!("the receiver answered {}", response.status()),
            is_gone: response.status() == StatusCode::GONE,
            pause: asked_pause(&response),
        }),
        Err(error) => Some(Failure { text: format!("{error:#}"), is_gone: false, pause: None }),
    };
    let error = failure.as_ref().map(|failure| &failure.text);
    tracing::debug!(target: "order", event = delivery.event, webhook = %webhook.id, error, "sent to a webhook");
    failure.map_or(Ok(()), Err)
}

async fn post(client: &Client, webhook: &Webhook, delivery: &Delivery) -> anyhow::Result<Response> {
    let (id, now) = (delivery.id.to_string(), Utc::now());
    let body =
        json!({ "type": delivery.event, "timestamp": delivery.happened_at, "data": delivery.data });
    let body = body.to_string();
    let is_rotating = webhook.rotated_at.is_some_and(|at| now < at + OLD_SECRET_SIGNS_FOR);
    let secrets =
        [&webhook.secret].into_iter().chain(webhook.previous_secret.iter().filter(|_| is_rotating));
    let sign = |secret: &String| {
        standardwebhooks::Webhook::new(secret)?.sign(&id, now.timestamp(), body.as_bytes())
    };
    let signatures = secrets.map(sign).collect::<Result<Vec<_>, _>>()?;
    let request = client
        .post(&webhook.url)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now.timestamp())
        .header("webhook-signature", signatures.join(" "));
    Ok(request.body(body).send().await.map_err(reqwest::Error::without_url)?)
}

fn asked_pause(response: &Response) -> Option<Duration> {
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| {
        let text = value.to_str().ok()?;
        let until_date =
            || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().map(Duration::from_secs).ok().or_else(until_date)
    });
    let is_overloaded = matches!(response.status().as_u16(), 429 | 502 | 504);
    retry_after.or(is_overloaded.then_some(PAUSE_WHEN_OVERLOADED))
}
