"""The workflows, one for each kind of run. A workflow says which studies run, and in what order."""
