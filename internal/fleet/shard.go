package fleet

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/valkey-io/valkey-go"
)

const hashSlots = 16384

// shard is a master's part in a cluster.
type shard struct {
	id    string
	epoch int64
	slots [hashSlots]bool
	// leaving has, for each slot that is being moved away, the id of its next master.
	leaving   map[uint16]string
	importing bool
	replicas  candidates
	// members has the address of every server that the master knows.
	members []string
}

// The columns of CLUSTER NODES. Slots take up the rest of a line.
const (
	idColumn      = 0
	addressColumn = 1
	flagsColumn   = 2
	masterColumn  = 3
	epochColumn   = 6
	slotsColumn   = 8
)

// parseShard reads a master's own answer to CLUSTER NODES.
func parseShard(nodes string) *shard {
	s := &shard{leaving: map[uint16]string{}}
	replicasOf := map[string]int{}
	for line := range strings.Lines(strings.TrimPrefix(nodes, "txt:")) { // the library leaves RESP3's format tag on
		columns := strings.Fields(line)
		if len(columns) < slotsColumn {
			continue
		}
		address, _, _ := strings.Cut(columns[addressColumn], "@")
		if colon := strings.LastIndexByte(address, ':'); colon > 0 { // IPv6 has no brackets here
			s.members = append(s.members, net.JoinHostPort(address[:colon], address[colon+1:]))
		}
		flags := strings.Split(columns[flagsColumn], ",")
		if !slices.Contains(flags, "nofailover") || !slices.Contains(flags, "fail") {
			replicasOf[columns[masterColumn]]++
		}
		if slices.Contains(flags, "myself") {
			s.id = columns[idColumn]
			s.epoch, _ = strconv.ParseInt(columns[epochColumn], 10, 64)
			for _, slots := range columns[slotsColumn:] {
				s.addSlots(slots)
			}
		}
	}
	s.replicas = candidates{atLeast: replicasOf[s.id], atMost: replicasOf[s.id]}
	return s
}

// addSlots reads "7", "7-9", "[7->-ID]" or "[7-<-ID]".
func (s *shard) addSlots(text string) {
	number := func(digits string) uint16 {
		n, _ := strconv.ParseUint(digits, 10, 14)
		return uint16(n)
	}
	if slot, to, leaving := strings.Cut(strings.Trim(text, "[]"), "->-"); leaving {
		s.leaving[number(slot)] = to
		return
	}
	if strings.Contains(text, "-<-") {
		s.importing = true
		return
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	for slot, end := number(first), number(last); slot <= end; slot++ {
		s.slots[slot] = true
	}
}

func (m *master) hasSlots() bool { return m.shard == nil || slices.Contains(m.shard.slots[:], true) }

// gainedKeysSince reports whether keys may have moved here since an earlier
// description, which is nil for a new master.
func (m *master) gainedKeysSince(earlier *master) bool {
	return earlier == nil || m.shard.importing || m.shard.slots != earlier.shard.slots
}

// missingSlot returns a hash slot that has keys on none of these masters.
func (all masters) missingSlot() (slot uint16, missing bool) {
	if len(all) > 0 && all[0].shard == nil {
		return 0, false
	}
	for slot := range uint16(hashSlots) {
		owner := all.ownerOf(slot)
		if owner == nil {
			return slot, true
		}
		if next, leaving := owner.shard.leaving[slot]; leaving && all.find(func(m *master) bool { return m.shard.id == next }) == nil {
			return slot, true
		}
	}
	return 0, false
}

func slotOf(key string) uint16 {
	command := valkey.Completed{}.SetSlot(key)
	return command.Slot()
}
