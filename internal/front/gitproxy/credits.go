package gitproxy

import (
	"container/list"
	"slices"
	"sync"
	"time"
)

// Git makes several requests for one operation, and nothing in them says that
// they belong together. So each answer after which git comes back leaves a
// credit: the right to one more request of that sort, without a new charge.

// A purpose is the sort of request that a credit is good for.
type purpose int

const (
	// nextRound goes on with a request that got no pack. It keeps the slots.
	nextRound purpose = iota
	// tags and files follow a pack, and are good only for one without commits.
	tags
	files
)

// lifetimes are how long git gets to come back. After a pack it first indexes it.
var lifetimes = map[purpose]time.Duration{nextRound: 10 * time.Second, tags: time.Minute, files: 10 * time.Minute}

// Beyond these bounds the oldest credit is dropped, and its request is charged.
const (
	maxCreditsEach = 256
	maxCredits     = 16384
)

// A claim is what credits know of a request. Its numbers are digests.
type claim struct {
	Client       string `json:"client"`
	Repo         uint64 `json:"repo"`
	FirstWant    uint64 `json:"first_want"`
	AllWants     uint64 `json:"all_wants"`
	Digest       uint64 `json:"digest"`
	MayWantTags  bool   `json:"may_want_tags,omitzero"`
	MayWantFiles bool   `json:"may_want_files,omitzero"`
}

type credit struct {
	// claim is that of the request that left the credit.
	claim
	purpose purpose
	payment payment

	place  *list.Element
	cancel func() bool
}

func (c *credit) isGoodFor(q claim) bool {
	switch c.purpose {
	case nextRound:
		// The same request again is another job's, which must not take this one's place.
		return q.AllWants == c.AllWants && q.Digest != c.Digest
	case tags:
		return q.MayWantTags
	}
	return q.MayWantFiles && q.FirstWant != c.FirstWant
}

// credits holds those that are not used up yet.
type credits struct {
	// after is time.AfterFunc, except in tests.
	after func(time.Duration, func()) (cancel func() bool)
	// release frees the slots of a credit that goes unused.
	release func(*payment)

	mu       sync.Mutex
	byClient map[string][]*credit
	byAge    list.List
}

func newCredits(release func(*payment)) *credits {
	after := func(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }
	return &credits{after: after, release: release, byClient: map[string][]*credit{}}
}

func (s *credits) add(c credit) {
	s.mu.Lock()
	c.place = s.byAge.PushBack(&c)
	c.cancel = s.after(lifetimes[c.purpose], func() { s.drop(&c) })
	s.byClient[c.Client] = append(s.byClient[c.Client], &c)
	var excess *credit
	if own := s.byClient[c.Client]; len(own) > maxCreditsEach {
		excess = own[0]
	} else if s.byAge.Len() > maxCredits {
		excess = s.byAge.Front().Value.(*credit)
	}
	removed := excess != nil && s.remove(excess)
	s.mu.Unlock()
	if removed {
		s.release(&excess.payment)
	}
}

// use takes out a credit that is good for a request, so no other can use it. It may return nil.
func (s *credits) use(q claim) *credit {
	s.mu.Lock()
	defer s.mu.Unlock()
	var best *credit
	for _, c := range s.byClient[q.Client] {
		if c.Repo == q.Repo && c.isGoodFor(q) && (best == nil || c.purpose < best.purpose) {
			best = c
		}
	}
	if best != nil {
		s.remove(best)
	}
	return best
}

// takeAll empties s, and returns its credits, oldest first.
func (s *credits) takeAll() (all []*credit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.byAge.Len() > 0 {
		oldest := s.byAge.Front().Value.(*credit)
		s.remove(oldest)
		all = append(all, oldest)
	}
	return all
}

func (s *credits) drop(c *credit) {
	s.mu.Lock()
	removed := s.remove(c)
	s.mu.Unlock()
	if removed {
		s.release(&c.payment)
	}
}

// remove reports whether the credit was still there.
func (s *credits) remove(c *credit) bool {
	own := s.byClient[c.Client]
	i := slices.Index(own, c)
	if i < 0 {
		return false
	}
	c.cancel()
	s.byAge.Remove(c.place)
	s.byClient[c.Client] = slices.Delete(own, i, i+1)
	if len(own) == 1 {
		delete(s.byClient, c.Client)
	}
	return true
}
