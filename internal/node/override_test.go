package node_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

func overrideOf(keys string, cap int64) admin.OverrideEdit {
	o := engine.Override{Limit: "clone.per-client", Numbers: engine.Numbers{Cap: cap}, Block: cap == 0}
	o.Match, o.Like = attrs(keys).SplitLike()
	return admin.OverrideEdit{Override: o}
}

func TestAnExactValueThatLooksLikeAPatternIsRefused(t *testing.T) {
	f := inMemory(t)
	f.take("clone", "client=live-*")
	for value, refused := range map[string]bool{
		"10.0.0.0/8": true, "bot-*": true, "2001:db8::/32": true, "2001:db8::/64": false, "10.0.0.1": false, "live-*": false,
	} {
		edit := overrideOf("client="+value, 0)
		_, err := f.Override(t.Context(), edit)
		_, resetErr := f.Reset(t.Context(), admin.Reset{Limit: edit.Limit, Match: edit.Match})
		if errors.Is(err, engine.ErrInvalid) != refused || errors.Is(resetErr, engine.ErrInvalid) != refused {
			t.Errorf("%s: override gives %v, and reset %v", value, err, resetErr)
		}
		edit.Exact = true
		_, err = f.Override(t.Context(), edit)
		must.Do(t, err)
	}
}

func TestAnOverrideSaysWhenAnotherWins(t *testing.T) {
	for _, c := range []struct {
		earlier, added admin.OverrideEdit
		want           string
	}{
		{overrideOf("client~=10.0.0.0/8", 0), overrideOf("client=10.1.2.3", 5), "stay blocked"},
		{overrideOf("client=10.1.2.3", 5), overrideOf("client~=10.0.0.0/8", 9), "no effect on the keys of 1 stronger override"},
		{overrideOf("client~=10.1.0.0/16", 5), overrideOf("client~=10.0.0.0/8", 9), "10.1.0.0/16"},
		{overrideOf("client~=10.0.0.0/8", 9), overrideOf("client~=10.1.0.0/16", 5), ""},
		{overrideOf("client=10.1.2.3", 5), overrideOf("client~=10.0.0.0/8", 0), ""},
		{overrideOf("client=11.1.2.3", 5), overrideOf("client~=10.0.0.0/8", 9), ""},
		{forAnHour(overrideOf("client=10.1.2.3", 5)), overrideOf("client=10.1.2.3", 9), "no effect for now"},
	} {
		f := inMemory(t)
		must.Get(f.Override(t.Context(), c.earlier))
		said := strings.Join(must.Get(f.Override(t.Context(), c.added)).Warnings, "; ")
		if !strings.Contains(said, c.want) || c.want == "" && said != "" {
			t.Errorf("%+v after %+v: %q, want %q", c.added, c.earlier, said, c.want)
		}
	}
}

func forAnHour(edit admin.OverrideEdit) admin.OverrideEdit {
	edit.For = engine.Hour
	return edit
}

func TestAListByAttributeLeavesOutLimitsThatLackIt(t *testing.T) {
	f := inMemory(t)
	for limit, match := range map[string]string{"usage.per-agent": "agent=a", "clone.per-client": "client=10.0.0.1"} {
		must.Get(f.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{Limit: limit, Match: attrs(match), Block: true}}))
	}
	for _, q := range []engine.OverrideQuery{{Like: attrs("client=10.0.0.0/8")}, {Match: attrs("client=10.0.0.1")}} {
		if page := must.Get(f.Overrides(t.Context(), q)); page.Total != 1 || page.Overrides[0].Limit != "clone.per-client" {
			t.Errorf("%+v lists %+v", q, page)
		}
	}
}
