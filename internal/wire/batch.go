package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show/bom"
)

// Extras are the members that the query of a take or a batch can add to each decision.
type Extras struct {
	// Rooms has each limit that applied, and Quota only the one behind Remaining.
	Rooms, Quota bool
}

// RoomsQuery asks for [Extras.Rooms], which Take also sends as headers.
const RoomsQuery = "rooms=true"

// ParseExtras reads them from a query.
func ParseExtras(query url.Values) Extras {
	return Extras{Rooms: query.Get("rooms") == "true", Quota: query.Get("quota") == "true"}
}

// Settled is the outcome of one of several settlements.
type Settled struct {
	Recorded engine.Recorded
	Err      error
}

// ParseRequests reads an array of up to MaxBatch requests. The items that are
// wrong are left out of reqs, and their errors are in bad by position.
func ParseRequests(data []byte) (reqs []engine.Request, bad map[int]error, err error) {
	return parseBatch(bom.Trim(data), scanRequests, ParseRequest)
}

// ParseSettlements is [ParseRequests] for settlements.
func ParseSettlements(data []byte) (settlements []engine.Settlement, bad map[int]error, err error) {
	return parseBatch(bom.Trim(data), scanSettlements, parseSettlement)
}

func parseBatch[T any](data []byte, scanAll func([]byte) ([]T, bool), parseOne func([]byte) (T, error)) (good []T, bad map[int]error, err error) {
	if all, ok := scanAll(data); ok {
		return all, nil, nil
	}
	items, err := splitBatch(data)
	bad = map[int]error{}
	for i, text := range items {
		if item, err := parseOne(text); err != nil {
			bad[i] = err
		} else {
			good = append(good, item)
		}
	}
	return good, bad, err
}

// splitBatch checks no more than the syntax, so that one wrong item does not spoil the rest.
func splitBatch(data []byte) (items [][]byte, err error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	opening, err := dec.ReadToken()
	if err != nil {
		return nil, invalid(err)
	}
	if opening.Kind() != '[' {
		return nil, engine.Errorf(engine.ErrInvalid, "a batch must be a JSON array")
	}
	for dec.PeekKind() != ']' {
		item, err := dec.ReadValue()
		if err != nil {
			return nil, invalid(err)
		}
		if len(items) == engine.MaxBatch {
			return nil, engine.ErrBatchTooLong
		}
		items = append(items, item.Clone())
	}
	_, _ = dec.ReadToken() // the bracket that was peeked
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, invalid(errors.New("there is more after the array"))
	}
	return items, nil
}

// ParseResults reads the answer to a batch of n requests. It skips members
// that it does not know, which a newer server may send.
func ParseResults(data []byte, n int) ([]engine.Result, error) {
	return parseAnswers(data, n, scanResults, decodeResults)
}

// ParseDecision is [ParseResults] for the answer to one request.
func ParseDecision(data []byte) (engine.Decision, error) {
	results, err := ParseResults(slices.Concat([]byte("["), data, []byte("]")), 1)
	if err != nil {
		return engine.Decision{}, err
	}
	return results[0].Decision, results[0].Err
}

// ParseSettled is [ParseResults] for settlements.
func ParseSettled(data []byte, n int) ([]Settled, error) {
	return parseAnswers(data, n, scanSettled, decodeSettled)
}

func parseAnswers[T any](data []byte, n int, scan func([]byte, int) ([]T, bool), decode func([]byte) ([]T, error)) ([]T, error) {
	if answers, ok := scan(data, n); ok {
		return answers, nil
	}
	answers, err := decode(data)
	if err == nil && len(answers) != n {
		return nil, fmt.Errorf("got %d answers to %d requests", len(answers), n)
	}
	return answers, err
}

func decodeResults(data []byte) ([]engine.Result, error) {
	var items []struct {
		engine.Decision
		engine.Error
		Allowed *bool         `json:"allowed"`
		Rooms   []engine.Room `json:"rooms"`
	}
	if err := DecodeAnswer(data, &items); err != nil {
		return nil, err
	}
	results := make([]engine.Result, len(items))
	for i, item := range items {
		switch {
		case item.Fault != "":
			results[i].Err = new(item.Error)
		case item.Allowed == nil:
			return nil, errors.New("an answer is neither a decision nor an error")
		default:
			item.Decision.Allowed = *item.Allowed
			item.Decision.Rooms = item.Rooms
			results[i].Decision = item.Decision
		}
	}
	return results, nil
}

func decodeSettled(data []byte) ([]Settled, error) {
	var items []struct {
		engine.Recorded
		engine.Error
		Limits *int `json:"limits"`
	}
	if err := DecodeAnswer(data, &items); err != nil {
		return nil, err
	}
	results := make([]Settled, len(items))
	for i, item := range items {
		switch {
		case item.Fault != "":
			results[i].Err = new(item.Error)
		case item.Limits == nil:
			return nil, errors.New("an answer is neither what was recorded nor an error")
		default:
			item.Recorded.Limits = *item.Limits
			results[i].Recorded = item.Recorded
		}
	}
	return results, nil
}
