"""What the harness itself costs, beside its peers. The method is in docs/internals/performance.md."""
