// Package engine decides whether a request fits its policy's limits.
//
// An [Engine] keeps its state in memory and is told the time by a [Clock]. It
// opens no files or sockets: package db makes it durable through a [Journal].
//
// The package also owns [Service], the one interface through which the
// terminal UI, the commands, scenarios and the HTTP server reach a limiter,
// whether it runs in this process or in another.
package engine
