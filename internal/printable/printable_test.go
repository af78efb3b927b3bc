package printable

import (
	"encoding/json"
	"testing"
)

const hostile = "é\x1b[2J\u009b\r\n\t\x7f\u202e"

func TestControlCharactersAreEscaped(t *testing.T) {
	if got, want := Line(hostile+"\x9b"), `é\x1b[2J\u009b\r\n\t\x7f\u202e`+"\ufffd"; got != want {
		t.Errorf("Line = %q, want %q", got, want)
	}
	if got, want := Text(hostile), `é\x1b[2J\u009b\r`+"\n\t"+`\x7f\u202e`; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	encoded, err := json.Marshal(hostile)
	if err != nil {
		t.Fatal(err)
	}
	encoded = JSON(encoded)
	var decoded string
	if err := json.Unmarshal(encoded, &decoded); err != nil || decoded != hostile || Line(string(encoded)) != string(encoded) {
		t.Errorf("%q decodes to %q, %v; want printable text that decodes to %q", encoded, decoded, err, hostile)
	}
}
