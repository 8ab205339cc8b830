# Copy to .github/workflows/proofs.yml. Set the repository variables BOOTPROOF_GIT (the URL of bootproof's
# repository) and BOOTPROOF_REV (a commit of it), and add your kernel's toolchain to PACKAGES.
name: proofs

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  PACKAGES: make ninja-build qemu-system-x86 xorriso

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && xargs sudo apt-get install --yes --no-install-recommends <<< "$PACKAGES"
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/bootproof
          key: bootproof-${{ runner.arch }}-${{ vars.BOOTPROOF_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$URL" --rev "$REVISION" bootproof
        env:
          URL: ${{ vars.BOOTPROOF_GIT }}
          REVISION: ${{ vars.BOOTPROOF_REV }}
      - run: bootproof check
      - run: bootproof mutate
      - uses: actions/upload-artifact@v4
        with:
          name: bootproof
          path: ~/.cargo/bin/bootproof

  run:
    needs: check
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && xargs sudo apt-get install --yes --no-install-recommends <<< "$PACKAGES"
      - uses: actions/download-artifact@v4
        with:
          name: bootproof
          path: ${{ runner.temp }}
      - run: sudo install "$RUNNER_TEMP/bootproof" /usr/local/bin
      - run: bootproof run --shard "$SHARD" --evidence evidence --junit junit.xml --html report.html
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          include-hidden-files: true
          path: |
            evidence
            junit.xml
            report.html

  # Require this job before a merge. It runs after a failure too, because GitHub counts a skipped job as passed.
  verify:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.run.result }}
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}
      - run: sudo install "$RUNNER_TEMP/bootproof/bootproof" /usr/local/bin
      - run: bootproof evidence verify "$RUNNER_TEMP"/shard-*/evidence
