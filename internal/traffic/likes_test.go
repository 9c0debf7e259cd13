package traffic

import (
	"math/rand/v2"
	"testing"
)

func TestLikesAreKnownUntilTheMinuteEndsOrTheyAreTooMany(t *testing.T) {
	var l likes
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]uint64, mostLikeSlots/2)
	for i := range all {
		all[i] = random.Uint64() | 1
		if i > 0 {
			if slot, isNew := l.of(7, all[i/2]); isNew || slot.row != uint32(i/2) {
				t.Fatalf("among %d, number %d is %+v", i, i/2, slot)
			}
		}
		slot, isNew := l.of(7, all[i])
		if !isNew {
			t.Fatalf("number %d is known as %+v", i, slot)
		}
		slot.row = uint32(i)
	}
	for _, minute := range []int64{7, 8} {
		if _, isNew := l.of(minute, all[0]); !isNew || len(l.slots) != leastLikeSlots {
			t.Errorf("minute %d did not start anew: it has %d slots", minute, len(l.slots))
		}
	}
}
