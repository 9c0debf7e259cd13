package front

import (
	"unicode/utf8"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// lenientCodec reads strings that are not UTF-8, which Go's protobuf refuses. Envoy copies headers into
// them as they are, and lets a request through if its call fails. So one such byte would escape every limit.
type lenientCodec struct{ encoding.CodecV2 }

func (c lenientCodec) Unmarshal(data mem.BufferSlice, into any) error {
	if c.CodecV2.Unmarshal(data, into) == nil {
		return nil
	}
	message := into.(proto.Message)
	return proto.Unmarshal(mendStrings(data.Materialize(), message.ProtoReflect().Descriptor()), message)
}

// mendStrings takes each byte of a string that is not UTF-8 for Latin-1, as HTTP once did in headers.
// It keeps what is malformed, for the decoder to name. No message that is served can hold itself, so the depth is bounded.
func mendStrings(encoded []byte, message protoreflect.MessageDescriptor) (mended []byte) {
	for len(encoded) > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return append(mended, encoded...)
		}
		whole := encoded[:size]
		encoded = encoded[size:]
		field := message.Fields().ByNumber(number)
		if field == nil || wireType != protowire.BytesType {
			mended = append(mended, whole...)
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(whole)
		value, _ := protowire.ConsumeBytes(whole[tagSize:])
		mended = append(mended, whole[:tagSize]...)
		mended = protowire.AppendBytes(mended, mendValue(value, field))
	}
	return mended
}

func mendValue(value []byte, field protoreflect.FieldDescriptor) []byte {
	switch {
	case field.Kind() == protoreflect.MessageKind:
		return mendStrings(value, field.Message())
	case field.Kind() == protoreflect.StringKind && !utf8.Valid(value):
		return mendText(value)
	}
	return value
}

func mendText(text []byte) (mended []byte) {
	for len(text) > 0 {
		letter, size := utf8.DecodeRune(text)
		if size == 1 {
			letter = rune(text[0])
		}
		mended = utf8.AppendRune(mended, letter)
		text = text[size:]
	}
	return mended
}
