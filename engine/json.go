package engine

import (
	"encoding/json"
	"strconv"

	"github.com/go-faster/jx"
)

// MarshalJSON writes an object whose members keep the list's order.
func (a Attrs) MarshalJSON() ([]byte, error) {
	var e jx.Encoder
	e.ObjStart()
	for _, attr := range a {
		e.FieldStart(attr.Name)
		e.Str(attr.Value)
	}
	e.ObjEnd()
	return e.Bytes(), nil
}

// UnmarshalJSON reads an object of strings.
func (a *Attrs) UnmarshalJSON(data []byte) error {
	*a = nil
	if string(data) == "null" {
		return nil
	}
	return jx.DecodeBytes(data).Obj(func(d *jx.Decoder, name string) error {
		value, err := d.Str()
		*a = append(*a, Attr{name, value})
		return err
	})
}

// MarshalJSON writes the number.
func (c Count) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, c.N, 10), nil }

// UnmarshalJSON reads a number.
func (c *Count) UnmarshalJSON(data []byte) error {
	c.Present = string(data) != "null"
	return json.Unmarshal(data, &c.N)
}
