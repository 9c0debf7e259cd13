package fleet

import (
	"context"
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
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
	validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
)

// IsURL reports whether db names a Valkey or Redis store.
func IsURL(db string) bool { return scheme.MatchString(db) }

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
	u, urlErr := url.Parse(address)
	opts, err := valkey.ParseURL(address)
	if urlErr != nil || err != nil || u.User == nil && strings.Contains(address, "@") || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, engine.Errorf(engine.ErrInvalid, "--db is not a valid store URL: write redis://[user:password@]host:port[/number], with any special character of the password percent-encoded")
	}
	c := &conn{location: u.Scheme + "://" + u.Host + u.Path, prefix: "sluice:"}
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
