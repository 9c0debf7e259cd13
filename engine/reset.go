package engine

import "strings"

// Reset forgets the usage, strikes and bans of the keys that match.
type Reset struct {
	Limit string
	// Match has exact values, and Like patterns.
	Match, Like Attrs
	// All must be set when there are neither.
	All bool
}

// Validate checks that r makes sense for the limit.
func (r Reset) Validate(l Limit) error {
	if len(r.Match)+len(r.Like) == 0 && !r.All {
		return Errorf(ErrInvalid, "name the keys to reset with attribute=value, or pass --all to reset every key of %s", l.Name)
	}
	_, err := l.selector(r.Match, r.Like)
	return err
}

func (c *call) reset(r Reset) (live int, err error) {
	m, err := c.rules.meter(r.Limit)
	if err != nil {
		return 0, err
	}
	if err := r.Validate(m.limit); err != nil {
		return 0, err
	}
	chosen, _ := m.limit.selector(r.Match, r.Like) // as Validate just did
	banned := map[string]bool{}
	for _, companion := range m.all() {
		if companion != nil {
			c.resetMeter(companion, chosen, func(k *keyState) {
				if companion == m.ban {
					banned[strings.Clone(k.key)] = true
				}
			})
		}
	}
	c.resetMeter(m, chosen, func(k *keyState) {
		if !banned[k.key] {
			live++
		}
	})
	return live + len(banned), nil
}

// resetMeter visits each live key before it goes.
func (c *call) resetMeter(m *meter, chosen selector, visit func(*keyState)) {
	var k keyState
	for _, shard := range m.shardsWith(chosen) {
		dropped := false
		m.removeChosen(shard, chosen, func(key string) {
			k.aim(m, key)
			k.look(c.now)
			if k.live {
				visit(&k)
			}
			dropped = true
		})
		if dropped {
			c.record = appendReset(c.record, shard, m, chosen.joined())
		}
	}
}

// removeChosen removes the chosen keys of one shard, each after a last look at it.
func (m *meter) removeChosen(shard int, chosen selector, lastLook func(key string)) {
	if len(chosen.match) == len(m.per) {
		key := keyOf(chosen.match, m.per)
		at := placeOf(key, m.engine.seed)
		if at.shard() != shard {
			return
		}
		if _, u := m.find(at, key); u != nil {
			lastLook(key)
			m.remove(at, key)
		}
		return
	}
	m.filter(shard, func(key string, _ *head, _ usage) bool {
		goes := chosen.selectsKey(m.per, key)
		if goes {
			lastLook(key)
		}
		return !goes
	})
}

var everyShard = func() (all []int) {
	for shard := range shardCount {
		all = append(all, shard)
	}
	return all
}()

// shardsWith returns the shards that can hold the chosen keys.
func (m *meter) shardsWith(chosen selector) []int {
	if len(chosen.match) == len(m.per) {
		return []int{m.engine.shardOf(keyOf(chosen.match, m.per))}
	}
	return everyShard
}
