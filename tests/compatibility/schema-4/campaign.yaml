workspace: project
agent: {command: sh export.sh}
task: {prompt: Export., checks: [test -s built]}
controls: 1
candidates:
  fix: {patch: fix.patch}
