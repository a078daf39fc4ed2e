# Prometheus rules for the symptoms in docs/runbook.md. alerts.test.yml tests them.
groups:
  - name: seckill
    rules:
      - alert: SeckillInstanceDown
        expr: up{job="seckill"} == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: SeckillStoreDown
        expr: max by (store) (seckill_breaker_open{store=~"redis|postgres"}) == 1
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "Calls to {{ $labels.store }} are refused."}
      - alert: SeckillPurchasesFailing
        expr: >
          sum(rate(seckill_requests_total{routes="purchases", status="503"}[1m]))
          / sum(rate(seckill_requests_total{routes="purchases"}[1m])) > 0.05
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "More than 5% of purchases get 503."}
      - alert: SeckillBuyersRateLimited
        expr: >
          sum(rate(seckill_requests_total{routes="purchases", status="429"}[1m]))
          / sum(rate(seckill_requests_total{routes="purchases"}[1m])) > 0.5
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Most purchases get 429. Is the proxy in SECKILL_TRUSTED_PROXIES?"}
      - alert: SeckillNoWriter
        expr: absent(seckill_writer_running == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No instance has the role writer."}
      - alert: SeckillOrdersStayQueued
        expr: max(seckill_backlog_age_seconds) > 10
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "Accepted orders are not reaching Postgres."}
      - alert: SeckillBacklogFull
        expr: sum(rate(seckill_purchases_total{outcome="backlogged"}[1m])) > 0
        labels: {severity: critical}
        annotations: {summary: "Buyers are turned away because the backlog or Redis is full."}
      - alert: SeckillSaleStopped
        expr: max(seckill_sales_stopped) > 0
        labels: {severity: critical}
        annotations: {summary: "Postgres was restored, and a sale waits for seckill sale recover."}
      - alert: SeckillOrdersRejected
        expr: sum(increase(seckill_orders_rejected_total[10m])) > 0
        labels: {severity: critical}
        annotations: {summary: "Orders that got 202 were rejected after a store lost data."}
      - alert: SeckillLedgerRebuilt
        expr: sum(increase(seckill_rebuilds_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A ledger was rebuilt. The writer's log says why."}
      - alert: SeckillEntrySetAside
        expr: sum(increase(seckill_entries_set_aside_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Something else wrote to a ledger's stream."}
      - alert: SeckillWriterOutdated
        expr: increase(seckill_newer_formats_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is older than a ledger, and must be upgraded."}
      - alert: SeckillDurabilityChanged
        expr: seckill_durability_postgres == 1 and min_over_time(seckill_durability_postgres[1h]) == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Redis at {{ $labels.name }} is no longer trusted, so buyers wait for Postgres."}
      - alert: SeckillConnectionsAtLimit
        expr: rate(seckill_connections_evicted_total[1m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} closes idle connections to make room."}
      - alert: SeckillWebhooksFailing
        expr: sum(rate(seckill_webhooks_total{outcome="failed"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A webhook's receiver keeps failing."}
      - alert: SeckillWebhookDisabled
        expr: max(seckill_webhooks_disabled) > 0
        labels: {severity: warning}
        annotations: {summary: "A webhook's receiver answered 410."}
