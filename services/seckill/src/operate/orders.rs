use admin::Page;
use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use domain::Order;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::export::Export;
use super::{show, table, time};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Action {
    /// List the orders, of any sale, that match every flag
    Find(Filters),
    /// Show an order and its history
    Show { id: String },
    /// Record that money was returned for an order, or for some of its units
    Refund {
        id: String,
        /// The refund's name at your payment provider; the same one never refunds twice
        #[arg(long)]
        reference: String,
        /// [default: all that are not refunded yet]
        #[arg(long)]
        quantity: Option<i64>,
        /// Write the units off, instead of putting them back on sale
        #[arg(long)]
        no_restock: bool,
    },
    /// Cancel an unpaid or waiting order
    Cancel { id: String },
    /// Write a sale's orders to standard output: CSV, or a JSON object on each line
    Export(Export),
}

#[derive(Args, Default, Serialize)]
pub struct Filters {
    /// The whole `sub` of their token
    #[arg(long)]
    buyer: Option<String>,
    #[arg(long)]
    id: Option<String>,
    /// Of the payment, or of the latest refund
    #[arg(long)]
    reference: Option<String>,
    /// Such as unpaid, paid or expired
    #[arg(long)]
    status: Option<String>,
    #[arg(long, value_name = "SLUG")]
    sale: Option<String>,
    #[arg(long, value_name = "ID")]
    variant: Option<String>,
    /// Show at most so many, up to 10000
    #[arg(long, default_value = "100")]
    limit: Option<u32>,
}

pub async fn run(client: Client, action: Action) -> Result<()> {
    let find = async |filters: Filters| {
        client.send::<Page<Order>>(client.request(Method::GET, &["orders"]).query(&filters)).await
    };
    let by_id = async |id: String| {
        find(Filters { id: Some(id), ..Filters::default() })
            .await?
            .items
            .pop()
            .context("no order has this ID")
    };
    let change = async |id: String, step: &str, body: Value| {
        let sale = by_id(id.clone()).await?.sale;
        client
            .send(
                client
                    .request(Method::POST, &["sales", sale.as_str(), "orders", &id, step])
                    .json(&body),
            )
            .await
    };
    let order: Order = match action {
        Action::Export(export) => return export.run(client).await,
        Action::Find(filters) => {
            let Page { items, next_cursor } = find(filters).await?;
            if next_cursor.is_some() {
                eprintln!(
                    "More orders match than these {}. Add a flag, or raise --limit.",
                    items.len()
                );
            }
            return show(&client, &items, || summary(&items));
        }
        Action::Show { id } => by_id(id).await?,
        Action::Cancel { id } => change(id, "cancel", json!({})).await?,
        Action::Refund { id, reference, quantity, no_restock } => {
            change(
                id,
                "refund",
                json!({ "reference": reference, "quantity": quantity, "restock": !no_restock }),
            )
            .await?
        }
    };
    show(&client, &order, || {
        format!("{}\n\n{}", summary(std::slice::from_ref(&order)), history(&order))
    })
}

fn summary(orders: &[Order]) -> String {
    let row = |order: &Order| {
        let refunded = if order.refunded_quantity > 0 {
            format!(" ({} refunded)", order.refunded_quantity)
        } else {
            String::new()
        };
        [
            order.id.to_string(),
            order.sale.to_string(),
            if order.buyer_erased { "(erased)" } else { order.buyer.as_str() }.into(),
            order.variant.clone().unwrap_or("-".into()),
            format!("{}{refunded}", order.quantity),
            format!("{} {}", order.total, order.currency),
            order.status.to_string(),
            time(Some(order.placed_at)),
        ]
    };
    match orders {
        [] => "No order matches.".into(),
        _ => table(
            ["ID", "SALE", "BUYER", "VARIANT", "QUANTITY", "TOTAL", "STATUS", "PLACED"],
            orders.iter().map(row),
        ),
    }
}

fn history(order: &Order) -> String {
    let row = |at, what: String, reference: Option<String>| {
        [time(Some(at)), what, reference.unwrap_or_default()]
    };
    let events = order.history.iter().map(|one| {
        row(
            one.at,
            one.quantity.map_or(one.event.to_string(), |units| format!("{} {units}", one.event)),
            one.reference.clone(),
        )
    });
    let deadline = order
        .pay_by
        .filter(|_| order.status == domain::Status::Unpaid)
        .map(|at| row(at, "expires, unless paid".into(), None));
    table(
        ["WHEN", "WHAT", "REFERENCE"],
        [row(order.placed_at, "placed".into(), None)].into_iter().chain(events).chain(deadline),
    )
}
