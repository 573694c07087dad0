# A tag such as v0.4.1 publishes ghcr.io/OWNER/REPOSITORY, its chart beneath that, and a release with the binaries.
name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]
permissions: {}
concurrency: release-${{ github.ref }}
defaults:
  run:
    # Named, it has pipefail.
    shell: bash

jobs:
  # The build runs the code of every dependency, so it can write nothing.
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          scripts/image --tag "moorline:$ARCH" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA"
      - name: Hold the tag to the versions of the binary and the chart
        run: |
          test "$(docker run --rm "moorline:$ARCH" --version)" = "moorline ${GITHUB_REF_NAME#v}"
          grep -Fx "version: ${GITHUB_REF_NAME#v}" config/chart/Chart.yaml
      - name: Pack the image and its binary
        run: |
          mkdir built
          docker save --output "built/image-$ARCH.tar" "moorline:$ARCH"
          docker cp "$(docker create "moorline:$ARCH"):/usr/local/bin/moorline" moorline
          tar -czf "built/moorline-${GITHUB_REF_NAME#v}-linux-$ARCH.tar.gz" moorline LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: built-${{ matrix.arch }}
          path: built
          retention-days: 7

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      # For cosign's certificate.
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: built
          merge-multiple: true
      - uses: sigstore/cosign-installer@v4.0.0
        with:
          cosign-release: v3.0.4
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Push and sign the image
        id: image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v} parts=()
          for arch in amd64 arm64; do
            docker load --input "built/image-$arch.tar"
            docker tag "moorline:$arch" "$image:$version-$arch"
            digest=$(docker push "$image:$version-$arch" | grep -oP 'digest: \Ksha256:\w+')
            parts+=("$image@$digest")
          done
          docker buildx imagetools create --tag "$image:$version" "${parts[@]}"
          digest=$(docker buildx imagetools inspect "$image:$version" --format '{{json .Manifest}}' | jq -er .digest)
          cosign sign --yes --recursive "$image@$digest"
          echo "reference=$image:$version@$digest" >>"$GITHUB_OUTPUT"
      - name: Push and sign the chart, which names that image
        env:
          IMAGE: ${{ steps.image.outputs.reference }}
        run: |
          charts=ghcr.io/${GITHUB_REPOSITORY,,}/charts
          sed -i "s|^image: .*|image: \"$IMAGE\"|" config/chart/values.yaml
          helm package config/chart
          helm push "moorline-${GITHUB_REF_NAME#v}.tgz" "oci://$charts" 2>&1 | tee pushed
          digest=$(grep -oP '^Digest: \Ksha256:\w+' pushed)
          cosign sign --yes "$charts/moorline@$digest"

  release:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Release the binaries
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum moorline-*.tar.gz >SHA256SUMS
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" moorline-*.tar.gz SHA256SUMS
