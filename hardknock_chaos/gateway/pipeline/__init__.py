"""The middleware that each request to a service passes through, in order."""
