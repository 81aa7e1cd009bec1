name: cut
agent:
  command: cd "$HK_CAMPAIGN_DIR"; mkdir first || { mkdir second; sleep 60; }
controls: 3
limits: {concurrency: 1}
