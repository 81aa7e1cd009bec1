"""What a trial's commands run with: shared resources, variables, secrets and the sandbox."""
