// Package importer turns the configuration of envoyproxy/ratelimit into a policies file.
package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
)

// File is YAML: one or more configurations, plain or in Kubernetes ConfigMaps.
type File struct {
	Name string
	Text []byte
}

// Result is a policies file, and what is not in it.
type Result struct {
	Text string `json:"text"`
	// Losses each name a line whose meaning the file does not keep.
	Losses []string `json:"losses"`
}

// place is where something is written.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", show.Text(p.file), p.line) }

func (p place) errorf(format string, args ...any) error {
	return engine.Errorf(engine.ErrInvalid, "%s: %s", p, fmt.Sprintf(format, args...))
}

type importer struct {
	domains []*domain
	// skipped tells of what the files hold besides configurations.
	skipped []string
	losses  []string
	// configs counts those that have been read.
	configs int
	// comparisons counts those of a wildcard with a sibling.
	comparisons int
}

// lose returns a note for the policies file.
func (im *importer) lose(at place, format string, args ...any) string {
	what := fmt.Sprintf(format, args...)
	im.losses = append(im.losses, at.String()+": "+what)
	return "CHANGED: " + what
}

// Import merges the files that have the same domain. What envoyproxy/ratelimit
// would refuse is an error.
func Import(files []File) (Result, error) {
	im := &importer{losses: []string{}}
	for _, f := range files {
		err := im.readFile(f)
		if err != nil && bytes.Contains(f.Text, []byte("{{")) {
			return Result{}, engine.Errorf(engine.ErrInvalid, "%v; if this is a chart's template, import what `helm template` prints", err)
		}
		if err != nil {
			return Result{}, err
		}
	}
	for _, d := range im.domains {
		if err := cmp.Or(checkUnique(d.entries), im.countComparisons(d.entries)); err != nil {
			return Result{}, err
		}
	}
	var out writer
	out.header(im.skipped)
	for _, d := range im.domains {
		out.domain(d, im.convert(d))
	}
	if _, err := policy.Parse("the imported file", out.text); err != nil {
		return Result{}, err
	}
	return Result{string(out.text), im.losses}, nil
}

func (im *importer) domainNamed(name string) *domain {
	if i := slices.IndexFunc(im.domains, func(d *domain) bool { return d.name == name }); i >= 0 {
		return im.domains[i]
	}
	im.domains = append(im.domains, &domain{name: name})
	return im.domains[len(im.domains)-1]
}

func checkUnique(entries []*entry) error {
	seen := map[[2]string]*entry{}
	for _, e := range entries {
		if first := seen[[2]string{e.key, e.value}]; first != nil {
			return e.at.errorf("%s is already at %s", e, first.at)
		}
		seen[[2]string{e.key, e.value}] = e
		if err := checkUnique(e.children); err != nil {
			return err
		}
	}
	return nil
}

// mostComparisons take about two seconds.
const mostComparisons = 10_000_000

// countComparisons runs before any is made, since their number grows with the square of the wildcards.
func (im *importer) countComparisons(entries []*entry) error {
	siblings := map[string]int{}
	for _, e := range entries {
		siblings[e.key]++
	}
	for _, e := range entries {
		if e.isWildcard() {
			im.comparisons += siblings[e.key]
		}
		if im.comparisons > mostComparisons {
			return e.at.errorf("there are too many wildcards: each is compared with all entries of its key, here %s, and an import makes at most %s comparisons",
				show.Count(int64(siblings[e.key])), show.Count(mostComparisons))
		}
		if err := im.countComparisons(e.children); err != nil {
			return err
		}
	}
	return nil
}
