package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/fleet"
	"github.com/sluice/sluice/internal/policy"
)

// IsShared reports whether db names a store that several nodes can share, and not a file.
func IsShared(db string) bool { return fleet.IsURL(db) }

// sharedFile is the policies file as the shared store has it. The node's own
// file seeds an empty store, and is never written.
type sharedFile struct {
	n     *Node
	store *fleet.Store
	local *diskFile
	node  string

	mu sync.Mutex
	// What the node's own file holds, or why that is not known.
	localLimits []engine.Limit
	localErr    error
	// What the store holds, without trials.
	limits   []engine.Limit
	revision int64
}

func (f *sharedFile) name() string              { return f.local.name() }
func (f *sharedFile) location() string          { return f.local.location() }
func (f *sharedFile) replace(_, _ []byte) error { return nil }

func (f *sharedFile) read() ([]byte, error) {
	if text := f.n.text(); text != nil {
		return text, nil
	}
	return f.local.read()
}

func openShared(ctx context.Context, local *diskFile, opts Options) (*Node, error) {
	store, err := fleet.Open(ctx, opts.DB, fleet.Options{Sync: opts.Sync, MaxKeys: opts.MaxKeys, Stays: opts.Watch, Clock: opts.Clock, Log: opts.Log, OnSync: opts.OnSync})
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // the process id alone will do
	f := &sharedFile{store: store, local: local, node: fmt.Sprintf("%s/%d", host, os.Getpid())}
	n := newNode(store.Rules(), store, f, opts)
	f.n, n.shared = n, f
	store.OnChange(n.noteTrialEnd)
	n.noteTrialEnd()
	if err := n.reload(ctx); err != nil {
		_ = store.Close()
		return nil, err
	}
	f.readLocal()
	if opts.Watch {
		n.watch(local.path, func(context.Context) {
			if f.readLocal(); f.difference() != "" {
				n.log.Warn(f.difference())
			}
		})
	} else if difference := f.difference(); difference != "" && opts.Warn != nil {
		opts.Warn(difference)
	}
	return n, nil
}

func (f *sharedFile) readLocal() {
	limits, err := load(f.local)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.localLimits, f.localErr = limits, err
}

// difference says why the node's own file is not what is in force, if it has
// one and it is not.
func (f *sharedFile) difference() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(f.localErr, fs.ErrNotExist) {
		return ""
	} else if f.localErr != nil {
		return f.localErr.Error()
	}
	if revision := f.n.state().Revision; revision != f.revision {
		f.revision = revision
		f.limits, _ = policy.Parse(f.name(), f.n.text()) // it parsed when it was published
	}
	if changes := compare(f.limits, f.localLimits); len(changes) > 0 {
		return fmt.Sprintf("%s differs from revision %d in the shared store, which is in force; `sluice apply %[1]s` would publish it (%[3]s)", f.name(), f.revision, summarize(changes))
	}
	return ""
}
