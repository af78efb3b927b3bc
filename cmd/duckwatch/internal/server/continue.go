package server

import (
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/duckwatch/duckwatch/cmd/duckwatch/internal/server/feed"
)

// A continueToken says where a page ended. It grants nothing, and names only an
// object that its caller has been sent, so it needs no signature.
type continueToken struct {
	Duck   string
	Moment string
	After  feed.Position
	// Sent counts the items of the pages so far. Mixed says that they were not all of one moment.
	Sent  int64
	Mixed bool `json:",omitempty"`
}

func (t continueToken) String() string { return base64.RawURLEncoding.EncodeToString(line(t)) }

func parseContinueToken(text string) (t continueToken, _ error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &t) != nil || t.Duck == "" || t.Moment == "" {
		return t, errors.New("it is not the metadata.continue of a list")
	}
	return t, nil
}
