package envoy_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	types "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/test/must"
)

const config = `
domain: edge
descriptors:
  - {key: user, rate_limit: {unit: minute, requests_per_unit: 5}}
  - {key: org, rate_limit: {unit: month, requests_per_unit: 100}}
  - {key: ":path", value: "/files/*.zip", rate_limit: {unit: hour, requests_per_unit: 1}}
`

func startImported(t *testing.T) *rig { return newRig(t, importText(t, config)).listen(roomy) }

func wantAnswer(t *testing.T, got *rls.RateLimitResponse, text string) {
	t.Helper()
	want := new(rls.RateLimitResponse)
	must.Do(t, prototext.Unmarshal([]byte(text), want))
	if !proto.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestEachDescriptorGetsItsCodeLimitRemainingAndReset(t *testing.T) {
	r := startImported(t)
	r.clock.Advance(10500 * engine.Millisecond)
	req := request(entries("user=ann"), entries("other=x"), entries(":path=/files/a.zip"))
	r.answers(req, "OK 4 of 5, OK, OK 0 of 1")
	wantAnswer(t, r.answers(req, "OK 4 of 5, OK, OVER_LIMIT 0 of 1"), `
		overall_code: OVER_LIMIT
		statuses { code: OK current_limit { name: "edge.per-user" requests_per_unit: 5 unit: MINUTE } limit_remaining: 4 duration_until_reset { seconds: 50 } }
		statuses { code: OK }
		statuses { code: OVER_LIMIT current_limit { name: "edge.path-files-zip" requests_per_unit: 1 unit: HOUR } duration_until_reset { seconds: 3590 } }
		response_headers_to_add { key: "retry-after" value: "3590" }
		raw_body: "rate limit exceeded\n"`)
}

func TestOtherKindsAnswerInEnvoysUnits(t *testing.T) {
	r := newRig(t, `
[limits.edge]
wide = { kind = "window", per = ["user"], cap = 10_000_000_000, window = "1d" }
narrow = { kind = "ring", per = ["user"], when = { plan = "free" }, cap = 3, window = "10m" }
`).listen(roomy)
	wantAnswer(t, r.answers(request(entries("plan=free", "user=a"), entries("user=b")), "OK 2 of 3, OK 4294967295 of 4294967295"), `
		overall_code: OK
		statuses { code: OK current_limit { name: "edge.narrow" requests_per_unit: 3 unit: MINUTE unit_multiplier { value: 10 } } limit_remaining: 2 duration_until_reset { seconds: 600 } }
		statuses { code: OK current_limit { name: "edge.wide" requests_per_unit: 4294967295 unit: DAY } limit_remaining: 4294967295 duration_until_reset { seconds: 86400 } }`)
}

func TestHitsInTheRequestAndInADescriptor(t *testing.T) {
	r := startImported(t)
	req := request(entries("user=ann"), costing(40, entries("org=acme")))
	req.HitsAddend = 2
	r.answers(req, "OK 3 of 5, OK 60 of 100")
	r.answers(req, "OK 1 of 5, OK 20 of 100")
	r.answers(req, "OVER_LIMIT 0 of 5, OVER_LIMIT 0 of 100")
	req.Descriptors = []*common.RateLimitDescriptor{costing(0, entries("user=ann")), costing(0, entries("org=acme"))}
	r.answers(req, "OK 1 of 5, OK 20 of 100")
	r.answers(request(costing(-30, entries("org=acme"))), "OK 50 of 100")
	r.answers(request(&common.RateLimitDescriptor{Entries: entries("user=ann").GetEntries(), IsNegativeHits: true}), "OK 2 of 5")
}

func TestACostReportedAfterAResponseIsRecordedPastTheCap(t *testing.T) {
	r := startImported(t)
	check := request(costing(0, entries("org=acme")))
	r.answers(check, "OK 100 of 100")
	r.answers(request(costing(90, entries("org=acme"))), "OK 10 of 100")
	r.answers(check, "OK 10 of 100")
	r.answers(request(costing(90, entries("org=acme"))), "OVER_LIMIT 0 of 100")
	r.answers(check, "OVER_LIMIT 0 of 100")
	r.answers(request(costing(-85, entries("org=acme"))), "OK 5 of 100")
	huge := entries("org=acme")
	huge.HitsAddend = wrapperspb.UInt64(math.MaxUint64)
	r.answers(request(huge, huge), "OVER_LIMIT 0 of 100, OVER_LIMIT 0 of 100")
	r.answers(check, "OVER_LIMIT 0 of 100")
}

func limitedTo(requests, times uint32, unit types.RateLimitUnit, d *common.RateLimitDescriptor) *common.RateLimitDescriptor {
	d.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: requests, Unit: unit, UnitMultiplier: wrapperspb.UInt32(times)}
	return d
}

