name: broken
agent: {command: "true"}
services:
  api: {start: exit 1}
controls: 1
