package engine

// table maps keys to states by linear probing. Unlike a built-in map it holds
// no pointer for a key, so a million windows cost the garbage collector
// nothing, and one hash serves to pick the shard, find a state and change it.
type table[S any] struct {
	cells []cell[S]
	// keys only ever grows or is replaced, so views into it stay valid.
	keys      []byte
	count     int
	deadBytes int
}

type cell[S any] struct {
	head
	state S
}

type head struct {
	hash uint32
	// keyEnd is one past the key's end in table.keys, so zero marks a free cell.
	keyEnd, keyLen uint32
	// epoch is drawn anew whenever a key's use starts from nothing. It tells a
	// refund whether the use it was part of is still there.
	epoch uint32
}

func (t *table[S]) home(hash uint32) int { return int(uint64(hash) * uint64(len(t.cells)) >> 32) }

func (t *table[S]) next(i int) int {
	if i++; i == len(t.cells) {
		return 0
	}
	return i
}

func (t *table[S]) key(h *head) string { return view(t.keys[h.keyEnd-1-h.keyLen : h.keyEnd-1]) }

func (t *table[S]) index(hash uint32, key string) int {
	if t.count == 0 {
		return -1
	}
	for i := t.home(hash); t.cells[i].keyEnd != 0; i = t.next(i) {
		if h := &t.cells[i].head; h.hash == hash && t.key(h) == key {
			return i
		}
	}
	return -1
}

// get returns the key's cell or nil. The pointer is valid until the next
// insert or removal.
func (t *table[S]) get(hash uint32, key string) *cell[S] {
	if i := t.index(hash, key); i >= 0 {
		return &t.cells[i]
	}
	return nil
}

// put adds a key that is not in the table.
func (t *table[S]) put(hash uint32, key string) *cell[S] {
	if (t.count+1)*5 > len(t.cells)*4 {
		t.resize(t.count + 1)
	}
	t.keys = append(growTightly(t.keys, len(key)), key...)
	t.count++
	c := t.free(hash)
	c.head = head{hash: hash, keyEnd: uint32(len(t.keys)) + 1, keyLen: uint32(len(key))}
	return c
}

func (t *table[S]) free(hash uint32) *cell[S] {
	i := t.home(hash)
	for t.cells[i].keyEnd != 0 {
		i = t.next(i)
	}
	return &t.cells[i]
}

// resize leaves room for n keys at a load of 4/7.
func (t *table[S]) resize(n int) {
	old := t.cells
	t.cells = make([]cell[S], n*7/4+3)
	for i := range old {
		if old[i].keyEnd != 0 {
			*t.free(old[i].hash) = old[i]
		}
	}
}

// reserve makes room for n more keys of the given total size.
func (t *table[S]) reserve(n, keyBytes int) {
	if (t.count+n)*5 > len(t.cells)*4 {
		t.resize(t.count + n)
	}
	t.keys = growTightly(t.keys, keyBytes)
}

func (t *table[S]) remove(hash uint32, key string) bool {
	i := t.index(hash, key)
	if i >= 0 {
		t.removeAt(i)
		t.shrink()
	}
	return i >= 0
}

// removeAt moves later cells back over the gap, so that no probe stops short.
func (t *table[S]) removeAt(gap int) {
	t.count--
	t.deadBytes += int(t.cells[gap].keyLen)
	steps := func(from, to int) int { return (to - from + len(t.cells)) % len(t.cells) }
	for i := t.next(gap); t.cells[i].keyEnd != 0; i = t.next(i) {
		if steps(t.home(t.cells[i].hash), i) >= steps(gap, i) {
			t.cells[gap], gap = t.cells[i], i
		}
	}
	t.cells[gap] = cell[S]{}
}

func (t *table[S]) shrink() {
	if t.count*4+8 < len(t.cells) {
		t.resize(t.count)
	}
	if t.deadBytes*2 <= len(t.keys)+256 {
		return
	}
	keys := make([]byte, 0, len(t.keys)-t.deadBytes)
	for i := range t.cells {
		if h := &t.cells[i].head; h.keyEnd != 0 {
			keys = append(keys, t.key(h)...)
			h.keyEnd = uint32(len(keys)) + 1
		}
	}
	t.keys, t.deadBytes = keys, 0
}

// retain visits each cell once, removes those that keep refuses, and returns
// how many it removed.
func (t *table[S]) retain(keep func(key string, c *cell[S]) bool) int {
	before := t.count
	if before == 0 {
		return 0
	}
	// No run of cells crosses a free one, so from there on a removal only moves
	// cells that are yet to be visited.
	start := 0
	for t.cells[start].keyEnd != 0 {
		start++
	}
	for i := t.next(start); i != start; {
		if c := &t.cells[i]; c.keyEnd != 0 && !keep(t.key(&c.head), c) {
			t.removeAt(i)
		} else {
			i = t.next(i)
		}
	}
	t.shrink()
	return before - t.count
}

// usageTable is a table of any kind's usage.
type usageTable interface {
	find(hash uint32, key string) (*head, usage)
	insert(hash uint32, key string) (*head, usage)
	remove(hash uint32, key string) bool
	reserve(n, keyBytes int)
	filter(keep func(key string, h *head, u usage) bool) (removed int)
	size() (keys, keyBytes int)
}

type usagePointer[S any] interface {
	*S
	usage
}

type kindTable[S any, P usagePointer[S]] struct{ table[S] }

func newUsageTable[S any, P usagePointer[S]]() usageTable { return new(kindTable[S, P]) }

func (t *kindTable[S, P]) find(hash uint32, key string) (*head, usage) {
	if i := t.index(hash, key); i >= 0 {
		return &t.cells[i].head, P(&t.cells[i].state)
	}
	return nil, nil
}

func (t *kindTable[S, P]) insert(hash uint32, key string) (*head, usage) {
	c := t.put(hash, key)
	return &c.head, P(&c.state)
}

func (t *kindTable[S, P]) filter(keep func(string, *head, usage) bool) int {
	return t.retain(func(key string, c *cell[S]) bool { return keep(key, &c.head, P(&c.state)) })
}

func (t *table[S]) size() (keys, keyBytes int) { return t.count, len(t.keys) - t.deadBytes }
