"""Which files a campaign's commands run and read: the agent's code, the graders, the services' scripts."""
