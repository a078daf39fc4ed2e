global:
  scrape_interval: 2s
  evaluation_interval: 5s

rule_files: [/config/alerts.yml]

scrape_configs:
  - job_name: seckill
    authorization:
      credentials_file: /token/metrics
    static_configs:
      - targets: [page:8081, orders-1:8081, orders-2:8081, writer:8081, admin:8081]
