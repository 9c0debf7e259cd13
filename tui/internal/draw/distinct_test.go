package draw

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func clipAll(keys []string, width int) (clipped []string) {
	var peers []Line
	for _, key := range keys {
		peers = append(peers, Plain.Text(key))
	}
	for _, peer := range peers {
		clipped = append(clipped, peer.ClipAmong(width, peers).String())
	}
	return clipped
}

func TestAShortenedKeyKeepsWhatTellsItApart(t *testing.T) {
	for _, c := range []struct {
		keys, want string
		width      int
	}{
		{"agent-7f3c2a9e-0001 agent-7f3c2a9e-0002", "ag…a9e-0001 ag…a9e-0002", 11},
		{"agent-7f3c2a9e-billing-eu-west agent-7f3c2a9e-backfill-eu-west", "age…billing-e… age…backfill-…", 14},
		{"billing-7f3c2a9e indexer-7f3c2a9e short", "billing-7… indexer-7… short", 10},
		{"agent-7f3c2a9e-eu1-production-pool-01 agent-7f3c2a9e-eu2-production-pool-02", "agent…eu1-production…-01 agent…eu2-production…-02", 24},
		{"agent-7f3c2a9e-0001", "ag…a9e-0001", 11},
		{"請求書の番号がとても長い一 請求書の番号がとても長い二", "請求…長い一 請求…長い二", 11},
	} {
		if got := strings.Join(clipAll(strings.Fields(c.keys), c.width), " "); got != c.want {
			t.Errorf("%s in %d columns: got %s, want %s", c.keys, c.width, got, c.want)
		}
	}
}

func TestKeysThatDifferInThreeFarPlacesStayDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		shared := func() string { return strings.Repeat("x", 1+random.IntN(30)) }
		a, b, c, d := shared(), shared(), shared(), shared()
		var keys []string
		for i := range 8 {
			keys = append(keys, a+string("AB"[i&1])+b+string("CD"[i>>1&1])+c+string("EF"[i>>2])+d)
		}
		width := 7 + random.IntN(20)
		seen := map[string]bool{}
		for _, text := range clipAll(keys, width) {
			if seen[text] || Plain.Text(text).Width() > width {
				t.Fatalf("%q in %d columns: %q", keys, width, clipAll(keys, width))
			}
			seen[text] = true
		}
	}
}
