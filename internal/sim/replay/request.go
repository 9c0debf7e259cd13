package replay

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
)

// fillRequest reads the attributes and costs of a take or a charge.
func (in *interpreter) fillRequest(r *row, c *call, n *needs, isLive bool) error {
	hasAllKeys, err := in.fillAttrs(r, c, n, isLive)
	if err != nil {
		return err
	}
	if err := in.fillCosts(r, c, n); err != nil {
		return err
	}
	if c.action == admin.ActionCharge {
		if len(c.Costs) == 0 && !c.costGiven && r.fields.find("cost") == nil && len(r.fields.find("costs")) < 2 {
			return errors.New("a charge needs a cost")
		}
		return nil
	}
	if !c.costGiven {
		c.Cost = 1
	}
	in.sawFreeCall = in.sawFreeCall || c.Cost == 0
	if hasAllKeys && len(c.Costs) == len(n.costs) {
		return nil
	}
	return in.checkNothingIsMissing(r, c, n)
}

// fillAttrs leaves out those that the line lacks. It reports whether it has all that any limit counts per.
// isLive is set if sluice has recorded them, so that they are already as they were in live traffic.
func (in *interpreter) fillAttrs(r *row, c *call, n *needs, isLive bool) (hasAllKeys bool, err error) {
	n.called = true
	hasAllKeys = true
	for i := range n.attrs {
		attr := &n.attrs[i]
		value, err := in.attrValue(r, attr, isLive)
		switch {
		case err != nil:
			return false, err
		case value == "":
			hasAllKeys = hasAllKeys && !attr.keyed
			continue
		case len(value) > engine.MaxValueBytes:
			return false, fmt.Errorf("attribute %q is longer than %d bytes", attr.name, engine.MaxValueBytes)
		case !utf8.ValidString(value):
			return false, fmt.Errorf("attribute %q is %.80q, which is not UTF-8: save the file as UTF-8", attr.name, value)
		}
		attr.seen = true
		c.Attrs = append(c.Attrs, engine.Attr{Name: attr.name, Value: value})
	}
	// It decides which limits apply, even if none names it.
	if !in.format.isLog && r.fields.find(in.preflight).text() != "" && c.Attrs.Get(engine.Preflight) == "" {
		c.Attrs = append(c.Attrs, engine.Attr{Name: engine.Preflight, Value: "true"})
	}
	return hasAllKeys, nil
}

func (in *interpreter) attrValue(r *row, attr *neededAttr, isLive bool) (string, error) {
	value, ok, err := attr.get(r.fields)
	if ok && in.format.isLog && (value == "" || value == "-") {
		value = ""
		if attr.alwaysKeyed {
			value = "-"
		}
	}
	switch {
	case !ok && attr.mapped != "" && in.format == table: // a line of another format may lack what others have
		return "", in.missing(r, "", &attr.source)
	case err != nil || value == "" || isLive:
		return value, err
	case attr.name == "client" || attr.isAddress && attr.name != "forwarded_for":
		return in.client(r, &attr.source, value)
	case attr.name == "path" && attr.clean == nil && in.format != events && value[0] == '/':
		return access.Path(value), nil
	}
	return value, nil
}

// fillCosts leaves out those that the line lacks.
func (in *interpreter) fillCosts(r *row, c *call, n *needs) error {
	for i := range n.costs {
		amount, err := in.cost(r, &n.costs[i].source)
		if err != nil {
			return err
		}
		if amount.Present {
			c.setCost(n.costs[i].unit, amount.N)
		}
	}
	if len(n.costs) > 0 && !n.plainCost {
		return nil // a column named cost may well hold a price
	}
	plain, err := in.cost(r, &in.plainCost)
	if err == nil && !plain.Present && in.plainCost.mapped != "" && c.action == admin.ActionTake {
		return in.lacks(r, "the cost", &in.plainCost)
	}
	c.Cost, c.costGiven = plain.N, plain.Present
	return err
}

func (in *interpreter) cost(r *row, s *source) (sum engine.Count, err error) {
	text, ok, err := s.get(r.fields)
	if ok || s.terms == nil {
		if err != nil {
			return sum, err
		}
		return in.count(s.name, strings.TrimSpace(text))
	}
	for i := range s.terms {
		term, err := in.cost(r, &s.terms[i])
		if err != nil || !term.Present {
			return engine.Count{}, err
		}
		sum = engine.Count{N: sum.N + min(term.N, math.MaxInt64-sum.N), Present: true}
	}
	return sum, nil
}

func (in *interpreter) count(name, text string) (engine.Count, error) {
	if text == "" || text == "-" { // as Apache logs a response of no bytes, and a spreadsheet shows 0
		return engine.Count{Present: text == "-"}, nil
	}
	n, err := in.numbers.read(text, true)
	if err == nil && n.billionths > 0 {
		err = errors.New("is not a whole number")
	}
	if err == nil {
		return engine.Count{N: n.whole, Present: true}, nil
	}
	err = fmt.Errorf("%.80s %.40q %w", strings.TrimPrefix(name, costPrefix), text, err)
	if errors.Is(err, errWhichMark) {
		err = refusal{err}
	}
	return engine.Count{}, err
}

// checkNothingIsMissing asks the engines, which know what limits apply. It comes before
// the call is played, so that no set is charged for a line that is bad under the other.
func (in *interpreter) checkNothingIsMissing(r *row, c *call, n *needs) error {
	request := c.Request
	request.Cost = max(c.Cost, 1)
	for _, p := range in.players {
		if !p.policies[c.Policy] {
			continue
		}
		if _, err := p.Plan(context.Background(), request); err != nil {
			return in.explainMissing(r, c, n, engine.AsError(err))
		}
	}
	return nil
}

func (in *interpreter) explainMissing(r *row, c *call, n *needs, fault *engine.Error) error {
	_, given := c.Costs[fault.Field]
	for i := range n.costs {
		if n.costs[i].unit == fault.Field && !given {
			return in.lacks(r, fmt.Sprintf("cost %q", fault.Field), &n.costs[i].source)
		}
	}
	for i := range n.attrs {
		if n.attrs[i].name == fault.Field {
			return in.lacks(r, fmt.Sprintf("attribute %q", fault.Field), &n.attrs[i].source)
		}
	}
	return fault
}

// lacks is the error for a value whose field is missing or empty.
func (in *interpreter) lacks(r *row, what string, s *source) error {
	isMissing := func(s source) bool { return s.find(r.fields) == nil }
	if isMissing(*s) && (s.terms == nil || slices.ContainsFunc(s.terms, isMissing)) {
		return in.missing(r, what, s)
	}
	return fmt.Errorf("%s is empty", what)
}
