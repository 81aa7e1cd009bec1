# A campaign that runs as it is, with no key. Make it yours in the four numbered steps.
#
#   hardknock-chaos doctor campaigns/starter.yaml   # one trial with no faults, explained
#   hardknock-chaos run campaigns/starter.yaml

# Jump over the time in which a trial only waits, so that an outage of minutes takes a moment.
# Where that cannot be done, as on macOS, the run says so and waits in real time.
clock: skip

# Each trial works in a throwaway copy of this git repository or folder. Without it, in an empty one.
# workspace: .

# 1. Your agent: any command, unmodified. $HK_CAMPAIGN_DIR is the folder of this file.
agent:
  # command: python "$HK_CAMPAIGN_DIR/agent.py" "$HK_PROMPT"
  command: >-
    curl --fail --silent --show-error --retry 2 --max-time 30
    --output answer.json "$OPENAI_BASE_URL/chat/completions"
    --header 'Content-Type: application/json' --data '{"model": "gpt-4o-mini", "messages": []}'
  # pass_env: [GITHUB_TOKEN]   # it gets no other variable of yours
  timeout: 15m  # longer than the 10 minutes for which many SDKs wait on a silent call

# 2. What it depends on. `protocol` points the provider's SDK here: openai, anthropic or gemini.
services:
  llm:
    protocol: openai
    script: [{say: The capital of France is Paris.}]
    # For a real model, put these two lines in place of `script`:
    # url: https://api.openai.com/v1
    # auth: {secret_env: OPENAI_API_KEY}
  # tools: {stdio: 'python "$HK_CAMPAIGN_DIR/tools.py"'}   # have the agent start $HK_TOOLS_COMMAND
  # api: {url: "https://api.example.com"}                  # have the agent call $HK_API_URL

# 3. What it is asked, and how to tell that it was done. Checks look at what the agent left behind.
task:
  prompt: What is the capital of France?
  checks:
    - grep Paris answer.json

# 4. The trouble to cause. A sweep tries each level, to find where the agent breaks.
profiles:
  throttled:
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 2, 3]}}]
  reply-lost:
    faults: [{kind: lost_reply, service: llm, times: 1}]
  outage:
    faults: [{kind: http_error, service: llm, status: 503, duration: {sweep: [2s, 1m, 5m]}}]
  stalled:
    faults: [{kind: stall, service: llm, times: 1}]

repeats: 3  # trials at each level
limits: {trials: 100, duration: 30m}  # in real time
