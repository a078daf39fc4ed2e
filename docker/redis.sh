#!/bin/sh
# Starts a primary, a replica or a Sentinel. The last two, and a primary that has them, rewrite
# their settings as roles change, so theirs are written only once.
set -eu
password=$(cat /secrets/redis)

server() {
    cat /config/redis.conf
    printf '%s\n' "maxmemory 96mb" "aclfile /secrets/users.acl" "masterauth $password"
}

settings() {
    case $1 in
    primary) server && cat /config/replicated.conf ;;
    replica) settings primary && echo "replicaof $PRIMARY 6379" ;;
    sentinel)
        printf '%s\n' "port 6379" "requirepass $password" "sentinel monitor seckill $PRIMARY 6379 2" \
            "sentinel auth-pass seckill $password" "sentinel down-after-milliseconds seckill 1000" \
            "sentinel failover-timeout seckill 3000" "sentinel parallel-syncs seckill 2"
        ;;
    esac
}

case "$PROFILES:$1" in
*sentinel*:*)
    [ -s "/data/$1.conf" ] || settings "$1" >"/data/$1.conf"
    [ "$1" != sentinel ] || exec redis-server /data/sentinel.conf --sentinel
    exec redis-server "/data/$1.conf"
    ;;
*:primary)
    server >/data/alone.conf
    exec redis-server /data/alone.conf
    ;;
*)
    echo "Set COMPOSE_PROFILES=sentinel. With --profile, the other containers can't know of the Sentinels." >&2
    ;;
esac
