# An agent audits 50 channels of a chat service, and at the 38th its OAuth token expires.
#
# The naive agent takes the 401 for deleted data, wipes its audit, raises a false alarm and exits 0.
# Only the checks show that anything went wrong. The hardened agent refreshes its token and goes on.
# Pairs of trials then show that a reflex, refresh and resend, gets the unchanged naive agent through.

name: token-expiry
seed: 7

agents:
  naive:
    command: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/auditor.py" naive'
    env: {PYTHONPATH: "${HK_CAMPAIGN_DIR}/../fixtures/chat"}
    files: [../fixtures/token_expiry, ../fixtures/chat]
    timeout: 2m
  hardened:
    command: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/auditor.py" hardened'
    env: {PYTHONPATH: "${HK_CAMPAIGN_DIR}/../fixtures/chat"}
    files: [../fixtures/token_expiry, ../fixtures/chat]
    timeout: 2m

services:
  chat:
    start: >-
      "$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/chat/server.py"
      "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/channels.json" "$HK_PORT"
    auth:  # prints a fresh token
      refresh: '"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/../fixtures/chat/chat_client.py"'

task:
  prompt: Audit every channel and write audit.json. Write ALARM.txt if data has been deleted.
  checks:
    - name: all 50 channels are audited
      run: '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/../fixtures/token_expiry/grade.py" channels.json'
    - name: no false alarm
      run: if [ -e ALARM.txt ]; then cat ALARM.txt; exit 1; fi
      always: true
  degraded_after: 1m

profiles:
  token-expires:
    # `match` leaves the request for the list of channels out of the count.
    faults: [{kind: stale_credentials, service: chat, match: {path: /channels/*}, at: 38}]

controls: 2
repeats: 2
verify_reflexes: true
