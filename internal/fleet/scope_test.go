package fleet_test

import (
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/scope"
	"github.com/sluice/sluice/internal/test/must"
)

func TestAnIDKeepsItsPolicyOnAnotherNode(t *testing.T) {
	onEachTopology(t, func(t *testing.T, fresh func() string) {
		url := fresh()
		first, second := openNode(t, url), openNode(t, url)
		req := request("usage", "agent=ann")
		req.ID = "job"
		must.Get(first.Take(t.Context(), req))
		_, err := second.Settle(scope.With(t.Context(), []string{"other"}), engine.Settlement{ID: "job"})
		must.Fail(t, err, engine.ErrForbidden, "may not use")
		if must.Get(second.Settle(scope.With(t.Context(), []string{"usage"}), engine.Settlement{ID: "job"})).Replayed {
			t.Error("the refused call had settled the request")
		}
	})
}
