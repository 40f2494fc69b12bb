package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxLine is far above maxArguments, since only a call that is read whole has an id for its refusal.
const maxLine = 64 << 20

// ServeStreams serves one client, which logs in to target, until in or ctx ends.
// It contacts the proxy only when a tool is called, so it may start first.
func (s *Server) ServeStreams(ctx context.Context, target Target, in io.Reader, out io.Writer) error {
	ctx = context.WithValue(ctx, loginKey{}, newLogin(target, owner{}, s.options.Limits))
	t := &streams{out: out, incoming: make(chan jsonrpc.Message), open: map[jsonrpc.ID]bool{}}
	t.life, t.end = context.WithCancel(ctx)
	go t.decode(bufio.NewReader(in))
	if err := s.sdk.Run(ctx, t); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// streams is the protocol's stdio transport. The SDK's own ends at a line that is
// malformed or very long, and that would withdraw every write that is pending.
type streams struct {
	incoming chan jsonrpc.Message
	life     context.Context
	end      context.CancelFunc

	mu   sync.Mutex
	out  io.Writer
	open map[jsonrpc.ID]bool // the calls that await their responses
}

func (t *streams) decode(in *bufio.Reader) {
	defer t.end()
	for {
		line, err := readLine(in)
		if len(line) > maxLine {
			err = errors.Join(err, t.reject(jsonrpc.CodeInvalidRequest, fmt.Sprintf("a line may have %d bytes; send less at a time", maxLine)))
		} else if message, malformed := jsonrpc.DecodeMessage(line); malformed == nil {
			if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
				t.mu.Lock()
				t.open[request.ID] = true
				t.mu.Unlock()
			}
			select {
			case t.incoming <- message:
			case <-t.life.Done():
				return
			}
		} else if len(bytes.TrimSpace(line)) > 0 {
			code := jsonrpc.CodeParseError
			if json.Valid(line) {
				code = jsonrpc.CodeInvalidRequest
			}
			err = errors.Join(err, t.reject(code, "each line must be one JSON-RPC 2.0 message"))
		}
		if err != nil {
			t.linger()
			return
		}
	}
}

// readLine keeps little more than maxLine bytes of a longer line.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for more := true; more; {
		var part []byte
		if part, more, err = in.ReadLine(); len(line) <= maxLine {
			line = append(line, part...)
		}
	}
	return line, err
}

// linger lets quick calls finish after the input has ended, as when it is a shell's pipe.
func (t *streams) linger() {
	for start := time.Now(); time.Since(start) < closeTime; time.Sleep(10 * time.Millisecond) {
		t.mu.Lock()
		left := len(t.open)
		t.mu.Unlock()
		if left == 0 {
			return
		}
	}
}

// reject answers a line that is no message. The SDK cannot write the null id that this takes.
func (t *streams) reject(code int, message string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, err := fmt.Fprintf(t.out, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", code, message)
	return err
}

func (t *streams) Connect(context.Context) (sdk.Connection, error) { return t, nil }

func (t *streams) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-t.incoming:
		return message, nil
	case <-t.life.Done():
		return nil, io.EOF
	}
}

func (t *streams) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if response, ok := message.(*jsonrpc.Response); ok && response.ID.IsValid() {
		if !t.open[response.ID] {
			return nil
		}
		delete(t.open, response.ID)
	}
	_, err = t.out.Write(append(line, '\n'))
	return err
}

// DropResponse is how the SDK says that the client has cancelled a call, which then gets no response.
func (t *streams) DropResponse(id jsonrpc.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, id)
}

func (t *streams) Close() error {
	t.end()
	return nil
}

func (t *streams) SessionID() string { return "" }
