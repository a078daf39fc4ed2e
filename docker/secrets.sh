#!/bin/sh
# Generates the stack's secrets once, into a volume that only its containers can read.
set -eu
cd /secrets
for name in admin jwt redis postgres; do
    [ -s $name ] || head -c 32 /dev/urandom | od -An -tx1 | tr -d ' \n' >$name
done
redis=$(cat redis)

{
    echo "user default on >$redis ~* &* +@all"
    sed "s/PASSWORD/$redis/" /config/seckill.acl
} >users.acl

cat >"env" <<END
export SECKILL_ADMIN_TOKEN=$(cat admin)
export SECKILL_JWT_SECRET=$(cat jwt)
export SECKILL_DATABASE_URL=postgres://seckill:$(cat postgres)@postgres/seckill
case "\${PROFILES:-}" in
*sentinel*) export SECKILL_REDIS_URL='redis+sentinel://seckill:$redis@sentinel-1:6379,sentinel-2:6379,sentinel-3:6379/seckill?sentinel_password=$redis' ;;
*) export SECKILL_REDIS_URL=redis://seckill:$redis@redis ;;
esac
END

echo "Shop     http://127.0.0.1:$SHOP_PORT/sales/demo"
echo "Console  http://127.0.0.1:$ADMIN_PORT/ (its token: docker compose exec admin cat /secrets/admin)"
