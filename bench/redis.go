package main

import (
	"bufio"
	"fmt"
	"net"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Both scripts return the room that is left or, below zero, the wait in
// milliseconds: one integer is the cheapest reply that tells what sluice's does.
const (
	// KEYS: counter. ARGV: cap, window.
	windowScript = `
local used = redis.call('INCR', KEYS[1])
if used == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
local room = ARGV[1] - used
if room < 0 then return -1 - redis.call('PTTL', KEYS[1]) end
return room`

	// KEYS: ring, cooldown. ARGV: cap, window, cooldown, a name for the entry.
	paymentScript = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local wait = redis.call('PTTL', KEYS[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2])
local room = ARGV[1] - redis.call('ZCARD', KEYS[1])
if room < 1 then
  wait = math.max(wait, redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] + ARGV[2] - now)
end
if wait > 0 then return -wait end
redis.call('SET', KEYS[2], 1, 'PX', ARGV[3])
redis.call('ZADD', KEYS[1], now, ARGV[4])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return room - 1`
)

var (
	capText      = [2]string{strconv.Itoa(roomyCap), strconv.Itoa(tightCap)}
	windowMillis = strconv.FormatInt(window.Milliseconds(), 10)
	coolMillis   = strconv.FormatInt(cooldown.Milliseconds(), 10)
)

type redisServer struct {
	*process
	*redis.Client
	b         *bench
	dir, addr string
}

// startRedis syncs before each answer, as sluice does. It is spared rewrites of
// its log and snapshots, which it would need in time.
func (b *bench) startRedis(dir string) *redisServer {
	r := &redisServer{b: b, dir: dir, addr: freeAddr()}
	host, port, _ := net.SplitHostPort(r.addr)
	r.process = b.start(b.onThisDisk(b.command(dir, "redis-server", "--bind", host, "--port", port, "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0", "--save", "", "--latency-tracking", "no")))
	r.Client = redis.NewClient(&redis.Options{Addr: r.addr, PoolSize: clientCallers, MaxRetries: -1, ReadTimeout: startTimeout})
	b.cleanup(func() { r.Close() })
	b.await(r.process, listening(r.addr))
	b.await(r.process, func() error { return r.Ping(b.ctx).Err() }) // it listens while it loads
	return r
}

// stat returns a number from INFO.
func (r *redisServer) stat(section, name string) float64 {
	for _, fields := range must(r.InfoMap(r.b.ctx, section).Result()) {
		if value, ok := fields[name]; ok {
			return must(strconv.ParseFloat(value, 64))
		}
	}
	failf("INFO %s has no %s", section, name)
	return 0
}

func (r *redisServer) load(script string) string { return must(r.ScriptLoad(r.b.ctx, script).Result()) }

// lean speaks the protocol directly, as redis-benchmark does, so that the
// client takes as little as possible of the processors from the server.
func (r *redisServer) lean(appendCall func(out []byte, key string) []byte) caller {
	conn := r.b.dial(r.addr)
	replies := bufio.NewReader(conn)
	var out []byte
	return func(keys string) (admitted int, err error) {
		out = out[:0]
		for i := 0; i < len(keys); i += keyBytes {
			out = appendCall(out, keys[i:i+keyBytes])
		}
		if _, err := conn.Write(out); err != nil {
			return 0, err
		}
		for range len(keys) / keyBytes {
			switch reply, err := replies.ReadSlice('\n'); {
			case err != nil:
				return 0, err
			case reply[0] != ':':
				return 0, fmt.Errorf("reply %q", reply)
			case reply[1] != '-':
				admitted++
			}
		}
		return admitted, nil
	}
}

func appendCommand(out []byte, args ...string) []byte {
	out = append(strconv.AppendInt(append(out, '*'), int64(len(args)), 10), "\r\n"...)
	for _, arg := range args {
		out = append(strconv.AppendInt(append(out, '$'), int64(len(arg)), 10), "\r\n"...)
		out = append(append(out, arg...), "\r\n"...)
	}
	return out
}

func (r *redisServer) windows() contender {
	script := r.load(windowScript)
	return contender{dial: func() caller { return r.leanWindows(script, "") }}
}

func (r *redisServer) leanWindows(script, keyPrefix string) caller {
	return r.lean(func(out []byte, key string) []byte {
		return appendCommand(out, "EVALSHA", script, "1", keyPrefix+key, capText[tier(key)], windowMillis)
	})
}

func (r *redisServer) payments() contender {
	script := r.load(paymentScript)
	return paymentContender(func(nextPayer func() string) caller {
		return r.lean(func(out []byte, key string) []byte {
			payer := nextPayer()
			return appendCommand(out, "EVALSHA", script, "2", key, key+":"+payer, capText[tier(key)], windowMillis, coolMillis, payer)
		})
	})
}

// goRedis makes single calls through a client, or through its automatic pipeline.
func (r *redisServer) goRedis(client redis.Scripter, keyPrefix string) contender {
	ctx := r.b.ctx
	script := r.load(windowScript)
	single := each(func(key string) (bool, error) {
		room, err := client.EvalSha(ctx, script, []string{keyPrefix + key}, capText[tier(key)], windowMillis).Int64()
		return room >= 0, err
	})
	return contender{dial: func() caller { return single }, bulk: func() caller { return r.leanWindows(script, keyPrefix) }}
}
