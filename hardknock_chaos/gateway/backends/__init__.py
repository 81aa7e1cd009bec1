"""What answers a request at the end of the pipeline: a real service, a script or a recording."""
