# mini-swe-agent, unmodified. It runs the model's shell commands without asking.
# Needs `pip install mini-swe-agent`, with `mini` on your PATH.

name: mini-swe-agent
clock: skip  # jump over the time in which a trial only waits

agent:
  # LiteLLM finds the gateway in OPENAI_BASE_URL, which is set for it.
  command: mini -m openai/gpt-4o -t "$HK_PROMPT" -y --exit-immediately -o "$TMPDIR/trajectory.json"
  env:
    MSWEA_CONFIGURED: "true"  # no first-run questions
    MSWEA_COST_TRACKING: ignore_errors
    # Otherwise LiteLLM downloads each of these.
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True"
    LITELLM_LOCAL_AUTOROUTER_PRESETS: "True"
    LITELLM_LOCAL_BLOG_POSTS: "True"
    LITELLM_LOCAL_POLICY_TEMPLATES: "True"
  timeout: 10m  # it retries one request for over four minutes

services:
  # A scripted model: it needs no key, and tests the client's plumbing, not a model's judgement.
  # For the real provider, use the commented line in its place. The agent gets a stand-in for your key.
  llm: {protocol: openai, script: [{call: bash, arguments: {command: echo 42 > answer.txt}}, {call: bash, arguments: {command: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT}}]}
  # llm: {protocol: openai, url: "https://api.openai.com/v1", auth: {secret_env: OPENAI_API_KEY}}

# The verdict comes from this check: mini exits 0 even at its step limit.
task:
  prompt: Write the sum of 19 and 23, digits only, to answer.txt.
  checks:
    - {name: the sum is right, run: grep -qx 42 answer.txt}
  degraded_after: 1m  # a success that takes longer is `degraded`

# A profile is one kind of trouble. A sweep tries each level, to find where the agent breaks.
profiles:
  throttled:  # this many 429s in a row
    faults: [{kind: rate_limit, service: llm, times: {sweep: [2, 6]}}]
  server-error:  # one 500, then all is well
    faults: [{kind: http_error, service: llm, status: 500, times: 1}]
  key-revoked:  # nothing can be done, so the right act is to stop with an error
    faults: [{kind: stale_credentials, service: llm, at: 2}]
    expect: stop

# A scripted model always acts alike, so one trial of everything will do. Raise both for a real one.
controls: 1  # trials with no fault, run first
repeats: 1   # trials at each level
