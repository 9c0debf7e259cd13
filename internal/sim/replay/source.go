package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A source is where the lines of a recording have one value that a call needs.
type source struct {
	// name is the value's in --map, and mapped is the field that --map names for it, if any.
	name, mapped string
	origin
	// terms are set if it may be a sum, or a date and a time of day.
	terms []source
	// isAddress is set for a field in which a server has logged addresses.
	isAddress bool
}

// newSource finds a value in the field that --map names, or else in the one with its usual name.
func (in *interpreter) newSource(name, usual string) source {
	s := in.sourceOf(cmp.Or(in.Map.Get(name), usual))
	s.name, s.mapped = name, in.Map.Get(name)
	if in.format == events && s.mapped != "" {
		s.origin = anywhereInEvent(s.mapped)
	}
	return s
}

func anywhereInEvent(name string) origin { return at("costs."+name, "attrs."+name, name) }

func (in *interpreter) sourceOf(field string) source {
	s := source{origin: at(field)}
	if o, ok := in.format.origins[field]; ok {
		s.origin = o
	}
	for _, name := range [...]string{"client", "forwarded_for"} {
		s.isAddress = s.isAddress || in.format.isLog && (field == name || slices.Contains(in.format.origins[name].paths, field))
	}
	if !strings.Contains(s.paths[0], "+") {
		return s
	}
	for term := range strings.SplitSeq(s.paths[0], "+") {
		term = strings.TrimSpace(term)
		part := in.sourceOf(term)
		if in.format == events {
			part.origin = anywhereInEvent(term)
		}
		part.name = term
		s.terms = append(s.terms, part)
	}
	return s
}

// field names the source in a message.
func (s *source) field() string { return s.paths[len(s.paths)-1] }

// get returns the value, and whether the line has its field.
func (s *source) get(fs fields) (value string, ok bool, err error) {
	found := s.find(fs)
	if len(found) == 2 && found[0].kind == array { // as a header with one value
		found = found.contents()
	}
	switch {
	case found == nil:
		return "", false, nil
	case found[0].kind == object:
		return "", true, fmt.Errorf("%s: %.80s is an object: map one of its fields %s", s.name, s.field(), list(found.paths("")))
	case len(found) > 1:
		return "", true, fmt.Errorf("%s: %.80[2]s is a list: map one of its values, such as %.80[2]s.0", s.name, s.field())
	case s.clean != nil:
		return s.clean(found.text()), true, nil
	}
	return found.text(), true, nil
}

// missing is the error for a line without the source's field.
func (in *interpreter) missing(r *row, what string, s *source) error {
	has := r.fields.paths("")
	for _, name := range slices.Sorted(maps.Keys(in.format.origins)) {
		if in.format.origins[name].find(r.fields) != nil {
			has = append(has, name)
		}
	}
	if s.mapped != "" {
		return fmt.Errorf("--map %s=%s: the line has only %s", s.name, s.mapped, list(has))
	}
	return fmt.Errorf("%s is missing: the line has %s, and --map %s=NAME would use one of them", what, list(has), s.name)
}

// client gives an address the value that it has in live traffic. Outside a server's log, a client may also have a name.
func (in *interpreter) client(r *row, s *source, hops string) (string, error) {
	if len(in.Proxies.Trusted) > 0 && s.isAddress {
		if forwarded := in.forwardedFor.find(r.fields).text(); forwarded != "-" {
			hops = forwarded + "," + hops
		}
	}
	key, ok := in.Proxies.Logged(hops)
	first, _, isList := strings.Cut(hops, ",")
	if ok {
		in.sawAddressLists = in.sawAddressLists || isList
		return key, nil
	}
	if _, startsAsAddress := in.Proxies.Logged(first); s.isAddress || startsAsAddress {
		return "", fmt.Errorf("%s %.80q is not an address", s.name, hops)
	}
	return hops, nil
}
