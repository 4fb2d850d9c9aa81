package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"synapsekernel/internal/zmtp"
)

// delimiter separates a message's route from its parts, which follow in this order.
const delimiter = "<IDS|MSG>"

const (
	signaturePart = iota
	headerPart
	parentPart
	metadataPart
	contentPart
	partCount
)

// header holds the fields that the kernel acts on.
type header struct {
	ID       string `json:"msg_id"`
	Type     string `json:"msg_type"`
	Session  string `json:"session"`
	Subshell string `json:"subshell_id"`
}

// message is a Jupyter message as received. It is relayed as the same frames,
// which preserves its signature, unknown fields and binary buffers.
type message struct {
	header
	frames zmtp.Frames
	route  zmtp.Frames
	parts  zmtp.Frames
}

func decode(frames zmtp.Frames) (*message, error) {
	index := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if index < 0 || len(frames) <= index+partCount {
		return nil, errors.New("it is not a Jupyter message")
	}
	msg := &message{frames: frames, route: frames[:index], parts: frames[index+1:][:partCount]}
	if err := json.Unmarshal(msg.parts[headerPart], &msg.header); err != nil {
		return nil, fmt.Errorf("its header is malformed: %w", err)
	}
	if msg.ID == "" || msg.Type == "" {
		return nil, errors.New("its header lacks msg_id or msg_type")
	}
	return msg, nil
}

// parent is the header of the request that caused this message, or empty.
func (m *message) parent() (parent header) {
	_ = json.Unmarshal(m.parts[parentPart], &parent)
	return parent
}

// read decodes the content into result. Absent and invalid fields keep their values.
func (m *message) read(result any) {
	_ = json.Unmarshal(m.parts[contentPart], result)
}

// replyType is empty for messages that get no reply, such as a widget's.
func (m *message) replyType() string {
	if name, ok := strings.CutSuffix(m.Type, "_request"); ok {
		return name + "_reply"
	}
	return ""
}

// object is the content of a message that the kernel writes.
type object = map[string]any

// mustJSON encodes a value that the kernel constructed, which cannot fail.
func mustJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
