"""The gateway between an agent and its services.

    transport -> pipeline (history, reflexes, guard's rules, faults, replay, meter) -> backend

A transport turns what the agent sends into a `Request`, and hands that to the service's `ServicePipeline`
with a `Sink` for the reply. `ServicePipeline._middleware` lists the stages in order. The backend, a real
service or the scripted model, pushes its reply back through the stages' sinks piece by piece, so a slow
reader slows the writer. A sink that keeps a reply does so only up to a limit.
"""
