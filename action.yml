name: smellscan
description: Find the defects that coding agents leave behind in Python code
branding:
  icon: search
  color: purple

inputs:
  path:
    description: The folder or file to report on.
    default: .
  python:
    description: >-
      The interpreter or environment folder that holds the project's packages.
      By default smellscan finds it.
    default: ""
  diff:
    description: Report only what is new since the merge base with this revision.
    default: ""
  fail-on:
    description: error, warning, note or never. By default the project's setting, else warning.
    default: ""
  args:
    description: More options for `smellscan check`, separated by spaces.
    default: ""
  upload:
    description: >-
      Upload the findings to code scanning, which needs `security-events: write`.
      If false, they become annotations instead.
    default: "true"
  category:
    description: Tells several scans of one repository apart in code scanning.
    default: smellscan

outputs:
  sarif-file:
    description: The path of the SARIF report; empty if the scan could not start.
    value: ${{ steps.scan.outputs.sarif-file }}

runs:
  using: composite
  steps:
    # smellscan's own Python. The project's stays first on the search path.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - id: install
      name: Install smellscan
      shell: bash
      env:
        OWN_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$OWN_PYTHON" -I -m venv "$RUNNER_TEMP/smellscan"
        bin=$RUNNER_TEMP/smellscan/bin
        [ -d "$bin" ] || bin=$RUNNER_TEMP/smellscan/Scripts
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/requirements-dev.txt" "$GITHUB_ACTION_PATH"
        echo "command=$bin/smellscan" >> "$GITHUB_OUTPUT"

    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/smellscan-cache
        key: smellscan-${{ runner.os }}-${{ inputs.category }}-${{ github.sha }}
        restore-keys: smellscan-${{ runner.os }}-${{ inputs.category }}-

    - id: scan
      name: Scan
      shell: bash
      env:
        SMELLSCAN: ${{ steps.install.outputs.command }}
        SCAN_PATH: ${{ inputs.path }}
        SCAN_PYTHON: ${{ inputs.python }}
        SCAN_DIFF: ${{ inputs.diff }}
        SCAN_FAIL_ON: ${{ inputs.fail-on }}
        SCAN_ARGS: ${{ inputs.args }}
        UPLOAD: ${{ inputs.upload }}
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        # A pull request is checked out merged into the newest base, which `base.sha` may lag.
        merged=$(git rev-parse --verify --quiet HEAD^2 2> /dev/null || true)
        if [ -n "$merged" ] && [ "$merged" = "$PULL_HEAD" ] && [ "$SCAN_DIFF" = "$PULL_BASE" ]; then
          SCAN_DIFF=HEAD^1
        fi
        export SMELLSCAN_CACHE_DIR=$RUNNER_TEMP/smellscan-cache
        reports=$(mktemp -d "$RUNNER_TEMP/smellscan-reports.XXXXXX")
        read -r -a options <<< "${SCAN_ARGS//$'\n'/ }"
        [ -z "$SCAN_PYTHON" ] || options+=(--python "$SCAN_PYTHON")
        [ -z "$SCAN_DIFF" ] || options+=(--diff "$SCAN_DIFF")
        [ -z "$SCAN_FAIL_ON" ] || options+=(--fail-on "$SCAN_FAIL_ON")
        scan() { "$SMELLSCAN" check "${options[@]}" "$@" -- "$SCAN_PATH"; }

        code=0
        scan --format sarif --output "$reports/smellscan.sarif" 2> "$reports/notices" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        : > "$reports/findings"
        if [ -s "$reports/smellscan.sarif" ]; then
          echo "sarif-file=$reports/smellscan.sarif" >> "$GITHUB_OUTPUT"
          # These scans come from the cache, and would only repeat the notices.
          scan --format text --output "$reports/findings" 2> /dev/null || true
          scan --format markdown --output "$reports/summary.md" 2> /dev/null || true
        fi
        grep '^smellscan: ' "$reports/notices" >> "$reports/findings" || true
        cat "$reports/findings"
        [ "$UPLOAD" = true ] || scan --format github 2> /dev/null || true

        if [ -s "$reports/summary.md" ]; then
          cat "$reports/summary.md"
        else
          # The scan could not start. An indented block keeps its words from being read as Markdown.
          printf '### smellscan\n\n'
          tail -n 100 "$reports/notices" | cut -c -1000 | sed 's/^/    /'
        fi >> "$GITHUB_STEP_SUMMARY"

    - name: Upload to code scanning
      if: inputs.upload == 'true' && steps.scan.outputs.sarif-file != ''
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.scan.outputs.sarif-file }}
        category: ${{ inputs.category }}

    # Last, so that a failing scan is still uploaded.
    - name: Pass or fail
      shell: bash
      env:
        EXIT_CODE: ${{ steps.scan.outputs.exit-code }}
      run: exit "$EXIT_CODE"
