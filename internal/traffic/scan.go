package traffic

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/traffic/archive"
)

// scan reads the rows of some blocks in the order of their times. Blocks may
// overlap: those of two kinds, of two nodes, or from before the date was set.
// It holds only those that do.
type scan struct {
	view *archive.View
	span
	// backwards starts with the newest row.
	backwards bool
	// mayMatch and wants narrow the rows down, by block and by shape.
	mayMatch func(termFilter) bool
	wants    func(kind archive.Kind, shape string) bool

	waiting []rankedKey
	open    []openBlock
	spare   []row
	// work is about the bytes that have been decompressed.
	work int64
}

// rankedKey has a block's place among the rows of one millisecond.
type rankedKey struct {
	archive.Key
	rank int
}

type openBlock struct {
	rankedKey
	all, left []row
}

// wholeScan has every row of some kinds, newest first.
func wholeScan(view *archive.View, s span, kinds ...archive.Kind) *scan {
	whole := &scan{view: view, span: s, backwards: true, mayMatch: func(termFilter) bool { return true }, wants: func(archive.Kind, string) bool { return true }}
	whole.start(kinds...)
	return whole
}

func (s *scan) start(kinds ...archive.Kind) {
	for i, key := range s.view.Keys(s.first, s.last, kinds...) {
		s.waiting = append(s.waiting, rankedKey{key, i})
	}
	slices.SortStableFunc(s.waiting, func(a, b rankedKey) int { return s.compare(s.edgeOf(a), s.edgeOf(b)) })
}

func (s *scan) compare(a, b int64) int {
	if s.backwards {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// comesBefore compares the next rows of two blocks. Within a millisecond, the calls of
// each block stay together, and a merged denial has the place of its first call.
func (s *scan) comesBefore(a, b *openBlock) bool {
	x, y := &a.left[0], &b.left[0]
	order := s.compare(x.at, y.at)
	if order == 0 && (x.isMerged || y.isMerged) {
		order = s.compare(x.nth, y.nth)
	}
	return cmp.Or(order, s.compare(int64(a.rank), int64(b.rank))) < 0
}

// edgeOf is the time at which the scan reaches a block.
func (s *scan) edgeOf(k rankedKey) int64 {
	if s.backwards {
		return k.Last
	}
	return k.First
}

// next gives the next row, which lasts until the next call, or else a time that
// the scan has reached but not passed. At the end both are absent, and ok is false.
func (s *scan) next(ctx context.Context) (r *row, reached int64, ok bool, err error) {
	var nearest *openBlock
	for i := range s.open {
		b := &s.open[i]
		if len(b.left) > 0 && (nearest == nil || s.comesBefore(b, nearest)) {
			nearest = b
		}
	}
	if len(s.waiting) > 0 && (nearest == nil || s.compare(s.edgeOf(s.waiting[0]), nearest.left[0].at) <= 0) {
		key := s.waiting[0]
		s.waiting = s.waiting[1:]
		return nil, s.edgeOf(key), true, s.load(ctx, key)
	}
	if nearest == nil {
		return nil, 0, false, nil
	}
	r = &nearest.left[0]
	nearest.left = nearest.left[1:]
	return r, r.at, true, nil
}

// each visits the rows until visit returns false.
func (s *scan) each(ctx context.Context, visit func(*row) bool) error {
	for {
		r, _, ok, err := s.next(ctx)
		if !ok || err != nil || r != nil && !visit(r) {
			return err
		}
	}
}

func (s *scan) load(ctx context.Context, key rankedKey) error {
	s.open = slices.DeleteFunc(s.open, func(b openBlock) bool {
		if len(b.left) == 0 && cap(b.all) > cap(s.spare) {
			s.spare = b.all[:0]
		}
		return len(b.left) == 0
	})
	return s.view.Use(ctx, key.Key, func(b archive.Block) error {
		terms, err := b.Column(columnTerms)
		s.work += int64(b.Size) / 8
		if err != nil || !s.mayMatch(termFilter(terms)) {
			return err
		}
		s.work += int64(b.Raw)
		rows, err := readRows(s.spare, b, s.first, s.last, func(shape string) bool { return s.wants(b.Kind, shape) })
		if s.backwards {
			slices.Reverse(rows)
		}
		if len(rows) > 0 {
			s.open, s.spare = append(s.open, openBlock{key, rows, rows}), nil
		}
		return err
	})
}
