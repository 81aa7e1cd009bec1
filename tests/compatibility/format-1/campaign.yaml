name: kept
seed: 7
agent:
  command: |
    curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json && echo answered
services:
  llm: {protocol: openai, script: [{say: Paris.}]}
task:
  checks: [grep -q Paris answer.json]
  degraded_after: 1m
profiles:
  slow:
    faults: [{kind: latency, delay: 10ms}]
  throttled:
    faults: [{kind: rate_limit, times: {sweep: [0, 1]}}]
prices:
  m: {input: 1, output: 2}
controls: 1
repeats: 2
verify_reflexes: true
