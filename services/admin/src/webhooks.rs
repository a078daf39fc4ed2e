use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use database::{Connection, Delivery, Webhook};
use domain::input::check_web_url;
use domain::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;
use web::{Body, NoInput, Path, Query, Reply};

use crate::paging::{Page, Paging};
use crate::{Shared, ok};

/// Each has a task and up to 32 connections in every writer.
const MAX_WEBHOOKS: usize = 16;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: String,
    /// The types of event to send. By default all but `order.waiting` and `order.lost`.
    events: Option<Vec<String>>,
    /// Whether to send the events of rehearsals too.
    #[serde(default)]
    rehearsals: bool,
}

const USUAL_EVENTS: [&str; 8] = [
    "order.created",
    "order.extended",
    "order.paid",
    "order.cancelled",
    "order.expired",
    "order.partially_refunded",
    "order.refunded",
    "order.rejected",
];
/// A draw can have a million of each.
const EVENTS_ON_REQUEST: [&str; 2] = ["order.waiting", "order.lost"];

fn chosen_events(named: Option<Vec<String>>) -> Result<Vec<String>> {
    let Some(named) = named else { return Ok(USUAL_EVENTS.map(String::from).into()) };
    let known = [&USUAL_EVENTS[..], &EVENTS_ON_REQUEST].concat();
    if named.is_empty() || named.iter().any(|name| !known.contains(&name.as_str())) {
        return Err(Error::invalid("events", format!("must be some of {}", known.join(", "))));
    }
    Ok(known.into_iter().map(String::from).filter(|event| named.contains(event)).collect())
}

/// Send order events from now on to a URL.
#[utoipa::path(post, path = "/admin/webhooks", request_body = NewWebhook, security(("admin" = [])),
    responses((status = 201, body = Webhook, description = "A known URL keeps its secret, and gets these events.")))]
pub async fn add_webhook(
    admin: Shared,
    Body(NewWebhook { url, events, rehearsals }): Body<NewWebhook>,
) -> Reply {
    check_web_url("url", &url)?;
    let events = chosen_events(events)?;
    let mut connection = admin.stores.database.connection().await?;
    if connection.webhooks().await?.iter().filter(|webhook| webhook.url != url).count()
        >= MAX_WEBHOOKS
    {
        return Err(
            Error::invalid("url", format!("would be more than {MAX_WEBHOOKS} webhooks")).into()
        );
    }
    Ok(web::json(
        StatusCode::CREATED,
        &connection.add_webhook(&url, &new_secret(), &events, rehearsals).await?,
    ))
}

fn new_secret() -> String {
    let random = [Uuid::new_v4().into_bytes(), Uuid::new_v4().into_bytes()].concat();
    format!("whsec_{}", BASE64_STANDARD.encode(random))
}

/// Make a new secret. For a day, events are signed with the one before it too.
#[utoipa::path(post, path = "/admin/webhooks/{id}/rotate", params(("id" = Uuid, Path)), security(("admin" = [])),
    responses((status = 200, body = Webhook, description = "With its new secret.")))]
pub async fn rotate_secret(admin: Shared, Path(id): Path<Uuid>, _: NoInput) -> Reply {
    let rotated =
        admin.stores.database.connection().await?.rotate_secret(id, &new_secret()).await?;
    ok(&rotated.ok_or_else(no_such_webhook)?)
}

/// List the webhooks.
#[utoipa::path(get, path = "/admin/webhooks", security(("admin" = [])),
    responses((status = 200, body = Page<Webhook>, description = "All on one page.")))]
pub async fn list_webhooks(admin: Shared, _: NoInput) -> Reply {
    ok(&Page {
        items: admin.stores.database.connection().await?.webhooks().await?,
        next_cursor: None,
    })
}

/// Remove a webhook, and the events that wait for it.
#[utoipa::path(delete, path = "/admin/webhooks/{id}", params(("id" = Uuid, Path)), security(("admin" = [])),
    responses((status = 200, body = Webhook, description = "What was removed.")))]
pub async fn remove_webhook(admin: Shared, Path(id): Path<Uuid>, _: NoInput) -> Reply {
    let mut connection = admin.stores.database.connection().await?.with_long_timeout();
    let webhook = find(&mut connection, id).await?;
    connection.remove_webhook(id).await?;
    ok(&webhook)
}

/// List the events whose last attempt failed.
#[utoipa::path(get, path = "/admin/webhooks/{id}/failures", params(("id" = Uuid, Path), Paging),
    security(("admin" = [])), responses((status = 200, body = Page<Delivery>, description = "By ID.")))]
pub async fn list_failures(
    admin: Shared,
    Path(id): Path<Uuid>,
    Query(paging): Query<Paging>,
) -> Reply {
    let mut connection = admin.stores.database.connection().await?.with_long_timeout();
    find(&mut connection, id).await?;
    let failures =
        connection.failed_deliveries(id, paging.after_id()?, paging.rows_to_read()?).await?;
    ok(&paging.page(failures, |delivery| delivery.id.to_string())?)
}

#[derive(Serialize, ToSchema)]
struct Replayed {
    replayed: u64,
}

/// Send the failed events again, now. This also enables a webhook that was disabled.
#[utoipa::path(post, path = "/admin/webhooks/{id}/replay", params(("id" = Uuid, Path)), security(("admin" = [])),
    responses((status = 200, body = Replayed, description = "How many.")))]
pub async fn replay(admin: Shared, Path(id): Path<Uuid>, _: NoInput) -> Reply {
    let mut connection = admin.stores.database.connection().await?.with_long_timeout();
    find(&mut connection, id).await?;
    ok(&Replayed { replayed: connection.replay_deliveries(id).await? })
}

async fn find(connection: &mut Connection, id: Uuid) -> Result<Webhook> {
    let webhook = connection.webhooks().await?.into_iter().find(|webhook| webhook.id == id);
    webhook.ok_or_else(no_such_webhook)
}

fn no_such_webhook() -> Error {
    Error::new(Code::NotFound, "No webhook has this ID.")
}
