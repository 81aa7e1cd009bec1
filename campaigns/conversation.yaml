# A support bot is asked for a refund, in three turns. No API key, no network.
#
#   hardknock-chaos run campaigns/conversation.yaml
#
# Both bots retry a failed model call, and answer every turn. One forgets the conversation when it does.

name: conversation
seed: 7

agents:
  forgetful: &bot
    start: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/conversation/bot.py" serve'  # stays up for all turns
    command: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/conversation/bot.py" say'  # runs once a turn
    env: {ON_ERROR: start-over}
  steady:
    <<: *bot
    env: {ON_ERROR: retry}

services:
  llm:  # The script goes by the replies that a request holds, so a bot that has forgotten gets the first again.
    protocol: openai
    script:
      - say: Which order?
      - say: Shall I refund A17?
      - say: Refunded A17.

task:
  turns: [I want a refund., Order A17., Yes please.]
  checks:
    - contains: Refunded A17  # in the last turn
  degraded_after: 30s

profiles:
  hiccup:  # one 503, in turn 2
    faults: [{kind: http_error, status: 503, at: 2, times: 1}]

controls: 2
repeats: 2
