name: replayed
agent:
  command: |
    curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}' -o answer.json &&
    curl -fsS "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": [], "stream": true}' -o stream.txt
services:
  llm: {url: "${MODEL_URL}", protocol: openai, replay: all, cassette: cassette.json}
task:
  checks: [grep -q Paris answer.json, grep -q DONE stream.txt]
  degraded_after: 1m
controls: 1
