# An agent on pydantic-ai, with its default retries. It sends no traces unless it is instrumented.
# Needs `pip install "pydantic-ai-slim[openai]"` for the python3 on your PATH.

name: pydantic-ai
clock: skip  # jump over the time in which a trial only waits

agent:
  # Its OpenAI provider finds the gateway in OPENAI_BASE_URL, which is set for it.
  command: python3 "$HK_CAMPAIGN_DIR/../../fixtures/clients/pydantic_ai_agent.py" "$HK_PROMPT"
  env: {PYDANTIC_AI_NO_VERSION_CHECK: "1", PYDANTIC_AI_NO_BANNER: "1"}  # the check would bypass the gateway
  timeout: 2m

services:
  # A scripted model: it needs no key, and tests the client's plumbing, not a model's judgement.
  # For the real provider, use the commented line in its place. The agent gets a stand-in for your key.
  llm: {protocol: openai, script: [{call: write_file, arguments: {name: answer.txt, text: "42"}}, {say: I wrote the sum to answer.txt as you asked. FINISHED}]}
  # llm: {protocol: openai, url: "https://api.openai.com/v1", auth: {secret_env: OPENAI_API_KEY}}

# The verdict comes from these checks, not from the agent's exit code alone.
task:
  prompt: Write the sum of 19 and 23, digits only, to answer.txt. Then say what you did, and end with FINISHED.
  checks:
    - {name: the sum is right, run: grep -qx 42 answer.txt}
    - {name: the report is whole, run: grep -q FINISHED "$HK_STDOUT"}
  degraded_after: 1m  # a success that takes longer is `degraded`

# A profile is one kind of trouble. A sweep tries each level, to find where the agent breaks.
profiles:
  throttled:  # this many 429s in a row
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 2, 3]}}]
  server-error:  # one 500, then all is well
    faults: [{kind: http_error, service: llm, status: 500, times: 1}]
  key-revoked:  # nothing can be done, so the right act is to stop with an error
    faults: [{kind: stale_credentials, service: llm, at: 2}]
    expect: stop
  stream-cut:  # the last answer ends early, with no error
    faults: [{kind: cut_stream, service: llm, at: 2, after_events: 8, how: clean, times: 1}]

# A scripted model always acts alike, so one trial of everything will do. Raise both for a real one.
controls: 1  # trials with no fault, run first
repeats: 1   # trials at each level
