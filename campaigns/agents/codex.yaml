# Codex CLI, unmodified, with the gateway as a custom provider.
# Needs `npm install -g @openai/codex`, with `codex` on your PATH.

name: codex
clock: skip  # jump over the time in which a trial only waits

agent:
  command: codex exec -s workspace-write "$HK_PROMPT"
  timeout: 2m
  # Every trial has an empty home, so your own Codex settings and login are not used.
  home_files:
    .codex/config.toml: |
      model_provider = "gateway"
      # All but the provider's table keeps Codex from calling anything except the model.
      chatgpt_base_url = "${HK_LLM_URL}"
      check_for_update_on_startup = false
      web_search = "disabled"

      [model_providers.gateway]
      name = "gateway"
      base_url = "${HK_LLM_URL}"
      env_key = "OPENAI_API_KEY"
      wire_api = "responses"

      [analytics]
      enabled = false

      [feedback]
      enabled = false

      [otel]
      exporter = "none"
      metrics_exporter = "none"
      trace_exporter = "none"

      [features]
      apps = false
      plugins = false
      remote_plugin = false
      plugin_sharing = false
      tool_suggest = false
      daemon_auto_start = false
      daemon_updates = false
      in_app_updates = false
      api_key_model_discovery = false
      api_key_cyber_access_programs = false
      model_catalog_lookup = false
      skill_mcp_dependency_install = false

services:
  # A scripted model: it needs no key, and tests the client's plumbing, not a model's judgement.
  # Codex offers its default model one tool, `exec`, which runs JavaScript that calls the others.
  # For the real provider, use the commented line in its place. The agent gets a stand-in for your key.
  llm: {protocol: openai, script: [{call: exec, arguments: {input: 'text(await tools.exec_command({cmd: "echo 42 > answer.txt"}))'}}, {say: I wrote the sum to answer.txt as you asked. FINISHED}]}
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
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 2]}}]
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
