package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/valkey-io/valkey-go"
)

// master is a server that takes writes, as it described itself at one moment.
type master struct {
	valkey.Client
	address string
	info    map[string]string
	// shard is nil unless the store is a cluster.
	shard *shard
	// askErr is why the server did not describe itself.
	askErr error

	condition
	*swapFailures
}

// swapFailures are set by swaps, and taken into the next condition. A swap can outlast
// a description of its master, so these are handed on from one to the next.
type swapFailures struct{ waitFailed, wasFull atomic.Bool }

type masters []*master

func (m *master) number(field string) int64 {
	n, _ := strconv.ParseInt(m.info[field], 10, 64) // a field that is hidden counts as zero
	return n
}

func (m *master) owns(slot uint16) bool { return m.shard == nil || m.shard.slots[slot] }

func (all masters) find(matches func(*master) bool) *master {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func (all masters) at(address string) *master {
	return all.find(func(m *master) bool { return m.address == address })
}

func (all masters) ownerOf(slot uint16) *master {
	return all.find(func(m *master) bool { return m.owns(slot) })
}

// findMasters returns those that answer. The error is set if some keys may be
// on none of them.
func (c *conn) findMasters(ctx context.Context) (found masters, err error) {
	// Servers answer at different moments, so a slot that changes hands can seem to have no master.
	for range 3 {
		found, err = c.askMasters(ctx)
		if !errors.Is(err, errSlotWithoutMaster) {
			break
		}
	}
	return found, c.unavailable(err)
}

var errSlotWithoutMaster = errors.New("some hash slots have no master")

func (c *conn) askMasters(ctx context.Context) (found masters, err error) {
	var silence error
	asked := map[string]bool{}
	for servers := c.askNewServers(ctx, asked); len(servers) > 0; servers = c.askNewServers(ctx, asked) {
		for _, server := range servers {
			if server.askErr != nil {
				silence = fmt.Errorf("%s: %w", server.address, server.askErr)
			} else if server.info["role"] == "master" {
				found = append(found, server)
			}
		}
		if c.cluster {
			// A master that has been replaced may still claim its slots, under a lower epoch.
			slices.SortFunc(found, func(a, b *master) int { return cmp.Compare(b.shard.epoch, a.shard.epoch) })
		}
		slot, missing := found.missingSlot()
		if !missing {
			return found, nil
		}
		if c.cluster {
			// The library connects to any server that it is redirected to.
			client := c.client()
			ask(ctx, client, client.B().Exists().Key(c.spareKey(func(s uint16) bool { return s == slot })).Build())
		}
	}
	switch {
	case silence != nil:
		return found, silence
	case c.cluster:
		return found, errSlotWithoutMaster
	}
	return found, errors.New("it is not a master; for Sentinel, add ?master_set=NAME to the URL")
}

func (c *conn) askNewServers(ctx context.Context, asked map[string]bool) (servers []*master) {
	for address, client := range c.client().Nodes() {
		if !asked[address] {
			asked[address] = true
			servers = append(servers, &master{Client: client, address: address, swapFailures: new(swapFailures)})
		}
	}
	inParallel(servers, func(m *master) { m.askErr = m.describe(ctx, c.cluster) })
	return servers
}

func (m *master) describe(ctx context.Context, cluster bool) error {
	// Before version 7, INFO takes no list of sections.
	text, err := ask(ctx, m, m.B().Info().Build()).ToString()
	if err != nil {
		return err
	}
	m.info = map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		m.info[name] = value
	}
	major, _, _ := strings.Cut(m.info["redis_version"], ".")
	if version, _ := strconv.Atoi(major); version < 7 {
		return fmt.Errorf("it is version %s, and sluice needs Valkey or Redis 7 or later", m.info["redis_version"])
	}
	if cluster && m.info["role"] == "master" {
		text, err = ask(ctx, m, m.B().ClusterNodes().Build()).ToString()
		m.shard = parseShard(text)
	}
	return err
}
