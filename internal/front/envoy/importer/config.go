package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
)

// These are the configuration as it is written. Each Rest has the fields that are not named.
type (
	yamlConfig struct {
		Domain      string               `yaml:"domain"`
		Descriptors []yamlEntry          `yaml:"descriptors"`
		Rest        map[string]yaml.Node `yaml:",inline"`
	}
	yamlEntry struct {
		Key            yaml.Node            `yaml:"key"`
		Value          string               `yaml:"value"`
		RateLimit      *yamlRate            `yaml:"rate_limit"`
		Descriptors    []yamlEntry          `yaml:"descriptors"`
		ShadowMode     bool                 `yaml:"shadow_mode"`
		ShareThreshold bool                 `yaml:"share_threshold"`
		Rest           map[string]yaml.Node `yaml:",inline"`
	}
	yamlRate struct {
		Name      string               `yaml:"name"`
		Unit      string               `yaml:"unit"`
		Unlimited bool                 `yaml:"unlimited"`
		Requests  uint32               `yaml:"requests_per_unit"`
		Replaces  []yamlName           `yaml:"replaces"`
		Rest      map[string]yaml.Node `yaml:",inline"`
	}
	yamlName struct {
		Name string               `yaml:"name"`
		Rest map[string]yaml.Node `yaml:",inline"`
	}
)

type domain struct {
	name    string
	entries []*entry
	notes   []string
}

// entry is one node of a domain's tree.
type entry struct {
	at place
	// value is empty for any value, and may hold wildcards.
	key, value     string
	shared, shadow bool
	// rate is nil without a rate_limit.
	rate     *rate
	children []*entry
	// notes are the entry's own comment, and what there is to say of its fields.
	notes []string
}

type rate struct {
	name     string
	replaces []string
	requests int64
	// unit is empty if the rule is unlimited.
	unit engine.Period
}

func (e *entry) isWildcard() bool { return strings.Contains(e.value, "*") }
func (e *entry) isExact() bool    { return e.value != "" && !e.isWildcard() }

func (e *entry) String() string {
	text := engine.Attrs{{Name: e.key, Value: e.value}}.String()
	if e.value == "" {
		return "each " + strings.TrimSuffix(text, `=""`)
	}
	return text
}

// configReader reads one configuration.
type configReader struct {
	*importer
	source
	// comments are those above and within entries, by the line of their key.
	comments map[int]string
	// nameLines has the line of each field's name, by the line and column of its value.
	nameLines map[[2]int]int
}

func (im *importer) readConfig(s source, document *yaml.Node) error {
	if document.Kind != yaml.MappingNode {
		return s.at(document.Line).errorf("this is no rate limit configuration, which is a domain with descriptors")
	}
	var config yamlConfig
	if err := document.Decode(&config); err != nil {
		return s.explain(err)
	}
	if config.Domain == "" {
		return s.at(document.Line).errorf("the configuration has no domain")
	}
	im.configs++
	r := configReader{im, s, map[int]string{}, map[[2]int]int{}}
	r.survey(document)
	d := im.domainNamed(config.Domain)
	d.notes = append(d.notes, r.otherFields(config.Rest)...)
	entries, err := r.readEntries(config.Descriptors, s.at(document.Line))
	d.entries = append(d.entries, entries...)
	return err
}

// survey finds what decoding loses.
func (r *configReader) survey(n *yaml.Node) {
	if key := member(n, "key"); key != nil {
		r.comments[key.Line] = ownComments(n)
	}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			r.nameLines[[2]int{child.Line, child.Column}] = n.Content[i-1].Line
		}
		r.survey(child)
	}
}

// ownComments leaves out those of the descriptors under a node.
func ownComments(n *yaml.Node) string {
	comments := []string{n.HeadComment, n.LineComment}
	nested := member(n, "descriptors")
	for _, child := range n.Content {
		if child != nested {
			comments = append(comments, ownComments(child))
		}
	}
	return strings.Join(comments, "\n")
}