func TestADescriptorsOwnLimitWins(t *testing.T) {
	r := startImported(t)
	hourly := request(limitedTo(2, 1, types.RateLimitUnit_HOUR, entries("user=ann")), limitedTo(9, 60, types.RateLimitUnit_MINUTE, entries("no=rule")))
	r.answers(hourly, "OK 1 of 2, OK 8 of 9")
	r.clock.Advance(10 * engine.Minute)
	r.answers(hourly, "OK 0 of 2, OK 7 of 9")
	if unit := r.answers(hourly, "OVER_LIMIT 0 of 2, OK 7 of 9").GetStatuses()[1].GetCurrentLimit().GetUnit(); unit != rls.RateLimitResponse_RateLimit_HOUR {
		t.Errorf("the unit is %s", unit)
	}
	r.answers(request(limitedTo(2, 1, types.RateLimitUnit_HOUR, entries("user=bob")), entries("user=ann")), "OK 1 of 2, OK 4 of 5")
	r.answers(request(limitedTo(0, 1, types.RateLimitUnit_YEAR, entries("user=ann"))), "OVER_LIMIT 0 of 0")
}

func TestASentLimitHoldsBesideOthersThatNothingCanCount(t *testing.T) {
	r := startImported(t)
	odd := func(d *common.RateLimitDescriptor) *common.RateLimitDescriptor {
		return limitedTo(2, 30, types.RateLimitUnit_SECOND, d)
	}
	req := request(entries(), odd(entries("user=ann")), limitedTo(1, 1, types.RateLimitUnit_HOUR, entries("user=bob")), odd(entries("no=rule")))
	r.answers(req, "OK, OK 4 of 5, OK 0 of 1, OK")
	r.answers(req, "OK, OK 4 of 5, OVER_LIMIT 0 of 1, OK")
	r.answers(request(limitedTo(0, 2, types.RateLimitUnit_MINUTE, entries("no=rule"))), "OVER_LIMIT 0 of 0")
	byHand := newRig(t, "[limits.edge.user]\nkind = 'window'\nper = ['user']\ncap = 9\nwindow = '1h'").listen(roomy)
	byHand.answers(request(limitedTo(0, 30, types.RateLimitUnit_SECOND, entries("user=ann"))), "OVER_LIMIT 0 of 0")
	byHand.answers(request(entries("user=ann")), "OK 8 of 9")
	if failures := r.trouble.Describe().Failures; failures != 2 {
		t.Errorf("%d failures", failures)
	}
}

func TestANewKeyThatAFullLimitHasNoRoomForIsDenied(t *testing.T) {
	r := startImported(t)
	r.engine = must.Get(engine.New(engine.Options{Clock: r.clock, Limits: r.engine.Host().Limits(), MaxKeys: 1}))
	r.answers(request(entries("user=ann")), "OK 4 of 5")
	r.answers(request(entries("org=acme"), entries("user=bob")), "OVER_LIMIT, OVER_LIMIT")
	r.answers(request(entries("org=acme"), entries("user=ann")), "OK 99 of 100, OK 3 of 5")
	if trouble := r.trouble.Describe(); trouble.Failures != 1 || !strings.Contains(trouble.LastFailure, "--max-keys") {
		t.Errorf("%+v", trouble)
	}
}

func TestASentLimitThatNothingCanCountLeavesThePolicyInForce(t *testing.T) {
	r := startImported(t)
	req := request(limitedTo(2, 30, types.RateLimitUnit_SECOND, entries("user=ann")))
	r.answers(req, "OK 4 of 5")
	if trouble := r.trouble.Describe(); trouble.Failures != 1 || !strings.Contains(trouble.LastFailure, "ignored: a descriptor sends a limit per 30s") {
		t.Errorf("%+v", trouble)
	}
	halfMinutes := `
[limits.edge.sent-30s]
kind = "window"
per = ["sent_per", "entries"]
when = { sent_per = "30s" }
cap = 0
window = "30s"`
	newRig(t, importText(t, config)+halfMinutes).listen(roomy).answers(req, "OK 1 of 2")
}

func TestLongAndEmptyValuesAreLimitedApart(t *testing.T) {
	r := startImported(t)
	long := func(middle string) *rls.RateLimitRequest {
		return request(entries(":path=/files/" + strings.Repeat("é", 9000) + middle + strings.Repeat("é", 9000) + ".zip"))
	}
	r.answers(long("a"), "OK 0 of 1")
	r.answers(long("b"), "OK 0 of 1")
	r.answers(long("a"), "OVER_LIMIT 0 of 1")
	r.answers(request(entries("user="), entries("user="), entries("user=∅")), "OK 3 of 5, OK 3 of 5, OK 4 of 5")
}

