package fleet

import (
	"context"
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"
)

// WAIT vouches only for the writes of its own connection. The library would
// follow a cluster's redirect with the script and leave the WAIT behind, so
// swaps are routed here, and each master gets both in one pipeline.
const (
	replicaWait = time.Second
	maxResends  = 5
	// One MGET checks the versions of up to maxShortKeys logs, if none is known
	// to have more than maxShortLog bytes. Any other log takes a GETRANGE.
	maxShortKeys = 2000
	maxShortLog  = 1024
)

type script struct{ source, sha string }

func newScript(source string) script {
	sum := sha1.Sum([]byte(source))
	return script{source, hex.EncodeToString(sum[:])}
}

var (
	//go:embed swap.lua
	swapSource      string
	swapWithinLimit = newScript(swapSource)
	swapPastLimit   = newScript("#!lua flags=allow-oom\n" + swapSource)

	errMoving = errors.New("the key's hash slot is being moved to another master")
)

// scriptCall is one run of swap.lua, on swaps of one purpose that are all short or all not.
type scriptCall struct {
	swaps []*swap
	keys  []string
	// resend is set once a server has answered that it ran nothing. The other
	// fields say what to do differently.
	resend             bool
	redirect           string
	asking, withSource bool
}

func (call *scriptCall) purpose() purpose { return call.swaps[0].purpose }

func (call *scriptCall) end(o outcome, err error) {
	for _, s := range call.swaps {
		s.end(o, err)
	}
}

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

// pack puts a single server's swaps into few calls, which costs it half as
// much. A cluster needs a call for each hash slot.
func (c *conn) pack(swaps []*swap) (calls []*scriptCall) {
	for _, s := range swaps {
		i := -1
		if !c.cluster {
			i = slices.IndexFunc(calls, func(call *scriptCall) bool { return call.canTake(s) })
		}
		if i < 0 {
			i = len(calls)
			calls = append(calls, new(scriptCall))
		}
		calls[i].add(s)
	}
	return calls
}

func (call *scriptCall) canTake(s *swap) bool {
	first := call.swaps[0]
	return s.purpose == first.purpose && s.short == first.short && (!s.short || len(call.keys)+len(s.changes) <= maxShortKeys)
}

func (call *scriptCall) add(s *swap) {
	call.swaps = append(call.swaps, s)
	for _, c := range s.changes {
		call.keys = append(call.keys, c.key)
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
	m := c.vetted.Load().ownerOf(slot)
	if call.redirect != "" {
		if c.vetted.Load().at(call.redirect) == nil {
			_ = c.vet(context.Background()) // failing that, the call is postponed
		}
		m = c.vetted.Load().at(call.redirect)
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

func (call *scriptCall) command(b valkey.Builder, confirm bool) valkey.Completed {
	const usualKeyBytes = 96
	keys := call.keys
	groups := make([]byte, 0, usualKeyBytes*len(keys))
	for _, s := range call.swaps {
		groups = s.appendTo(groups)
	}
	args := []string{strconv.FormatBool(confirm), strconv.FormatBool(call.swaps[0].short), valkey.BinaryString(groups)}
	run := swapPastLimit
	if call.purpose() == toCharge {
		run = swapWithinLimit
	}
	if call.withSource {
		return b.Eval().Script(run.source).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
	}
	return b.Evalsha().Sha1(run.sha).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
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
	for _, m := range *c.vetted.Load() {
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
