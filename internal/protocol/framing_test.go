package protocol

import (
	"bytes"
	"testing"
)

type header struct {
	Text string `json:"text"`
}

func FuzzPackRoundTrip(f *testing.F) {
	f.Add("line\nbreak", []byte("{\"bytes\":3}\n\x00"))
	f.Add("", []byte{})
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		expected := header{string([]rune(text))}
		var actual header
		unpacked, err := Unpack(Pack(expected, body), &actual)
		if err != nil || actual != expected || !bytes.Equal(unpacked, body) {
			t.Fatalf("Unpack() = %q, %q, %v", actual, unpacked, err)
		}
	})
}

func FuzzUnpack(f *testing.F) {
	for _, seed := range []string{
		"", "\n", "null\n", "{\"bytes\":2}\nab", "{\"bytes\":-1}\n", "{\"bytes\":9223372036854775807}\nx",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		body, err := Unpack(message, &header{})
		if _, rest, _ := bytes.Cut(message, []byte("\n")); err == nil && !bytes.HasPrefix(rest, body) {
			t.Fatalf("%q is not the body of %q", body, message)
		}
	})
}

func TestUnpackRejectsATruncatedBody(t *testing.T) {
	t.Parallel()
	if _, err := Unpack([]byte("{\"bytes\":3}\nab"), &header{}); err == nil {
		t.Fatal("a truncated message was accepted")
	}
}
