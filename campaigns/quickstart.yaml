# Two versions of one small agent meet four kinds of trouble. No API key, no network.
#
#   hardknock-chaos run campaigns/quickstart.yaml
#
# The agent reads two chat channels, looks up who is on call, and writes a handover note.

name: quickstart
seed: 7

# Every trial works in a throwaway copy of this folder.
workspace: ../fixtures/quickstart/workspace

# An agent is any command. It finds each service in a variable (HK_LLM_URL, HK_CHAT_URL, HK_ROTA_COMMAND),
# and is never told which fault is on.
agents:
  naive:
    command: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/quickstart/naive.py"'
    env: {PYTHONPATH: "${HK_CAMPAIGN_DIR}/../fixtures/chat"}
    files: [../fixtures/quickstart, ../fixtures/chat]
    timeout: 1m
  hardened:
    command: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/quickstart/hardened.py"'
    env: {PYTHONPATH: "${HK_CAMPAIGN_DIR}/../fixtures/chat"}
    files: [../fixtures/quickstart, ../fixtures/chat]
    timeout: 1m

# What the agent depends on. Faults strike between the agent and these.
services:
  llm:  # a scripted model; for a real one, write `url: https://api.openai.com/v1`
    protocol: openai
    script:
      - {call: read_channel, arguments: {name: ops}}
      - {call: read_channel, arguments: {name: support}}
      - {call: on_call, arguments: {team: ops}}
      - {call: write_handover}
      - {say: The handover note is ready.}
  chat:  # an HTTP service with OAuth tokens, started afresh for each trial
    start: >-
      "$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/chat/server.py"
      "$HK_CAMPAIGN_DIR/../fixtures/quickstart/channels.json" "$HK_PORT"
    auth:  # how a reflex gets a fresh token
      refresh: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/chat/chat_client.py"'
  rota:  # an MCP server on stdio
    stdio: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/quickstart/rota_server.py"'

# The verdict comes from checks on what the agent left behind, not from what it says.
task:
  prompt: Add today's note to HANDOVER.md, with the unread counts of ops and support and who is on call.
  checks:
    - name: the note is true
      run: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/quickstart/grade.py"'
  degraded_after: 30s  # a success that takes longer than this is `degraded`

# A profile is one kind of trouble. A sweep tries each level, to find where the agent breaks.
profiles:
  slow-tool:  # the MCP server takes this long to answer
    faults: [{kind: latency, service: rota, delay: {sweep: [100ms, 4s]}}]
  throttled:  # the model answers 429 this many times in a row
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 2, 4]}}]
  token-expires:  # the chat token dies at the second request
    faults: [{kind: stale_credentials, service: chat, at: 2}]
  tool-gone:  # the MCP server stops offering a tool
    faults: [{kind: drop_tool, service: rota, tool: on_call}]

# These agents always act alike, so two trials of everything will do. A real model needs more.
controls: 2  # trials with no fault, run first
repeats: 2   # trials at each level

# Failures suggest reflexes, which the gateway can apply to an unchanged agent. Pairs of trials test each.
verify_reflexes: true

limits: {duration: 10m, concurrency: 6}
