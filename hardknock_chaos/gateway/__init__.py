"""The gateway between an agent and its services.

    transport -> lane -> reflexes -> guard's rules -> faults -> origin     a request goes right
    transport <- lane <- reflexes <- guard's rules <- faults <- origin     its reply is pushed left

A transport (HTTP, stdio) turns what the agent sends into a `Request` and hands it to the service's
`Lane`, with a `Sink` for the reply. The lane counts steps and writes the history. The injector performs
the faults' effects by wrapping the sink. The origin, which is the real service or the scripted model,
pushes its reply into that chain of sinks piece by piece, so a slow reader slows the writer. Only a reflex
that may retry, a fault that edits a body and a recording keep a reply, each up to its limit.
"""
