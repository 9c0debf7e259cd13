package front

import (
	"unicode/utf8"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/internal/codec"
)

// lenientCodec reads strings that are not UTF-8, which Go's protobuf refuses. Envoy copies headers into
// them as they are, and lets a request through if its call fails. So one such byte would escape every limit.
type lenientCodec struct{ encoding.CodecV2 }

func (c lenientCodec) Unmarshal(data mem.BufferSlice, into any) error {
	if c.CodecV2.Unmarshal(data, into) == nil {
		return nil
	}
	message := into.(proto.Message)
	return proto.Unmarshal(escapeStrings(data.Materialize(), message.ProtoReflect().Descriptor()), message)
}

// escapeStrings writes each byte of a string that is not UTF-8 as % and two hex digits.
// It keeps what is malformed, for the decoder to name. No message that is served can hold itself, so the depth is bounded.
func escapeStrings(encoded []byte, message protoreflect.MessageDescriptor) (escaped []byte) {
	for len(encoded) > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return append(escaped, encoded...)
		}
		whole := encoded[:size]
		encoded = encoded[size:]
		field := message.Fields().ByNumber(number)
		if field == nil || wireType != protowire.BytesType {
			escaped = append(escaped, whole...)
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(whole)
		value, _ := protowire.ConsumeBytes(whole[tagSize:])
		escaped = append(escaped, whole[:tagSize]...)
		escaped = protowire.AppendBytes(escaped, escapeValue(value, field))
	}
	return escaped
}

func escapeValue(value []byte, field protoreflect.FieldDescriptor) []byte {
	switch {
	case field.Kind() == protoreflect.MessageKind:
		return escapeStrings(value, field.Message())
	case field.Kind() == protoreflect.StringKind && !utf8.Valid(value):
		return []byte(codec.Escape(string(value), "%%%02X", func(r rune) bool { return r == utf8.RuneError }))
	}
	return value
}
