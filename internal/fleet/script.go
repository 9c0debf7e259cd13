package fleet

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/valkey-io/valkey-go"
)

const (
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
