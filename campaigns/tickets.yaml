# One answer for a whole data file: how many 429s does the agent survive, over all its tickets?
# Each trial draws a row, so 12 rows or 12,000 take about as many trials. It needs no key.
#
#   hardknock-chaos run campaigns/tickets.yaml

seed: 7

agent:
  command: '"$HK_PYTHON" -IS "$HK_CAMPAIGN_DIR/../fixtures/tickets/agent.py"'

task_set:
  file: ../fixtures/tickets/tickets.jsonl
  prompt: |
    Name the team that should take this support ticket.
    {question}
  checks:
    - contains: "{teams}"  # a list: any of its items will do

services:
  llm:
    protocol: openai
    script: [{say: "This is one for {teams.0}."}]

profiles:
  throttled:
    faults: [{kind: rate_limit, service: llm, times: {search: [1, 2, 3, 4]}}]
