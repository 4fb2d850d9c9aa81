// Package protocol defines the messages between the kernel and the driver helper, and their framing: a line of JSON,
// followed by the number of raw bytes in its "bytes" member. The IPython extension uses the same framing.
package protocol

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// Version identifies the messages, the helper's entry points and the value encoding. Increment it, here and in the
// helper's protocol.py, whenever a kernel could not use the helper that an earlier build installed.
const Version = 3

// maxPreallocatedBytes bounds the allocation that a header alone can cause.
const maxPreallocatedBytes = 8 << 20

// Pack frames header, which must marshal to a JSON object, and body.
func Pack(header any, body []byte) []byte {
	object, err := json.Marshal(header)
	if err != nil {
		panic(err) // Headers are this program's own structs.
	}
	message := fmt.Appendf(make([]byte, 0, len(object)+len(body)+32), `{"bytes":%d`, len(body))
	return append(append(appendMembers(message, object), '\n'), body...)
}

// appendMembers completes prefix, an unclosed JSON object, with the members of object.
func appendMembers(prefix, object []byte) []byte {
	if len(object) > len("{}") {
		prefix = append(prefix, ',')
	}
	return append(prefix, object[1:]...)
}

type frame struct {
	Bytes      int64  `json:"bytes"`
	Type       string `json:"type"`
	line, body []byte
}

func readFrame(stream *bufio.Reader) (next frame, err error) {
	next.line, err = stream.ReadBytes('\n')
	if err == nil {
		err = next.decodeHeader(&next)
	}
	if err != nil || next.Bytes <= 0 {
		return next, err
	}
	body := bytes.NewBuffer(make([]byte, 0, min(next.Bytes, maxPreallocatedBytes)+bytes.MinRead))
	_, err = io.CopyN(body, stream, next.Bytes)
	next.body = body.Bytes()
	return next, err
}

func (f frame) decodeHeader(header any) error {
	if err := json.Unmarshal(f.line, header); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	return nil
}

// Read decodes the next message's header into header, and returns its body.
func Read(stream *bufio.Reader, header any) ([]byte, error) {
	next, err := readFrame(stream)
	if err != nil {
		return nil, err
	}
	return next.body, next.decodeHeader(header)
}

// Unpack is Read for one complete message.
func Unpack(message []byte, header any) ([]byte, error) {
	return Read(bufio.NewReader(bytes.NewReader(message)), header)
}
