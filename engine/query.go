package engine

// KeyOrder is an order of keys. Ties go by key.
type KeyOrder string

// The orders of keys.
const (
	ByPressure KeyOrder = "pressure" // banned first, then longest line, then fullest; for cooldowns, longest left first
	ByUsed     KeyOrder = "used"     // most used first
	ByReset    KeyOrder = "reset"    // latest to run out first
	ByKey      KeyOrder = "key"      // alphabetical
)

// KeyQuery asks for one page of a limit's live keys.
type KeyQuery struct {
	Limit string `json:"limit"`
	// Match keeps the keys with exactly these values.
	Match Attrs `json:"match,omitempty"`
	// Like keeps those that match these patterns.
	Like Attrs `json:"like,omitempty"`
	// Search keeps the keys with a value that contains it, ignoring case.
	Search string `json:"search,omitempty"`
	// Order defaults to ByPressure.
	Order   KeyOrder `json:"order,omitempty"`
	Reverse bool     `json:"reverse,omitempty"`
	Offset  int      `json:"offset,omitempty"`
	Count   int      `json:"count,omitempty"`
	// Follow asks for this key's row as well, wherever it ranks.
	Follow Attrs `json:"follow,omitempty"`
	// Live is for views that ask again and again: the ranking may come from an
	// earlier scan, while each row's figures are current.
	Live bool `json:"live,omitempty"`
}

// KeyPage answers a [KeyQuery].
type KeyPage struct {
	Keys []Usage `json:"keys"`
	// Total is the number of keys that passed the filters.
	Total int `json:"total"`
	// Followed has nothing used if its key has run out.
	Followed *Usage `json:"followed,omitempty"`
	// RankedAgo is the age of the scan behind the order and the total.
	RankedAgo Duration `json:"ranked_ago_ms,omitempty"`
}

func pageOf[T any](all []T, offset, count int) []T {
	offset = min(max(offset, 0), len(all))
	return all[offset:min(offset+count, len(all))]
}
