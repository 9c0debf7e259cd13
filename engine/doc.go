// Package engine decides whether a request fits its policy's limits.
//
// An [Engine] keeps its state in memory and is told the time by a [Clock]. It
// opens no files or sockets: package db makes it durable through a journal.
//
// # Deciding
//
// [New] takes a list of [Limit], each of a [Kind]. [Engine.Take] answers a
// [Request] with a [Decision], and [Engine.Peek] explains one without charging.
// A request with an ID can be followed by [Engine.Settle], [Engine.Renew],
// [Engine.Release] or [Engine.Refund]. [Limiter] is the part of this that a
// client of a server has too. A request with a Wait queues for room.
// Every error is an [Error] with a [Fault].
//
// # Steering and looking
//
// [Engine.SetLimits] and [Engine.Override] change the rules and keep usage.
// [Engine.Apply] makes several changes as one [Update]. [Engine.Keys] and
// [Engine.Overrides] return pages of the state. [Fields] describes a limit's
// fields to editors. Package admin has what an operator asks of a whole limiter.
//
// # For the rest of sluice
//
// A program that embeds a limiter needs nothing else. Stores, nodes and the
// record of calls hold the engine as a [Host]. A store that nodes share runs a
// [Replica]. Package persist has what an engine and its store exchange, and
// package stats what it tells the metrics and the record.
package engine
