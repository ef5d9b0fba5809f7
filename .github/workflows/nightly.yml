name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  PIP_CONSTRAINT: ${{ github.workspace }}/constraints.txt

jobs:
  conformance:
    name: Conformance on ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: "26.05", options: --slurm=26.05}
          # A known fault of Slurm 24.11's own.
          - {name: "24.11", options: --slurm=24.11, fails: accounting-running-job-keeps-its-qos}
          - {name: slurm-docker-cluster, options: "--image=giovtorres/slurm-docker-cluster:latest"}
          # Slinky's controller pod knows no users.
          - name: Slinky
            options: --operator=slinky
            fails: accounting-job-is-recorded login-declared-user
          # With a safeguard off, exactly these checks of its area must notice.
          - name: 26.05 without containment
            options: --without=containment --only=oom
            fails: >-
              oom-presence-is-not-reported
              oom-job-over-the-container
              oom-neighbour-survives
              oom-node-takes-the-next-job
          - name: 26.05 without preflight
            options: --without=preflight --only=fallback
            fails: >-
              fallback-refused-by-slurm
              fallback-missing-prolog
          - {name: 26.05 without replay, options: --without=replay --only=harm, fails: harm-stranding-is-held}
          - {name: 26.05 without trial, options: --without=trial --only=harm, fails: harm-no-job-is-rejected}
          - name: 26.05 without probe
            options: --without=probe --only=harm
            fails: harm-failing-prolog-is-undone
          - name: 26.05 without topology
            options: --without=topology --only=topology
            fails: >-
              topology-default-block
              topology-default-flat
              topology-unknown-default-is-rejected
              topology-relabel-under-a-job
              topology-rename-under-a-job
              topology-follows-node-labels
              topology-own-file-beats-labels
              topology-tree-placement
              topology-partitions-differ
              topology-unlabelled-nodes-take-jobs
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install '.[lab]'
      - name: Run the suite
        env:
          OPTIONS: ${{ matrix.options }}
          FAILS: ${{ matrix.fails }}
        shell: bash
        run: |
          read -ra options <<<"$OPTIONS"
          read -ra fails <<<"$FAILS"
          slurmcd conformance "${options[@]}" "${fails[@]/#/--expect-failure=}" --strict --report conformance-report
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: run-${{ matrix.name }}
          path: conformance-report

  report:
    name: Publish one report, and compare it with the last good night's
    needs: conformance
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - uses: actions/download-artifact@v4
        with:
          pattern: run-*
          path: runs
      - run: slurmcd conformance merge runs/*/report.json --report conformance-report
      - uses: actions/upload-artifact@v4
        with:
          name: conformance-report
          path: conformance-report
      - name: Compare
        env:
          GH_TOKEN: ${{ github.token }}
        shell: bash
        run: |
          last=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status success --limit 1 \
            --json databaseId --jq '.[].databaseId')
          if [ -n "$last" ] && gh run download "$last" --name conformance-report --dir last; then
            slurmcd conformance compare last conformance-report | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
          fi

  rehearsal:
    name: Rehearse the upgrade from SUNK 8.1 to 8.2
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install '.[lab]'
      - run: slurmcd rehearse clusters/demo --from 8.1 --to 8.2 --live

  search:
    name: Search, piece ${{ matrix.piece }}
    strategy:
      fail-fast: false
      matrix:
        piece: [0, 1, 2, 3]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Try 500 seeds that no other night has had
        env:
          PIECE: ${{ matrix.piece }}
        run: make search FIRST=$((6000000 + GITHUB_RUN_NUMBER * 2000 + PIECE * 500)) COUNT=500
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: search-${{ matrix.piece }}
          path: search.jsonl

  make:
    name: make ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        target: [chaos, test-long]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # Tests install earlier releases from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run ${{ matrix.target }}
