package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A sent cap is a tier, so that a key is shown and refills by that of its last admitted call.
const sentTierPrefix = SentCap + "="

type sentLimit struct {
	cap       int64
	per, tier string
	// window is zero if per has no fixed length.
	window Duration
}

// sentLimitOf returns nil if the attributes have none.
func sentLimitOf(attrs Attrs) (*sentLimit, error) {
	text := attrs.Get(SentCap)
	if text == "" {
		return nil, nil
	}
	size, err := strconv.ParseInt(text, 10, 64)
	if err != nil || size < 0 {
		return nil, fieldError(SentCap, "%s is a whole number, not %.40q", SentCap, text)
	}
	sent := &sentLimit{cap: size, per: attrs.Get(SentPer), tier: sentTierPrefix + text}
	sent.window = Period(sent.per).Length()
	if !slices.Contains(periods, Period(sent.per)) {
		sent.window, _ = ParseDuration(sent.per) // what is neither fits no limit
	}
	return sent, nil
}

func (l *sentLimit) fits(s *step) bool {
	if l.cap == 0 { // it denies over any length of time
		return !s.meter.spec.uncapped
	}
	if s.Period != "" {
		return string(s.Period) == l.per
	}
	return !s.meter.spec.uncapped && l.window != 0 && s.Window == l.window
}

// sentCapOf returns the cap that a tier stands for, if it is a sent one.
func sentCapOf(tier string) (size int64, isSent bool) {
	text, isSent := strings.CutPrefix(tier, sentTierPrefix)
	if !isSent {
		return 0, false
	}
	size, err := strconv.ParseInt(text, 10, 64)
	return size, err == nil
}

// useSentTerms is for a key whose tier the limit does not have.
func (k *keyState) useSentTerms() {
	if size, isSent := sentCapOf(k.tier); isSent && !k.meter.retired {
		k.overridden = terms{Numbers: k.meter.own.Numbers}
		k.terms = &k.overridden
		k.Cap = size
		k.measures = k.meter.measure(&k.Numbers)
	}
}

// useSentLimits needs the keys looked at, since an override can give one another period.
func (c *jointCall) useSentLimits() error {
	for number, p := range c.parts {
		if p.sent == nil {
			continue
		}
		counted := false
		for i := p.from; i < p.to; i++ {
			if s := &c.plan[i]; p.sent.fits(s) {
				counted = true
				s.useSent(p.sent, c.now)
			}
		}
		if !counted {
			message := fmt.Sprintf("a descriptor sends a limit per %.40s, and no limit of policy %s that applies to it counts over that time", p.sent.per, c.policy.name)
			return &Error{Fault: ErrInvalid, Field: SentPer, Part: number + 1, Message: message}
		}
	}
	return nil
}

func (s *step) useSent(sent *sentLimit, now Time) {
	s.wantedTier = sent.tier
	s.useTier(sent.tier, now)
	if sent.cap == 0 && s.off && !s.exempt {
		s.overridden = *s.terms
		s.terms = &s.overridden
		s.blockedUntil = never
	}
}
