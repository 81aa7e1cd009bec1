"""Small projects on real agent SDKs, each with a planted bug that `scan` must find."""
