package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/show"
)

const (
	replayTarget  = 500_000 // lines a second
	replayClients = 10_000
	replayWindow  = `limits.web.rate = { kind = "window", per = ["client"], cap = 1_000_000, window = "1m" }` + "\n"
	replaySlots   = `limits.web.running = { kind = "slots", per = ["client"], cap = 1_000_000, lease = "1m" }` + "\n"

	browser = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	logTime = "02/Jan/2006:15:04:05 -0700"
)

// A loggedRequest is one line of every recording.
type loggedRequest struct {
	client     string
	start, end time.Time
	took       time.Duration
}

// A recording has lines as long as those that its program writes.
type recording struct {
	name, head string
	line       func(r loggedRequest) string
}

var recordings = []recording{
	{"JSON Lines", "", func(r loggedRequest) string {
		return `{"seq":1,"time":"` + r.start.Format(time.RFC3339Nano) + `","action":"take","policy":"web","attrs":{"client":"` + r.client +
			`"},"cost":1,"decision":{"allowed":true,"remaining":999}}`
	}},
	{"JSON", "", func(r loggedRequest) string {
		return fmt.Sprintf(`{"ts":%d,"level":"info","client":%q,"usage":{"prompt":120,"completion":30},"duration_ms":%d}`, r.start.UnixMilli(), r.client, r.took.Milliseconds())
	}},
	{"CSV", "Timestamp;Client;Duration\n", func(r loggedRequest) string {
		return fmt.Sprintf("%s;%s;%d,%03d", r.start.Format("02.01.2006 15:04:05"), r.client, r.took/time.Second, r.took.Milliseconds()%1000)
	}},
	{"access log", "", func(r loggedRequest) string { return combinedLine(r.client, r.end) }},
	{"ingress-nginx log", "", func(r loggedRequest) string {
		return fmt.Sprintf("%s 412 %.3f [shop-web-80] [] 10.0.0.1:80 512 %.3[2]f 200 5660d0fd3ba1bd84f6d9bae873a54779", combinedLine(r.client, r.end), r.took.Seconds())
	}},
	{"Traefik log", "", func(r loggedRequest) string {
		return fmt.Sprintf(`%s 7 "shop@file" "http://10.0.0.1:80" %dms`, combinedLine(r.client, r.start), r.took.Milliseconds())
	}},
	{"Traefik JSON log", "", func(r loggedRequest) string {
		return fmt.Sprintf(`{"ClientAddr":"%[1]s:41494","ClientHost":%[1]q,"ClientPort":"41494","ClientUsername":"-","DownstreamContentSize":512,"DownstreamStatus":200,`+
			`"Duration":%[2]d,"OriginContentSize":512,"OriginDuration":%[2]d,"OriginStatus":200,"Overhead":61342,"RequestAddr":"shop.example","RequestContentSize":0,`+
			`"RequestCount":7,"RequestHost":"shop.example","RequestMethod":"GET","RequestPath":"/items?page=2","RequestPort":"-","RequestProtocol":"HTTP/1.1",`+
			`"RequestScheme":"http","RetryAttempts":0,"RouterName":"shop@file","ServiceAddr":"10.0.0.1:80","ServiceName":"shop@file","ServiceURL":"http://10.0.0.1:80",`+
			`"StartLocal":%[3]q,"StartUTC":%[3]q,"entryPointName":"web","level":"info","msg":"","time":%[4]q}`,
			r.client, r.took.Nanoseconds(), r.start.Format(time.RFC3339Nano), r.end.Format(time.RFC3339))
	}},
	{"Caddy log", "", func(r loggedRequest) string {
		return fmt.Sprintf(`{"level":"info","ts":%.6[2]f,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":%[1]q,"remote_port":"43246",`+
			`"client_ip":%[1]q,"proto":"HTTP/1.1","method":"GET","host":"shop.example","uri":"/items?page=2","headers":{"Accept":["*/*"],"User-Agent":["`+browser+`"]}},`+
			`"bytes_read":0,"user_id":"","duration":%.6[3]f,"size":512,"status":200,"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html"],"Content-Length":["512"]}}`,
			r.client, float64(r.end.UnixMicro())/1e6, r.took.Seconds())
	}},
	{"HAProxy log", "", func(r loggedRequest) string {
		return fmt.Sprintf(`%s lb haproxy[7]: %s:41406 [%s] web shop/a 0/0/1/%[4]d/%[4]d 200 512 - - ---- 3/1/1/1/0 0/0 "GET /items?page=2 HTTP/1.1"`,
			r.end.Format(time.Stamp), r.client, r.start.Format("02/Jan/2006:15:04:05.000"), r.took.Milliseconds())
	}},
	{"Envoy log", "", func(r loggedRequest) string { return envoyLine(r, "-") }},
	{"Istio log", "", func(r loggedRequest) string {
		return envoyLine(r, `- via_upstream - "-"`) + " inbound|80|| 127.0.0.6:40305 10.0.0.1:80 " + r.client + ":0 - default"
	}},
	{"AWS load balancer log", "", func(r loggedRequest) string {
		const micros = "2006-01-02T15:04:05.000000Z"
		return fmt.Sprintf(`https %s app/shop/50dc6c495c0c9188 %s:2817 10.0.0.1:80 0.000 %.3f 0.000 200 200 412 512 "GET https://shop.example:443/items?page=2 HTTP/1.1" "`+browser+
			`" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn:aws:elasticloadbalancing:us-east-2:123456789012:targetgroup/shop/73e2d6bc24d8a067 `+
			`"Root=1-58337262-36d228ad5d99923122bbe354" "shop.example" "-" 0 %s "forward" "-" "-" "10.0.0.1:80" "200" "-" "-"`,
			r.end.Format(micros), r.client, r.took.Seconds(), r.start.Format(micros))
	}},
	{"IIS log", "#Software: Microsoft Internet Information Services 10.0\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username " +
		"c-ip cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status time-taken\n", func(r loggedRequest) string {
		return fmt.Sprintf("%s 10.0.0.1 GET /items page=2 443 - %s %s - 200 0 0 %d", r.end.Format(time.DateTime), r.client, strings.ReplaceAll(browser, " ", "+"), r.took.Milliseconds())
	}},
}

