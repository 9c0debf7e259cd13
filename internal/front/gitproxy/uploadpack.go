package gitproxy

import (
	"errors"
	"net/http"
)

// maxRounds is how many requests one charge pays for. Git sends more haves in
// each, so that this many hold millions.
const maxRounds = 64

var (
	errSeenEnough = errors.New("the rest of the answer is of no use")
	errSendAgain  = errors.New("the answer was dropped while its request waited")
)

// An upload is a transfer to upload-pack. It is admitted as what its request
// claims to be, and its answer is held back until that shows the claim to be true.
type upload struct {
	*transfer
	request *request
	// start is the body, unless that streams.
	start []byte
	seen  answer
}

func (t *transfer) serveUploadPack() error {
	u := &upload{transfer: t}
	if err := u.sniff(); err != nil {
		return err
	}
	if err := u.admit(); err != nil {
		return err
	}
	if err := u.checkHaves(); err != nil {
		return err
	}
	err := u.send(false, u.inspect)
	if errors.Is(err, errSendAgain) {
		err = u.send(false, u.inspect)
	}
	if err == nil {
		u.leaveCredits()
	}
	return err
}

func (u *upload) claim() claim {
	q := u.request
	return claim{
		Client: u.client, Repo: digestOf([]byte(u.repo)), FirstWant: q.firstWant, AllWants: q.allWants, Digest: q.digest,
		MayWantTags: q.mayWantTags(), MayWantFiles: q.mayWantFiles(),
	}
}

func (u *upload) admit() error {
	class := u.request.class()
	if class == free && !u.request.wants {
		return nil
	}
	if err := u.identify(); err != nil || class == free {
		return err
	}
	// Only a write can show that a client has gone whose body is not read yet.
	wait := waiting{allowed: !u.streams || u.w.channel != silent}
	c := u.useCredit(u.claim())
	switch {
	case c == nil:
		return u.pay(payment{class: class}, wait)
	case c.purpose != nextRound:
		return u.pay(payment{class: c.payment.class, followUp: c}, wait)
	}
	u.paid = c.payment
	if !u.paid.class.covers(class) && u.paid.followUp == nil {
		return u.pay(payment{class: class}, wait)
	}
	return nil
}

// checkHaves is for a v2 request that ends with "done", whose answer will not
// say whether the upstream knows any of its haves. The same without "done" does.
func (u *upload) checkHaves() error {
	if !u.request.v2 || !u.request.done() || u.request.class() != fetch || u.paidInFull() {
		return nil
	}
	err := u.send(true, func(resp *http.Response) error {
		if err := u.peek(resp, false); err != nil {
			return err
		}
		return errSeenEnough
	})
	if !errors.Is(err, errSeenEnough) {
		return err
	}
	if u.seen.open && !u.seen.common {
		return u.pay(payment{class: clone}, waiting{allowed: true})
	}
	return nil
}

func (u *upload) paidInFull() bool { return u.paid.class == clone && u.paid.followUp == nil }

// peek reads the start of an answer. What an earlier one has shown of the haves stands.
func (u *upload) peek(resp *http.Response, intoPack bool) (err error) {
	common := u.seen.common
	// Git repeats a request that lacked credentials.
	u.seen = answer{open: resp.StatusCode == http.StatusUnauthorized && u.paid.class != free}
	switch {
	case resp.StatusCode == http.StatusOK && u.paidInFull() && u.request.done():
		u.seen.pack = true // nothing more can be due
	case resp.StatusCode == http.StatusOK:
		reader := answerReader{request: u.request, intoPack: intoPack, delayed: func() { u.w.keepAlive("") }}
		u.seen, err = reader.peek(u.w.ResponseWriter, resp)
	}
	u.seen.common = u.seen.common || common
	return err
}

// inspect lets an answer through once it is paid for.
func (u *upload) inspect(resp *http.Response) error {
	if resp.StatusCode != http.StatusOK && u.w.begun {
		return u.refuse(resp.StatusCode, "the git server answered "+resp.Status)
	}
	if u.request.wants {
		if err := u.peek(resp, u.paid.followUp != nil); err != nil {
			return err
		}
		if err := u.payForPack(resp); err != nil {
			return err
		}
		// So the client sees no end until the handler has left its credits.
		forgetLength(resp)
	}
	if u.request.proxyAddsBands() {
		editAnswer(resp, addBands)
	} else if u.w.begun && u.w.channel == afterNAK {
		editAnswer(resp, dropNAK)
	}
	u.tellRoom(resp)
	return nil
}

// payForPack charges for a pack that turns out to be more than was paid for.
func (u *upload) payForPack(resp *http.Response) error {
	due := clone
	if u.request.class() == fetch && u.seen.common {
		due = fetch
	}
	followUp := u.paid.followUp
	if !u.seen.pack || followUp != nil && u.seen.onlyObjects || followUp == nil && u.paid.class.covers(due) {
		return nil
	}
	var dropped bool
	err := u.pay(payment{class: due}, waiting{allowed: !u.streams, begins: func() {
		resp.Body.Close() // the upstream must not work for a request that holds no slot
		dropped = true
	}})
	if err != nil {
		return err
	}
	if followUp != nil && followUp.purpose == files {
		u.addCredit(*followUp) // it was another operation's
	}
	if dropped {
		return errSendAgain
	}
	return nil
}

// leaveCredits provides for the requests that git makes after this one.
func (u *upload) leaveCredits() {
	q := u.request
	c := credit{claim: u.claim()}
	switch {
	case u.seen.open && u.paid.class != free && u.paid.rounds+1 < maxRounds:
		c.payment = u.paid
		c.payment.rounds++
		c.payment.decision = nil
		u.paid.slots = nil
		u.addCredit(c)
	case u.seen.pack && u.paid.followUp == nil:
		if q.includesTags {
			// An ordinary fetch looks the same until its answer, and must not queue with clones.
			c.purpose, c.payment.class = tags, fetch
			u.addCredit(c)
		}
		c.purpose, c.payment.class = files, u.paid.class
		for range q.checkoutRequests() {
			u.addCredit(c)
		}
	}
}
