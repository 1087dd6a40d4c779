#!/usr/bin/env bash
# Builds the images for the one-node cluster, from Debian's packages and with no registry. Each becomes an archive in OUTPUT.
# CACHE keeps containerd, runc, and every layer but the one with the binary.
# Usage: images.sh CACHE AUTOMAT_BINARY OUTPUT
set -euo pipefail

# Whatever the builds mount or start ends with these namespaces.
(($$ == 1)) || exec unshare --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"

cache=$1 binary=$2 output=$3
here=$(realpath "$(dirname "$0")")
base=docker.io/library/debian:trixie-slim
mkdir -p "$cache" "$output"
exec 9>"$cache/lock"
flock 9
scratch=$(mktemp --directory --tmpdir="$output")
trap 'rm -rf "$scratch"' EXIT

buildah() { command buildah --root "$cache/images" --runroot "$scratch/run" --storage-driver overlay "$@"; }
build() { buildah build --quiet --pull-never --isolation chroot --layers "$@"; }
save() { buildah push --quiet "localhost/$1:test" "docker-archive:$output/$1.tar:localhost/$1:test"; }

# These two are only unpacked. Installing them would start a service, and could replace Docker's own.
if [[ ! -d $cache/runtime ]]; then
  (cd "$scratch" && apt-get download -qq containerd runc)
  for package in "$scratch"/*.deb; do dpkg-deb --extract "$package" "$scratch/runtime"; done
  mv "$scratch/runtime" "$cache/runtime"
fi

# A stand-in for Debian's own image. It trusts this machine's CAs, in case packages come through a proxy.
if ! buildah inspect --type image "$base" &>/dev/null; then
  mmdebstrap --quiet --mode=root --variant=minbase --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' trixie "$scratch/base.tar"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$scratch/base.tar" /
  buildah copy --quiet "$container" /usr/local/share/ca-certificates /usr/local/share/ca-certificates
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" "$base"
fi

for name in pause sample identity-provider; do
  build --file "$here/Dockerfile" --build-context "machine=$(dirname "$(command -v catatonit)")" --target "$name" \
    --tag "localhost/$name:test" "$here"
  save "$name"
done
buildah push --quiet localhost/sample:test "docker-archive:$output/sample-next.tar:localhost/sample:next"

# The given binary replaces the stage that compiles one. A tag keeps each other stage in the cache.
mkdir -p "$scratch/build/installed/bin"
strip -o "$scratch/build/installed/bin/automat" "$binary"
automat=(--file "$here/../../deploy/Dockerfile" --build-context "build=$scratch/build")
for stage in clients runtime; do
  build "${automat[@]}" --target "$stage" --tag "localhost/automat:$stage" "$here/../.."
done
build "${automat[@]}" --tag localhost/automat:test "$here/../.."
save automat
buildah rmi localhost/automat:test
