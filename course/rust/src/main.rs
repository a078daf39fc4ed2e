//! A first flash-sale service. It sells correctly to one buyer at a time. See ../../README.md.

use std::env::var;

use anyhow::{Context, Result, ensure};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use jsonwebtoken::{DecodingKey, Validation};
use redis::{AsyncTypedCommands, Client};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

type Answer = (StatusCode, Json<Value>);

#[derive(Deserialize)]
struct NewSale {
    slug: String,
    stock: i64,
    per_buyer_limit: i64,
}

#[derive(Deserialize)]
struct Purchase {
    quantity: isize,
}

#[tokio::main]
async fn main() -> Result<()> {
    let routes = Router::new()
        .route("/readyz", get(async || "ready"))
        .route(
            "/admin/sales",
            post(async |store, headers, sale| or_error(create_sale(store, headers, sale).await)),
        )
        .route(
            "/api/sales/{slug}/orders",
            post(async |store, slug, headers, purchase| {
                or_error(buy(store, slug, headers, purchase).await)
            })
            .get(async |store, slug, headers| or_error(orders(store, slug, headers).await)),
        )
        .with_state(Client::open(var("SECKILL_REDIS_URL")?)?);
    let admin = TcpListener::bind(var("SECKILL_ADMIN_LISTEN")?).await?;
    tokio::spawn(axum::serve(admin, routes.clone()).into_future());
    Ok(axum::serve(TcpListener::bind(var("SECKILL_LISTEN")?).await?, routes).await?)
}

async fn create_sale(
    store: State<Client>,
    headers: HeaderMap,
    Json(sale): Json<NewSale>,
) -> Result<Answer> {
    ensure!(token(&headers)? == var("SECKILL_ADMIN_TOKEN")?, "the admin token is wrong");
    let (mut redis, slug) = (store.get_multiplexed_async_connection().await?, sale.slug);
    redis
        .mset(&[
            (format!("{slug}:stock"), sale.stock),
            (format!("{slug}:limit"), sale.per_buyer_limit),
        ])
        .await?;
    Ok((StatusCode::CREATED, Json(json!({}))))
}

/// The purchase's key is in the header `Idempotency-Key`. This does not use it yet.
async fn buy(
    store: State<Client>,
    Path(slug): Path<String>,
    headers: HeaderMap,
    Json(Purchase { quantity }): Json<Purchase>,
) -> Result<Answer> {
    let (mut redis, buyer) = (store.get_multiplexed_async_connection().await?, buyer(&headers)?);
    let left = redis.get_int(format!("{slug}:stock")).await?.context("there is no such sale")?;
    if left < quantity {
        return Ok((StatusCode::CONFLICT, Json(json!({ "code": "sold_out" }))));
    }
    redis.set(format!("{slug}:stock"), left - quantity).await?;
    let order = json!({ "id": uuid::Uuid::new_v4().to_string(), "quantity": quantity });
    redis.rpush(format!("{slug}:orders:{buyer}"), order.to_string()).await?;
    Ok((StatusCode::ACCEPTED, Json(order)))
}

async fn orders(
    store: State<Client>,
    Path(slug): Path<String>,
    headers: HeaderMap,
) -> Result<Answer> {
    let (mut redis, buyer) = (store.get_multiplexed_async_connection().await?, buyer(&headers)?);
    let stored = redis.lrange(format!("{slug}:orders:{buyer}"), 0, -1).await?;
    let items = stored
        .iter()
        .map(|order| serde_json::from_str(order))
        .collect::<Result<Vec<Value>, _>>()?;
    Ok((StatusCode::OK, Json(json!({ "items": items }))))
}

fn token(headers: &HeaderMap) -> Result<&str> {
    headers
        .get("Authorization")
        .context("there is no token")?
        .to_str()?
        .strip_prefix("Bearer ")
        .context("it is no bearer token")
}

fn buyer(headers: &HeaderMap) -> Result<String> {
    let key = DecodingKey::from_secret(var("SECKILL_JWT_SECRET")?.as_bytes())?;
    let claims =
        jsonwebtoken::decode::<Value>(token(headers)?, &key, &Validation::default())?.claims;
    Ok(claims["sub"].as_str().context("the token names no buyer")?.into())
}

fn or_error(answer: Result<Answer>) -> Answer {
    answer.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        (StatusCode::INTERNAL_SERVER_ERROR, Json(json!({ "code": "error" })))
    })
}
