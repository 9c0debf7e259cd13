package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

const (
	// roundTrip bounds the wait for any one reply.
	roundTrip   = 2 * time.Second
	redialEvery = 3 * time.Second
	// topologyEvery is how often the library asks a cluster which servers it has.
	topologyEvery = 5 * time.Second
)

// conn is the connection to the store.
type conn struct {
	// location is the URL without anything secret.
	location string
	prefix   string
	cluster  bool
	opts     Options

	clientOpts valkey.ClientOption
	current    atomic.Pointer[valkey.Client]
	sentinels  []valkey.Client

	// checking lets one check run at a time, and guards redialedAt.
	checking   sync.Mutex
	redialedAt time.Time
	// terms has the last term that this node knows of in each lineage, by its key.
	terms sync.Map
	// checked holds the only servers that swaps are sent to.
	checked atomic.Pointer[masters]
	// sendsWhileBehind lets changes go to a master whose replicas are behind. They still fail unless confirmed.
	sendsWhileBehind atomic.Bool
}

func dial(address string, opts Options) (*conn, error) {
	c := &conn{opts: opts}
	if err := c.parseURL(strings.TrimSpace(address)); err != nil {
		return nil, err
	}
	client, err := c.newClient(nil)
	if err != nil {
		return nil, c.unavailable(err)
	}
	c.current.Store(&client)
	c.checked.Store(new(masters))
	c.cluster = client.Mode() == valkey.ClientModeCluster
	if client.Mode() == valkey.ClientModeSentinel {
		c.dialSentinels()
	}
	return c, nil
}

func (c *conn) newClient(others []string) (valkey.Client, error) {
	opts := c.clientOpts
	opts.InitAddress = slices.Concat(opts.InitAddress, others)
	client, err := valkey.NewClient(opts)
	if err != nil && client != nil {
		client.Close()
	}
	return client, err
}

// dialSentinels is needed because the library keeps its own links to them private.
func (c *conn) dialSentinels() {
	opts := c.clientOpts
	opts.Username, opts.Password = "", opts.Sentinel.Password
	opts.Sentinel = valkey.SentinelOption{}
	opts.SelectDB = 0
	opts.ForceSingleClient = true
	for _, address := range c.clientOpts.InitAddress {
		opts.InitAddress = []string{address}
		sentinel, _ := valkey.NewClient(opts) // one that is down is dialed again with each question
		c.sentinels = append(c.sentinels, sentinel)
	}
}

func (c *conn) client() valkey.Client { return *c.current.Load() }

// redial looks the URL's address up anew, since an open connection stays with
// its server when a failover moves the address. It also tries others, and
// reports whether it has a new client.
func (c *conn) redial(others []string) bool {
	if time.Since(c.redialedAt) < redialEvery {
		return false
	}
	c.redialedAt = time.Now()
	client, err := c.newClient(others)
	if err != nil {
		return false
	}
	old := *c.current.Swap(&client)
	time.AfterFunc(2*roundTrip, old.Close) // calls under way get their answers first
	return true
}

func (c *conn) close() {
	c.client().Close()
	for _, sentinel := range c.sentinels {
		sentinel.Close()
	}
}

// ask sends one command, and waits no longer than a round trip may take.
func ask(ctx context.Context, server valkey.Client, command valkey.Completed) valkey.ValkeyResult {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	return server.Do(ctx, command)
}

// askEach sends a command about each key, all in one round trip.
func askEach(ctx context.Context, server valkey.Client, keys []string, command func(valkey.Builder, string) valkey.Completed) []valkey.ValkeyResult {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	commands := make([]valkey.Completed, len(keys))
	for i, key := range keys {
		commands[i] = command(server.B(), key)
	}
	return server.DoMulti(ctx, commands...)
}

// getValue returns nil if there is no such key.
func getValue(ctx context.Context, server valkey.Client, key string) ([]byte, error) {
	value, err := ask(ctx, server, server.B().Get().Key(key).Build()).AsBytes()
	if valkey.IsValkeyNil(err) {
		return nil, nil
	}
	return value, err
}

// errorCode returns the first word of a server's error reply, and "" for any other error.
func errorCode(err error) string {
	reply, isReply := valkey.IsValkeyErr(err)
	if !isReply {
		return ""
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return code
}

// unavailable gives a class, and the store's name, to an error that has none.
func (c *conn) unavailable(err error) error {
	if _, classed := errors.AsType[*engine.Error](err); classed || err == nil {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s", roundTrip)
	}
	return engine.Errorf(engine.ErrUnavailable, "store %s: %v", c.location, err)
}

// inParallel runs f on each item, and returns when all are done.
func inParallel[T any](items []T, f func(T)) {
	if len(items) == 1 {
		f(items[0])
		return
	}
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { f(item) })
	}
	all.Wait()
}
