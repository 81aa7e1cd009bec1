# Each test of a pytest suite is a task, graded by its own assertions. No API key, no network.
# Needs `pip install pytest` for the python3 on your PATH.
#
#   hardknock-chaos run campaigns/pytest-suite.yaml

workspace: ../fixtures/suites
task_set:
  pytest: ../fixtures/suites/tests

services:
  llm:  # a scripted model; for a real one, write `url: https://api.openai.com/v1`
    protocol: openai
    script: [{say: "Order {params.order} is {params.status}."}]

profiles:
  throttled:  # the agent survives one 429, and guesses after two
    faults: [{kind: rate_limit, service: llm, times: {sweep: [1, 2]}}]

controls: 2
repeats: 2
