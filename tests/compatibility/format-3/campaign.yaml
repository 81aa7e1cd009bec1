agent:
  command: sh "$HK_CAMPAIGN_DIR/agent.sh"
  env: {CALLS: 1}
services:
  llm: {protocol: openai, script: [{say: Hello.}]}
task:
  checks: [grep -q Hello reply.json]
prices:
  m: {input: 3, output: 15}
