package engine_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
)

// limit returns p.KIND, per "k", with a cap and a window of a minute where the kind has them.
func limit(kind engine.Kind, cap int64) engine.Limit {
	l := engine.Limit{Name: "p." + string(kind), Kind: kind, Per: []string{"k"}}
	if kind != engine.Cooldown {
		l.Cap = cap
	}
	if kind == engine.Quota {
		l.Period = "minute"
	} else if kind != engine.Slots {
		l.Window = engine.Minute
	}
	return l
}

func start(t testing.TB, limits ...engine.Limit) (*engine.Engine, *engine.ManualClock) {
	clock := new(engine.ManualClock)
	e, err := engine.New(engine.Options{Clock: clock, Limits: limits})
	must.Do(t, err)
	return e, clock
}

func attrs(text string) engine.Attrs {
	parsed, err := engine.ParseAttrs(strings.Fields(text)...)
	if err != nil {
		panic(err)
	}
	return parsed
}

func call(key string, cost int64) engine.Request {
	return engine.Request{Policy: "p", Attrs: engine.Attrs{{Name: "k", Value: key}}, Cost: cost}
}

func named(id string, req engine.Request) engine.Request {
	req.ID = id
	return req
}

func allowed(t testing.TB, e *engine.Engine, req engine.Request) engine.Decision {
	t.Helper()
	d, err := e.Take(t.Context(), req)
	if err != nil || !d.Allowed {
		t.Fatalf("%+v: want allowed, got %+v, %v", req, d, err)
	}
	return d
}

func denied(t testing.TB, e *engine.Engine, req engine.Request, code engine.Code, wait engine.Duration) {
	t.Helper()
	d, err := e.Take(t.Context(), req)
	if err != nil || d.Allowed || d.Code != code || d.RetryAfter != wait {
		t.Fatalf("%+v: want %s for %s, got %+v, %v", req, code, wait, d, err)
	}
}

func sweep(e *engine.Engine) {
	for part := range persist.Parts {
		e.Host().Sweep(part)
	}
}
