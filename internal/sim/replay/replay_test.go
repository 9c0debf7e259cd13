package replay

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/engine"
)

func window(size int64) engine.Limit {
	return engine.Limit{Name: "web.rate", Kind: engine.Window, Per: []string{"client"}, Numbers: engine.Numbers{Cap: size, Window: 10 * engine.Second}}
}

var oneSlot = engine.Limit{Name: "web.slots", Kind: engine.Slots, Per: []string{"client"}, Numbers: engine.Numbers{Cap: 1, Lease: engine.Minute}}

func using(limits ...engine.Limit) Options {
	o := Options{Hold: engine.Second, Top: 5, TimeUnit: time.Second}
	for _, limit := range limits {
		o.Sets = append(o.Sets, Set{Limits: []engine.Limit{limit}})
	}
	return o
}

// try returns the report, and the bad lines with the error last.
func try(t *testing.T, text string, o Options) (report Report, trouble []string) {
	o.OnBadLine = func(bad *BadLine) { trouble = append(trouble, bad.Error()) }
	report, err := Run(t.Context(), strings.NewReader(text), o)
	if err != nil {
		if !errors.Is(err, engine.ErrInvalid) {
			t.Errorf("%v should be ErrInvalid", err)
		}
		trouble = append(trouble, err.Error())
	}
	return report, trouble
}

