#!/bin/sh
# A web application on port 8080. Its page is the result of QUERY on its database, or else GREETING.
set -eu

echo "Starting with the greeting ${GREETING:-none}"
if [ -n "${MEMORY:-}" ]; then
  exec dd if=/dev/zero of=/dev/null bs="$MEMORY" count=1
elif [ -n "${QUERY:-}" ]; then
  psql --no-align --tuples-only --command "$QUERY" "$DATABASE_URL" >/tmp/index.html
else
  echo "${GREETING:-Hello}" >/tmp/index.html
fi
exec busybox httpd -f -vv -p 8080 -h /tmp
