name: Release
on:
  push:
    tags: ["v*"]
permissions: {contents: read}
env:
  TAG: ${{ github.ref_name }}
jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: .ci/release check "$TAG"

  binary:
    needs: version
    strategy:
      matrix:
        # The oldest Ubuntu, because a binary needs at least the glibc that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --release --locked
      - run: .ci/release archive "$TAG" target/release/automat dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  # Nothing is published unless every binary has been built.
  publish:
    needs: binary
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Name the image, in lowercase as a registry wants it
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Build the image
        run: docker build --file deploy/Dockerfile --tag "$IMAGE:${TAG#v}" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - uses: azure/setup-helm@v4
      - run: .ci/release chart "$TAG" "$IMAGE" dist
      - name: Push the image and the chart
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE:${TAG#v}"
          helm push "dist/automat-${TAG#v}.tgz" "oci://${IMAGE%/*}/charts"
      - name: Create the release
        working-directory: dist
        run: |
          sha256sum automat-* > SHA256SUMS
          gh release create "$TAG" automat-* SHA256SUMS --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
