package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/test/must"
)

func TestACallIsResentOnlyIfThatIsHarmless(t *testing.T) {
	n, _ := newNode()
	var toLose atomic.Int64
	c := connect(t, n, func(w http.ResponseWriter, r *http.Request, sluice http.Handler) {
		if toLose.Add(-1) >= 0 {
			loseAnswer(w, r, sluice)
		}
		sound(w, r, sluice)
	})
	// net/http resends some calls by itself, but only on a connection that it has used before.
	loseNext := func(answers int64) {
		must.Get(c.Status(t.Context()))
		toLose.Store(answers)
	}
	unknownFate := func(err error) bool {
		return errors.Is(err, engine.ErrUnavailable) && !errors.Is(err, client.ErrNotSent)
	}
	plain, named := request("usage", "agent=ann"), request("usage", "agent=bob")
	named.ID = "pay-1"

	loseNext(1)
	if _, err := c.Take(t.Context(), plain); !unknownFate(err) || used(t, n, plain) != 1 {
		t.Errorf("without an id: %v, charged %d", err, used(t, n, plain))
	}
	loseNext(1)
	if d, err := c.Take(t.Context(), named); err != nil || !d.Replayed || used(t, n, named) != 1 {
		t.Errorf("with an id: %+v, %v", d, err)
	}
	loseNext(1)
	named.ID = "pay-2"
	results := must.Get(c.Batch(t.Context(), []engine.Request{plain, named, plain}))
	if !unknownFate(results[0].Err) || !results[1].Decision.Allowed || !unknownFate(results[2].Err) || used(t, n, plain) != 3 || used(t, n, named) != 2 {
		t.Errorf("in a batch: %+v", results)
	}
	loseNext(2)
	if _, err := c.Take(t.Context(), named); !unknownFate(err) {
		t.Errorf("lost twice: %v", err)
	}
	for _, size := range []string{"cap=5", "cap=6"} {
		must.Get(n.Edit(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "usage.per-agent", Fields: must.Get(engine.ParseAttrs(size))}))
	}
	loseNext(1)
	if _, err := c.Undo(t.Context(), admin.Undo{}); !unknownFate(err) || must.Get(n.Peek(t.Context(), plain)).Limits[0].Cap != 5 {
		t.Errorf("an undo: %v", err)
	}
	late := request("usage", "agent=cat")
	loseNext(1)
	if _, err := c.Charge(t.Context(), late); !unknownFate(err) || used(t, n, late) != 1 {
		t.Errorf("a charge without an id: %v", err)
	}
	late.ID = "late"
	loseNext(1)
	if r, err := c.Charge(t.Context(), late); err != nil || !r.Replayed || used(t, n, request("usage", "agent=cat")) != 2 {
		t.Errorf("a charge with an id: %+v, %v", r, err)
	}
	loseNext(1)
	if r, err := c.Settle(t.Context(), engine.Settlement{ID: named.ID}); err != nil || !r.Replayed {
		t.Errorf("a settlement: %+v, %v", r, err)
	}
	loseNext(1)
	if _, err := c.Release(t.Context(), "job"); err != nil {
		t.Errorf("a release: %v", err)
	}
}

func TestConcurrentCallsShareRoundTripsAndKeepTheirAnswers(t *testing.T) {
	const callers = 3000
	n, _ := newNode()
	var started, finished sync.WaitGroup
	var trips atomic.Int64
	started.Add(callers)
	c := connect(t, n, func(w http.ResponseWriter, r *http.Request, sluice http.Handler) {
		started.Wait()
		trips.Add(1)
		sound(w, r, sluice)
	})
	for i := range int64(callers) {
		finished.Go(func() {
			// Together they pass both bounds on a batch. Every tenth has a cost of 0.
			req := request("usage", fmt.Sprintf("agent=%0*d", 5+i/2000*1000, i))
			req.Cost, req.Note = i*min(i%10, 1), req.Attrs[0].Value
			started.Done()
			d, err := c.Take(t.Context(), req)
			if req.Cost == 0 && !errors.Is(err, engine.ErrInvalid) || req.Cost > 0 && d.Remaining.N != 100000-i {
				t.Errorf("caller %d got %+v, %v", i, d, err)
			}
		})
	}
	finished.Wait()
	if trips.Load() > callers/20 {
		t.Errorf("%d round trips for %d calls", trips.Load(), callers)
	}
}

