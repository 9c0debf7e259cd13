package proof

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

// traced runs a sluice command under strace, and returns the trace too.
func (s *site) traced(args string, options ...string) (out string, code int, trace string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "trace")
	// strace counts calls by thread, and with processors to spare a goroutine keeps its thread.
	words := append([]string{testenv.Program(s.t, "strace"), "-f", "-qq", "-o", file, "-E", "GOMAXPROCS=8"}, options...)
	out, code = s.run(append(words, strings.Fields("sluice "+args)...)...)
	if strings.Contains(out, "strace: ") && strings.Contains(out, "Operation not permitted") {
		testenv.Lacks(s.t, "strace cannot trace here: %s", out)
	}
	return out, code, s.read(file)
}

// A kill cannot show a missing sync, because the kernel still has the writes.
func TestTheAnswerComesAfterTheSync(t *testing.T) {
	site := newSite(t, countPolicies)
	site.want(0, "allowed", "take count key=ann")
	steps := map[string]*regexp.Regexp{
		"pages":   regexp.MustCompile(`pwrite64\(\d+<.*sluice\.db>, .*, \d*(096|192), `),
		"sync":    regexp.MustCompile(`fdatasync\(\d+<.*sluice\.db>`),
		"confirm": regexp.MustCompile(`pwrite64\(\d+<.*sluice\.db>, .*, 64, `),
		"file":    regexp.MustCompile(`fsync\(\d+<.*policies\.toml.*>`),
		"rename":  regexp.MustCompile(`rename.*policies\.toml"`),
		"dir":     regexp.MustCompile(`fsync\(\d+<` + regexp.QuoteMeta(site.dir) + `>`),
		"answer":  regexp.MustCompile(` write\(1<`),
	}
	for args, want := range map[string]string{
		"take count key=ann":                    "pages sync confirm answer",
		"override count.window key=bob --block": "pages sync confirm answer",
		"set count.window cap=500":              "file rename dir pages sync confirm answer",
		"peek count key=ann":                    "answer",
	} {
		_, _, trace := site.traced(args, "-y", "-e", "trace=pwrite64,fdatasync,fsync,write,/^rename")
		var got string
		for line := range strings.Lines(trace) {
			for step, pattern := range steps {
				if pattern.MatchString(line) && !strings.HasSuffix(got, step) {
					got += " " + step
				}
			}
		}
		if got != " "+want {
			t.Errorf("sluice %s took the steps%s, want %s:\n%s", args, got, want, trace)
		}
	}
}

// A server's later commits go to the log, which a one-shot command never uses.
func TestAServersAnswersComeAfterTheirSyncs(t *testing.T) {
	site := newSite(t, countPolicies)
	file := filepath.Join(t.TempDir(), "trace")
	// With -D the server is the process that is started, and so the one that is killed.
	srv := site.serve(testenv.Program(t, "strace"), "-D", "-f", "-qq", "-y", "-o", file, "-e", "trace=pwrite64,fdatasync,write")
	const calls = 30
	for range calls {
		if d := must.Get(srv.Take(ctx, request("count", "ann"))); !d.Allowed {
			t.Fatalf("a take gave %+v", d)
		}
	}
	steps := map[string]*regexp.Regexp{
		"write":  regexp.MustCompile(`pwrite64\(\d+<.*sluice\.db>`),
		"sync":   regexp.MustCompile(`fdatasync\(\d+<.*sluice\.db>`),
		"answer": regexp.MustCompile(` write\(\d+<.*"HTTP/1.1 200`),
	}
	var got string
	testenv.Eventually(t, "the trace has every answer", func() bool {
		got = ""
		for line := range strings.Lines(site.read(file)) {
			for step, pattern := range steps {
				if pattern.MatchString(line) {
					got += " " + step
				}
			}
		}
		return strings.Count(got, "answer") == calls
	})
	if !strings.HasSuffix(got, strings.Repeat(" write sync write answer", calls/2)) {
		t.Errorf("the server took the steps%s", got)
	}
}

