"""The environment of a trial's commands: variables, secrets, redirected paths and the sandbox."""
