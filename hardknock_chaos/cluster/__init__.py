"""Trials on the workers of a Dask cluster.

coordinator   address.py, fleet.py (which worker runs a trial), link.py (one worker), client.py (Dask)
worker        worker.py (what Dask calls), crew.py (one run's child process)
child         child.py, which runs trials as a local run does
"""