// atEachStep runs a command again and again, each time on a new site and with
// another of the system calls that change the disk failing, or killing it.
func atEachStep(t *testing.T, prepare func(*site), args string, verify func(s *site, succeeded bool)) {
	t.Parallel()
	model := newSite(t, countPolicies)
	prepare(model)
	var faults int
	for _, call := range []string{"pwrite64", "fdatasync", "fsync", "ftruncate", "/^rename", "/^link"} {
		for _, fault := range []string{"error=EIO", "signal=KILL"} {
			// A new file is written with some 30 calls that are all alike.
			for nth := 1; ; nth += scale(1+nth/4*15, 1) {
				site := newSite(t, countPolicies)
				must.Do(t, os.Remove(site.policies))
				must.Do(t, os.CopyFS(site.dir, os.DirFS(model.dir)))
				out, code, trace := site.traced(args, "-e", "trace="+call, "-e", fmt.Sprintf("inject=%s:%s:when=%d", call, fault, nth))
				if code != -1 && !strings.Contains(trace, "(INJECTED)") {
					break
				}
				faults++
				t.Logf("%s at %s number %d: exit %d: %s", fault, call, nth, code, strings.TrimSpace(out))
				if code > 0 && (code == 1 || strings.Contains(out, "allowed") || !strings.Contains(out, "input/output error")) {
					t.Fatal("that is not a clear error")
				}
				verify(site, code == 0)
			}
		}
	}
	if faults < 6 {
		t.Errorf("only %d faults were injected", faults)
	}
}

func takeOnce(s *site) { s.want(0, "allowed", "take count key=ann") }

// wantUsed checks that the next start works, and finds that much use.
func wantUsed(s *site, ok func(used int64) bool) {
	s.t.Helper()
	n := s.open()
	if used := usage(s.t, n, "count", "ann")[0].Used; !ok(used) {
		s.t.Fatalf("afterwards %d are used", used)
	}
	if d, err := n.Take(ctx, request("count", "bob")); !d.Allowed {
		s.t.Fatalf("afterwards a take gives %+v, %v", d, err)
	}
	must.Do(s.t, n.Close())
}

func TestFaultsWhileTheDatabaseIsCreated(t *testing.T) {
	atEachStep(t, func(*site) {}, "take count key=ann", func(s *site, succeeded bool) {
		wantUsed(s, func(used int64) bool { return used == 1 || used == 0 && !succeeded })
	})
}

func TestFaultsDuringATake(t *testing.T) {
	atEachStep(t, takeOnce, "take count key=ann", func(s *site, succeeded bool) {
		wantUsed(s, func(used int64) bool { return used == 2 || used == 1 && !succeeded })
	})
}

func TestFaultsDuringCompaction(t *testing.T) {
	atEachStep(t, takeOnce, "compact", func(s *site, _ bool) {
		wantUsed(s, func(used int64) bool { return used == 1 })
	})
}

func TestFaultsDuringARestore(t *testing.T) {
	prepare := func(s *site) {
		takeOnce(s)
		s.want(0, "verified", "backup old.db")
		takeOnce(s)
	}
	atEachStep(t, prepare, "restore old.db", func(s *site, succeeded bool) {
		kept, err := filepath.Glob(s.db + ".replaced-*")
		must.Do(s.t, err)
		wantUsed(s, func(used int64) bool { return used == 1 && len(kept) == 1 || used == 2 && !succeeded })
	})
}

func TestFaultsBetweenThePoliciesFileAndItsRevision(t *testing.T) {
	atEachStep(t, takeOnce, "set count.window cap=5", func(s *site, succeeded bool) {
		wantFile, wantCap, wantRevision := countPolicies, int64(1000), int64(1)
		if succeeded || s.read(s.policies) != countPolicies {
			wantFile = strings.Replace(countPolicies, "1000", "5", 1)
			wantCap = 5
			wantRevision = 2
		}
		n := s.open()
		defer n.Close()
		history, err := n.History(ctx, admin.HistoryQuery{})
		must.Do(s.t, err)
		row := usage(s.t, n, "count", "ann")[0]
		if s.read(s.policies) != wantFile || row.Cap != wantCap || row.Used != 1 || history[0].Revision != wantRevision {
			s.t.Fatalf("afterwards the file is %q, the key has %+v, and the history is %+v", s.read(s.policies), row.Usage, history)
		}
	})
}

func TestFaultsDuringAnUpgrade(t *testing.T) {
	atEachStep(t, putFormat1, "take once key=new", func(s *site, _ bool) {
		s.want(1, "blocked", "take all key=snapshot-blocked")
		s.want(0, "journal-exempt", "history")
		s.want(0, "format       2", "doctor")
	})
}
