package replay

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/test/must"
)

// looking has slots, and looks at some attributes.
func looking(mapping string, attrs ...string) Options {
	o := withPolicies(mapping)
	o.TimeUnit = 0
	limit := oneSlot
	limit.Per = attrs
	o.Sets = using(limit).Sets
	return o
}

// calls describes those of a recording, or its trouble.
func calls(text string, o Options) string {
	in := must.Get(newInterpreter(o))
	source, err := detect(text, in.hasTime)
	if err != nil {
		return err.Error()
	}
	in.use(source)
	in.survey(source, text)
	all := []string{source.name}
	next := source.read(bufio.NewReader(strings.NewReader(text)))
	var r row
	for err := next(&r); !endsReading(err); err = next(&r) {
		var c call
		if err == nil {
			_, err = in.interpret(&r, &c)
		}
		if err != nil {
			all = append(all, strings.Replace(err.Error(), errChatter.Error(), "chatter", 1))
			continue
		}
		all = append(all, fmt.Sprint(time.Unix(0, c.at).UTC().Format("15:04:05.999999999 "), time.Duration(c.hold), " ", c.Attrs))
	}
	return strings.Join(all, "; ")
}

// In each log, one request starts at 12:00:00 and takes 3 s.
func TestEachLogGivesTheRequestAsItWasLive(t *testing.T) {
	const (
		request = `12:00:00 3s client=2001:db8::/64 method=GET path=/größe`
		host    = ` host=shop.example`
		target  = `/a/../gr%C3%B6%C3%9Fe?q=1`
	)
	for text, want := range map[string]string{
		`I0131 11:59:00.000000       7 main.go:205] "Creating API client"
2001:db8::7 - - [31/Jan/2026:13:00:03 +0100] "GET ` + target + ` HTTP/2.0" 200 5 "-" "a \x22b" 80 3.000 [shop-80] [] 10.0.0.1:80, 10.0.0.2:80 0, 5 1.0, 2.0 502, 200 0f
2026/01/31 12:00:04 [warn] 31#31: *9 an upstream response is buffered`: "ingress-nginx log; chatter; " + request + "; chatter",

		"\x1b[90m2026-01-31T11:59:00Z\x1b[0m \x1b[32mINF\x1b[0m Starting\n" +
			`2001:db8::7 - ann [31/Jan/2026:12:00:00 +0000] "GET ` + target + ` HTTP/1.1" 200 5 "-" "-" 1 "r@file" "http://10.0.0.1" 3000ms`: "Traefik log; chatter; " + request,

		`{"level":"info","time":"2026-01-31T11:59:00Z","message":"Starting"}
{"ClientHost":"2001:db8::7","Duration":3000000000,"RequestHost":"Shop.Example","RequestMethod":"GET","RequestPath":"` + target +
			`","StartUTC":"2026-01-31T12:00:00Z","time":"2026-01-31T12:00:03Z"}`: "Traefik JSON log; chatter; " + request + host,

		`{"level":"info","ts":1769860740.1,"msg":"serving initial configuration"}
{"ts":1769860803.25,"logger":"http.log.error","request":{"remote_ip":"10.0.0.1"},"duration":3.25}
{"ts":1769860803,"logger":"http.log.access.log0","request":{"remote_ip":"10.0.0.1","client_ip":"2001:db8::7","method":"GET","host":"Shop.Example:443","uri":"` +
			target + `","headers":{"Authorization":[]}},"duration":3}`: "Caddy log; chatter; chatter; " + request + host,

		`[2026-01-31 11:59:00.000][1][info][main] starting
[2026-01-31T12:00:00.000Z] "GET ` + target + ` HTTP/2" 200 - 0 5 3000 2999 "10.9.9.9,2001:db8::7" "a "b\" "id" "Shop.Example:443" "10.0.0.1:80"`: "Envoy log; chatter; " + request + host,

		"2026-01-31T11:59:00.000000Z\tinfo\tEnvoy proxy is ready\n" + `[2026-01-31T12:00:00.000Z] "GET ` + target +
			` HTTP/1.1" 200 - via_upstream - "-" 0 5 3000 2999 "-" "curl" "id" "shop.example" "10.0.0.1:80" inbound|80|| 127.0.0.6:4 10.0.0.1:80 [2001:db8::7]:4000 - default`: "Istio log; chatter; " + request + host,

		`Jan 31 11:59:00 lb haproxy[7]: Proxy web started.
Jan 31 12:00:03 lb haproxy[7]: 2001:db8::7:4000 [31/Jan/2026:12:00:00.000] web~ b/s 0/0/1/2/3000 200 5 - - ---- 1/1/0/0/0 0/0 {a b|c} {} "GET /gr#C3#B6%C3%9Fe#23top HTTP/1.1"
::ffff:192.0.2.1:4000 [31/Jan/2026:12:00:00.500] web web/<NOSRV> -1/-1/-1/-1/+7 400 +0 - - PR-- 1/1/0/0/0 0/0 "<BADREQ>"
192.0.2.1:4000 [31/Jan/2026:12:00:01.000] raw t/s 1/0/9 113 -- 1/1/0/0/0 0/0`: "HAProxy log; chatter; " + request +
			"; 12:00:00.5 7ms client=192.0.2.1 method='<BADREQ>'; 12:00:01 9ms client=192.0.2.1",

		`h2 2026-01-31T12:00:03.000000Z app/shop/1 2001:db8::7:4000 - -1 -1 -1 503 - 90 5 "GET https://Shop.Example:443` + target +
			` HTTP/2.0" "curl" - - - "Root=1" "-" "-" 0 2026-01-31T12:00:00.000000Z "forward" "-" "-" "-" "-" "-" "-" TID_1`: "AWS load balancer log; " + request + host,

		`#Software: Microsoft Internet Information Services 10.0
#Fields: date time cs-method cs-uri-stem c-ip time-taken
2026-01-31 12:00:03 GET /größe 2001:db8::7%4 3000
#Fields: c-ip date time cs-host
192.0.2.1 2026-01-31 12:00:04 Shop.Example
192.0.2.1 2026-01-31`: "IIS log; " + request + "; 12:00:04 1s client=192.0.2.1" + host + "; line 6: it has 2 fields, and #Fields names 4",
	} {
		o := looking("", "client")
		o.Sets[0].Limits[0].Unless = engine.Patterns{"method": {"x"}}
		for _, name := range []string{"path", "host"} {
			more := window(1)
			more.Name, more.When = "web."+name, engine.Patterns{name: {"x"}}
			o.Sets[0].Limits = append(o.Sets[0].Limits, more)
		}
		if got := calls(text, o); strings.ReplaceAll(got, "'", "") != strings.ReplaceAll(want, "'", "") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyAServersOwnMessagesAreLeftOut(t *testing.T) {
	const (
		envoy       = `[2026-01-31T12:00:00.000Z] "GET / HTTP/2" 200 - 0 5 3 2 "192.0.2.1" "curl" "id" "h" "10.0.0.1:80"`
		traefik     = `192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" 1 "r@file" "http://10.0.0.1" 3ms`
		traefikJSON = `{"ClientHost":"192.0.2.1","StartUTC":"2026-01-31T12:00:00Z","level":"info"}`
		caddy       = `{"level":"info","ts":1769860803,"request":{"remote_ip":"192.0.2.1"}}`
	)
	for _, c := range []struct {
		request, other string
		isChatter      bool
	}{
		{envoy, envoy[:50], false},
		{traefik, traefikJSON, false},
		{traefikJSON, traefik, false},
		{traefikJSON, traefikJSON[:len(traefikJSON)-1], false},
		{caddy, traefikJSON, false},
		{caddy, `{"time":1769860803,"client":"192.0.2.1"}`, false},
		{traefik, `{"level":"info","message":"Starting"}`, true},
		{traefik, `time="2026-01-31T11:59:00+01:00" level=info msg="Starting"`, true},
		{traefikJSON, `2026-01-31T11:59:00Z INF Starting`, true},
	} {
		r, trouble := try(t, c.request+"\n"+c.other, using(window(1)))
		if r.Calls != 1 || r.OtherMessages+r.BadLines != 1 || (trouble == nil) != c.isChatter {
			t.Errorf("%s: %+v, %q", c.other, r, trouble)
		}
	}
}

func TestAW3CLogIsInUTC(t *testing.T) {
	o := looking("")
	o.Zone = time.FixedZone("east", 3600)
	if got := calls("#Fields: date time\n2026-01-31 12:00:00", o); !strings.HasPrefix(got, "W3C log; 12:00:00 ") {
		t.Error(got)
	}
}

func TestALogGivesTheRequestAsForwardAuthDoes(t *testing.T) {
	for request, want := range map[string][2]string{
		`post //x/../%6cogin/?a=/b HTTP/1.1`:  {"POST", "/login"},
		`GET http://a.org/login HTTP/1.1`:     {"GET", "/login"},
		`GET   /login HTTP/1.1`:               {"GET", "/login"},
		`GET /gr\xC3\xB6\xc3\x9fe HTTP/1.1`:   {"GET", "/größe"},
		`GET /a\x22b\"c\\d\x5Ce\xff HTTP/1.1`: {"GET", `/a"b"c/d/e%FF`},
		`GET /a\q HTTP/1.1`:                   {"GET", "/a/q"},
		`\x16\x03\x01`:                        {`\x16\x03\x01`, "-"},
	} {
		got := calls(`A.org.:80 192.0.2.1 - - [31/Jan/2026:12:00:00 +0000] "`+request+`" 200 5`, looking("", "host", "method", "path"))
		attrs := engine.Attrs{{Name: "host", Value: "a.org"}, {Name: "method", Value: want[0]}, {Name: "path", Value: want[1]}}
		if !strings.HasSuffix(got, attrs.String()) {
			t.Errorf("%s gives %s", request, got)
		}
	}
}

func TestLogFields(t *testing.T) {
	o := looking("", "client", "user", "status", "bytes", "referer", "user_agent", "forwarded_for")
	got := calls(`2001:db8::1 id ann b [31/Jan/2026:12:00:00 +0000] "GET /x?y HTTP/1.1" 200 5 "" "curl 8" "unknown, 192.0.2.9"`, o)
	if want := `access log; 12:00:00 1s client=2001:db8::/64 user="ann b" status=200 bytes=5 referer=- user_agent="curl 8" forwarded_for="unknown, 192.0.2.9"`; got != want {
		t.Error(got)
	}
}

func TestWhoTheClientIs(t *testing.T) {
	const rest = ` - - [31/Jan/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-"`
	const caddy = `{"ts":1769860800,"request":{"client_ip":"2001:db8::7","headers":{"X-Forwarded-For":["10.9.9.9","192.0.2.7"]}}}`
	for _, c := range [][4]string{
		{"10.9.9.9, 192.0.2.7" + rest, "", "", "client=192.0.2.7"},
		{"10.9.9.9, 192.0.2.7, 198.51.100.1" + rest, "", "198.51.100.0/24", "client=192.0.2.7"},
		{"198.51.100.1" + rest + ` "10.9.9.9, 192.0.2.7"`, "", "198.51.100.1", "client=192.0.2.7"},
		{"192.0.2.7" + rest + ` "10.9.9.9"`, "", "198.51.100.1", "client=192.0.2.7"},
		{"198.51.100.1" + rest + ` "-"`, "", "198.51.100.1", "client=198.51.100.1"},
		{"198.51.100.1" + rest + ` "10.9.9.9, 192.0.2.7:80"`, "client=forwarded_for", "", "client=192.0.2.7"},
		{"crawler.example" + rest, "", "", `client "crawler.example" is not an address`},
		{"-" + rest, "", "", `client "-" is not an address`},
		{caddy, "client=request.client_ip", "", "client=2001:db8::/64"},
		{caddy, "", "2001:db8::/32", "client=192.0.2.7"},
		{caddy, "client=request", "", "client: request is an object: map one of its fields [request.client_ip, request.headers.X-Forwarded-For]"},
		{"time,client\n0,[::ffff:192.0.2.7]:80", "", "", "client=192.0.2.7"},
		{"time;client\n0;192.0.2.7, unknown", "", "", `client "192.0.2.7, unknown" is not an address`},
		{"time,client\n0,ci-7", "", "", "client=ci-7"},
		{`{"time":0,"from":{"ip":"2001:db8::7"}}`, "client=from.ip", "", "client=2001:db8::/64"},
		{`{"time":0,"attrs":{"client":"2001:db8::7"},"decision":{"allowed":true}}`, "", "", "client=2001:db8::7"},
	} {
		o := looking(c[1], "client")
		o.Proxies = must.Get(access.ParseTrusted([]string{c[2]}))
		if got := calls(c[0], o); !strings.HasSuffix(got, c[3]) {
			t.Errorf("%q: got %s", c, got)
		}
	}
}

func TestAnyJSON(t *testing.T) {
	const line = `{ "ts" : 0, "id":"x", "action":"login", "a\"," : "},:\\" , "n":null, "u":{ "\u006b":"\u00e9", "log.id": 1.5e3, "one":["a"], "two":[{"x":"]"},[], 7] }, "url":"/a/?b" }`
	for mapping, want := range map[string]string{
		`key=a",`:        `key=},:\`,
		"key=u.k":        "key=é",
		"key=U.log.id":   "key=1.5e3",
		"key=u.one":      "key=a",
		"key=u.two.0.x":  "key=]",
		"key=u.two.last": "key=7",
		"key=u.two":      "key: u.two is a list: map one of its values, such as u.two.0",
		"key=n":          `--map key=n: the line has only [ts, id, action, a",, u.k, u.log.id, u.one, u.two, url]`,
		"":               `attribute "key" is missing: the line has [ts, id, action, a",, u.k, u.log.id, u.one, u.two, url], and --map key=NAME would use one of them`,
	} {
		if got := calls(line, looking(mapping, "key")); !strings.HasPrefix(got, "JSON; ") || !strings.HasSuffix(strings.ReplaceAll(got, `"]"`, "]"), want) {
			t.Errorf("%s: got %s", mapping, got)
		}
	}
	if got := calls(line, looking("path=url", "path")); got != "JSON; 00:00:00 1s path=/a" {
		t.Error(got)
	}
	for _, broken := range []string{`{"ts":0`, `{"ts":0,}`, `{"ts" 0}`, `{"ts":0}{"ts":0}`, `{"ts":nul}`, `{"ts":"\"}`, `{"ts":[0}`, `{"ts":` + strings.Repeat("[", 1000)} {
		if err := splitJSONLine(broken, new(fields)); err == nil {
			t.Errorf("%.20s passes for JSON", broken)
		}
	}
}

func TestUnitsAreGivenOrShown(t *testing.T) {
	for _, c := range []struct {
		text, mapping string
		unit          time.Duration
		want          string
	}{
		{"time\n0\n3000", "", 0, "the time 3000 has no unit, and the file does not count in Unix time: add --time-unit"},
		{"time\n0.0\n3000.0", "", 0, "--time-unit"},
		{"time\n3000", "", time.Millisecond, "00:00:03 "},
		{"time\n3000.25", "", 0, "--time-unit"},
		{"time\n0\n1200000000", "", 0, "--time-unit"},
		{"time\n1769860800\n0", "", 0, "the time 0 is not Unix time"},
		{`{"time":0,"duration":12.5}`, "", 0, "the duration 12.5 has no unit"},
		{"#Fields: date time time-taken\n2026-01-31 12:00:00 2.000", "", 0, "11:59:58 2s"},
		{"date,hour\n2026-01-31,1:00 PM", "", 0, "add --map time=date+hour"},
		{"date,began\n2026-01-31,2026-01-31T12:00:00Z", "", 0, "add --map time=began"},
		{"date,hour\n2026-01-31,13:00", "time=date", 0, "CSV; 00:00:00 "},
		{"date,duration,client\n2026-01-31,0:01:30,2001:db8::1:22", "", 0, "CSV; 00:00:00 1m30s"},
		{"date,time\n2026-01-31,12:00\n2026-01-31,", "", 0, "it has no time"},
		{"date,time\n2026-01-31,\n2026-01-31,12:00", "", 0, "it has no time"},
		{"date,time\n2026-01-31,\n2026-01-31,12:00", "", 0, "12:00:00 "},
		{"date,time\n2026-01-31,n/a\n2026-01-31,12:00", "", 0, "12:00:00 "},
		{"Time (ms)\n3000", "", 0, "00:00:03 "},
		{`{"offsetUs":3000}`, "time=offsetUs", 0, "00:00:00.003 "},
		{"time\n1769860800123456", "", 0, "12:00:00.123456 "},
		{"time\n46053.5", "", SpreadsheetDays, "12:00:00 "},
		{"time,duration\n0,40", "", 0, " 40s "},
		{"time,took\n0,40", "duration=took", 0, "the duration 40 has no unit: add --map duration_ms=took"},
		{`{"time":0,"Duration":40}`, "", 0, "the duration 40 has no unit"},
		{`{"time":0,"duration_us":40}`, "", 0, " 40µs "},
		{"time,took_ms\n0,40", "duration=took_ms", 0, " 40ms "},
		{"time,took\n0,40", "duration_ns=took", 0, " 40ns "},
		{"time,took\n0,0:01:30", "duration=took", 0, " 1m30s "},
		{"#Fields: date time time-taken\n2026-01-31 12:00:00 40", "", 0, "the duration 40 has no unit"},
		{"done,duration\n2026-01-31 12:00,60", "end_time=done", 0, "11:59:00 1m0s "},
		{"from,to\n2026-01-31 12:00,2026-01-31 12:02", "time=from end_time=to", 0, "12:00:00 2m0s "},
		{"Date;Time;duration\n31.01.2026;12:00:01,5;1,25", "", 0, "12:00:01.5 1.25s "},
		{`{"time_s":"0,5","duration_s":1.250}`, "", 0, " 1.25s "},
		{"time\n1/2/2026 12:00", "", 0, "--date-order"},
		{"time\n1/2/2026 12:00\n13/2/2026 13:00", "", 0, "CSV; 12:00:00 "},
		{"time\n1.76986E+12", "", 0, "has lost its last digits"},
	} {
		o := looking(c.mapping)
		o.TimeUnit = c.unit
		if got := calls(c.text, o); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s", c.text, got)
		}
	}
	o := using(window(1))
	o.TimeUnit = 0
	if _, trouble := try(t, "time,client\n0,a\n3000,a", o); len(trouble) != 1 || !strings.HasPrefix(trouble[0], "line 3: the time 3000") {
		t.Errorf("a time without a unit should end the replay: %q", trouble)
	}
}

func TestNumbersAsSpreadsheetsWriteThem(t *testing.T) {
	// Each case is the cells of one file. A ? stands for a cell that is refused.
	for _, c := range []struct {
		semicolons, areCounts bool
		cells, want           string
	}{
		{false, true, "6.00E+02|1,200|1,200,000|1,20,000|1 200|1'200|1,200.00|+7|12e-1|1.200", "600 1200 1200000 120000 1200 1200 1200 7 1.2 1.2"},
		{false, false, "0,5|1,200|1.200", "0.5 1.2 1200"},
		{true, true, "1.200|1.000|6,00E+02|1.200,00", "1200 1000 600 1200"},
		{true, true, "1,000|1.000|1,200|1,000", "? ? 1200 1000"},
		{true, false, "1,250|1.250|0.5|1.250", "1.25 ? 0.5 1.25"},
		{false, true, "-1|1,2,3|1.200.5|12 34|NaN|0x10|1e99|99999999999999999999|.", "? ? ? ? ? ? ? ? ?"},
	} {
		ns := numbers{semicolons: c.semicolons}
		var got []string
		for cell := range strings.SplitSeq(c.cells, "|") {
			n, err := ns.read(cell, c.areCounts)
			got = append(got, strconv.FormatFloat(float64(n.times(1000))/1000, 'f', -1, 64))
			if err != nil {
				got[len(got)-1] = "?"
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s", c.cells, got)
		}
	}
}

func TestARecordedPreflightNeedsNoKey(t *testing.T) {
	const perAgent = `limits.web.agents = { kind = "window", per = ["agent"], cap = 1, window = "1m" }`
	const preflight = `{"time":1,"attrs":{"method":"OPTIONS","cors_preflight":"true"}}` + "\n"
	r := mustRun(t, preflight+preflight+`{"time":2,"attrs":{"agent":"a"}}`, withPolicies("", perAgent))
	if got := *r.Limits[0].Counts; got.Admitted != 1 || got.Denied != 0 {
		t.Errorf("got %+v", got)
	}
}
