package node

import (
	"context"
	"io"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// ErrStale means that another node changed the rules since Refresh. Nothing was
// applied, and the change can be drafted again.
var ErrStale = engine.Errorf(engine.ErrConflict, "another node changed the limits at the same moment")

// Store is where a node keeps its rules and usage.
type Store interface {
	engine.Limiter
	TakeJoint(ctx context.Context, j engine.Joint) ([]engine.Decision, error)
	Refund(ctx context.Context, id string) (bool, error)
	Holder(ctx context.Context, id string) (engine.Request, error)
	Apply(ctx context.Context, u engine.Update) (int, error)
	Keys(ctx context.Context, q engine.KeyQuery) (engine.KeyPage, error)
	LimitStates(ctx context.Context) ([]engine.LimitState, error)
	IDs() int64
	// Memory is as for [engine.Host.Memory], with a bound of zero if the store has its own.
	Memory() (used, most int64)

	// Rules knows the limits, overrides and notes, and is only for reading them.
	Rules() engine.Host
	// Refresh brings the rules up to date with other nodes. Apply then fails
	// with [ErrStale] if they have changed again.
	Refresh(ctx context.Context) error
	// IsShared reports whether other nodes may use the store too.
	IsShared() bool
	// IsCluster reports whether a key's place depends on its limit's kind and per.
	IsCluster() bool
	Keeper
}

// Keeper is what holds an engine's state.
type Keeper interface {
	Health() admin.StoreHealth
	Backup(ctx context.Context, w io.Writer) error
	Close() error
}

// Local is the store of an engine that no other node uses.
func Local(e *engine.Engine, keeper Keeper) Store { return localStore{e.Host(), keeper} }

type localStore struct {
	engine.Host
	Keeper
}

func (s localStore) Rules() engine.Host          { return s.Host }
func (s localStore) IDs() int64                  { return s.Counts().IDs }
func (localStore) Refresh(context.Context) error { return nil }
func (localStore) IsShared() bool                { return false }
func (localStore) IsCluster() bool               { return false }

type noKeeper struct{}

func (noKeeper) Health() admin.StoreHealth { return admin.StoreHealth{} }
func (noKeeper) Close() error              { return nil }
func (noKeeper) Backup(context.Context, io.Writer) error {
	return engine.Errorf(engine.ErrInvalid, "this limiter runs in memory, so it has no database to back up")
}
