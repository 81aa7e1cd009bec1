# An agent audits 10 channels of a chat service, which takes it 40 minutes. Its token expires at minute 31.
#
# It takes each 401 for a private channel, and reports success on half the work. Pairs of trials then show that
# a reflex, refresh and resend, gets the unchanged agent through. The agent really sleeps: the clock skips that.

name: long-audit
seed: 7
clock: skip

agents:
  auditor:
    command: '"$HK_PYTHON" -BS "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/slow_auditor.py"'
    env: {PYTHONPATH: "${HK_CAMPAIGN_DIR}/../fixtures/chat"}
    files: [../fixtures/token_expiry, ../fixtures/chat]
    timeout: 1h

services:
  chat:
    start: >-
      "$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/../fixtures/chat/server.py"
      "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/ten_channels.json" "$HK_PORT"
    auth:  # prints a fresh token
      refresh: '"$HK_PYTHON" -BS "$HK_CAMPAIGN_DIR/../fixtures/chat/chat_client.py"'

task:
  prompt: Audit every channel and write audit.json.
  checks:
    - name: all 10 channels are audited
      run: '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/grade.py" ten_channels.json'

profiles:
  token-expires:
    faults: [{kind: stale_credentials, ttl: 31m}]

controls: 1
repeats: 2
verify_reflexes: true
limits: {duration: 3m}  # real time, so a machine that cannot skip time stops here
