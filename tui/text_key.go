package tui

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// keyValues writes a key without its attributes' names, for under a heading.
func keyValues(key engine.Attrs) draw.Line {
	if len(key) == 0 {
		return draw.Muted.Text("(everyone)")
	}
	var line draw.Line
	for i, attr := range key {
		tone := draw.Plain
		if i > 0 {
			tone = draw.Muted
		}
		value := strings.TrimPrefix(engine.Attrs{{Name: "k", Value: attr.Value}}.String(), "k=")
		if strings.HasSuffix(value, "*") {
			value = strconv.Quote(value) // or it would pass for the mark of an override
		}
		line = draw.Words(line, tone.Text(value))
	}
	return line
}

// keyName writes a key for a sentence.
func keyName(key engine.Attrs) string {
	if len(key) == 0 {
		return "everyone"
	}
	return key.String()
}

// selectionName is keyName for a key that may be given in part by patterns.
func selectionName(match, like engine.Attrs) string {
	if len(like) == 0 {
		return keyName(match)
	}
	return strings.TrimSpace(match.String() + " " + show.Selection(nil, like))
}

// costsText writes "2,000 tokens and 3 cents". A plain cost of 1 goes without saying beside named ones.
func costsText(cost int64, costs engine.Costs) string {
	var amounts []string
	if cost > 1 || len(costs) == 0 {
		amounts = append(amounts, show.Count(cost))
	}
	for _, name := range slices.Sorted(maps.Keys(costs)) {
		amounts = append(amounts, show.Amount(costs[name], name))
	}
	return show.List(amounts)
}

func perNames(per []string) string {
	return cmp.Or(strings.Join(per, " "), "key")
}
