# A tag such as v0.2.0 publishes binaries for Linux and macOS, and the two images.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, name: linux-x86_64}
          - {runner: ubuntu-22.04-arm, name: linux-arm64}
          - {runner: macos-latest, name: macos-arm64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal
      - run: cargo +1.95.0 build --release --locked
      - run: tar -czf "seckill-${{ matrix.name }}.tar.gz" LICENSE course docs -C target/release seckill
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: seckill-*.tar.gz

  release:
    needs: binaries
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum seckill-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md." seckill-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

  images:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Build and push to GitHub's registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker build --file docker/Dockerfile --tag "$image:$GITHUB_REF_NAME" .
          docker build --file docker/Dockerfile --tag "$image:$GITHUB_REF_NAME-workshop" --target workshop .
          docker push --all-tags "$image"
