package traffic

import (
	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/codec"
)

// recentShapes is as many as stay in the processor's cache. A table of all of a block's would miss that for most rows.
const recentShapes = 1 << 13

type recentShape struct {
	hash   xxh3.Uint128
	block  uint32
	number int32
	latestNumbers
}

// latestNumbers are those of a shape's latest row, from which those of its next differ little.
type latestNumbers struct{ remaining, opensAt int64 }

// addShape writes a row's reference to its shape, and the shape itself unless that is a recent one.
func (w *rowWriter) addShape(shape string) *latestNumbers {
	if w.recent == nil {
		w.recent = new([recentShapes]recentShape)
	}
	c, known := &w.columns, w.shapes
	hash := xxh3.HashString128Seed(shape, hashSeed)
	s := &w.recent[hash.Lo%recentShapes]
	if s.hash != hash || s.block != w.sealed {
		*s = recentShape{hash: hash, block: w.sealed, number: known}
		w.shapes++
		c[columnShapes] = codec.BareString(c[columnShapes], shape)
		w.terms.add(shape)
	}
	c[columnShapeOf] = appendReference(c[columnShapeOf], int(s.number), int(known))
	return &s.latestNumbers
}
