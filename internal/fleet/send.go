package fleet

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/valkey-io/valkey-go"
)

// WAIT vouches only for the writes of its own connection. The library would
// follow a cluster's redirect with the script and leave the WAIT behind, so
// swaps are routed here, and each master gets both in one pipeline.
const (
	replicaWait = time.Second
	maxResends  = 5
)

var errMoving = errors.New("the key's hash slot is being moved to another master")

// send gives each swap its outcome, as a rule in one round trip.
func (c *conn) send(swaps ...*swap) {
	calls := c.pack(swaps)
	for range maxResends {
		byMaster := map[*master][]*scriptCall{}
		for _, call := range calls {
			call.resend = false
			if m := c.route(call); m != nil {
				byMaster[m] = append(byMaster[m], call)
			}
		}
		inParallel(slices.Collect(maps.Keys(byMaster)), func(m *master) { c.sendTo(m, byMaster[m]) })
		calls = slices.DeleteFunc(calls, func(call *scriptCall) bool { return !call.resend })
		if len(calls) == 0 {
			return
		}
	}
}

// route returns the master for a call, or ends the call and returns nil.
func (c *conn) route(call *scriptCall) *master {
	keys := call.keys
	slot := slotOf(keys[0])
	// The library would panic. It takes an edit that places a policy anew in the middle of a reset.
	if c.cluster && slices.ContainsFunc(keys[1:], func(key string) bool { return slotOf(key) != slot }) {
		call.end(refused, errors.New("the call's keys are in different hash slots; repeat it"))
		return nil
	}
	m := c.checked.Load().ownerOf(slot)
	if call.redirect != "" {
		if c.checked.Load().at(call.redirect) == nil {
			_ = c.checkMasters(context.Background()) // failing that, the call is postponed
		}
		m = c.checked.Load().at(call.redirect)
	} else if m == nil {
		call.end(refused, errors.New("the master of the key's hash slot does not answer"))
	}
	if m != nil && m.stale != nil {
		call.end(refused, m.stale)
		return nil
	}
	if m == nil || call.purpose() == toRead {
		return m
	}
	if err := c.refusal(m); err != nil {
		call.end(refused, err)
		return nil
	}
	return m
}

func (c *conn) sendTo(m *master, calls []*scriptCall) {
	var commands []valkey.Completed
	replyAt := make([]int, len(calls))
	waits := false
	for i, call := range calls {
		if call.asking {
			commands = append(commands, m.B().Asking().Build())
		}
		confirm := m.waitFor > 0 && call.purpose() != toRead
		waits = waits || confirm
		replyAt[i] = len(commands)
		commands = append(commands, call.command(m.B(), confirm))
	}
	if waits {
		commands = append(commands, m.B().Wait().Numreplicas(int64(m.waitFor)).Timeout(replicaWait.Milliseconds()).Build())
	}
	ctx, cancel := context.WithTimeout(context.Background(), roundTrip)
	defer cancel()
	replies := m.DoMulti(ctx, commands...)
	var waitErr error
	if waits {
		waitErr = m.readWait(replies[len(replies)-1])
	}
	for i, call := range calls {
		results, err := replies[replyAt[i]].ToArray()
		switch {
		case err != nil:
			c.failCall(call, m, err)
		case len(results) != len(call.swaps):
			call.end(unknown, errMalformed)
		default:
			c.readResults(call, results, waitErr)
		}
	}
}

func (c *conn) readResults(call *scriptCall, results []valkey.ValkeyMessage, waitErr error) {
	for i, s := range call.swaps {
		// A charge can be given back only once the keys that hold it have been read.
		isOutdated := !results[i].IsInt64()
		if s.purpose == toRead || isOutdated && c.sendsWhileBehind.Load() {
			s.read(results[i], nil)
		} else {
			s.read(results[i], waitErr)
		}
	}
}

func (m *master) readWait(reply valkey.ValkeyResult) error {
	confirmed, err := reply.AsInt64()
	if err != nil {
		return fmt.Errorf("the replicas of %s did not confirm the change, so it may or may not last: %w", m.address, err)
	}
	if confirmed < int64(m.waitFor) {
		m.waitFailed.Store(true)
		return fmt.Errorf("only %d of %d replicas of %s confirmed the change within %s, so a failover could lose it", confirmed, m.waitFor, m.address, replicaWait)
	}
	return nil
}

// failCall sorts an error by whether the script can have written anything.
func (c *conn) failCall(call *scriptCall, m *master, err error) {
	reply, _ := valkey.IsValkeyErr(err)
	switch errorCode(err) {
	case "NOSCRIPT":
		call.end(refused, err)
		call.resend, call.withSource = true, true
	case "MOVED":
		call.end(postponed, errMoving)
		call.resend, call.asking = true, false
		call.redirect, _ = reply.IsMoved()
	case "ASK":
		call.end(postponed, errMoving)
		call.resend, call.asking = true, true
		call.redirect, _ = reply.IsAsk()
	case "TRYAGAIN":
		call.end(postponed, errMoving)
	case "OOM": // only a script's first write gets this
		m.wasFull.Store(true)
		call.end(refused, c.fullError(m))
	case "READONLY", "NOREPLICAS", "MISCONF", "LOADING", "CLUSTERDOWN", "BUSY":
		call.end(refused, err)
	default:
		call.end(unknown, err)
	}
}

// confirmEarlierWrites returns once no failover can lose what the masters hold now.
func (c *conn) confirmEarlierWrites() error {
	var swaps []*swap
	for _, m := range *c.checked.Load() {
		if m.waitFor > 0 && m.hasSlots() {
			swaps = append(swaps, swapOne(c.spareKey(m.owns), nil, write{}))
		}
	}
	c.send(swaps...)
	for _, s := range swaps {
		if s.err != nil {
			return c.unavailable(s.err)
		}
	}
	return nil
}
