package attach

import (
	"crypto/rand"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/httpapi"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/wire/socket"
)

func describeSelf(n *node.Node) holder {
	return holder{ID: idPrefix + rand.Text(), PID: os.Getpid(), Policies: n.PoliciesFile()}
}

func (h holder) writeTo(w http.ResponseWriter) {
	// A path may be any bytes. An asker that has left asks again.
	_ = json.MarshalWrite(w, h, jsontext.AllowInvalidUTF8(true))
}

// offer serves a node on its database's control socket, until the returned
// function has finished the calls in flight.
func offer(n *node.Node, o Options, handOver func()) (stop func() error, err error) {
	self := describeSelf(n)
	service := httpapi.Handler(httpapi.Options{Service: n, Control: true})
	return o.serveSocket(n, socket.Listen, func(w http.ResponseWriter, r *http.Request) {
		self.abortIfNotMeant(r)
		if r.URL.Path != holderPath {
			service.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodDelete {
			go handOver() // it waits for this call, among others
		}
		self.writeTo(w)
	})
}

// offerToHold answers on the control socket of a database that nobody holds,
// and calls hold when another process asks for that.
func offerToHold(n *node.Node, o Options, hold func()) (stop func() error, err error) {
	self := describeSelf(n)
	self.Standby = true
	return o.serveSocket(n, socket.ListenUnlocked, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != holderPath {
			panic(http.ErrAbortHandler) // the call was for an earlier holder
		}
		if r.Method == http.MethodPost {
			hold()
		}
		self.writeTo(w)
	})
}

func (o Options) serveSocket(n *node.Node, listen func(database string) (*socket.Listener, error), handle http.HandlerFunc) (stop func() error, err error) {
	ln, err := listen(o.DB)
	if err != nil {
		return nil, o.cannotOffer(err)
	}
	return front.Start(ln, handle, front.Config{OnStop: n.StopWaiting, Log: o.Log}).Stop, nil
}

func (o Options) cannotOffer(cause error) error {
	return engine.Errorf(engine.ErrUnavailable, "cannot offer the control socket of %s: %v", o.DB, cause)
}
