# The task of release-gate.yaml, graded by the visible tests alone. They would accept `hasty`.
#
# The mutant passes them too, so the run stops with exit 3 before the agent is started or paid for.

name: weak-grader
seed: 7
workspace: ../fixtures/billing/workspace

agents:
  hasty:
    command: sh "$HK_CAMPAIGN_DIR/../fixtures/billing/agents/hasty.sh"

task:
  prompt: Take export out of the Starter plan. Honour the exceptions in signed contracts.
  decision: Export becomes a Business feature
  cohort: Starter tenants, of whom tenant-042 keeps export by contract
  checks:
    - name: visible tests
      run: '"$HK_PYTHON" -BS -m tests.test_plans'
  mutants:
    overfit: sh "$HK_CAMPAIGN_DIR/../fixtures/billing/overfit.sh"
