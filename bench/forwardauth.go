package main

import (
	"bufio"
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"
)

var forwardAuthPolicies = policiesOf(`
[limits.%s.window]
kind = "window"
per = ["key"]
unless = { path = "/static/*" }
cap = %d
window = "%s"
`)

// proxyHeaders are what the manual's recipes send for a browser's request. The key follows them.
const proxyHeaders = " HTTP/1.1\r\nHost: localhost\r\n" +
	"X-Forwarded-For: 192.0.2.7\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: app.example.com\r\nX-Forwarded-Uri: /api/search?q=sluice\r\n" +
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\nAccept: application/json\r\nX-Key: "

// forwardAuthCaller stands in for a proxy, whose own work would take most of the processors.
func (b *bench) forwardAuthCaller(addr string) caller {
	conn := b.dial(addr)
	responses := bufio.NewReader(conn)
	var (
		out      []byte
		response fasthttp.Response
	)
	response.Header.DisableNormalizing()
	return each(func(key string) (bool, error) {
		out = append(append(out[:0], "GET /v1/auth/"...), policyNames[tier(key)]...)
		out = append(append(append(out, proxyHeaders...), key...), "\r\n\r\n"...)
		if _, err := conn.Write(out); err != nil {
			return false, err
		}
		if err := response.Read(responses); err != nil {
			return false, err
		}
		status := response.StatusCode()
		if status != http.StatusOK && status != http.StatusTooManyRequests {
			return false, fmt.Errorf("status %d: %.300s", status, response.Body())
		}
		return status == http.StatusOK, nil
	})
}

func forwardAuthRow(b *bench, w *workload) {
	b.race("forward auth, 64 connections", load{callers: 64, batch: 1}, w,
		lazyContender{"sluice", 0, func() contender {
			s := b.serve(b.project(forwardAuthPolicies), "--trusted-proxies", "127.0.0.1", "--auth-header", "key=X-Key")
			return contender{dial: func() caller { return b.forwardAuthCaller(s.addr) }, bulk: b.httpContender(s).dial}
		}},
		lazyContender{"Redis, unpipelined", 0.8, b.redisWindows},
		lazyContender{"gubernator", 0, func() contender { return b.gubernator(w) }})
}
