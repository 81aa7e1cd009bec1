"""Two trials side by side: which to compare, how their steps align, and how they ended."""
