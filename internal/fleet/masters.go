package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

// master is a server that takes writes, with the fields of its INFO.
type master struct {
	valkey.Client
	address string
	info    map[string]string
}

// masters returns those that answer, and the error of one that does not.
func (c *conn) masters(ctx context.Context) (masters []master, silent error) {
	for address, node := range c.Nodes() {
		ctx, cancel := context.WithTimeout(ctx, roundTrip)
		text, err := node.Do(ctx, node.B().Info().Section("server", "memory", "persistence", "replication").Build()).ToString()
		if cancel(); err != nil {
			silent = c.trouble(fmt.Errorf("%s: %w", address, err))
			continue
		}
		m := master{node, address, map[string]string{}}
		for line := range strings.Lines(text) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			m.info[name] = value
		}
		if m.info["role"] == "master" {
			masters = append(masters, m)
		}
	}
	if len(masters) == 0 && silent == nil {
		silent = c.trouble(errors.New("it is not a master; for Sentinel, add ?master_set=NAME to the URL"))
	}
	return masters, silent
}

// everysecLoses is what a crash can cost under appendfsync everysec: the
// server delays a write for up to two seconds while a sync is running.
const everysecLoses = 2 * time.Second

// vet refuses a server that could forget a charge sooner than sync allows.
func (m master) vet(ctx context.Context, sync time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	config, configErr := m.Do(ctx, m.B().ConfigGet().Parameter("*appendfsync*").Build()).AsStrMap()
	if _, refused := valkey.IsValkeyErr(configErr); configErr != nil && !refused {
		return configErr
	}
	major, _, _ := strings.Cut(m.info["redis_version"], ".")
	version, _ := strconv.Atoi(major)
	refuse := func(format string, args ...any) error {
		return engine.Errorf(engine.ErrUnavailable, "store %s cannot be used: %s", m.address, fmt.Sprintf(format, args...))
	}
	switch fsync := config["appendfsync"]; {
	case version < 7:
		return refuse("it is version %s, and sluice needs Valkey or Redis 7 or later", m.info["redis_version"])
	case m.info["maxmemory"] != "0" && m.info["maxmemory_policy"] != "noeviction":
		return refuse("maxmemory-policy %s evicts keys, which would forgive limited callers; set maxmemory-policy noeviction", m.info["maxmemory_policy"])
	case m.info["aof_enabled"] != "1":
		return refuse("it forgets charges when it restarts; set appendonly yes and appendfsync always")
	case fsync == "no" || config["no-appendfsync-on-rewrite"] == "yes":
		return refuse("it can go without syncing for any length of time; set appendfsync always and no-appendfsync-on-rewrite no")
	case fsync == "always" || sync >= everysecLoses:
		return nil
	case configErr != nil:
		return refuse("it does not allow CONFIG GET, so its appendfsync is unknown; allow that, or accept appendfsync everysec with --sync %s", everysecLoses)
	default:
		return refuse("appendfsync %s answers before a charge is on disk; set appendfsync always, or accept the risk with --sync %s", fsync, everysecLoses)
	}
}

// scan visits, a page at a time, the keys that match a pattern after the prefix.
func (c *conn) scan(ctx context.Context, pattern string, visit func(keys []string) error) error {
	masters, silent := c.masters(ctx)
	// In a cluster a silent server may be a replica, or a master that has been replaced.
	if silent != nil && (!c.cluster || !c.coversAllSlots(ctx, masters)) {
		return silent
	}
	for _, m := range masters {
		for cursor, started := uint64(0), false; cursor != 0 || !started; started = true {
			pageCtx, cancel := context.WithTimeout(ctx, roundTrip)
			page, err := m.Do(pageCtx, m.B().Scan().Cursor(cursor).Match(c.prefix+pattern).Count(500).Build()).AsScanEntry()
			if cancel(); err != nil {
				return c.trouble(err)
			}
			if err := visit(page.Elements); err != nil {
				return err
			}
			cursor = page.Cursor
		}
	}
	return nil
}

// coversAllSlots reports whether every hash slot belongs to one of the masters.
func (c *conn) coversAllSlots(ctx context.Context, masters []master) bool {
	const hashSlots = 16384
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	owned := 0
	for _, m := range masters {
		text, _ := m.Do(ctx, m.B().ClusterNodes().Build()).ToString() // no answer, no slots
		for line := range strings.Lines(text) {
			if fields := strings.Fields(line); len(fields) > 8 && strings.Contains(fields[2], "myself") {
				for _, slots := range fields[8:] {
					var first, last int
					switch n, _ := fmt.Sscanf(slots, "%d-%d", &first, &last); n {
					case 1:
						owned++
					case 2:
						owned += last - first + 1
					}
				}
			}
		}
	}
	return owned >= hashSlots
}
