package traffic

import (
	"math/bits"
	"net/netip"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/pattern"
)

// searchTerms gathers the hashes of what a block's shapes name, for a Bloom
// filter. That lets a search for one key skip nearly all blocks without it.
type searchTerms struct {
	// common are those that many shapes have.
	hashes, common []uint64
}

// One search in 50 opens a block in vain.
const (
	bitsPerTerm = 8
	probes      = 5
)

// alertTerm, like a policy's, is in no attribute's way, since those have names.
const alertTerm = "!alert"

// policyTerm takes "" for a renewal, release or refund.
func policyTerm(policy string) uint64 { return termOf("", policy) }

func termOf(name, value string) uint64 { return valueTerm(xxh3.HashString(name), value) }

func valueTerm(nameHash uint64, value string) uint64 { return xxh3.HashStringSeed(value, nameHash) }

// A value that is an address or a network has other spellings, and holds other
// addresses. So its terms are its length and its one spelling.
func lengthTerm(name string, length int) uint64 {
	return xxh3.HashStringSeed(name, uint64(length)+1)
}

func networkTerm(name string, network netip.Prefix) uint64 {
	address := network.Masked().Addr().As16()
	return xxh3.HashSeed(address[:], lengthTerm(name, network.Bits()))
}

// formTerms are the terms that a form has by itself, and its attributes.
type formTerms struct {
	common []uint64
	attrs  []hashedName
}

type hashedName struct {
	name string
	hash uint64
}

func termsOfForm(form string) formTerms {
	policy, names := policyOf(form)
	t := formTerms{common: []uint64{policyTerm(policy)}}
	if form[0]&flagAlert != 0 {
		t.common = append(t.common, termOf("", alertTerm))
	}
	for range min(names.BareBits(), uint64(names.Left())) {
		name := names.BareString()
		t.attrs = append(t.attrs, hashedName{name, xxh3.HashString(name)})
	}
	return t
}

func (t *searchTerms) addForm(form *formTerms) {
	for _, hash := range form.common {
		t.addCommon(hash)
	}
}

func (t *searchTerms) addValue(a *hashedName, value string) {
	if network, ok := spelledNetwork(value); ok {
		t.addCommon(lengthTerm(a.name, network.Bits()))
		t.hashes = append(t.hashes, networkTerm(a.name, network))
	} else {
		t.hashes = append(t.hashes, valueTerm(a.hash, value))
	}
}

// spelledNetwork leaves out a plain IPv4 address, which has one spelling.
func spelledNetwork(value string) (_ netip.Prefix, ok bool) {
	// IPv6 has a colon by the end of its first group, and a network a slash before its length.
	start, end := value[:min(len(value), len("ffff:"))], value[max(len(value)-len("/128"), 0):]
	if !slices.Contains([]byte(start), ':') && !slices.Contains([]byte(end), '/') {
		return netip.Prefix{}, false
	}
	return pattern.NetworkOf(value)
}

// addCommon keeps a term that many shapes have from swelling the filter.
func (t *searchTerms) addCommon(hash uint64) {
	if !slices.Contains(t.common[max(len(t.common)-16, 0):], hash) {
		t.common = append(t.common, hash)
	}
}

// bitOf gives one of the places that a term has in a filter of some bytes.
func bitOf(hash uint64, probe, bytes int) (index uint64, mask byte) {
	place, _ := bits.Mul64(hash+uint64(probe)*bits.RotateLeft64(hash, 32), uint64(bytes)*8)
	return place / 8, 1 << (place % 8)
}

// seal writes the filter to an empty buffer, and starts the next.
func (t *searchTerms) seal(buf []byte) []byte {
	t.hashes = append(t.hashes, t.common...)
	buf = append(buf, make([]byte, len(t.hashes)*bitsPerTerm/8+1)...)
	for _, hash := range t.hashes {
		for probe := range probes {
			index, mask := bitOf(hash, probe, len(buf))
			buf[index] |= mask
		}
	}
	t.hashes, t.common = t.hashes[:0], t.common[:0]
	return buf
}

// termFilter is what seal wrote.
type termFilter string

func (f termFilter) mayHave(hash uint64) bool {
	for probe := 0; probe < probes && f != ""; probe++ {
		if index, mask := bitOf(hash, probe, len(f)); f[index]&mask == 0 {
			return false
		}
	}
	return true
}

// mayMatch is false only if the filter keeps none of the block's events.
func (f *filter) mayMatch(terms termFilter) bool {
	lacksText := func(a engine.Attr) bool { return a.Value != "" && !terms.mayHave(termOf(a.Name, a.Value)) }
	lacksAddress := func(w wantedAddress) bool { return !w.mayBeIn(terms) }
	return (f.Policy == "" || terms.mayHave(policyTerm(f.Policy))) &&
		f.keepsKind(true, terms.mayHave(termOf("", alertTerm))) &&
		!slices.ContainsFunc(f.texts, lacksText) && !slices.ContainsFunc(f.addresses, lacksAddress)
}

func (w wantedAddress) mayBeIn(terms termFilter) bool {
	address := w.network.Addr()
	if !w.network.IsSingleIP() {
		return len(w.keyIn) > 0 || terms.mayHave(networkTerm(w.name, w.network))
	}
	for length := range address.BitLen() + 1 {
		if terms.mayHave(lengthTerm(w.name, length)) && terms.mayHave(networkTerm(w.name, netip.PrefixFrom(address, length))) {
			return true
		}
	}
	return terms.mayHave(termOf(w.name, address.String()))
}
