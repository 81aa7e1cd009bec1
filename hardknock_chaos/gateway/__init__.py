"""The gateway between an agent and its services.

    transport -> lane -> faults -> origin        a request goes right
    transport <- lane <- faults <- origin        its reply is pushed left, through a chain of sinks

A transport (HTTP, stdio) turns what the agent sends into a `Request` and hands it to the service's
`Lane`, with a `Sink` for the reply. The lane counts steps and writes the history. The injector performs
the faults' effects by wrapping the sink. The origin, which is the real service or the scripted model,
pushes its reply into that sink piece by piece, so nothing is buffered and a slow reader slows the writer.
"""
