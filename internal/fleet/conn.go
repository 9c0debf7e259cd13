package fleet

import (
	"context"
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice/sluice/engine"
)

var (
	//go:embed swap.lua
	swapScript string
	swapSum    = sha1.Sum([]byte(swapScript))
	swapSHA    = hex.EncodeToString(swapSum[:])
	//go:embed time.lua
	timeSource string
	timeScript = valkey.NewLuaScript(timeSource)
)

// roundTrip bounds the wait for any one reply.
const roundTrip = 2 * time.Second

var (
	scheme      = regexp.MustCompile(`^(?i)(redis|valkey)s?://`)
	urlLike     = regexp.MustCompile(`(?i)://|^\W*(redis|valkey)s?:`)
	validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

// IsURL reports whether db is meant to name a Valkey or Redis store. A mistyped
// URL counts: taken for a path it would be shown, password and all.
func IsURL(db string) bool { return urlLike.MatchString(db) }

// conn is the connection to the store.
type conn struct {
	valkey.Client
	// location is the URL without anything secret.
	location string
	prefix   string
	cluster  bool
}

func dial(address string) (*conn, error) {
	// The parsers' errors quote the URL, password and all. An unescaped
	// character can also make part of a password pass for a host or path.
	address = strings.TrimSpace(address)
	u, urlErr := url.Parse(address)
	opts, err := valkey.ParseURL(address)
	if urlErr != nil || err != nil || !scheme.MatchString(address) || u.User == nil && strings.Contains(address, "@") || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, engine.Errorf(engine.ErrInvalid, "--db is not a valid store URL: write redis://[user:password@]host:port[/number], with any special character of the password percent-encoded")
	}
	c := &conn{location: u.Scheme + "://" + u.Host + u.Path, prefix: "sluice:"}
	// These say which store it is. Any other parameter might be secret.
	shown := u.Query()
	if maps.DeleteFunc(shown, func(name string, _ []string) bool { return name != "prefix" && name != "master_set" }); len(shown) > 0 {
		c.location += "?" + shown.Encode()
	}
	if prefix := u.Query().Get("prefix"); prefix != "" {
		if !validPrefix.MatchString(prefix) {
			return nil, engine.Errorf(engine.ErrInvalid, "the store URL's prefix may hold only letters, digits, '.', '_' and '-'")
		}
		c.prefix = prefix + ":"
	}
	// A resent swap would find its own write, take it for another's, and charge again.
	opts.DisableRetry, opts.DisableCache = true, true
	opts.Dialer.Timeout, opts.ConnWriteTimeout, opts.PipelineMultiplex = roundTrip, roundTrip, -1
	opts.Sentinel.Dialer, opts.Sentinel.TLSConfig = opts.Dialer, opts.TLSConfig
	opts.Sentinel.Password = u.Query().Get("sentinel_password")
	if c.Client, err = valkey.NewClient(opts); err != nil {
		if c.Client != nil {
			c.Close()
		}
		return nil, c.trouble(err)
	}
	c.cluster = c.Mode() == valkey.ClientModeCluster
	return c, nil
}

func (c *conn) trouble(err error) error {
	if _, classed := errors.AsType[*engine.Error](err); classed || err == nil {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s", roundTrip)
	}
	return engine.Errorf(engine.ErrUnavailable, "store %s: %v", c.location, err)
}

// swap makes swaps in one round trip. A single server takes all in one call of
// the script, which costs it half as much. A cluster needs a call for each hash slot.
func (c *conn) swap(swaps []swap) {
	ctx, cancel := context.WithTimeout(context.Background(), roundTrip)
	defer cancel()
	size := len(swaps)
	if c.cluster {
		size = 1
	}
	calls := slices.Collect(slices.Chunk(swaps, size))
	commands := make([]valkey.Completed, len(calls))
	for i, call := range calls {
		keys, args := joinSwaps(call)
		commands[i] = c.B().Evalsha().Sha1(swapSHA).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build()
	}
	for i, reply := range c.DoMulti(ctx, commands...) {
		// A server that does not have the script has run nothing, so it is safe to repeat.
		if e, ok := valkey.IsValkeyErr(reply.Error()); ok && e.IsNoScript() {
			keys, args := joinSwaps(calls[i])
			reply = c.Do(ctx, c.B().Eval().Script(swapScript).Numkeys(int64(len(keys))).Key(keys...).Arg(args...).Build())
		}
		results, err := reply.ToArray()
		if err == nil && len(results) != len(calls[i]) {
			err = errMalformed
		}
		for j := range calls[i] {
			if calls[i][j].err = err; err == nil {
				calls[i][j].read(results[j])
			}
		}
	}
}

func joinSwaps(swaps []swap) (keys, args []string) {
	keys, args = make([]string, 0, len(swaps)), make([]string, 0, 6*len(swaps))
	for _, s := range swaps {
		keys, args = append(keys, s.keys...), append(args, s.args...)
	}
	return keys, args
}
