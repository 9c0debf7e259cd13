// Package notify posts a server's alerts to a webhook. A caller only adds to a
// count in memory; everything that can wait happens in the notifier's own goroutines.
package notify

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/nudge"
)

const (
	// A limit starts denying when it has denied nothing for calmAfter.
	calmAfter    = 15 * time.Minute
	closeTimeout = 5 * time.Second
)

// Limiter is what a notifier looks at once a second.
type Limiter interface {
	Condition(afterChange int64) node.Condition
}

// Notifier is safe for concurrent use.
type Notifier struct {
	hook *Hook
	log  *slog.Logger
	now  func() time.Time
	host string
	stop func()

	// looking guards lastChange, and is taken before mu.
	looking    sync.Mutex
	lastChange int64

	mu    sync.Mutex
	queue queue
	// denying has the limits that have denied within calmAfter.
	denying     map[subject]*denials
	store, file fault
	delivery    delivery
}

// denials are frequent, so they leave reading the clock to look.
type denials struct {
	fresh bool
	last  time.Time
}

var _ node.Alerter = (*Notifier)(nil)

// New returns a notifier that gathers alerts, and posts them once it is started.
func New(hook *Hook, log *slog.Logger) *Notifier {
	host, _ := os.Hostname() // an alert will do without
	return &Notifier{
		hook: hook, log: log, now: time.Now, host: host, stop: func() {},
		queue: newQueue(), denying: map[subject]*denials{}, lastChange: node.NoChanges,
		store: fault{begins: kindStoreFailing, ends: kindStoreRecovered},
		// An editor may save a file in several steps.
		file: fault{begins: kindFileInvalid, ends: kindFileValid, patience: 3 * time.Second},
	}
}

// Denied notes a denial, real or shadow.
func (n *Notifier) Denied(limit string, key engine.Attrs, shadow bool) {
	about := subject{Kind: kindDenying, Limit: limit, Shadow: shadow}
	n.mu.Lock()
	defer n.mu.Unlock()
	earlier := n.denying[about]
	if earlier == nil {
		n.denying[about.clone()] = &denials{fresh: true}
	} else {
		earlier.fresh = true
	}
	if earlier == nil || n.queue.has(about) {
		n.queue.add(about, n.now).name(namedKey{Key: key})
	}
}

// Crossed notes that a key has reached its limit's warn_at.
func (n *Notifier) Crossed(w engine.Warning, key engine.Attrs) {
	n.addKey(subject{Kind: kindWarning, Limit: w.Limit}, namedKey{Key: key, Used: w.Used, Size: w.Size})
}

// Banned notes the start of a ban.
func (n *Notifier) Banned(ban engine.StartedBan) {
	n.addKey(subject{Kind: kindBan, Limit: ban.Limit, Shadow: ban.Shadow}, namedKey{Key: ban.Key, For: ban.For})
}

func (n *Notifier) addKey(about subject, key namedKey) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.queue.add(about, n.now).name(key)
}

// look finds the alerts that no call causes.
func (n *Notifier) look(limiter Limiter) {
	n.looking.Lock()
	defer n.looking.Unlock()
	c := limiter.Condition(n.lastChange)
	n.lastChange = c.LastChange
	now := n.now()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.store.follow(c.StoreError, now, &n.queue)
	n.file.follow(c.FileError, now, &n.queue)
	for _, end := range c.TrialEnds {
		n.queue.add(subject{Kind: kindTrialEnd, Limit: end.Limit, Detail: shorten(end.Summary, maxDetail)}, n.now)
	}
	for about, d := range n.denying {
		if d.fresh {
			*d = denials{last: now}
		} else if now.Sub(d.last) >= calmAfter {
			delete(n.denying, about)
		}
	}
}

// Start watches a limiter and posts, until Close.
func (n *Notifier) Start(limiter Limiter) {
	n.look(limiter)
	posting, abandon := context.WithCancel(context.Background())
	closing := make(chan struct{})
	var loops sync.WaitGroup
	// Apart, so that a hook that hangs hides no short failure of the store.
	loops.Go(func() { nudge.Every(closing, time.Second, func() { n.look(limiter) }) })
	loops.Go(func() { nudge.Every(closing, time.Second, func() { n.postIfDue(posting) }) })
	n.stop = func() {
		defer abandon()
		defer time.AfterFunc(closeTimeout, abandon).Stop()
		close(closing)
		loops.Wait()
		n.look(limiter)
		n.postAll(posting)
	}
}

// Close takes a few seconds at most to post what is waiting. The limiter must still be open.
func (n *Notifier) Close() { n.stop() }

// Health tells how the posts are faring.
func (n *Notifier) Health() admin.AlertHealth {
	n.mu.Lock()
	defer n.mu.Unlock()
	d := &n.delivery
	health := admin.AlertHealth{Sent: d.sent, Waiting: int64(len(n.queue.waiting)), Dropped: n.queue.dropped, Error: d.problem}
	if d.post != nil {
		health.Waiting += int64(len(d.post.Alerts))
	}
	if d.problem != "" {
		health.FailingFor = engine.Duration(n.now().Sub(d.failingSince))
	}
	return health
}
