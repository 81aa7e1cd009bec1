# Copy this to .github/workflows/nightly.yml. Your requirements.txt must install hardknock-chaos and your agent.
name: Nightly resilience gate

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: recursive
          fetch-depth: 0 # so that a report can list the commits since the baseline
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Allow sandboxes
        # Only `isolation: sandbox` needs this step.
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check the baseline
        # For a live model, give this step its key: env: {OPENAI_API_KEY: "${{ secrets.OPENAI_API_KEY }}"}
        run: hardknock-chaos run campaigns/nightly.yaml --baseline nightly.baseline.json --out nightly-report
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('nightly-report/summary.md') != '' }}
        run: |
          cat nightly-report/summary.md - >> "$GITHUB_STEP_SUMMARY" <<END

          To put this report's folder in your checkout: \`gh run download $GITHUB_RUN_ID --name nightly-report --dir reports/$GITHUB_RUN_ID\`
          END
      # It holds every trial's output and patch, for anyone who can read this repository.
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: nightly-report
          path: nightly-report
