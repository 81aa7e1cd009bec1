name: trouble
seed: 11
agent:
  command: |
    for try in 1 2; do
      curl -fs "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json && break
    done
    test -f answer.json || test -z "$HANG" || touch hang
    test -f answer.json -o -f hang
services:
  llm: {protocol: openai, script: [{say: Paris.}]}
task:
  checks: [{run: 'test -f hang && sleep 9; grep -q Paris answer.json', timeout: 500ms}]
  degraded_after: 1m
profiles:
  together:
    combine: true
    faults: [{kind: rate_limit, at: 1, times: 1}, {kind: http_error, status: 503, times: 1}]
  down:
    faults: [{kind: http_error, times: 2}]
  idle:
    faults: [{kind: latency, delay: 1ms, at: 5}]
candidates:
  hangs: {env: {HANG: "1"}}
target: 0.5
confidence: 0.8
controls: 1
repeats: 2
