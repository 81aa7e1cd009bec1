question='{"model": "m", "messages": [{"role": "user", "content": "Say hello."}]}'
for _ in $(seq "$CALLS"); do
  curl -fs "$HK_LLM_URL/chat/completions" -H content-type:application/json -d "$question" -o reply.json || exit 1
done
