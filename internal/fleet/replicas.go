package fleet

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/valkey-io/valkey-go"
)

// Any replica may be the one that is promoted, so a change waits for all of
// them. That also silences a master that has been replaced and does not know it.
//
// WAIT takes a number, and the master lists only the replicas that it can
// reach, although one that is cut off may be promoted too. So the number also
// rests on what Sentinel or the cluster lists, and on a record in the store of
// how many replicas the master has had.

// maxLagSeconds is how long a replica may be silent. It reports every second.
const maxLagSeconds = 2

// candidates bounds the number of replicas that could be promoted.
type candidates struct{ atLeast, atMost int }

var unknownCandidates = candidates{atMost: math.MaxInt}

// links counts a master's connected replicas. Those that are current are also online.
type links struct{ syncing, online, current int }

// links takes a replica to be current if it reports on time and has reached an offset.
func (m *master) links(offset int64) (l links) {
	for i := range m.number("connected_slaves") {
		fields := map[string]string{}
		for field := range strings.SplitSeq(m.info["slave"+strconv.FormatInt(i, 10)], ",") {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		if fields["state"] != "online" {
			l.syncing++
			continue
		}
		l.online++
		lag, _ := strconv.Atoi(fields["lag"])
		reached, _ := strconv.ParseInt(fields["offset"], 10, 64)
		if lag <= maxLagSeconds && reached >= offset {
			l.current++
		}
	}
	return l
}

// replicaRecord says how many replicas a master has had in one replication history.
type replicaRecord struct {
	history string
	count   int
}

func (c *conn) replicaRecordKey(m *master) string { return c.keyAbout(m, "replicas") }

// wasPromoted tells a promotion from a restart, which also begins a new history.
func (m *master) wasPromoted() bool {
	return strings.Trim(m.info["master_replid2"], "0") != "" && m.info["total_net_repl_input_bytes"] != "0"
}

// countReplicas returns how many replicas must have a change, and keeps the record.
func (c *conn) countReplicas(ctx context.Context, m *master) (int, error) {
	client, key := c.client(), c.replicaRecordKey(m)
	text, err := getValue(ctx, client, key)
	if err != nil {
		return 0, err
	}
	var old replicaRecord
	_, _ = fmt.Sscan(string(text), &old.history, &old.count) // no record is no replicas

	record := replicaRecord{m.info["master_replid"], old.count}
	if record.history != old.history && m.wasPromoted() {
		record.count-- // it was one of them, and the old master counts once it has rejoined
	}
	listed, connected := c.candidates(ctx, m), m.links(0)
	record.count = max(min(record.count, listed.atMost), connected.online)
	if record != old && record.count+old.count > 0 && !c.opts.ReadOnly {
		err := ask(ctx, client, client.B().Set().Key(key).Value(fmt.Sprint(record.history, " ", record.count)).Build()).Error()
		// A full store must stay open to a reset. The record is written once there is room.
		if err != nil && errorCode(err) != "OOM" {
			return 0, err
		}
	}
	// A replica's first sync holds nothing up: until it ends, the replica lacks earlier changes anyway.
	return max(record.count, listed.atLeast-connected.syncing), nil
}

func (c *conn) candidates(ctx context.Context, m *master) candidates {
	if m.shard != nil {
		return m.shard.replicas
	}
	var mu sync.Mutex
	var most *candidates
	inParallel(c.sentinels, func(sentinel valkey.Client) {
		listed, err := askSentinel(ctx, sentinel, c.clientOpts.Sentinel.MasterSet)
		if err != nil {
			return // the other sentinels and the record remain
		}
		mu.Lock()
		defer mu.Unlock()
		if most != nil {
			listed = candidates{max(listed.atLeast, most.atLeast), max(listed.atMost, most.atMost)}
		}
		most = &listed
	})
	if most == nil {
		return unknownCandidates
	}
	return *most
}

func askSentinel(ctx context.Context, sentinel valkey.Client, masterSet string) (listed candidates, err error) {
	replicas, err := ask(ctx, sentinel, sentinel.B().SentinelReplicas().Master(masterSet).Build()).ToArray()
	for _, replica := range replicas {
		fields, err := replica.AsStrMap()
		if err != nil {
			return listed, err
		}
		// One that is never promoted counts while it is up, since WAIT could take its word for another's.
		if fields["slave-priority"] == "0" && strings.Contains(fields["flags"], "s_down") {
			continue
		}
		listed.atMost++
		// Sentinel also lists the master that it has replaced, without having seen it replicate.
		if fields["master-host"] != "?" && fields["role-reported"] == "slave" {
			listed.atLeast++
		}
	}
	return listed, err
}

// replicasMissing says what the operator can do about it.
func (c *conn) replicasMissing(m *master, current, needed int) error {
	forget := fmt.Sprintf("make sure that it cannot be promoted and run DEL %s on the master", c.replicaRecordKey(m))
	if c.cluster {
		forget = "run CLUSTER FORGET with its id on every server"
	} else if c.sentinels != nil {
		forget = fmt.Sprintf("stop it and run SENTINEL RESET %s on every sentinel", c.clientOpts.Sentinel.MasterSet)
	}
	return c.unavailable(fmt.Errorf("only %d of %d replicas of %s are keeping up, so a failover could lose a change. "+
		"Bring the others back. If one is gone for good, %s. Or accept the risk with --sync %s", current, needed, m.address, forget, everysecLoses))
}
