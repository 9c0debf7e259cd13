package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// grpcConn makes unary calls as leanly as httpCaller does. grpc-go's client would
// take more of the shared processors than the server that is being measured.
type grpcConn struct {
	// decoder reads the answers' headers, and sets status.
	decoder *hpack.Decoder
	status  string
	flush   chan struct{}

	// mu guards all writing, and the rest.
	mu     sync.Mutex
	out    *bufio.Writer
	frames *http2.Framer
	// headers open the next call.
	headers []byte
	// repeated open every call but the first, which has put their fields in the server's table.
	repeated []byte
	lastID   uint32
	calls    map[uint32]*grpcCall
	// window is how much the server lets this side send.
	window   int
	hasSpace sync.Cond
	failure  error
}

// grpcCall is one caller's, and is used for each of its calls.
type grpcCall struct {
	request, answer []byte
	done            chan error
}

const grpcPrefixBytes = 5

func (b *bench) dialGRPC(addr, method string) *grpcConn {
	const firstWindow, largestWindow = 65535, 1<<31 - 1
	conn := must(net.Dial("tcp", addr))
	b.cleanup(func() { conn.Close() })
	c := &grpcConn{flush: make(chan struct{}, 1), out: bufio.NewWriterSize(conn, 64<<10), calls: map[uint32]*grpcCall{}, window: firstWindow}
	c.hasSpace.L = &c.mu
	c.headers, c.repeated = grpcHeaders(addr, method)
	c.decoder = hpack.NewDecoder(4096, func(field hpack.HeaderField) {
		if field.Name == "grpc-status" {
			c.status = field.Value
		}
	})
	c.frames = http2.NewFramer(c.out, bufio.NewReaderSize(conn, 64<<10))
	c.frames.SetReuseFrames()
	must(io.WriteString(c.out, http2.ClientPreface))
	check(c.frames.WriteSettings())
	check(c.frames.WriteWindowUpdate(0, largestWindow-firstWindow)) // more than any run receives
	ended := make(chan struct{})
	go c.read(ended)
	go c.write(ended)
	return c
}

func grpcHeaders(addr, method string) (first, repeated []byte) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encode := func() []byte {
		block.Reset()
		for _, field := range [...][2]string{
			{":method", "POST"}, {":scheme", "http"}, {":path", method}, {":authority", addr}, {"content-type", "application/grpc"}, {"te", "trailers"},
		} {
			check(encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		return bytes.Clone(block.Bytes())
	}
	first = encode()
	return first, encode()
}

func (c *grpcConn) write(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-c.flush:
		}
		runtime.Gosched() // for the other callers that are ready, as grpc-go and Envoy gather theirs
		c.mu.Lock()
		_ = c.out.Flush() // read meets the same error
		c.mu.Unlock()
	}
}

func (c *grpcConn) flushSoon() {
	select {
	case c.flush <- struct{}{}:
	default:
	}
}

func (c *grpcConn) read(ended chan<- struct{}) {
	defer close(ended)
	for {
		frame, err := c.frames.ReadFrame()
		c.mu.Lock()
		if err == nil {
			err = c.handle(frame)
		}
		if err != nil {
			c.failure = err
			for _, call := range c.calls {
				call.done <- err
			}
			c.hasSpace.Broadcast()
		}
		c.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (c *grpcConn) handle(frame http2.Frame) error {
	call := c.calls[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.DataFrame:
		call.answer = append(call.answer, f.Data()...)
	case *http2.HeadersFrame:
		c.status = ""
		if _, err := c.decoder.Write(f.HeaderBlockFragment()); err != nil {
			return err
		}
		if f.StreamEnded() {
			delete(c.calls, f.StreamID)
			call.done <- grpcError(c.status)
		}
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.window += int(f.Increment)
			c.hasSpace.Broadcast()
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			c.flushSoon()
			return c.frames.WriteSettingsAck()
		}
	case *http2.PingFrame:
		c.flushSoon()
		return c.frames.WritePing(true, f.Data)
	case *http2.GoAwayFrame, *http2.RSTStreamFrame:
		if call != nil || f.Header().StreamID == 0 {
			return fmt.Errorf("the server sent %v", f.Header())
		}
	}
	return nil
}

func grpcError(status string) error {
	if status != "0" {
		return fmt.Errorf("the call failed with status %q", status)
	}
	return nil
}

// invoke returns the answer's message. The call's request must fit one frame.
func (c *grpcConn) invoke(call *grpcCall) ([]byte, error) {
	call.answer = call.answer[:0]
	if err := c.send(call); err != nil {
		return nil, err
	}
	if err := <-call.done; err != nil || len(call.answer) < grpcPrefixBytes {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return call.answer[grpcPrefixBytes:], nil
}

func (c *grpcConn) send(call *grpcCall) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.window < len(call.request) && c.failure == nil {
		c.hasSpace.Wait()
	}
	if c.failure != nil {
		return c.failure
	}
	defer c.flushSoon()
	c.window -= len(call.request)
	headers := c.headers
	c.headers = c.repeated
	c.lastID++
	id := 2*c.lastID - 1
	c.calls[id] = call
	return cmp.Or(
		c.frames.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: headers, EndHeaders: true}),
		c.frames.WriteData(id, true, call.request))
}
