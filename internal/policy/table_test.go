package policy

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

func TestATableIsCopiedOnceForAllTheMembersThatAreSet(t *testing.T) {
	var typed engine.Attrs
	for i := range maxMembers {
		typed = append(typed, engine.Attr{Name: fmt.Sprint("caps.plan", i), Value: "5"})
	}
	shared := engine.Limit{Caps: map[string]int64{"plan0": 1}}
	var l engine.Limit
	allocations := testing.AllocsPerRun(1, func() {
		l = shared
		must.Do(t, SetFields(&l, typed))
	})
	if allocations > 3*maxMembers {
		t.Errorf("%.0f allocations for %d members", allocations, maxMembers)
	}
	if len(l.Caps) != maxMembers || len(shared.Caps) != 1 || shared.Caps["plan0"] != 1 {
		t.Errorf("the limit has %d caps, and the one that shared its table has %v", len(l.Caps), shared.Caps)
	}
}