func combinedLine(client string, at time.Time) string {
	return client + ` - - [` + at.Format(logTime) + `] "GET /items?page=2 HTTP/1.1" 200 512 "-" "` + browser + `"`
}

func envoyLine(r loggedRequest, flags string) string {
	return fmt.Sprintf(`[%s] "GET /items?page=2 HTTP/1.1" 200 %s 0 512 %[3]d %[3]d %q "`+browser+`" "8fcedd10-23a4-9b4d-8caa-ade8a92a66a8" "shop.example" "10.0.0.1:80"`,
		r.start.Format("2006-01-02T15:04:05.000Z"), flags, r.took.Milliseconds(), r.client)
}

// write logs requests as they end, 1,000 a second. One in a thousand has run for 10 minutes.
func (rec recording) write(dir string, lines int) {
	began := time.Date(2026, time.January, 31, 12, 0, 0, 0, time.UTC)
	writeLines(dir, "recording", rec.head, lines, func(w io.Writer, i int) {
		client := i * 7919 % replayClients
		r := loggedRequest{client: fmt.Sprintf("10.1.%d.%d", client/250, client%250), end: began.Add(time.Duration(i) * time.Millisecond)}
		r.took = time.Duration(1+i*31%200) * time.Millisecond
		if i%1000 == 999 {
			r.took = 10 * time.Minute
		}
		r.start = r.end.Add(-r.took)
		fmt.Fprintln(w, rec.line(r))
	})
}

func replayRow(b *bench) {
	lines := b.scaled(1_000_000)
	for _, rec := range recordings {
		if !b.wants(rec.name) {
			continue
		}
		dir := b.project(replayWindow)
		check(os.WriteFile(filepath.Join(dir, "slots.toml"), []byte(replaySlots), 0o600))
		rec.write(dir, lines)
		speeds := b.alternate(b.replaySpeed(dir, "policies.toml", rec, lines), b.replaySpeed(dir, "slots.toml", rec, lines))
		for i, limit := range []string{"a window", "slots"} {
			b.report.lines = append(b.report.lines, line{
				work: "replay, " + rec.name, workload: limit, unit: perSecond, target: 1, ours: speeds[i], peer: "the goal", theirs: sample{value: replayTarget},
			})
		}
		heap := b.replayHeap(dir)
		rec.write(dir, 3*lines)
		b.report.notes = append(b.report.notes, fmt.Sprintf("replay, %s, slots: at most %d MB live for %s, and %d MB for three times as many.",
			rec.name, heap, show.Plural(int64(lines), "line"), b.replayHeap(dir)))
		check(os.Remove(filepath.Join(dir, "recording")))
	}
}

func (b *bench) replaySpeed(dir, policies string, rec recording, lines int) func() sample {
	b.build(product, ".")
	want := fmt.Sprintf("(%s)\n%s: %s admitted", rec.name, policies, show.Count(int64(lines)))
	return func() sample {
		took := timed(func() { b.expect(dir, want, "replay", "recording", "--policies", policies) })
		return sample{value: float64(lines) / took.value}
	}
}

// liveHeap is in a line of the Go runtime's gctrace.
var liveHeap = regexp.MustCompile(`->(\d+) MB, `)

// replayHeap returns the most megabytes that a collection found live. The resident
// size would not do, since on Linux a child starts with the peak of its parent.
func (b *bench) replayHeap(dir string) (most int) {
	cmd := b.sluice(dir, "replay", "recording", "--policies", "slots.toml")
	cmd.Env = append(cmd.Environ(), "GODEBUG=gctrace=1")
	for _, match := range liveHeap.FindAllSubmatch(must(cmd.CombinedOutput()), -1) {
		most = max(most, must(strconv.Atoi(string(match[1]))))
	}
	return most
}
