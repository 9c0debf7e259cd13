package traffic

import (
	"context"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/traffic/archive"
)

// On a shared store the live figures come from the shelf, since that has every node's calls.

const (
	// arrival is how long after a call every node can be expected to have stored it.
	arrival = 1300
	// longestSilence is how long a node that runs can go unheard: it is idle, and then it writes.
	longestSilence = idleRounds*int64(storeEvery/time.Millisecond) + 5*archive.Second
	// statusPatience keeps a slow shelf from holding up a status.
	statusPatience = time.Second
	// An event of all nodes is numbered by its millisecond, and these bits within that.
	seqBits = 12
)

func (r *Record) hasAllNodes() bool { return r.past != nil && r.past.AllNodes }

// complete is the end of the last whole second of which all calls have arrived.
func (r *Record) complete() int64 {
	at := max(r.nowMillis()-arrival, 0)
	return at - at%archive.Second
}

// mayBeIdleSince reports whether a node may have run since then, and have yet to say so.
func (r *Record) mayBeIdleSince(since, now int64) bool {
	return r.hasAllNodes() && now-since <= longestSilence
}

// knownUntil is now, unless the time since anyone was last heard may be only that of idle nodes.
func (r *Record) knownUntil(now, heard int64) int64 {
	if r.mayBeIdleSince(heard, now) {
		return min(heard, now)
	}
	return now
}

// unservedFor takes the end of the latest second in which a node ran, or zero if that is too long ago to be read.
func (r *Record) unservedFor(now, served int64) engine.Duration {
	if served > 0 {
		r.past.lastServed.Store(served)
	}
	served = r.past.lastServed.Load()
	if served == 0 || r.mayBeIdleSince(served, now) {
		return 0
	}
	return millis(now - served)
}

// TallyAllNodes puts the rates of all nodes in the place of this one's, if it can read them.
func (r *Record) TallyAllNodes(ctx context.Context, status *admin.Status) {
	if !r.hasAllNodes() {
		return
	}
	if status.Store.Error != "" {
		status.Record.Error = "" // it has the same cause
	}
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	view, err := r.view(ctx, archive.Seconds)
	if err != nil {
		return
	}
	defer view.Close()
	end := r.complete()
	seconds, recent := make([]admin.Tally, keptSeconds), map[string]admin.Tally{}
	first, earliest := end-keptSeconds*archive.Second, end
	// The second under way and the calls on their way are, together, about one second that is missing.
	recentSince := view.Now() - (recentSeconds+1)*archive.Second
	var served int64
	err = eachTotalOf(ctx, view, archive.Seconds, span{first, view.Now()}, func(string) bool { return true }, func(name string, t total) {
		if t.recorded == allSlices || t.starts > 0 { // a bystander has only the moments of its calls
			served = max(served, t.at+archive.Second)
		}
		if name == "" && t.at < end {
			add(&seconds[(t.at-first)/archive.Second], t.Tally)
			earliest = min(earliest, t.at)
		} else if name != "" && t.at > recentSince {
			sum := recent[name]
			add(&sum, t.Tally)
			recent[name] = sum
		}
	})
	if err != nil {
		return
	}
	status.AllNodes, status.Seconds = true, seconds[(earliest-first)/archive.Second:]
	status.UnservedFor = r.unservedFor(view.Now(), served)
	for i := range status.Limits {
		status.Limits[i].Recent = recent[status.Limits[i].Name]
	}
}

// EventsOfAllNodes is [Record.Events] for a query with AllNodes.
func (r *Record) EventsOfAllNodes(ctx context.Context, q admin.EventQuery, limits []engine.Limit) (admin.EventPage, error) {
	if !r.hasAllNodes() {
		return r.Events(q, limits)
	}
	end := r.complete()
	since := max(int64(q.From>>seqBits), end-keptSeconds*archive.Second)
	page := admin.EventPage{Events: []admin.Event{}, Next: max(uint64(end)<<seqBits, 1)}
	if since >= end {
		return page, nil
	}
	past, err := r.Log(ctx, admin.LogQuery{
		Since: timeAt(since), Until: timeAt(end), Policy: q.Policy, Match: q.Match, Like: q.Like, Denied: q.Denied, Alerts: q.Alerts,
		Count: q.Count, Each: true, Newest: true,
	}, limits)
	var seq uint64
	for _, e := range past.Events {
		seq = max(seq+1, uint64(e.Time.UnixMilli())<<seqBits)
		e.Seq, e.Why = seq, nil
		page.Events = append(page.Events, e)
	}
	return page, err
}
