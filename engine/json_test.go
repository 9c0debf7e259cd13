package engine_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"

	"github.com/sluice/sluice/engine"
)

func sameJSON(t *testing.T, byHand []byte, value any) {
	t.Helper()
	decode := func(text []byte) (tree any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&tree); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return tree
	}
	if byTags, _ := json.Marshal(value); !reflect.DeepEqual(decode(byHand), decode(byTags)) {
		t.Fatalf("by hand: %s\nby tags: %s", byHand, byTags)
	}
}

// fillForJSON sets every field that it can reach, so a new one cannot be left out of the codec.
func fillForJSON(v reflect.Value, r *rand.Rand) {
	switch {
	case v.Type() == reflect.TypeFor[engine.Duration]():
		v.SetInt(r.Int63n(3) * r.Int63n(1e9) * int64(engine.Millisecond))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fillForJSON(v.Field(i), r)
		}
	case v.Kind() == reflect.Slice:
		for range r.Intn(3) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fillForJSON(v.Index(v.Len()-1), r)
		}
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint(r.Int63(), []string{"", `"\`, "\x00\n<", "é😀"}[r.Intn(4)]))
	default:
		value, _ := quick.Value(v.Type(), r)
		v.Set(value)
	}
}

func TestTheHandWrittenCodecAgreesWithTheTags(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for i := range 500 {
		req, decision := engine.Request{Policy: "p"}, engine.Decision{}
		if i > 0 {
			fillForJSON(reflect.ValueOf(&req).Elem(), r)
			fillForJSON(reflect.ValueOf(&decision).Elem(), r)
		}
		if !decision.Remaining.Present {
			decision.Remaining.N = 0
		}
		text, _ := req.AppendJSON(nil)
		sameJSON(t, text, req)
		if back, err := engine.ParseRequest(text); err != nil || !reflect.DeepEqual(back, req) {
			t.Fatalf("%s came back as %+v, %v", text, back, err)
		}
		sameJSON(t, decision.AppendJSON(nil, false), decision)
		text = append(decision.AppendJSON([]byte("["), true), ']')
		if back, err := engine.ParseResults(text, 1); err != nil || !reflect.DeepEqual(back[0].Decision, decision) {
			t.Fatalf("%s came back as %+v, %v", text, back, err)
		}
	}
}

func TestRequestsAsPeopleWriteThem(t *testing.T) {
	want := engine.Request{Policy: "p", Attrs: engine.Attrs{{Name: "k", Value: "é😀\ufffd"}}, Cost: 1}
	for _, text := range []string{
		`{"policy":"p","attrs":{"k":"é😀` + "\ufffd" + `"}}`,
		`{"\u0070olicy":"p","attrs":{"\u006b":"\u00e9\ud83d\ude00\ufffd"},"cost":1.0}`,
		"\ufeff {\r\n\t\"attrs\" : { \"k\" : \"é😀\\uFFFD\" } ,\r\n \"cost\" : null, \"id\": null, \"lease_ms\": null, \"policy\" : \"p\"\r\n}\r\n",
	} {
		if got, err := engine.ParseRequest([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}

var wrongRequests = map[string]string{
	`{"policy":"p","attrs":{"k":"` + "\xff" + `"}}`:                                                         "UTF-8",
	`{"policy":"p","attrs":{"k":"\n` + "\xc3" + `"}}`:                                                       "UTF-8",
	`{"policy":"p","attrs":{"k":"\ud800"}}`:                                                                 "surrogate",
	`{"policy":"p","attrs":{"k":"\udc00\ud800"}}`:                                                           "surrogate",
	`{"policy":"p","id":"\ud800x"}`:                                                                         "surrogate",
	`{"policy":"p","attrs":{"\ud800":"v"}}`:                                                                 "Unicode",
	`{"policy":"p","attrs":{"k":"a","\u006b":"b"}}`:                                                         "twice",
	`{"policy":"p","attrs":{"k":"","a":"","b":"","c":"","d":"","e":"","f":"","g":"","h":"","i":"","k":""}}`: "twice",
	`{"policy":"p","policy":"q"}`:                                                                           "twice",
	`{"policy":"p","attrs":{"k":42}}`:                                                                       "must be a string",
	`{"policy":"p","attrs":["k"]}`:                                                                          "must be a JSON object",
	`{"policy":"p","cost":1.5}`:                                                                             "whole number",
	`{"policy":"p","cost":"1"}`:                                                                             "whole number",
	`{"policy":"p","cost":18446744073709551617}`:                                                            "64 bits",
	`{"policy":"p","lease_ms":-1}`:                                                                          "negative",
	`{"Policy":"p"}`:                                                                                        "unknown field",
	`{}`:                                                                                                    "no policy",
	`null`:                                                                                                  "must be a JSON object",
}

func TestWrongRequestsAreRefusedOneByOne(t *testing.T) {
	for text, cause := range wrongRequests {
		if _, err := engine.ParseRequest([]byte(text)); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want %s", text, err, cause)
		}
		reqs, bad, err := engine.ParseRequests([]byte(`[{"policy":"a"},` + text + `,{"policy":"b","attrs":{"k":"v"}}]`))
		if err != nil || len(bad) != 1 || bad[1] == nil || len(reqs) != 2 || reqs[1].Attrs.String() != "k=v" {
			t.Errorf("a batch with %s gave %+v, %v, %v", text, reqs, bad, err)
		}
	}
}

func TestAnAnswerMustBeADecisionOrAnError(t *testing.T) {
	results, err := engine.ParseResults([]byte(`[{"allowed":true,"newer":[1]},{"fault":"full","error":"no room"}]`), 2)
	if err != nil || !results[0].Decision.Allowed || !errors.Is(results[1].Err, engine.ErrFull) || results[1].Err.Error() != "no room" {
		t.Errorf("got %+v, %v", results, err)
	}
	for _, text := range []string{`[]`, `[{}]`, `[{"allowed":true},{"allowed":true}]`, `{"allowed":true}`, `<html>`} {
		if _, err := engine.ParseResults([]byte(text), 1); err == nil {
			t.Errorf("%s passed for one answer", text)
		}
	}
}

func TestAKeyThatIsNotUTF8IsWrittenAsItIs(t *testing.T) {
	if text, err := json.Marshal(engine.Attrs{{Name: "k", Value: "a\xff"}}); err != nil || string(text) != "{\"k\":\"a\xff\"}" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestParsedStringsOutliveTheInput(t *testing.T) {
	input := []byte(`{"policy":"p","attrs":{"k":"v"}}`)
	req, _ := engine.ParseRequest(input)
	if clear(input); req.Policy != "p" || req.Attrs.String() != "k=v" {
		t.Errorf("got %+v", req)
	}
}

func TestABatchIsParsedInAFewAllocations(t *testing.T) {
	item := `{"policy":"usage","attrs":{"agent":"ann"},"cost":2}`
	batch := []byte("[" + strings.Repeat(item+",", 99) + item + "]")
	if n := testing.AllocsPerRun(10, func() { _, _, _ = engine.ParseRequests(batch) }); n > 5 {
		t.Errorf("%v allocations for 100 requests", n)
	}
}

func FuzzParseRequest(f *testing.F) {
	for text := range wrongRequests {
		f.Add([]byte(text))
	}
	for _, tail := range []string{"", " ", "-", `"`, "t", "{", "[", ",", "0", "\x00"} {
		f.Add([]byte(`{"policy":"p","attrs":{"k":"v\t"},"cost":2,"id":"i","lease_ms":5,"note":"n"}` + tail))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := engine.ParseRequest(text)
		if err != nil {
			return
		}
		var want struct {
			Policy, ID, Note string
			Attrs            map[string]string
			Cost             json.Number
		}
		if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &want); err != nil {
			t.Fatalf("accepted what encoding/json refuses: %v", err)
		}
		cost, _ := new(big.Rat).SetString(cmp.Or(want.Cost.String(), "1"))
		same := got.Policy == want.Policy && got.ID == want.ID && got.Note == want.Note && len(got.Attrs) == len(want.Attrs) &&
			cost.Cmp(big.NewRat(got.Cost, 1)) == 0
		for name, value := range want.Attrs {
			same = same && got.Attrs.Get(name) == value
		}
		if !same {
			t.Fatalf("got %+v, and encoding/json %+v", got, want)
		}
	})
}

func TestWritingAllocatesNothing(t *testing.T) {
	req := engine.Request{Policy: "usage", Attrs: engine.Attrs{{Name: "agent", Value: strings.Repeat("long ", 20)}}, Cost: 1}
	decision := engine.Decision{Denial: engine.Denial{Code: "window", Limit: "usage.per-agent", RetryAfter: engine.Second}}
	buf := make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() { _, _ = req.AppendJSON(decision.AppendJSON(buf, true)) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
