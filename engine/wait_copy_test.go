package engine

import (
	"reflect"
	"slices"
	"testing"
)

func TestAWaiterKeepsEveryFieldOfItsRequest(t *testing.T) {
	req := Request{
		Policy: "p", Attrs: Attrs{{"k", "x"}}, Cost: 2, Costs: Costs{"tokens": 3}, ID: "id", Lease: Second, Note: "note",
		Wait: Minute, LimitsWait: true, SlotsOnly: true, WithRooms: true, WithTrace: true,
	}
	noTryReads := []string{"Unclear", "OnWait", "WaitedBefore"}
	for field, value := range reflect.ValueOf(req).Fields() {
		if value.IsZero() && !slices.Contains(noTryReads, field.Name) {
			t.Errorf("give %s a value here, and copy it in Request.copied", field.Name)
		}
	}
	if got := req.copied(); !reflect.DeepEqual(got, req) {
		t.Errorf("got %+v, want %+v", got, req)
	}
}
