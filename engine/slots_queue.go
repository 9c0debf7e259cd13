package engine

import "container/heap"

// leaseQueue finds the leases that have ended, whatever the limit's lease now
// is. A renewal or release leaves the old entries behind, so an entry is only
// a reason to look.
type leaseQueue struct {
	// ends has only the leases that their holder shortened.
	renewals, ends timeHeap
}

func (q *leaseQueue) push(id string, l lease) {
	heap.Push(&q.renewals, timedID{l.renewed, id})
	if l.shorten != 0 {
		heap.Push(&q.ends, timedID{l.end(maxDuration), id})
	}
}

func (q *leaseQueue) size() int { return len(q.renewals) + len(q.ends) }

type timedID struct {
	at Time
	id string
}

// timeHeap is a [heap.Interface] with the earliest on top.
type timeHeap []timedID

func (h timeHeap) Len() int           { return len(h) }
func (h timeHeap) Less(i, j int) bool { return h[i].at < h[j].at }
func (h timeHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timeHeap) Push(x any)        { *h = append(*h, x.(timedID)) }

func (h *timeHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// popDue takes out the entries that are at least age old, and returns the time of the next.
func (h *timeHeap) popDue(age Duration, now Time, visit func(id string)) Time {
	for len(*h) > 0 {
		if first := (*h)[0].at; now < first.Add(age) {
			return first
		}
		visit(heap.Pop(h).(timedID).id)
	}
	return never
}
