"""What runs before any fault: mutants test the checks, and controls test the agent."""
