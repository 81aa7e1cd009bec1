agent:
  command: |
    curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json
services:
  llm:
    script: [{say: Done.}]
task:
  checks: [grep -q Done answer.json]
profiles:
  throttled:
    faults: [{kind: rate_limit, times: 1}]
controls: 1
repeats: 1
