package httpapi

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front"
	"github.com/sluice/sluice/internal/front/forwardauth"
	"github.com/sluice/sluice/internal/wire"
)

func (h *handler) take(w http.ResponseWriter, r request) error {
	req, err := wire.ParseRequest(r.body.Bytes())
	if err != nil {
		return err
	}
	req.WithRooms = true
	if req.MayWait() {
		req.OnWait = allowWait(w)
	}
	decision, err := h.Service.Take(r.Context(), req)
	if req.MayWait() {
		allowWrite(w)
	}
	if err != nil {
		return err
	}
	status := http.StatusOK
	if !decision.Allowed {
		status = http.StatusTooManyRequests
	}
	wire.SetHeaders(w.Header(), &decision)
	var extras wire.Extras
	if r.URL.RawQuery != "" {
		extras = wire.ParseExtras(r.URL.Query())
	}
	r.body.Reset()
	send(w, status, append(wire.AppendDecision(r.body.AvailableBuffer(), &decision, extras), '\n'))
	return nil
}

// allowWait lifts the time in which an answer must be written, since an edit can make a wait longer.
func allowWait(w http.ResponseWriter) func(engine.Waiting) {
	return func(engine.Waiting) { _ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) }
}

func (h *handler) batch(w http.ResponseWriter, r request) error {
	reqs, bad, err := wire.ParseRequests(r.body.Bytes())
	if err != nil {
		return err
	}
	extras := wire.ParseExtras(r.URL.Query())
	for i := range reqs {
		reqs[i].WithRooms = extras.Rooms || extras.Quota
	}
	results, err := h.Service.Batch(r.Context(), reqs)
	if err != nil {
		return err
	}
	sendBatch(w, r.body, results, bad, func(buf []byte, result *engine.Result) []byte {
		if result.Err != nil {
			return wire.AppendError(buf, result.Err)
		}
		return wire.AppendDecision(buf, &result.Decision, extras)
	})
	return nil
}

// settlingBytes is about the stack of a goroutine that settles.
const settlingBytes = 8 << 10

// settlements makes its calls side by side, so that they share the store's commits.
func (h *handler) settlements(w http.ResponseWriter, r request) error {
	settlements, bad, err := wire.ParseSettlements(r.body.Bytes())
	if err == nil {
		err = front.Reserve(w, settlingBytes*len(settlements))
	}
	if err != nil {
		return err
	}
	results := make([]wire.Settled, len(settlements))
	var calls sync.WaitGroup
	for i := range settlements {
		calls.Go(func() { results[i].Recorded, results[i].Err = h.Service.Settle(r.Context(), settlements[i]) })
	}
	calls.Wait()
	sendBatch(w, r.body, results, bad, func(buf []byte, result *wire.Settled) []byte {
		if result.Err != nil {
			return wire.AppendError(buf, result.Err)
		}
		return wire.AppendRecorded(buf, &result.Recorded)
	})
	return nil
}

// sendBatch answers with an array, in which the items that could not be read have their errors.
func sendBatch[T any](w http.ResponseWriter, buf *bytes.Buffer, results []T, bad map[int]error, appendResult func([]byte, *T) []byte) {
	buf.Reset()
	buf.WriteByte('[')
	for i := range len(results) + len(bad) {
		if i > 0 {
			buf.WriteByte(',')
		}
		if err := bad[i]; err != nil {
			buf.Write(wire.AppendError(buf.AvailableBuffer(), err))
			continue
		}
		buf.Write(appendResult(buf.AvailableBuffer(), &results[0]))
		results = results[1:]
	}
	buf.WriteString("]\n")
	send(w, http.StatusOK, buf.Bytes())
}

func (h *handler) forwardAuth(w http.ResponseWriter, r request) error {
	policy := strings.TrimPrefix(r.URL.Path, authPrefix)
	decision, err := h.Auth.Decide(r.Request, h.Service, policy, allowWait(w))
	if decision.Waited > 0 {
		allowWrite(w)
	}
	switch {
	case err != nil:
		// Otherwise only the end user would see it. One who hangs up during a wait is no failure.
		if h.Log != nil && r.Context().Err() == nil {
			h.authLog.Do(func() { h.Log.Warn("forward auth failed", "error", err) })
		}
		if fault := engine.AsError(err).Fault; fault != engine.ErrInvalid {
			// The proxy shows it to the end user, and these causes name paths and other policies.
			err = engine.Errorf(fault, "the rate limiter cannot decide on policy %.140q (%s): its log has the cause", policy, fault)
		}
		forwardauth.SetMessage(w.Header(), err.Error())
		return err
	case decision.Allowed:
		wire.SetHeaders(w.Header(), &decision)
	default:
		forwardauth.SetMessage(w.Header(), decision.Message)
		wire.Deny(w, &decision)
	}
	return nil
}