func mustRun(t *testing.T, text string, o Options) Report {
	t.Helper()
	report, trouble := try(t, text, o)
	if trouble != nil {
		t.Fatal(trouble)
	}
	return report
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// In each of these, one client calls at 0s, 9s and 10s, and another at 1s.
var recordings = map[string]string{
	"events": `{"seq":1,"time":"2026-01-31T12:00:00Z","action":"take","policy":"web","attrs":{"client":"192.0.2.1"},"cost":1,"decision":{"allowed":true}}
{"time":"2026-01-31T13:00:01+01:00","attrs":{"client":7},"cost":null}
{"time":1769860809.999,"policy":"web","attrs":{"client":"192.0.2.1","extra":[1]}}

{"time":1769860810,"attrs":{"client":"192.0.2.1"}}`,
	"csv":          "time,client\n0,192.0.2.1\n1,b\n9.999999999,192.0.2.1\n10,192.0.2.1\n",
	"out of order": "time,client\n10,192.0.2.1\n9,192.0.2.1\n0,192.0.2.1\n1,b\n",
	"spreadsheet": "\ufeffCalls in January\r\n\r\nClient; Timestamp; Note;\r\n192.0.2.1; 2026-01-31 12:00:00;\"two\r\nlines\";\r\n;;;\r\n" +
		"b;2026-01-31 12:00:01;;\r\n192.0.2.1 ;2026-01-31 12:00:09;;\r\nClient;Timestamp;Note;\r\n192.0.2.1;2026-01-31 12:00:10;;",
	"mac":        "time,client\r0,192.0.2.1\r1,b\r9,192.0.2.1\r10,192.0.2.1",
	"short rows": "time,client,note\n0,192.0.2.1\n1,b,x\n9,192.0.2.1\n10,192.0.2.1\n",
	"array": `[{"ts":0,"client":"192.0.2.1"},{"ts":1,"client":"b"},
  {
    "ts": 9,
    "client": "192.0.2.1"
  }, {"ts":10,"client":"192.0.2.1"}]`,
	"tabs": "\ttime\tclient\n\t0\t192.0.2.1\n\t1\tb\n\t9\t192.0.2.1\n\t10\t192.0.2.1\n",
	"log": `192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "GET /a?b HTTP/1.1" 200 5 "-" "curl/8 \"x\"" "-" rt=0.1
example.org:443 2001:db8::1 - ann [b] c [31/Jan/2026:13:00:01 +0100] "\x16\x03" 400 0 "-" ""
::ffff:192.0.2.1 - - [31/Jan/2026:12:00:09 +0000] "" 408 -
192.0.2.1 - - [31/Jan/2026:12:00:10 +0000] "GET / HTTP/2.0" 200 5 "-" "-"
`,
}

func TestEveryFormatTellsTheSameStory(t *testing.T) {
	want := []LimitReport{{
		Limit: "web.rate", Counts: &Counts{Admitted: 3, Denied: 1},
		Keys: []KeyReport{{Key: engine.Attrs{{Name: "client", Value: "192.0.2.1"}}, Denied: 1}},
	}}
	for name, text := range recordings {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for form, text := range map[string]string{"plain": text, "gzip": gzipped(text[:20]) + gzipped(text[20:]), "utf16": strings.Replace(utf16, "\xff\xfe\xff\xfe", "\xff\xfe", 1)} {
			t.Run(name+"/"+form, func(t *testing.T) {
				if r := mustRun(t, text, using(window(1))); r.Calls != 4 || r.Covers != 10*engine.Second || !reflect.DeepEqual(r.Limits, want) {
					t.Errorf("%+v", r)
				}
			})
		}
	}
}

func TestTroubleIsNamedWithItsLine(t *testing.T) {
	const good = `{"time":1,"attrs":{"client":"a"}}` + "\n"
	whole := gzipped(strings.Repeat(good, 100))
	for text, want := range map[string]string{
		"":                                   "empty",
		"when,client\n1,a":                   "--map time=NAME",
		"time,client\n":                      "no call",
		"time,client,client\n1,a,b":          `line 1: two columns are named "client"`,
		"time,ip\n1,a":                       `line 2: attribute "client" is missing: the line has [time, ip]`,
		"time,client\n1,a\n\n2,\n":           `line 4: attribute "client" is empty`,
		"time,client\n1,a\n2,b,c\n":          "line 3: it has 3 cells",
		"time,client\n1,a\n2,\"b\n3,c\n4,d":  "line 3: extraneous or missing \" in quoted-field; the row takes in every line up to 5",
		"time,client\n01/02/2026 10:00:00,a": "line 2: cannot read the time",
		"time,client\n1.77E+09,a":            "line 2: the time 1.77E+09 has lost its last digits",
		"time,client,cost\n1,a,1.5":          `line 2: cost "1.5"`,
		"time,client,policy\n1,a,wev":        "did you mean web",
		"junk\n" + good:                      "line 1: \"junk\" is not one whole JSON object",
		good + strings.TrimSpace(good) + "}": "line 2:",
		"[\n" + good + ",\n{":                `line 4: "{" does not start a whole JSON object`,
		"<134>Jan 31 12:00:00 haproxy[7]: Connect from 192.0.2.1:4000 to 10.0.0.1:80 (web/HTTP)": "option httplog",
		good + `{"time":2,"action":"drop"}`: `line 2: action "drop"`,
		whole[:len(whole)-5]:                "unexpected EOF",

		good + strings.Repeat("x", 3*maxLine) + "\n{":            "line 2: it is longer than 1 MiB line 3:",
		"time,client\n1,\"" + strings.Repeat("x\n", maxLine):     "longer than 1 MiB",
		"time,ip\n" + strings.Repeat("1,a\n", 50):                "none of its first 20 lines",
		strings.TrimSpace(recordings["log"]) + recordings["log"]: "line 4: it holds two requests",
		recordings["log"] + recordings["log"][:78]:               "line 5:",
	} {
		if _, trouble := try(t, text, using(window(1))); !strings.Contains(strings.Join(trouble, " "), want) {
			t.Errorf("%.60q: got %q, want %q", text, trouble, want)
		}
	}
}

func TestALongRequestHoldsItsSlotFromItsStartHoweverLateItIsLogged(t *testing.T) {
	const short = 200_000
	var log strings.Builder
	log.WriteString("done,duration,client\n")
	for i := range short {
		fmt.Fprintf(&log, "%d,0.5,a\n", 2+i)
	}
	fmt.Fprintf(&log, "%d,%d,a\n", short+1, short+1)
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	o := using(oneSlot)
	o.Map = engine.Attrs{{Name: "end_time", Value: "done"}}
	wantOutcome(t, mustRun(t, log.String(), o), 1, short)
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestRowsThatAreReadAheadKeepTheirText(t *testing.T) {
	const count = 20_000
	for name, form := range map[string][2]string{
		"lines": {"", `{"ts":0,"note":%q,"client":"c%d"}`},
		"array": {"[", `{"ts":0,"note":%q,"client":"c%d"},`},
		"CSV":   {"ts,note,client\n", `0,%q,c%d`},
	} {
		text := bytes.NewBufferString(form[0])
		for i := range count {
			size := i % 200
			if i%5000 == 0 {
				size = blockBytes
			}
			fmt.Fprintf(text, form[1]+"\n", strings.Repeat("x", size), i/2)
		}
		if r := mustRun(t, text.String(), using(window(1))); r.Admitted != count/2 || r.Denied != count/2 {
			t.Errorf("%s: %+v", name, r.Outcome)
		}
	}
}

func TestTheSorterMergesItsBatches(t *testing.T) {
	var s sorter
	defer s.close()
	random := rand.New(rand.NewPCG(1, 2))
	const count = 20_000
	for row := range int64(count) {
		c := call{place: place{at: random.Int64N(100), row: row}, Request: engine.Request{Cost: row, ID: strings.Repeat("x", random.IntN(1000))}}
		if err := s.add(&c); err != nil {
			t.Fatal(err)
		}
	}
	if len(s.batches) < 2 {
		t.Fatalf("%d batches", len(s.batches))
	}
	seen, last := 0, place{at: -1}
	err := s.each(func(p place, packed []byte) error {
		var c call
		c.unpack(p, packed)
		if last.compare(p) >= 0 || c.Cost != p.row {
			t.Fatalf("%+v with cost %d follows %+v", p, c.Cost, last)
		}
		seen, last = seen+1, p
		return nil
	})
	if err != nil || seen != count {
		t.Errorf("%d calls, %v", seen, err)
	}
}

func TestHowLongSlotsAreHeld(t *testing.T) {
	take := func(at float64, more string) string {
		return fmt.Sprintf(`{"time":%v,"attrs":{"client":"a"}%s}`+"\n", at, more)
	}
	probe := func(at float64) string { return take(at, `,"duration":0`) }
	for name, c := range map[string]struct {
		text    string
		assumed int64
	}{
		"assumed":                {take(0, "") + probe(0.999) + probe(1), 1},
		"past the lease":         {take(0, `,"duration":"5m"`) + probe(299.999) + probe(300), 0},
		"in milliseconds":        {take(0, `,"duration_ms":2.5`) + probe(0.002) + probe(0.0025), 0},
		"denied at the time":     {take(0, `,"id":"x","decision":{"allowed":false}`) + probe(0.5) + probe(1), 1},
		"in CSV":                 {"time,client,duration\n0,a,0.0025\n0.002,a,0\n0.0025,a,0", 0},
		"in CSV, past the lease": {"time,client,duration\n0,a,5m\n299.999,a,0\n300,a,0", 0},
		"never released":         {take(0, `,"id":"x"`) + probe(59) + probe(60), 0},
		"as recorded": {take(0, `,"id":"x","lease_ms":10000,"decision":{"allowed":true,"lease_ms":10000}`) +
			`{"time":9,"action":"renew","id":"x"}` + "\n" + probe(15) +
			`{"time":16,"action":"release","id":"x"}` + "\n" + `{"time":16,"action":"renew","id":"older"}` + "\n" + probe(16), 0},
	} {
		if r := mustRun(t, c.text, using(oneSlot)); r.Admitted != 2 || r.Denied != 1 || r.AssumedHolds != c.assumed {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestComparing(t *testing.T) {
	text := "time,client\n0,a\n0,a\n0,a\n0,b\n0,b\n0,b\n0,b\n0,b\n"
	other := window(1)
	other.Overrides = []engine.Override{{Match: engine.Attrs{{Name: "client", Value: "b"}}, Numbers: engine.Numbers{Cap: 4}}}
	r := mustRun(t, text, using(window(3), other))
	if want := (Comparison{Outcome{Admitted: 5, Denied: 3}, 2, 1, 0}); r.Denied != 2 || *r.Against != want {
		t.Errorf("%+v against %+v", r.Outcome, r.Against)
	}
	if got := fmt.Sprint(r.Limits[0].Keys); got != "[{client=a 0 2 0 0} {client=b 2 1 0 0}]" {
		t.Errorf("the key that differs most should lead: %s", got)
	}

	shadow := window(1)
	shadow.Name = "web.new"
	shadow.Shadow = true
	r = mustRun(t, text, using(window(3), shadow))
	if added := r.Limits[0]; added.Counts != nil || *added.Against != (Counts{Admitted: 8, Denied: 6, Shadow: true}) || r.Limits[1].Against != nil {
		t.Errorf("%+v", r.Limits)
	}
}

func TestPolicyAndMapping(t *testing.T) {
	o := using(window(5))
	o.Policy = "web"
	o.Map, _ = engine.ParseAttrs("time=when", "client=ip", "cost=size")
	if r := mustRun(t, "when,policy,ip,size\n0,,a,4\n0,mail,a,1\n0,web,a,2\n", o); r.Admitted != 1 || r.Denied != 1 || r.OtherPolicies != 1 {
		t.Errorf("%+v", r)
	}
}

func TestRankingIsBoundedAndKeepsTheHeavyKeys(t *testing.T) {
	r := ranking{keys: map[string]*KeyReport{}}
	deny := func(client string) { r.of(new(window(1)), engine.Attrs{{Name: "client", Value: client}}).addDenial(0) }
	for i := range 3 * maxRanked {
		deny(fmt.Sprint(i))
		if i%1000 == 0 {
			deny("heavy")
		}
	}
	if top := fmt.Sprint(r.top(1, false)); top != "[{client=heavy 300 0 0 0}]" || len(r.keys) > maxRanked || !r.forgot {
		t.Errorf("top %s of %d keys", top, len(r.keys))
	}
}

// FuzzRecording checks that any line is either replayed or reported.
func FuzzRecording(f *testing.F) {
	for _, text := range recordings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, trouble := try(t, text, using(window(1), oneSlot))
		if r.Calls != r.Admitted+r.Denied || r.Calls == 0 && trouble == nil {
			t.Errorf("%+v, %q", r, trouble)
		}
		var lines int64
		for line := range strings.Lines(text) {
			if strings.TrimSpace(strings.TrimLeft(line, "\ufeff")) != "" {
				lines++
			}
		}
		if r.Format == "access log" && !strings.Contains(text, "\x00") && text[0] != 0x1f && r.Calls+r.BadLines < lines && r.Calls > 0 {
			t.Errorf("%d lines gave %d calls and %d bad lines", lines, r.Calls, r.BadLines)
		}
	})
}

// FuzzLine checks the scanner of JSON against the library.
func FuzzLine(f *testing.F) {
	for line := range strings.Lines(recordings["events"]) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		var members map[string]any
		var fs fields
		line = strings.TrimSpace(line)
		if json.Unmarshal([]byte(line), &members) != nil || members == nil || len(line) > 2*maxDepth {
			return
		}
		if err := splitJSONLine(line, &fs); err != nil {
			t.Fatal(err)
		}
		for name, value := range members {
			if text, ok := value.(string); ok && fs.find(name).text() != text {
				t.Errorf("%q is %q, not %q", name, fs.find(name).text(), text)
			}
		}
	})
}

func TestAKeyThatIsNotUTF8IsABadLine(t *testing.T) {
	report, trouble := try(t, "time,client,city\n0,Jos\xe9,x\n1,ann,K\xf6ln\n", using(window(1)))
	want := []string{`line 2: attribute "client" is "Jos\xe9", which is not UTF-8: save the file as UTF-8`}
	if report.Calls != 1 || !reflect.DeepEqual(trouble, want) {
		t.Errorf("%d calls, %q", report.Calls, trouble)
	}
}
