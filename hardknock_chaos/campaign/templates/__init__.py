"""How a row of a task set fills `{field}` in a prompt, an expected answer or a script."""
