#!/bin/sh
# The image's `seckill`. Under compose it adds the generated secrets, also for `docker compose exec`.
# shellcheck source=/dev/null
[ ! -f /secrets/env ] || . /secrets/env
exec /usr/local/libexec/seckill "$@"