func TestAStalledCallHoldsUpNoOtherAndCanBeGivenUp(t *testing.T) {
	n, _ := newNode()
	stalled, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	var trips atomic.Int64
	c := connect(t, n, func(w http.ResponseWriter, r *http.Request, sluice http.Handler) {
		if trips.Add(1) == 1 {
			close(stalled)
			<-resume
		}
		sound(w, r, sluice)
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-stalled
		must.Get(c.Take(t.Context(), request("usage", "agent=bob")))
		cancel()
	}()
	if _, err := c.Take(ctx, request("usage", "agent=ann")); !errors.Is(err, context.Canceled) || errors.Is(err, client.ErrNotSent) {
		t.Errorf("given up in flight: %v", err)
	}
	if _, err := c.Take(ctx, request("usage", "agent=cat")); !errors.Is(err, client.ErrNotSent) || trips.Load() != 2 {
		t.Errorf("given up beforehand: %v", err)
	}
}

func TestErrorsFromWhatIsNotSluice(t *testing.T) {
	var followed atomic.Bool
	for name, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			followed.Store(followed.Load() || r.URL.Path == "/elsewhere")
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"page":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"gateway": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", http.StatusBadGateway) },
		"silence": func(_ http.ResponseWriter, r *http.Request) { must.Get(io.ReadAll(r.Body)); <-r.Context().Done() },
	} {
		s := httptest.NewServer(handler)
		c := must.Get(client.New(s.URL, client.Options{Timeout: 100 * time.Millisecond}))
		if d, err := c.Take(t.Context(), request("usage", "agent=ann")); d.Allowed || !errors.Is(err, engine.ErrUnavailable) || followed.Load() {
			t.Errorf("%s: %+v, %v", name, d, err)
		}
		s.Close()
	}
	nobody := must.Get(client.New("unix:"+t.TempDir()+"/none", client.Options{}))
	_, err := nobody.Take(t.Context(), request("usage", "agent=ann"))
	if typed, ok := errors.AsType[*engine.Error](err); !ok || typed.Fault != engine.ErrUnavailable || !errors.Is(err, client.ErrNotSent) {
		t.Errorf("nobody there: %v", err)
	}
}

func TestTLSTokensAndAPathPrefix(t *testing.T) {
	n, _ := newNode()
	s := httptest.NewTLSServer(http.StripPrefix("/limits", httpapi.Handler(httpapi.Options{Service: n, Tokens: access.Tokens{Caller: []access.Token{{Secret: "secret"}}}})))
	defer s.Close()
	trusting := &tls.Config{RootCAs: s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for _, c := range []struct {
		options client.Options
		want    error
	}{
		{client.Options{Token: " secret\r\n", TLS: trusting}, nil},
		{client.Options{Token: "guess", TLS: trusting}, engine.ErrForbidden},
		{client.Options{Token: "secret"}, client.ErrNotSent},
	} {
		if _, err := must.Get(client.New(s.URL+"/limits/", c.options)).Take(t.Context(), request("usage", "agent=ann")); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestBadAddressesAreRefusedWithoutBeingRepeated(t *testing.T) {
	for _, address := range []string{"", "ftp://localhost", "http://", "http://ann:hunter2@localhost", "http://localhost?token=hunter2", "ann:hunter2@local host"} {
		if _, err := client.New(address, client.Options{}); !errors.Is(err, engine.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", address, err)
		}
	}
}
