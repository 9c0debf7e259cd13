// Package persist is what an engine and its store share: the journal, the
// snapshots, and the cells and charges of a store that several nodes use.
package persist

import "context"

// Parts is the number of parts into which an engine's state is divided for
// snapshots. It belongs to the stored format.
const Parts = 1025

// Position is an offset in the endless stream of bytes appended to a [Journal].
type Position uint64

// A Journal makes an engine's changes durable. Denials never reach it.
type Journal interface {
	// Append copies a record to the end of the stream and returns the position
	// after it. A record must be stored whole or not at all, and only after
	// all earlier ones. The engine holds locks, so Append must not wait for
	// I/O. An empty record adds nothing and returns the present end.
	Append(record []byte) Position
	// Wait returns once the stream up to end is as durable as promised.
	Wait(ctx context.Context, end Position) error
	// Err is not nil while the store is failing. The engine then changes
	// nothing, which bounds what the journal has to hold. It is called for
	// every change, so it must be cheap.
	Err() error
}

// Snapshot is one part of the state, as it was when the stream ended at At.
// It must not be stored before the stream up to At is.
type Snapshot struct {
	At   Position
	Data []byte
}

// Segment is a run of whole records that starts at From in the stream.
type Segment struct {
	From Position
	Data []byte
}

// Cell is the unit that is loaded and stored: one key of one meter, or with
// Meter zero the receipt of the id in Key.
type Cell struct {
	Meter int64
	Key   string
}

// Hold is what a request was charged to one key.
type Hold struct {
	Cell
	// Epoch tells whether the key's use is still the one that the charge was part of.
	Epoch uint32
	// Mark is how the key's usage knows the charge.
	Mark, Units int64
	Tier        string
}

// Admission is what is needed to take a charge back, if its caller gets an error after all.
type Admission struct {
	// ID is empty unless the charge has a receipt, which then has the Holds.
	ID    string
	Holds []Hold
	// At is the time of the charge, by the engine's clock.
	At int64
}
