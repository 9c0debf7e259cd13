package engine

import (
	"math"
	"math/bits"
)

// addSat returns a+b, or the largest int64 if the sum is above that.
func addSat(a, b int64) int64 {
	if b > 0 && a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

// mulDiv returns a*b/c rounded down, saturating. No argument may be negative.
func mulDiv(a, b, c int64) int64 {
	quotient, _ := mulAddDiv(a, b, 0, c)
	return quotient
}

// mulAddDiv divides a*b+extra by c in 128 bits, saturating.
func mulAddDiv(a, b, extra, c int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(extra), 0)
	hi += carry
	if hi >= uint64(c) {
		return math.MaxInt64, 0
	}
	q, r := bits.Div64(hi, lo, uint64(c))
	return int64(min(q, math.MaxInt64)), int64(r)
}

// mulAddDivUp is mulAddDiv rounded up.
func mulAddDivUp(a, b, extra, c int64) int64 {
	quotient, remainder := mulAddDiv(a, b, extra, c)
	return addSat(quotient, min(remainder, 1))
}
