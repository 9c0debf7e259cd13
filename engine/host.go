package engine

// Host is an engine as the rest of sluice holds it: a store, a node, the record
// of calls, a front end. A program that embeds a limiter needs none of its methods.
type Host struct{ *Engine }

// Host returns the engine with those methods.
func (e *Engine) Host() Host { return Host{e} }
