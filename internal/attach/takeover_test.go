//go:build unix

package attach

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/wire/socket"
)

func TestAServerThatKnowsNoTakeoverIsLeftAlone(t *testing.T) {
	o := Options{DB: filepath.Join(t.TempDir(), "sluice.db")}
	released := front.Start(must.Get(socket.ListenUnlocked(o.DB)), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != holderPath {
			t.Errorf("it was sent %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, `{"id":"holder-X","pid":7,"policies":"/policies.toml","serving":true}`) // as 0.1.0 answers
	}), front.Config{})
	defer func() { must.Do(t, released.Stop()) }()
	_, err := FindPredecessor(t.Context(), o)
	must.Fail(t, err, engine.ErrUnavailable, "process 7: that version of sluice cannot be taken over")
}
