package zmtp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"net"
)

// The framing of https://rfc.zeromq.org/spec/37/.
const (
	greetingSize = 64
	flagMore     = 1
	flagLong     = 2
	flagCommand  = 4
	pingPrefix   = "\x04PING"
	pingTTLSize  = 2
)

const (
	// bufferSize also bounds a command, the handshake's included.
	bufferSize = 32 << 10
	// frameOverhead is counted for each frame, so that empty frames also count against a limit.
	frameOverhead = 64
)

var errTooLarge = errors.New("the message exceeds the size limit")

// framer wraps the connection that zmq4 uses. It buffers both directions, and validates each frame's header
// first: zmq4 would allocate any length that a peer declares, and return commands as data.
type framer struct {
	net.Conn
	reader *bufio.Reader
	writer *bufio.Writer

	limit  int64
	used   int64                // of the limit, by the current message
	unread int64                // bytes to return before the next header
	onPing func(context []byte) // nil during the handshake
}

func newFramer(raw net.Conn) *framer {
	return &framer{
		Conn:   raw,
		reader: bufio.NewReaderSize(raw, bufferSize),
		writer: bufio.NewWriterSize(raw, bufferSize),
		limit:  bufferSize,
		unread: greetingSize,
	}
}

func (f *framer) Write(buffer []byte) (int, error) {
	if f.onPing == nil {
		return f.Conn.Write(buffer)
	}
	return f.writer.Write(buffer)
}

func (f *framer) Read(buffer []byte) (int, error) {
	for f.unread == 0 {
		if err := f.admitFrame(); err != nil {
			return 0, err
		}
	}
	count, err := f.reader.Read(buffer[:min(int64(len(buffer)), f.unread)])
	f.unread -= int64(count)
	return count, err
}

// admitFrame makes the next frame readable, or consumes it if it is a command.
func (f *framer) admitFrame() error {
	header, err := f.reader.Peek(2)
	if err != nil {
		return err
	}
	flags, size := header[0], uint64(header[1])
	if flags&flagLong != 0 {
		if header, err = f.reader.Peek(9); err != nil {
			return err
		}
		size = binary.BigEndian.Uint64(header[1:])
	}
	if available := f.limit - f.used - frameOverhead; available < 0 || size > uint64(available) {
		return errTooLarge
	}
	if flags&flagCommand != 0 && f.onPing != nil {
		return f.consumeCommand(len(header), int(size))
	}
	f.unread = int64(len(header)) + int64(size)
	f.used += int64(size) + frameOverhead
	if flags&flagMore == 0 {
		f.used = 0
	}
	return nil
}

func (f *framer) consumeCommand(headerSize, size int) error {
	frame, err := f.reader.Peek(headerSize + size)
	if err != nil {
		return err
	}
	if body, ok := bytes.CutPrefix(frame[headerSize:], []byte(pingPrefix)); ok && len(body) >= pingTTLSize {
		f.onPing(body[pingTTLSize:])
	}
	_, err = f.reader.Discard(len(frame))
	return err
}
