//go:build unix

package gitproxy

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/engine"
)

func v2Fetch(lines ...string) string {
	return packets(slices.Concat([]string{"command=fetch", "0001", "no-progress"}, lines, []string{"0000"})...)
}

func (r *rig) object(name string) string { return r.git("-C", "app.git", "rev-parse", name) }

// post speaks to upload-pack as git would not.
func (r *rig) post(body string) (status int, gotPack bool) {
	header := http.Header{"Content-Type": {"application/x-git-upload-pack-request"}}
	if strings.HasPrefix(body, packets("command=fetch")) {
		header.Set("Git-Protocol", "version=2")
	}
	resp, text := r.do(http.MethodPost, "/app.git/"+uploadPack, header, strings.NewReader(body)) //nolint:bodyclose // do closes it
	return resp.StatusCode, strings.Contains(text, "PACK")
}

func (r *rig) expectPack(body string) {
	r.Helper()
	if status, gotPack := r.post(body); !gotPack {
		r.Errorf("got %d and no pack for %q", status, body)
	}
}

func (r *rig) expectDenial(body string) {
	r.Helper()
	if status, gotPack := r.post(body); status != http.StatusTooManyRequests || gotPack {
		r.Errorf("got %d, and a pack: %v, for %q", status, gotPack, body)
	}
}

func TestForgedHavesAreAClone(t *testing.T) {
	r := newRig(t, nil, cooldown("clone"), counted("clone"), slots("fetch", 1))
	want := "want " + r.object("main")
	const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904" // every repository has it
	forgeries := []string{
		packets(want+" multi_ack_detailed side-band-64k", "0000", have, "done"),
		packets(want, "0000", have, "done"),
		packets(want+" side-band", "deepen 9", "0000", have, "done"),
		packets(want+" side-band-64k", "0000", have, "done", sidebandAll, "packfile-uris http"),
		packets(want+" multi_ack_detailed", "0000", have, "done", "have "+r.object("main~"), "0000", "command=fetch"),
		v2Fetch(want, have, "done"),
		packets(want+" multi_ack_detailed side-band-64k", "0000", "have "+emptyTree, "done"),
		v2Fetch(want, "have "+emptyTree, "done"),
		v2Fetch(sidebandAll, want, have, "done"),
		v2Fetch(want, have, "done") + packets("have "+r.object("main~")),
	}
	for _, body := range forgeries {
		r.expectPack(body)
		r.expectDenial(body)
		r.clock.Advance(engine.Hour)
	}
	r.expectCharges(charges{clones: int64(len(forgeries))})

	// A have that was real in an earlier round does not count in the last.
	r.expectPack(v2Fetch(want, "done"))
	r.post(v2Fetch("wait-for-done", want, "have "+r.object("main~")))
	r.expectDenial(v2Fetch(want, have, "done"))
	// Some clients send real haves with their first "done".
	r.expectPack(v2Fetch(want, "have "+r.object("main~"), "done"))
}

func TestAPackThatNobodyAskedForIsAClone(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, packets("shallow 1", "0000", "NAK")+"PACK")
	}), cooldown("clone"))
	r.expectPack(bodies["v0 shallow boundary"].text)
	r.expectDenial(bodies["v0 shallow boundary"].text)
}

func TestANegotiationCannotGoOnForEver(t *testing.T) {
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, packets("acknowledgments", "NAK", "0000"))
	}), slots("fetch", 1), cooldown("fetch"))
	round := func(n int) string { return v2Fetch(want, fmt.Sprintf("have %040d", n)) }
	for n := range maxRounds {
		if status, _ := r.post(round(n)); status != http.StatusOK {
			t.Fatalf("round %d got %d", n, status)
		}
		// Neither the same request again nor one for other commits goes on with it.
		r.expectDenial(round(n))
		r.expectDenial(v2Fetch(want+"1", have))
	}
	r.expectDenial(round(maxRounds))
}

