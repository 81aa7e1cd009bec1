"""The service's end of a pipeline: the backends, and the middleware that stands after the faults."""
