package importer

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

// source is a file, or a text within one.
type source struct {
	file string
	// above counts the file's lines before the text. If the text is one string, all of it is on the next.
	above     int
	oneString bool
}

func (s source) at(line int) place {
	if s.oneString {
		line = 1
	}
	return place{s.file, s.above + line}
}

var inPlainWords = strings.NewReplacer(
	"cannot construct", "found", " into ", ", where there must be ", "!!", "the ",
	"[]importer.yamlEntry", "a list of descriptors", "importer.yamlEntry", "a descriptor", "importer.yamlRate", "a unit and requests_per_unit",
	"[]importer.yamlName", "a list", "importer.yamlName", "name: NAME", "uint32", "a whole number from 0 to 4294967295")

// explain gives an error of the YAML library its place.
func (s source) explain(err error) error {
	if all, ok := errors.AsType[*yaml.LoadErrors](err); ok && len(all.Errors) > 0 {
		err = all.Errors[0]
	}
	if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		return s.at(max(one.Mark.Line, 1)).errorf("%.200s", show.Text(inPlainWords.Replace(one.Message)))
	}
	return s.at(1).errorf("%.200s", show.Text(err.Error()))
}

// documents leaves out the empty ones.
func (s source) documents(text []byte) (all []*yaml.Node, err error) {
	// Files that were joined each bring their byte order mark, and the library skips only the first.
	text = bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, s.explain(err)
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			all = append(all, document.Content[0])
		}
	}
}

func (im *importer) readFile(f File) error {
	s := source{file: f.Name}
	documents, err := s.documents(f.Text)
	if err != nil {
		return err
	}
	configs := im.configs
	for _, document := range documents {
		if err := im.readDocument(s, document); err != nil {
			return err
		}
	}
	if im.configs == configs {
		return engine.Errorf(engine.ErrInvalid, "%s has no rate limit configuration, which is a domain with descriptors, plain or in a ConfigMap", show.Text(f.Name))
	}
	return nil
}

// member returns nil unless the node is a mapping with that key.
func member(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

func (im *importer) readDocument(s source, document *yaml.Node) error {
	kind, items := member(document, "kind"), member(document, "items")
	switch {
	case kind == nil:
		return im.readConfig(s, document)
	case kind.Value == "ConfigMap":
		return im.readConfigMap(s, document)
	case kind.Value == "Secret" && (holdsConfig(member(document, "data")) || holdsConfig(member(document, "stringData"))):
		im.configs++
		im.skipped = append(im.skipped, im.lose(s.at(kind.Line), "this Secret is not read: save its configuration as a file, and import that"))
		return nil
	case !strings.HasSuffix(kind.Value, "List") || items == nil:
		im.skip(s.at(kind.Line), "a "+kind.Value)
		return nil
	}
	for _, item := range items.Content {
		if err := im.readDocument(s, item); err != nil {
			return err
		}
	}
	return nil
}

// holdsConfig takes a Secret's texts, plain or in base64, or nil.
func holdsConfig(texts *yaml.Node) bool {
	return texts != nil && slices.ContainsFunc(texts.Content, func(text *yaml.Node) bool {
		decoded, _ := base64.StdEncoding.DecodeString(text.Value) // what is not base64 is looked at as it is
		return isMeantAsConfig(text.Value) || isMeantAsConfig(string(decoded))
	})
}

// isMeantAsConfig goes by a text's words, since it may not parse.
func isMeantAsConfig(text string) bool {
	return strings.Contains(text, "domain") && (strings.Contains(text, "descriptors") || strings.Contains(text, "requests_per_unit"))
}

func (im *importer) skip(at place, what string) {
	im.skipped = append(im.skipped, fmt.Sprintf("%s: %.80s is no rate limit configuration.", at, what))
}

func (im *importer) readConfigMap(s source, configMap *yaml.Node) error {
	if binary := member(configMap, "binaryData"); binary != nil {
		im.skipped = append(im.skipped, im.lose(s.at(binary.Line), "binaryData is not read"))
	}
	data := member(configMap, "data")
	if data == nil || data.Kind != yaml.MappingNode {
		im.skip(s.at(configMap.Line), "a ConfigMap without data")
		return nil
	}
	for pair := range slices.Chunk(data.Content, 2) {
		if err := im.readData(s, pair[0].Value, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// readData reads one of a ConfigMap's files.
func (im *importer) readData(outer source, name string, value *yaml.Node) error {
	if value.Alias != nil {
		value = value.Alias
	}
	if value.Kind != yaml.ScalarNode {
		return outer.at(value.Line).errorf("%.80q must be a text: put a | after its colon", name)
	}
	if !strings.Contains(value.Value, "domain") && !strings.Contains(value.Value, "descriptors") {
		im.skipData(outer.at(value.Line), name, value.Value)
		return nil
	}
	s := source{file: outer.file, above: value.Line}
	if value.Style&yaml.LiteralStyle == 0 {
		s.above, s.oneString = value.Line-1, true
	}
	documents, err := s.documents([]byte(value.Value))
	if err != nil && (isMeantAsConfig(value.Value) || strings.Contains(value.Value, "descriptors")) {
		return err
	}
	isConfig := func(n *yaml.Node) bool { return member(n, "domain") != nil || member(n, "descriptors") != nil }
	if !slices.ContainsFunc(documents, isConfig) {
		im.skipData(outer.at(value.Line), name, value.Value)
		return nil
	}
	for _, document := range documents {
		if err := im.readConfig(s, document); err != nil {
			return err
		}
	}
	return nil
}

var setsRate = regexp.MustCompile(`(?im)^[^#\n]*requests_?per_?unit['"]?\s*:`)

// skipData passes over a text in which no domain was found. That is a loss if it has a rule all the same.
func (im *importer) skipData(at place, name, text string) {
	if !setsRate.MatchString(text) {
		im.skip(at, name)
		return
	}
	im.skipped = append(im.skipped, im.lose(at, "%.80q is not read: it has rules, but no domain and descriptors at its top", name))
}
