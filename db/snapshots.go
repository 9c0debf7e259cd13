package db

import (
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
)

const (
	// Each byte of snapshot is paid for by this many bytes of journal, so the
	// journal levels off at this many times the size of the snapshots.
	journalPerSnapshotByte = 3
	// Snapshots wait for this much credit. With 64 callers, fewer than one
	// commit in a hundred then carries any, so they stay out of the p99.
	creditToSpend = 384 << 10
	// recordOverhead is about what bbolt adds to a small record.
	recordOverhead = 80
)

// snapshotSchedule decides when snapshots are due. It is stored with each commit, so that
// a long series of short runs takes as many as one long run.
type snapshotSchedule struct {
	Credit int64
	// Next is the part with the oldest snapshot.
	Next uint16
}

func (p *snapshotSchedule) earn(journalBytes int) {
	if journalBytes > 0 {
		p.Credit += int64(journalBytes + recordOverhead)
	}
}

type partSnapshot struct {
	part int
	persist.Snapshot
}

// spend takes the snapshots that are due.
func (p *snapshotSchedule) spend(e engine.Host) []partSnapshot {
	if p.Credit < creditToSpend {
		return nil
	}
	var due []partSnapshot
	for size := 0; p.Credit > 0 && len(due) < persist.Parts; {
		// Parts are of much the same size.
		s := e.Snapshot(int(p.Next), make([]byte, 0, min(size+size/4, 1<<20)+64))
		size = len(s.Data)
		due = append(due, partSnapshot{int(p.Next), s})
		p.Credit -= int64(size+recordOverhead) * journalPerSnapshotByte
		p.Next = (p.Next + 1) % persist.Parts
	}
	p.Credit = min(p.Credit, 0)
	return due
}

// coverage is where in the stream each part's stored snapshot was taken.
type coverage []persist.Position

func coverageOf(snapshots []persist.Snapshot) coverage {
	c := make(coverage, len(snapshots))
	for part, s := range snapshots {
		c[part] = s.At
	}
	return c
}

func (c coverage) with(snapshots []partSnapshot) coverage {
	c = slices.Clone(c)
	for _, s := range snapshots {
		c[s.part] = s.At
	}
	return c
}
