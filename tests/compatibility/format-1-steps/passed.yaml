name: passed
agent:
  command: |
    curl -fsS "$HK_LLM_URL/chat/completions" -H "authorization: Bearer $API_KEY" -H "openai-beta: tools" \
      -d "{\"model\": \"$MODEL\", \"messages\": [{\"role\": \"user\", \"content\": \"$API_KEY\"}]}"
  pass_env: [MODEL, API_KEY]
services:
  llm: {url: "${MODEL_URL}", protocol: openai, replay: all, cassette: passed.json}
controls: 1