func TestAnUnknownDomainIsOKAndKeptWithinABound(t *testing.T) {
	r := startImported(t)
	req := request(entries("user=ann"), entries("user=ann"))
	for i := range 100 {
		req.Domain = fmt.Sprint(i, strings.Repeat("é", 5000))
		r.answers(req, "OK, OK")
		req.Domain = "new.example"
		r.answers(req, "OK, OK")
	}
	r.clock.Advance(engine.Second)
	trouble := r.trouble.Describe()
	latest := trouble.UnknownDomains[0]
	if trouble.UnknownCalls != 200 || len(trouble.UnknownDomains) != 16 || len(trouble.UnknownDomains[1].Domain) > 128 ||
		latest.Policy != "new:example" || latest.Calls != 100 || latest.Ago != engine.Second {
		t.Errorf("%+v", trouble)
	}
	must.Do(t, r.engine.SetLimits(t.Context(), []engine.Limit{{Name: "new:example.all", Kind: engine.Window, Numbers: engine.Numbers{Cap: 3, Window: engine.Hour}}}))
	r.answers(req, "OK 1 of 3, OK 1 of 3")
	if left := r.trouble.Describe().UnknownDomains; len(left) != 15 || left[0].Domain == req.GetDomain() {
		t.Errorf("a domain that has a policy is still listed: %+v", left)
	}
}

func TestBadRequestsGetTheirCause(t *testing.T) {
	r := newRig(t, "[limits.edge.user]\nkind = 'window'\nper = ['user']\ncap = 1\nwindow = '1m'").listen(roomy)
	bad := map[string]*rls.RateLimitRequest{
		"no domain":                {Descriptors: request(entries("user=a")).GetDescriptors()},
		"descriptors, not 0":       request(),
		"descriptors, not 65":      request(slices.Repeat(request(entries("user=a")).GetDescriptors(), 65)...),
		"entries, not 61":          request(entries(make([]string, 61)...)),
		`missing attribute "user"`: request(entries("user=a"), entries("org=a")),
	}
	for cause, req := range bad {
		_, err := r.client.ShouldRateLimit(t.Context(), req)
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), cause) || !strings.Contains(r.trouble.Describe().LastFailure, cause) {
			t.Errorf("want %s, got %v", cause, err)
		}
	}
	r.answers(request(entries("user=a")), "OK 0 of 1")
}

func TestADescriptorWithoutEntriesIsOKAndTheOthersAreJudged(t *testing.T) {
	r := startImported(t)
	r.answers(request(entries()), "OK")
	r.answers(request(entries(), entries("user=ann"), entries()), "OK, OK 4 of 5, OK")
	r.answers(request(entries(), costing(9, entries("user=ann"))), "OK, OVER_LIMIT 0 of 5")
	r.answers(request(entries("user=bob"), entries(), entries("user=ann")), "OK 5 of 5, OK, OVER_LIMIT 0 of 5")
}

// rawCodec sends bytes as they are.
type rawCodec struct{}

func (rawCodec) Name() string                        { return "proto" }
func (rawCodec) Marshal(message any) ([]byte, error) { return message.([]byte), nil }
func (rawCodec) Unmarshal(data []byte, into any) error {
	return proto.Unmarshal(data, into.(proto.Message))
}

func TestTextThatIsNotUTF8MeetsItsLimits(t *testing.T) {
	r := startImported(t)
	send := func(encoded []byte) (string, error) {
		var answer rls.RateLimitResponse
		err := r.conn.Invoke(t.Context(), rls.RateLimitService_ShouldRateLimit_FullMethodName, encoded, &answer, grpc.ForceCodec(rawCodec{}))
		return summary(&answer), err
	}
	req := request(entries("user=Josë"), costing(2, entries("user=ëJos^")), entries("user=ëJos~"), entries("^=x"))
	encoded := bytes.ReplaceAll(must.Get(proto.Marshal(req)), []byte("^"), []byte{0xE9})
	encoded = bytes.ReplaceAll(encoded, []byte("~"), []byte{0xE8})
	if got, err := send(encoded); got != "OK 4 of 5, OK 3 of 5, OK 4 of 5, OK" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	r.answers(request(entries("user=Josë"), entries("user=ëJosé")), "OK 3 of 5, OK 2 of 5")
	if _, err := send(encoded[:len(encoded)-1]); status.Code(err) != codes.Internal {
		t.Errorf("a message that is cut short got %v", err)
	}
}