// packsAmong posts bodies all at once.
func (r *rig) packsAmong(count int, body string) int64 {
	var packs atomic.Int64
	var running sync.WaitGroup
	for range count {
		running.Go(func() {
			if _, gotPack := r.post(body); gotPack {
				packs.Add(1)
			}
		})
	}
	running.Wait()
	return packs.Load()
}

func TestOneChargeBuysOneContinuation(t *testing.T) {
	r := newRig(t, nil, cooldown("clone"), cooldown("fetch"))
	want := "want " + r.object("main")
	r.post(v2Fetch(want, have))
	if packs := r.packsAmong(8, v2Fetch(want, "have "+r.object("main~"))); packs != 1 {
		t.Errorf("one negotiation ended in %d packs", packs)
	}
	r.expectPack(v2Fetch("filter blob:none", want, "done"))
	blob := r.git("-C", "app.git", "ls-tree", "--object-only", "main:dir")[:40]
	if packs := r.packsAmong(8, v2Fetch("filter blob:none", "want "+blob, "done")); packs != 1 {
		t.Errorf("one clone was checked out %d times", packs)
	}
}

func TestAFollowUpWithCommitsIsCharged(t *testing.T) {
	r := newRig(t, nil, cooldown("clone"), counted("clone"), cooldown("fetch"), counted("fetch"))
	partial := func(name string) string { return v2Fetch("filter blob:none", "want "+r.object(name), "done") }
	r.expectPack(partial("main"))
	r.expectDenial(v2Fetch("filter blob:none", "want "+r.object("main^{tree}"), "want "+r.object("main"), "done"))
	r.expectDenial(partial("main^{tree}")) // the credit is gone

	r.expectPack(v2Fetch("include-tag", "want "+r.object("main"), "have "+r.object("main~")))
	r.expectDenial(v2Fetch("want "+r.object("main"), "have "+r.object("main~4")))
	r.expectCharges(charges{clones: 1, fetches: 1})
}

func TestACreditIsForItsOwnClientAndRepositoryAndRunsOut(t *testing.T) {
	shared := cooldown("clone")
	shared.Per = nil
	r := newRig(t, nil, shared)
	r.git("clone", "--filter=blob:none", "--no-checkout", r.url+"/app.git", "work")
	r.git("clone", "--bare", "app.git", "copy.git")
	r.git("-C", "copy.git", "config", "uploadpack.allowFilter", "true")
	r.refused("-C", "work", "-c", "http.extraHeader=X-Forwarded-For: 192.0.2.9", "checkout", "main")
	r.refused("-C", "work", "-c", "url."+r.url+"/copy.git.insteadOf="+r.url+"/app.git", "checkout", "main")
	r.clock.Advance(10 * engine.Minute)
	r.refused("-C", "work", "checkout", "main")
}

func TestAPartialCloneThatUsesAnothersCreditGivesItBack(t *testing.T) {
	r := newRig(t, nil, slots("clone", 1), counted("clone"))
	r.git("clone", "--filter=blob:none", "--no-checkout", r.url+"/app.git", "first")
	r.commit("app.git", "main", 1)
	r.git("clone", "--filter=blob:none", r.url+"/app.git", "second")
	r.git("-C", "first", "checkout", "main")
	r.expectCharges(charges{clones: 2})
}

func TestCreditsAreBounded(t *testing.T) {
	var released int
	s := newCredits(func(*payment) { released++ })
	s.add(credit{claim: claim{Client: "modest"}, purpose: files})
	for range 10 * maxCreditsEach {
		s.add(credit{claim: claim{Client: "greedy"}, purpose: files})
	}
	if len(s.byClient["modest"]) != 1 || len(s.byClient["greedy"]) != maxCreditsEach || released != 9*maxCreditsEach {
		t.Errorf("%d credits are kept, and %d were released", s.byAge.Len(), released)
	}
	for i := range 2 * maxCredits {
		s.add(credit{claim: claim{Client: fmt.Sprint(i)}, purpose: files})
	}
	if s.byAge.Len() != maxCredits || len(s.byClient) != maxCredits {
		t.Errorf("%d credits are kept for %d clients", s.byAge.Len(), len(s.byClient))
	}
}
