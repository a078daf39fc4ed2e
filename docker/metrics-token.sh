#!/bin/sh
# Makes Prometheus's token once, into a volume of its own.
set -eu
[ ! -s /token/metrics ] || exit 0
seckill admin-token revoke prometheus 2>/dev/null || true
seckill admin-token add prometheus --scope metrics >/token/metrics
