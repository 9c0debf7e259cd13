package fleet_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
)

const jointPolicies = `
[limits.edge]
user = { kind = "ring", per = ["user"], when = { user = "*" }, cap = 1000, window = "1h" }
org = { kind = "window", per = ["org"], when = { org = "*" }, cap = 40, window = "1h" }

[limits.spread]
user = { kind = "window", per = ["user"], cap = 5, window = "1h" }
`

func part(name, value string, cost int64) engine.Part {
	return engine.Part{Attrs: engine.Attrs{{Name: name, Value: value}}, Cost: max(cost, -cost), Returns: cost < 0}
}

func openJointNode(t *testing.T, url string) *node.Node {
	return openWith(t, attach.Options{DB: url, Policies: policiesFile(t, jointPolicies)})
}

func TestNodesChargeAJointRequestWholeOrNotAtAll(t *testing.T) {
	onEachTopology(t, func(t *testing.T, fresh func() string) {
		url := fresh()
		nodes := []*node.Node{openJointNode(t, url), openJointNode(t, url)}
		take := func(i int, spent bool, parts ...engine.Part) []engine.Decision {
			return must.Get(nodes[i%2].TakeJoint(t.Context(), engine.Joint{Policy: "edge", Parts: parts, Spent: spent}))
		}
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for i := range 60 {
			callers.Go(func() {
				if new(engine.Joint).IsCharged(take(i, false, part("user", "ann", 1), part("org", "acme", 1), part("user", "ann", 2))) {
					admitted.Add(1)
				}
			})
		}
		callers.Wait()
		take(0, true, part("org", "acme", 25), part("user", "ann", -20))
		take(1, true, part("org", "acme", -30))
		left := take(0, false, part("user", "ann", 0), part("org", "acme", 0), part("other", "x", 1))
		if got := fmt.Sprint(admitted.Load(), left[0].Remaining.N, left[1].Remaining.N, take(1, false, part("other", "x", 1))[0].Allowed); got != "40 900 5 true" {
			t.Error(got)
		}
	})
}

func TestAClusterRefusesAJointRequestAcrossSlots(t *testing.T) {
	onEachServer(t, func(t *testing.T) {
		n := openJointNode(t, startCluster(t)[0].fresh())
		_, err := n.TakeJoint(t.Context(), engine.Joint{Policy: "spread", Parts: []engine.Part{part("user", "ann", 1), part("user", "bob", 1)}})
		must.Fail(t, err, engine.ErrInvalid, "different hash slots")
		decisions, err := n.TakeJoint(t.Context(), engine.Joint{Policy: "spread", Parts: []engine.Part{part("user", "ann", 1), part("user", "ann", 1)}})
		if err != nil || decisions[0].Remaining.N != 3 {
			t.Errorf("%+v, %v", decisions, err)
		}
	})
}
