name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, file: ork-linux-amd64 }
          - { runner: ubuntu-24.04-arm, file: ork-linux-arm64 }
          - { runner: macos-15-intel, file: ork-darwin-amd64 }
          - { runner: macos-15, file: ork-darwin-arm64 }
          - { runner: windows-2025, file: ork-windows-amd64, extension: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run: { shell: bash }
    env:
      BUILT: dist/ork${{ matrix.extension }}
      FILE: ${{ matrix.file }}${{ matrix.extension }}
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - run: deno task compile
      - name: Check the version and run the offline tests on the binary
        run: |
          test "v$("$BUILT" --version)" = "$GITHUB_REF_NAME"
          "$BUILT" test katalogs
      - if: matrix.file == 'ork-linux-amd64'
        uses: conda-incubator/setup-miniconda@v3
        with: { miniforge-version: latest }
      - if: matrix.file == 'ork-linux-amd64'
        name: Run the end-to-end tests on the binary
        run: ORK_TEST_BINARY="$PWD/$BUILT" deno task test tests/dist/programs.test.ts tests/cli tests/reload
        shell: bash -el {0}
      - run: mkdir release && cp "$BUILT" "release/$FILE" && cp dist/THIRD-PARTY-LICENSES "release/$FILE.licenses.txt"
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.file }}", path: release }
  publish:
    needs: [ci, binaries]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Build and push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
          docker build --tag "$image" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"
      - uses: actions/download-artifact@v4
        with: { path: release, merge-multiple: true }
      - run: sha256sum -- ork-* > SHA256SUMS
        working-directory: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --generate-notes
