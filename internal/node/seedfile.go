package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

// SeedFile is a node's own policies file beside a store that holds the truth,
// as one that several nodes share does. It is never written, and fills an empty store only if seeds is set.
func SeedFile(path string, seeds bool) Policies {
	host, _ := os.Hostname() // the process id alone will do
	return &seedFile{diskFile: newDiskFile(path), seeds: seeds, node: fmt.Sprintf("%s/%d", host, os.Getpid())}
}

type seedFile struct {
	*diskFile
	seeds bool
	node  string

	mu sync.Mutex
	// started is set once the file has had its chance to seed the store.
	started bool
	// What the node's own file holds, or why that is not known.
	localLimits []engine.Limit
	localErr    error
	// What the store holds, without trials.
	limits   []engine.Limit
	revision int64
}

func (f *seedFile) replace(_, _ []byte) error { return nil }

func (f *seedFile) isReadOnly() bool { return false }

func (f *seedFile) remember(*draft) {}

func (f *seedFile) read(inForce []byte) ([]byte, error) {
	if inForce != nil {
		return inForce, nil
	}
	return f.diskFile.read(nil)
}

func (f *seedFile) follow(ctx context.Context, n *Node) error {
	limits, err := policy.Load(f.given)
	f.mu.Lock()
	f.localLimits, f.localErr = limits, err
	starting := !f.started
	f.started = true
	f.mu.Unlock()
	if !starting {
		return err
	}
	if !f.seeds || n.state().Revision > 0 {
		return nil
	}
	return n.reload(ctx)
}

func (f *seedFile) describe(n *Node, status *admin.Status) {
	status.Node = f.node
	status.PoliciesError = f.difference(n)
}

func (f *seedFile) fault(*Node) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.localErr == nil || errors.Is(f.localErr, fs.ErrNotExist) {
		return ""
	}
	return f.localErr.Error()
}

// difference says why the node's own file is not what is in force, if it has
// one and it is not.
func (f *seedFile) difference(n *Node) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(f.localErr, fs.ErrNotExist) || n.state().Revision == 0 {
		return ""
	} else if f.localErr != nil {
		return f.localErr.Error()
	}
	if revision := n.state().Revision; revision != f.revision {
		f.revision = revision
		f.limits, _ = policy.Parse(f.name(), n.text()) // it parsed when it was published
	}
	if changes := compare(f.limits, f.localLimits); len(changes) > 0 {
		return fmt.Sprintf("%s differs from revision %d in the shared store, which is in force; `sluice apply %[1]s` would publish it (%[3]s)", f.name(), f.revision, summarize(changes))
	}
	return ""
}
