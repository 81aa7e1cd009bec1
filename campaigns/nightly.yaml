# Record what holds today, then check each night that it still does. See docs/guides/set-up-the-nightly-gate.md.
#
#   hardknock-chaos baseline campaigns/nightly.yaml --file nightly.baseline.json
#   hardknock-chaos run campaigns/nightly.yaml --baseline nightly.baseline.json
#
# The agent is a shell loop and the model is a script, so this needs no key. To see a regression, lower ATTEMPTS.

name: nightly

agent:
  env: {ATTEMPTS: "3"}
  command: |
    for attempt in $(seq "$ATTEMPTS"); do
      curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json && exit 0
    done
    exit 1

services:
  llm:
    script: [{say: Done.}]

task:
  checks: [grep -q Done answer.json]
  degraded_after: 1m

profiles:
  throttled:
    faults: [{kind: rate_limit, times: {sweep: [1, 2, 3]}}]
  outage:
    faults: [{kind: http_error, status: 503, times: 2}]

# A baseline takes 30 trials of each of the 5 conditions, and the controls.
limits: {trials: 200}
