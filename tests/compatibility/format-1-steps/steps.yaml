name: steps
seed: 11
agent:
  command: |
    for step in 1 2 3; do
      for try in 1 2 3; do
        curl -fs "$HK_LLM_URL/chat/completions" -d "{\"model\": \"m\", \"messages\": [], \"n\": $step}" -o $step.json && break
      done
    done
    test -f 1.json -a -f 2.json -a -f 3.json
services:
  llm: {protocol: openai, script: [{say: Paris.}]}
task:
  checks: [grep -q Paris 3.json]
  degraded_after: 1m
profiles:
  throttled:
    faults: [{kind: rate_limit, times: {search: [1, 2, 3]}}]
    require: 2
target: 0.5
confidence: 0.8
controls: 1
