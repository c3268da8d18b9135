# What the chaos run meets depends on timing, so it runs by itself and no change waits for it.
name: Chaos
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  chaos:
    strategy:
      fail-fast: false
      matrix:
        flags: ["", "--shard"]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with: { deno-version: 2.9.6 }
      - run: deno task chaos ${{ matrix.flags }}
