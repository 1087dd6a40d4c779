#!/usr/bin/env bash
# Puts pg_dump and pg_restore for each PostgreSQL version in FOLDER/VERSION/bin, with only the libraries that they load.
# They come from conda-forge, because Debian has a single version. It needs python3 with py-rattler.
# Usage: postgres-clients.sh FOLDER VERSION...
set -euo pipefail

folder=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for version in "$@"; do
  prefix=$scratch/$version
  python3 "$(dirname "$0")/../src/dev/install.py" "$prefix" "postgresql=$version"
  mkdir -p "$folder/$version"/{bin,lib,licenses}
  cp "$prefix"/bin/{pg_dump,pg_restore} "$folder/$version/bin"
  ldd "$prefix"/bin/{pg_dump,pg_restore} | grep --only-matching "$prefix/bin/\.\./lib/[^ ]*" | sort --unique |
    xargs cp --dereference --update --target-directory "$folder/$version/lib"
  # Each record names its package's version and licence.
  cp "$prefix"/conda-meta/*.json "$folder/$version/licenses"
  rm -rf "$prefix"
  "$folder/$version/bin/pg_restore" --version
done
