// Package node is the embedded [admin.Service]: an engine and its store, the
// policies file, the history of changes and the record of recent traffic.
package node

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/traffic"
)

// Options say how a node runs.
type Options struct {
	// Watch is for a process that keeps running. It follows outside edits of
	// the policies file, and starts on the last good limits if the file is bad.
	Watch bool
	Log   *slog.Logger
	// Warn is told, without Watch, that the file is not what is in force.
	Warn func(message string)
	// OnDenial feeds metrics, and must return quickly.
	OnDenial func(limit string, key engine.Attrs, shadow bool)
	// Listeners, if set, describes the ports of a server, for its status.
	Listeners func() []admin.Listener
	// Alerts is nil unless a server posts them.
	Alerts Alerter
	// Record takes its times from the clocks of the store's engine. Without a shelf it stays in memory.
	Record traffic.Keeping
}

// Node is one limiter.
type Node struct {
	// rules knows the limits, overrides and notes; store also knows the usage.
	rules     engine.Host
	store     Store
	file      Policies
	traffic   *traffic.Record
	log       *slog.Logger
	onDenial  func(limit string, key engine.Attrs, shadow bool)
	listeners func() []admin.Listener
	alerts    Alerter

	// changing lets one change be made at a time.
	changing sync.Mutex
	// parsed spares a change from parsing the revision in force again.
	parsed         *revision
	parsedRevision int64
	// lastFile is the text that was last parsed or edited, and so likely the next in force.
	lastFile policy.File

	decoded        atomic.Pointer[decodedState]
	fileError      atomic.Pointer[string]
	reloadFailures atomic.Int64
	reloadPending  atomic.Bool

	waits        waitTallies
	stopWatching func()
	// usedAtStart names the limits that had use before the record of traffic began, unless the store is shared.
	usedAtStart []string
}

var _ admin.Service = (*Node)(nil)

// Open starts a node. It takes over the store, and closes it if it fails.
func Open(ctx context.Context, store Store, file Policies, opts Options) (*Node, error) {
	rules := store.Rules()
	n := &Node{
		rules: rules, store: store, file: file, traffic: traffic.New(rules), usedAtStart: rules.LimitsWithKeys(),
		log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), onDenial: opts.OnDenial, listeners: opts.Listeners, alerts: opts.Alerts,
		stopWatching: func() {},
	}
	err := file.follow(ctx, n)
	hasLastGood := n.loadError() != "" && n.state().Revision > 0
	if err != nil && (!opts.Watch || !hasLastGood) {
		_ = store.Close()
		return nil, err
	}
	n.keepRecord(opts)
	if opts.Watch {
		n.watch()
	} else if problem := n.fileProblem(); problem != "" && opts.Warn != nil {
		opts.Warn(problem)
	}
	return n, nil
}

// InMemory starts a node that touches no file. Edits change its own copy of the text.
func InMemory(name string, text []byte, clock engine.Clock) (*Node, error) {
	e, err := engine.New(engine.Options{Clock: clock})
	if err != nil {
		return nil, err
	}
	return Open(context.Background(), Local(e, noKeeper{}), &memoryFile{name, text}, Options{})
}

func (n *Node) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	watchers.Go(func() { policy.Watch(ctx, n.file.location(), func() error { return n.Reload(ctx) }) })
	watchers.Go(func() { nudge.Every(ctx.Done(), time.Second, func() { n.catchUp(ctx) }) })
	n.stopWatching = func() {
		cancel()
		watchers.Wait()
	}
}

// catchUp picks up an outside edit that came while the store was failing, and
// records the ends of trials. What fails is tried again the next time.
func (n *Node) catchUp(ctx context.Context) {
	n.catchUpOnTrials(ctx)
	if n.reloadPending.Load() {
		_ = n.reload(ctx)
	}
}

// Close stores what is pending and lets go of the database.
func (n *Node) Close() error {
	n.StopWaiting()
	n.stopWatching()
	n.traffic.Close() // while the database's lock still keeps other writers out
	return n.store.Close()
}

// Backup writes a consistent copy of the database.
func (n *Node) Backup(ctx context.Context, w io.Writer) error { return n.store.Backup(ctx, w) }
