# For `promtool test rules`: ten healthy minutes, and then every symptom at once.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - {series: 'up{job="seckill", instance="a"}', values: 1x40 0x40}
      - {series: 'seckill_breaker_open{store="redis"}', values: 0x40 1x40}
      - {series: 'seckill_breaker_open{store="cache"}', values: 1x81}
      - {series: 'seckill_requests_total{routes="purchases", status="202"}', values: 0+100x40 4001+1x40}
      - {series: 'seckill_requests_total{routes="purchases", status="503"}', values: 0+1x40 50+10x40}
      - {series: 'seckill_requests_total{routes="purchases", status="429"}', values: 0+10x40 500+100x40}
      - {series: 'seckill_writer_running', values: 1x40 stale}
      - {series: 'seckill_backlog_age_seconds', values: 1x40 20x40}
      - {series: 'seckill_purchases_total{outcome="backlogged"}', values: 0x40 1+1x40}
      - {series: 'seckill_sales_stopped', values: 0x40 1x40}
      - {series: 'seckill_orders_rejected_total', values: 0x40 1x40}
      - {series: 'seckill_rebuilds_total', values: 0x40 1x40}
      - {series: 'seckill_entries_set_aside_total', values: 0x40 1x40}
      - {series: 'seckill_newer_formats_total{instance="a"}', values: 0x40 1x40}
      - {series: 'seckill_durability_postgres{name="trusted-at-first"}', values: 0x40 1x40}
      - {series: 'seckill_durability_postgres{name="never-trusted"}', values: 1x81}
      - {series: 'seckill_connections_evicted_total{instance="a"}', values: 0x40 1+1x40}
      - {series: 'seckill_webhooks_total{outcome="failed"}', values: 0x40 1+1x40}
      - {series: 'seckill_webhooks_disabled', values: 0x40 1x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="SeckillInstanceDown"}', value: 1}
          - {labels: '{alertname="SeckillStoreDown"}', value: 1}
          - {labels: '{alertname="SeckillPurchasesFailing"}', value: 1}
          - {labels: '{alertname="SeckillBuyersRateLimited"}', value: 1}
          - {labels: '{alertname="SeckillNoWriter"}', value: 1}
          - {labels: '{alertname="SeckillOrdersStayQueued"}', value: 1}
          - {labels: '{alertname="SeckillBacklogFull"}', value: 1}
          - {labels: '{alertname="SeckillSaleStopped"}', value: 1}
          - {labels: '{alertname="SeckillOrdersRejected"}', value: 1}
          - {labels: '{alertname="SeckillLedgerRebuilt"}', value: 1}
          - {labels: '{alertname="SeckillEntrySetAside"}', value: 1}
          - {labels: '{alertname="SeckillWriterOutdated"}', value: 1}
          - {labels: '{alertname="SeckillDurabilityChanged"}', value: 1}
          - {labels: '{alertname="SeckillConnectionsAtLimit"}', value: 1}
          - {labels: '{alertname="SeckillWebhooksFailing"}', value: 1}
          - {labels: '{alertname="SeckillWebhookDisabled"}', value: 1}
