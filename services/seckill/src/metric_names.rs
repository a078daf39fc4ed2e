//! Every metric, with its help text.

use metrics::{counter, describe_counter, describe_gauge, describe_histogram};

/// These start at 0, or an alert would miss their first rise.
const COUNTERS: [(&str, &str); 8] = [
    ("seckill_orders_written_total", "Orders that this writer committed to Postgres."),
    ("seckill_orders_expired_total", "Unpaid orders whose time ran out."),
    (
        "seckill_orders_rejected_total",
        "Accepted orders that no longer fitted after a store lost data.",
    ),
    ("seckill_draws_total", "Draws that this writer held."),
    ("seckill_rebuilds_total", "Ledgers rebuilt from Postgres."),
    ("seckill_entries_set_aside_total", "Unreadable stream entries."),
    ("seckill_sales_stopped_total", "Sales stopped because Postgres was restored."),
    ("seckill_newer_formats_total", "Times that a writer left alone a ledger of a later release."),
];
const COUNTERS_WITH_LABELS: [(&str, &str); 5] = [
    ("seckill_purchases_total", "Purchases that the ledger judged, by outcome."),
    ("seckill_requests_total", "Requests answered, by group of routes and status."),
    ("seckill_cache_reads_total", "Reads of a sale's page, by the level that answered."),
    ("seckill_webhooks_total", "Attempts to send an event, by outcome."),
    ("seckill_connections_evicted_total", "Idle connections closed to make room for new ones."),
];
const GAUGES: [(&str, &str); 8] = [
    ("seckill_backlog_orders", "Accepted orders that are not in Postgres yet, of all sales."),
    ("seckill_backlog_age_seconds", "How long the oldest of those has waited."),
    ("seckill_breaker_open", "1 while calls to a store are refused."),
    ("seckill_connections_open", "Open connections, by listener."),
    ("seckill_durability_postgres", "1 while a Redis's buyers wait for the commit in Postgres."),
    ("seckill_sales_stopped", "Sales that wait for their operator to recover them."),
    ("seckill_webhooks_disabled", "Webhooks whose receivers answered 410."),
    ("seckill_writer_running", "1 on an instance with the role writer."),
];
const HISTOGRAMS: [(&str, &str); 3] = [
    ("seckill_request_seconds", "Time to answer a request, by group of routes."),
    ("seckill_batch_size", "Purchases in one call to the ledger."),
    ("seckill_writer_lag_seconds", "Age of the oldest order in each commit."),
];

pub fn describe() {
    for (name, help) in COUNTERS.into_iter().chain(COUNTERS_WITH_LABELS) {
        describe_counter!(name, help);
    }
    COUNTERS.into_iter().for_each(|(name, _)| counter!(name).increment(0));
    GAUGES.into_iter().for_each(|(name, help)| describe_gauge!(name, help));
    HISTOGRAMS.into_iter().for_each(|(name, help)| describe_histogram!(name, help));
}
