package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine"
)

// everysecLoses is what a crash can cost under appendfsync everysec: the
// server delays a write for up to two seconds while a sync is running.
const everysecLoses = 2 * time.Second

// condition is what a check found out about a master.
type condition struct {
	// waitFor is the number of replicas that must confirm a change.
	waitFor int
	// catchUpTo is the offset that replicas must reach after a WAIT has failed.
	catchUpTo int64
	// No change is sent while a setting is unsafe or replicas are behind.
	unsafe, behind error
	// stale is set if it lacks changes that were answered. Nothing at all is sent then.
	stale error
	// lostReplica is set, also with --sync, if a replica may have been promoted.
	lostReplica bool
	full        bool
	// The swapFailures that it takes in are cleared only once it is in force.
	sawFull, sawWaitFail bool
}

// checkMasters finds the masters and the condition of each. It passes over a server of a cluster
// that is down: calls that need it fail by themselves.
func (c *conn) checkMasters(ctx context.Context) error {
	c.checking.Lock()
	defer c.checking.Unlock()
	err := c.findAndCheckMasters(ctx)
	last := *c.checked.Load()
	if len(last) == 0 {
		return err
	}
	var others []string
	mayBeReplaced := err != nil || last[0].lostReplica
	if c.cluster {
		// The library may never have heard of a replica that joined shortly before its master died.
		others = last[0].shard.members
		mayBeReplaced = err != nil
	}
	if mayBeReplaced && c.redial(others) {
		return c.findAndCheckMasters(ctx)
	}
	return err
}

func (c *conn) findAndCheckMasters(ctx context.Context) error {
	found, err := c.findMasters(ctx)
	if len(found) == 0 {
		return err
	}
	earlier := *c.checked.Load()
	inParallel(found, func(m *master) { m.askErr = c.checkMaster(ctx, m, earlier.at(m.address)) })
	if failed := found.find(func(m *master) bool { return m.askErr != nil }); failed != nil {
		return c.unavailable(failed.askErr)
	}
	c.checked.Store(&found)
	for _, m := range found {
		m.wasFull.CompareAndSwap(m.sawFull, false)
		m.waitFailed.CompareAndSwap(m.sawWaitFail, false)
	}
	return nil
}

// checkMaster sets a master's condition. earlier is its previous description, or nil.
func (c *conn) checkMaster(ctx context.Context, m, earlier *master) error {
	replicas, err := c.countReplicas(ctx, m)
	if err != nil {
		return err
	}
	config, err := ask(ctx, m, m.B().ConfigGet().Parameter("*appendfsync*").Build()).AsStrMap()
	if err != nil && errorCode(err) == "" { // a managed service refuses CONFIG
		return err
	}
	m.unsafe = m.checkSettings(config, replicas, c.opts.Sync)

	limit := m.number("maxmemory")
	m.full = limit > 0 && m.number("used_memory")-m.number("mem_not_counted_for_evict") >= limit
	if earlier != nil && earlier.info["master_replid"] == m.info["master_replid"] {
		m.swapFailures = earlier.swapFailures
		m.sawFull, m.sawWaitFail = m.wasFull.Load(), m.waitFailed.Load()
		m.full = m.full || m.sawFull
		m.catchUpTo = earlier.catchUpTo
		if m.sawWaitFail {
			m.catchUpTo = m.number("master_repl_offset")
		}
	}

	current := m.links(m.catchUpTo).current
	m.lostReplica = current < replicas
	if c.opts.Sync == 0 {
		m.waitFor = replicas
	}
	if current < m.waitFor {
		m.behind = c.replicasMissing(m, current, m.waitFor)
	}
	return c.checkLineage(ctx, m)
}

// checkSettings refuses a server that could forget a charge sooner than sync allows.
func (m *master) checkSettings(config map[string]string, replicas int, sync time.Duration) error {
	if m.number("maxmemory") != 0 && m.info["maxmemory_policy"] != "noeviction" {
		return m.unusable("maxmemory-policy %s evicts keys, which would forgive limited callers; set maxmemory-policy noeviction", m.info["maxmemory_policy"])
	}
	if replicas > 0 {
		return nil // they hold what its disk does not
	}
	switch fsync := config["appendfsync"]; {
	case m.info["aof_enabled"] != "1":
		return m.unusable("it forgets charges when it restarts; set appendonly yes and appendfsync always, or give it a replica")
	case fsync == "no" || config["no-appendfsync-on-rewrite"] == "yes":
		return m.unusable("it can go without syncing for any length of time; set appendfsync always and no-appendfsync-on-rewrite no")
	case fsync == "always" || sync >= everysecLoses:
		return nil
	case fsync == "":
		return m.unusable("it does not allow CONFIG GET, so its appendfsync is unknown; allow that, give it a replica, or accept appendfsync everysec with --sync %s", everysecLoses)
	default:
		return m.unusable("appendfsync %s answers before a charge is on disk; set appendfsync always, or accept the risk with --sync %s", fsync, everysecLoses)
	}
}

func (m *master) unusable(format string, args ...any) error {
	return engine.Errorf(engine.ErrUnavailable, "store %s cannot be used: %s", m.address, fmt.Sprintf(format, args...))
}

// refusal says why no change may be sent to a master, if that is so.
func (c *conn) refusal(m *master) error {
	if c.sendsWhileBehind.Load() {
		return m.unsafe
	}
	if m.waitFailed.Load() {
		return c.unavailable(fmt.Errorf("the replicas of %s did not confirm a change within %s", m.address, replicaWait))
	}
	return cmp.Or(m.stale, m.unsafe, m.behind)
}

func (c *conn) fullError(m *master) error {
	return c.unavailable(fmt.Errorf("%s is at its maxmemory, so nothing can be charged; raise maxmemory, or make room with sluice reset", m.address))
}

// unsafeSetting returns the first one of a master that has keys.
func (c *conn) unsafeSetting() error {
	if m := c.checked.Load().find(func(m *master) bool { return m.unsafe != nil && m.hasSlots() }); m != nil {
		return m.unsafe
	}
	return nil
}

// chargeProblem says why some charges fail although the store answers, if they do.
func (c *conn) chargeProblem() error {
	for _, m := range *c.checked.Load() {
		problem := c.refusal(m)
		if problem == nil && (m.full || m.wasFull.Load()) {
			problem = c.fullError(m)
		}
		if problem != nil && m.hasSlots() {
			return problem
		}
	}
	return nil
}
