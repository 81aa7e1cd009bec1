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
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Check the baseline
        # For a live model, give this step its key: env: {OPENAI_API_KEY: "${{ secrets.OPENAI_API_KEY }}"}
        run: hardknock-chaos run campaigns/nightly.yaml --baseline nightly.baseline.json --out nightly-report
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('nightly-report/summary.md') != '' }}
        run: cat nightly-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nightly-report
          path: nightly-report
