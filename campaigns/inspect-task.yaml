# Each sample of an Inspect task is a task, graded by its own scorer. No API key, no network.
# Needs `pip install inspect-ai openai` for the python3 on your PATH.
#
#   hardknock-chaos run campaigns/inspect-task.yaml

clock: skip  # jump over Inspect's waits between retries
workspace: ../fixtures/suites
task_set:
  inspect: ../fixtures/suites/evals/orders.py
  args: [--model, openai/gpt-4o, --max-retries, "1"]  # by default Inspect retries without end

services:
  llm:  # a scripted model; for a real one, write `url: https://api.openai.com/v1`
    protocol: openai
    script: [{call: look_up, arguments: {order: "{id}"}}, {say: "It is {target}."}]

profiles:
  throttled:  # this many 429s in a row
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 8]}}]

controls: 1
repeats: 1
