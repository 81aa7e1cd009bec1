"""Choosing levels adaptively and certifying where an agent holds. See docs/certification.md."""
