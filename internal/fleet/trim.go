package fleet

// cacheUse is how large the cache is. It belongs to Store.mu.
type cacheUse struct {
	bytes int64
	// dropExpiredAt is the number of cells at which those that have expired are dropped.
	dropExpiredAt int
	// evictedThrough is the last round whose cells were dropped to make room.
	evictedThrough int
}

// updateSize updates a cell's share of the cache, which is an estimate from above.
func (s *Store) updateSize(c *cached) {
	const (
		perCell = 600
		// The key is also held by the replica.
		perNameByte = 2
		// In the replica, a ring's entry takes several times its bytes in a log.
		perLogByte = 5
	)
	bytes := int64(perCell + perNameByte*len(c.name) + cap(c.log) + perLogByte*len(c.log))
	s.cacheUse.bytes += bytes - c.bytes
	c.bytes = bytes
}

// trim drops the cells that are due to be swept, each time the cache has
// doubled. At a bound it drops those used longest ago: they can be read again.
func (s *Store) trim() {
	use := &s.cacheUse
	if len(s.cells) >= use.dropExpiredAt {
		s.dropCells(func(c *cached) bool { return len(c.log) == 0 || s.roundAt.After(c.expires) })
		use.dropExpiredAt = 2*len(s.cells) + 10_000
	}
	if !s.cacheExceeds(1) {
		return
	}
	// Going well below the bound keeps the passes over the cache rare.
	for s.cacheExceeds(0.75) && use.evictedThrough < s.round-1 {
		use.evictedThrough += max((s.round-use.evictedThrough)/4, 1)
		s.dropCells(func(c *cached) bool { return c.usedIn <= use.evictedThrough })
	}
}

func (s *Store) cacheExceeds(share float64) bool {
	return float64(s.cacheUse.bytes) > share*float64(s.opts.MaxMemory) || float64(len(s.cells)) > share*float64(s.opts.MaxKeys)
}

func (s *Store) dropCells(unwanted func(*cached) bool) {
	for id, c := range s.cells {
		if c.group == nil && unwanted(c) {
			s.forget(c)
			s.cacheUse.bytes -= c.bytes
			delete(s.cells, id)
		}
	}
}

// comingRound returns the first round that a task given now can be in.
func (s *Store) comingRound() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.round + 1
}

// evictedSince reports whether the cache may lack a cell that was read in that round or later.
func (s *Store) evictedSince(round int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return round > 0 && s.cacheUse.evictedThrough >= round
}
