package traffic

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/codec"
)

// These write and read the values of which events are made.

func flagIf(set bool, flag int) int {
	if set {
		return flag
	}
	return 0
}

func appendEach[T any](buf []byte, tag codec.Tag, list []T, appendOne func([]byte, *T) []byte) []byte {
	for i := range list {
		var start int
		buf, start = codec.Begin(buf, tag)
		buf = codec.End(appendOne(buf, &list[i]), start)
	}
	return buf
}

func appendAttrs(buf []byte, attrs engine.Attrs) []byte {
	buf = codec.BareInt(buf, len(attrs))
	for _, a := range attrs {
		buf = codec.BareString(codec.BareString(buf, a.Name), a.Value)
	}
	return buf
}

func readAttrs(r *codec.Reader, into engine.Attrs) engine.Attrs {
	for range min(r.BareBits(), uint64(r.Left())) {
		into = append(into, engine.Attr{Name: r.BareString(), Value: r.BareString()})
	}
	return into
}

// bitsOfCount is for one that is not negative, which leaves a bit to spare.
func bitsOfCount(c engine.Count) uint64 { return uint64(c.N)<<1 | uint64(flagIf(c.Present, 1)) }

func countOfBits(bits uint64) engine.Count {
	return engine.Count{N: int64(bits >> 1), Present: bits&1 != 0}
}

// appendDenial leaves out the wait, which differs between like denials.
func appendDenial(buf []byte, tag codec.Tag, d *engine.Denial) []byte {
	buf, start := codec.Begin(buf, tag)
	buf = codec.BareString(buf, string(d.Code))
	buf = codec.BareString(buf, d.Limit)
	return codec.End(codec.BareString(buf, d.Message), start)
}

func readDenial(r *codec.Reader) engine.Denial {
	return engine.Denial{Code: engine.Code(r.BareString()), Limit: r.BareString(), Message: r.BareString()}
}

func appendShadowWaits(buf []byte, shadow []engine.Denial) []byte {
	if len(shadow) == 0 {
		return buf
	}
	buf, start := codec.Begin(buf, tagShadowWaits)
	for i := range shadow {
		buf = codec.BareInt(buf, shadow[i].RetryAfter.In(engine.Millisecond))
	}
	return codec.End(buf, start)
}

func appendWarning(buf []byte, w *engine.Warning) []byte {
	buf = codec.BareString(buf, w.Limit)
	buf = codec.BareInt(buf, w.Used)
	buf = codec.BareInt(buf, w.Size)
	return codec.BareInt(buf, flagIf(w.Crossed, 1))
}

func readWarning(r *codec.Reader) engine.Warning {
	return engine.Warning{Limit: r.BareString(), Used: r.BareInt(), Size: r.BareInt(), Crossed: r.BareBits() != 0}
}

func appendBan(buf []byte, b *engine.StartedBan) []byte {
	buf = codec.BareString(buf, b.Limit)
	buf = appendAttrs(buf, b.Key)
	buf = codec.BareInt(buf, b.For)
	return codec.BareInt(buf, flagIf(b.Shadow, 1))
}

func readBan(r *codec.Reader) engine.StartedBan {
	return engine.StartedBan{Limit: r.BareString(), Key: readAttrs(r, engine.Attrs{}), For: engine.Duration(r.BareBits()), Shadow: r.BareBits() != 0}
}