var hasTextBetweenStars = regexp.MustCompile(`\*[^*]+\*`)

// readEntries takes the place of their parent.
func (r *configReader) readEntries(written []yamlEntry, parent place) (entries []*entry, err error) {
	for _, w := range written {
		key := cmp.Or(w.Key.Alias, &w.Key)
		if key.Value == "" || key.ShortTag() == "!!null" {
			return nil, parent.errorf("one of the descriptors under this has no key")
		}
		e := &entry{at: r.at(w.Key.Line), key: key.Value, value: w.Value, shared: w.ShareThreshold, shadow: w.ShadowMode}
		if e.shared && !e.isWildcard() {
			return nil, e.at.errorf("share_threshold needs a value with a *")
		}
		for line := range strings.Lines(r.comments[w.Key.Line]) {
			if text := strings.TrimSpace(strings.TrimLeft(line, "# ")); text != "" {
				e.notes = append(e.notes, text)
			}
		}
		if hasTextBetweenStars.MatchString(e.value) || e.isWildcard() && len(e.value) > descriptor.KeptBytes {
			e.notes = append(e.notes, fmt.Sprintf("In a value above %d bytes, this wildcard sees only the %d bytes at each end.", descriptor.LongestValue, descriptor.KeptBytes))
		}
		e.notes = append(e.notes, r.otherFields(w.Rest)...)
		if err := r.readRate(e, w.RateLimit); err != nil {
			return nil, err
		}
		e.children, err = r.readEntries(w.Descriptors, e.at)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (r *configReader) readRate(e *entry, w *yamlRate) error {
	if w == nil {
		return nil
	}
	e.rate = &rate{name: w.Name, requests: int64(w.Requests), unit: engine.Period(strings.ToLower(w.Unit))}
	hasUnit := slices.Contains(descriptor.Units, e.rate.unit)
	switch {
	case w.Unlimited && hasUnit:
		return e.at.errorf("an unlimited rate_limit cannot have a unit")
	case w.Unlimited:
		e.rate.unit, e.rate.requests = "", 0
	case !hasUnit:
		return e.at.errorf("the rate_limit's unit is %.40q: use one of %v", w.Unit, descriptor.Units)
	}
	for _, replaced := range w.Replaces {
		if replaced.Name == "" || replaced.Name == w.Name {
			return e.at.errorf("each of replaces needs a name, other than the rule's own")
		}
		e.rate.replaces = append(e.rate.replaces, replaced.Name)
		e.notes = append(e.notes, r.otherFields(replaced.Rest)...)
	}
	e.notes = append(e.notes, r.otherFields(w.Rest)...)
	return nil
}

// otherFields returns a note for each field that a policy cannot hold.
func (r *configReader) otherFields(fields map[string]yaml.Node) (notes []string) {
	lineOf := func(name string) int { return r.nameLines[[2]int{fields[name].Line, fields[name].Column}] }
	inOrder := func(a, b string) int { return cmp.Or(lineOf(a)-lineOf(b), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(fields), inOrder) {
		value := fields[name]
		at := r.at(lineOf(name))
		var isOn bool
		isSwitch := value.Decode(&isOn) == nil
		switch {
		case isSwitch && (name == "detailed_metric" || name == "value_to_metric"):
			notes = append(notes, name+" is not needed: the live view and 'sluice ls' show each key.")
		case isSwitch && name == "quota_mode" && isOn:
			notes = append(notes, r.lose(at, "quota_mode is dropped, so this rule denies a request even if its other quotas have room"))
		case name == "metadata":
			notes = append(notes, r.lose(at, "metadata is dropped, since sluice sends Envoy no dynamic metadata"))
		case !isSwitch || name != "quota_mode":
			notes = append(notes, r.lose(at, "the unknown field %.80q is dropped", name))
		}
	}
	return notes
}
