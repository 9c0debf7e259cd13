package pattern

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/test/must"
)

func TestWhatAPatternMatches(t *testing.T) {
	for text, c := range map[string]struct{ yes, no string }{
		"*":             {"a * 10.0.0.1", ""},
		"/api/*":        {"/api/ /api/v1/x", "/api /API/x x/api/"},
		"*.example":     {".example a.b.example", "example a.example."},
		"a*a":           {"aa aba", "a ab"},
		"a*b*c":         {"abc a-b-b-c", "acb ac"},
		`a\*`:           {"a*", `a ab a\*`},
		`a\\*`:          {`a\ a\b`, "a a*"},
		"10.0.0.0/8":    {"10.255.0.1 10.1.0.0/16 10.0.0.0/8 ::ffff:10.0.0.1", "11.0.0.1 10.0.0.0/7 10.x 10.0.0.1:80"},
		"2001:db8::/32": {"2001:DB8::1 2001:db8:1:2::/64", "2001:db9::1 10.0.0.1"},
		`10.0.0\/8`:     {"10.0.0/8", "10.0.0.1"},
		"1.2/3":         {"1.2/3", ""},
		"0.0.0.0/0":     {"1.2.3.4", "::1 anyone"},
	} {
		p, err := Parse(text)
		must.Do(t, err)
		var index Index[int]
		index.Entry(p)
		for _, value := range append(strings.Fields(c.yes+" "+c.no), "") {
			want := slices.Contains(strings.Fields(c.yes), value)
			if indexed := len(index.AppendMatches(nil, value)) == 1; p.Matches(value) != want || indexed != want {
				t.Errorf("%s on %q: %t, and %t through the index; want %t", text, value, p.Matches(value), indexed, want)
			}
		}
	}
}

func TestAMistypedNetworkIsNoText(t *testing.T) {
	for _, text := range []string{"10.0.0/8", "10.0.0.256/24", " 10.0.0.0/8", "10.0.0.0/8,192.168.0.0/16", "2001:db8:/32"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "is not a network") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestTheIndexFindsWhatEachPatternMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string, longest int) string {
		text := make([]byte, 1+random.IntN(longest))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	var index Index[int]
	held := map[string]*Entry[int]{}
	for range 3000 {
		p, err := Parse(word("ab*", 1+random.IntN(14)))
		must.Do(t, err)
		if e := held[p.Text]; e != nil {
			index.Remove(e)
			delete(held, p.Text)
		} else {
			held[p.Text] = index.Entry(p)
		}
		value := word("ab", 16)
		var got, want []string
		for _, e := range index.AppendMatches(nil, value) {
			got = append(got, e.Text)
		}
		for text, e := range held {
			if e.Matches(value) {
				want = append(want, text)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%s: the index has %v, want %v", value, got, want)
		}
	}
}

func TestTextsThatShareAStartOrAnEndAreNotAllTried(t *testing.T) {
	for _, shape := range []string{"/api/*/thing%d", "*bot%d;*", "/api/*/%d/*", "*/user-%d/*.png", "crawler*-%d-*"} {
		var index Index[int]
		for i := range 10_000 {
			p, err := Parse(fmt.Sprintf(shape, i))
			must.Do(t, err)
			index.Entry(p)
		}
		for _, s := range []shelf[int]{index.starts, index.ends, index.insides} {
			for piece, entries := range s.byPiece {
				if len(entries) > fewTexts {
					t.Errorf("%s: %d texts are tried for a value with %q", shape, len(entries), piece)
				}
			}
		}
		value := strings.ReplaceAll(fmt.Sprintf(shape, 9876), "*", "x")
		if found := index.AppendMatches(nil, value); len(found) != 1 || found[0].Text != fmt.Sprintf(shape, 9876) {
			t.Errorf("%s: %s has %d matches", shape, value, len(found))
		}
	}
}
