# Copy this to .github/workflows/resilience.yml. Your requirements.txt must install hardknock-chaos and your agent.
name: Resilience of a pull request

# Never use pull_request_target here: this job runs the pull request's code.
on: pull_request

permissions:
  contents: read

concurrency:
  group: resilience-${{ github.ref }}
  cancel-in-progress: true

jobs:
  against:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # This checks out the pull request merged into its base. That base is the first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Compare with the base
        # A campaign that `scan` wrote needs no key. The step fails on harm (exit 1) and if undecided (exit 3).
        run: hardknock-chaos run campaign.yaml --against HEAD~1 --out "$RUNNER_TEMP/report"
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: |
          if [ -f "$RUNNER_TEMP/report/summary.md" ]; then
            cat "$RUNNER_TEMP/report/summary.md" - >> "$GITHUB_STEP_SUMMARY" <<END

          To put this report's folder in your checkout: \`gh run download $GITHUB_RUN_ID --name resilience-report --dir reports/$GITHUB_RUN_ID\`
          END
          fi
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: resilience-report
          path: ${{ runner.temp }}/report
