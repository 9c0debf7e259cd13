package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/codec"
	"github.com/sluice/sluice/internal/pattern"
)

// An overrideSet holds the overrides of one limit. They go by its name alone,
// so a block stays when the limit becomes another kind. A set changes only
// while everything is locked.
type overrideSet struct {
	groups   []*overrideGroup
	extremes extremes
}

// An overrideGroup holds the overrides that match on the same attributes. A
// decision makes one lookup in each group, however many overrides there are.
type overrideGroup struct {
	// names are sorted, and those of patterns end in likeMark.
	names []string
	// patterns is by name, and nil for an exact value. It counts the stacks that use each.
	patterns []*pattern.Index[int]
	// stacks is by shard, and then by the key that the match has under names.
	stacks [shardCount]map[string]*stack
	count  int
}

// boundGroup is a group with the positions of its names in a meter's per.
type boundGroup struct {
	*overrideGroup
	positions []int
	// likes are the places in names of its patterns, in the order of per.
	likes []int
}

func newGroup(names []string) *overrideGroup {
	g := &overrideGroup{names: names, patterns: make([]*pattern.Index[int], len(names))}
	for i, name := range names {
		if strings.HasSuffix(name, likeMark) {
			g.patterns[i] = new(pattern.Index[int])
		}
	}
	return g
}

func (g *overrideGroup) countPatterns(key string, sign int) {
	for i, text := range splitKey(nil, key, len(g.names)) {
		if g.patterns[i] == nil {
			continue
		}
		if p, err := parsePattern(text); err == nil {
			e := g.patterns[i].Entry(p)
			e.Value += sign
			if e.Value == 0 {
				g.patterns[i].Remove(e)
			}
		}
	}
}

func (g *overrideGroup) find(key string, seed uint64) *stack {
	return g.stacks[placeOf(key, seed).shard()][key]
}

func (s *overrideSet) group(names []string) *overrideGroup {
	if s == nil {
		return nil
	}
	for _, g := range s.groups {
		if slices.Equal(g.names, names) {
			return g
		}
	}
	return nil
}

// findStack returns nil if the limit has no overrides with this match.
func (e *Engine) findStack(limit string, match Attrs) *stack {
	names := sortedNames(match)
	if g := e.overrides[limit].group(names); g != nil {
		return g.find(keyOf(match, names), e.seed)
	}
	return nil
}

// changeStack runs f on the stack of a match, which it makes or drops as need
// be. It returns the shard that the stack belongs to.
func (e *Engine) changeStack(limit string, match Attrs, f func(*stack)) (shard int) {
	set := e.overrides[limit]
	if set == nil {
		set = new(overrideSet)
		e.overrides[strings.Clone(limit)] = set
	}
	names := sortedNames(match)
	g := set.group(names)
	if g == nil {
		g = newGroup(names)
		set.groups = append(set.groups, g)
		e.bindOverrides()
	}
	key := keyOf(match, names)
	shard = e.shardOf(key)
	s := g.stacks[shard][key]
	if s == nil {
		e.lastStackID++
		s = &stack{id: e.lastStackID, key: key}
		put(&g.stacks[shard], key, s)
		g.count++
		g.countPatterns(key, 1)
	}
	f(s)
	set.extremes.merge(s.extremes())
	g.dropIfEmpty(shard, key)
	return shard
}

func (g *overrideGroup) dropIfEmpty(shard int, key string) {
	if g.stacks[shard][key].isEmpty() {
		delete(g.stacks[shard], key)
		g.count--
		g.countPatterns(key, -1)
	}
}

// eachStack visits the stacks in one shard.
func (e *Engine) eachStack(shard int, visit func(limit string, g *overrideGroup, key string, s *stack)) {
	for limit, set := range e.overrides {
		for _, g := range set.groups {
			for key, s := range g.stacks[shard] {
				visit(limit, g, key, s)
			}
		}
	}
}

func sortedNames(match Attrs) []string {
	names := make([]string, len(match))
	for i, attr := range match {
		names[i] = strings.Clone(attr.Name)
	}
	slices.Sort(names)
	return names
}

// bindOverrides tells each meter which groups fit it, strongest first.
func (e *Engine) bindOverrides() {
	for _, m := range e.rules.Load().meters {
		m.groups = nil
		if set := e.overrides[m.name]; set != nil {
			for _, g := range set.groups {
				if bound, fits := g.bind(m.per); fits {
					m.groups = append(m.groups, bound)
				}
			}
		}
		slices.SortFunc(m.groups, strongerFirst)
	}
}

func (g *overrideGroup) bind(per []string) (b boundGroup, fits bool) {
	b.overrideGroup = g
	for i, name := range g.names {
		b.positions = append(b.positions, slices.Index(per, strings.TrimSuffix(name, likeMark)))
		if g.patterns[i] != nil {
			b.likes = append(b.likes, i)
		}
	}
	slices.SortFunc(b.likes, func(i, j int) int { return b.positions[i] - b.positions[j] })
	return b, !slices.Contains(b.positions, -1) && len(g.names) <= maxPer
}

// strongerFirst goes by how many attributes a group matches, then by which of
// them come first in per, then by how many are exact, and then by which.
func strongerFirst(a, b boundGroup) int {
	inOrder := func(g boundGroup) []int { return slices.Sorted(slices.Values(g.positions)) }
	byPattern := func(g boundGroup) (positions []int) {
		for _, i := range g.likes {
			positions = append(positions, g.positions[i])
		}
		return positions
	}
	return cmp.Or(len(b.positions)-len(a.positions), slices.Compare(inOrder(a), inOrder(b)),
		len(a.likes)-len(b.likes), slices.Compare(byPattern(b), byPattern(a)))
}

// findOverrides fills in k.stacks.
func (k *keyState) findOverrides() {
	m := k.meter
	var keyRoom, matchRoom [maxPer]string
	values := splitKey(keyRoom[:0], k.key, len(m.per))
	if len(values) != len(m.per) {
		return
	}
	for i := range m.groups {
		g, match := &m.groups[i], matchRoom[:0]
		for _, position := range g.positions {
			match = append(match, values[position])
		}
		k.findIn(g, match, g.likes)
	}
}

// findIn looks up the stack of each way to put patterns in the place of the
// values at likes, narrowest first.
func (k *keyState) findIn(g *boundGroup, match []string, likes []int) {
	if len(likes) == 0 {
		k.scratch = appendKey(k.scratch[:0], match)
		if s := g.find(codec.View(k.scratch), k.meter.engine.seed); s != nil {
			k.stacks = append(k.stacks, matchedStack{s, g.overrideGroup})
		}
		return
	}
	i, start := likes[0], len(k.patterns)
	value := match[i]
	k.patterns = g.patterns[i].AppendMatches(k.patterns, value)
	end := len(k.patterns)
	slices.SortFunc(k.patterns[start:], func(a, b *pattern.Entry[int]) int { return pattern.NarrowerFirst(a.Pattern, b.Pattern) })
	for next := start; next < end; next++ {
		match[i] = k.patterns[next].Text
		k.findIn(g, match, likes[1:])
	}
	match[i] = value
	k.patterns = k.patterns[:start]
}
