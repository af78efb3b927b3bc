package cli

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/duckwatch/duckwatch/internal/printable"
)

const eraseLine = "\r\x1b[K"

// terminalWidth returns 0 unless w is a terminal that understands escape sequences.
func terminalWidth(w io.Writer) int {
	if s, ok := w.(*stream); ok {
		w = s.to
	}
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	if width == 0 { // a terminal that was given no size
		return 80
	}
	return width
}

// showProgress replaces the progress line, on a terminal only. "" removes it.
func (a *app) showProgress(text string) {
	if text != "" {
		text = a.about(text)
	}
	width := terminalWidth(a.ErrOut)
	a.mu.Lock()
	defer a.mu.Unlock()
	if width == 0 || text == a.progress {
		return
	}
	a.progress = shorten(printable.Line(text), width-1)
	_, _ = fmt.Fprint(a.ErrOut, eraseLine+a.progress) // progress is not worth an error
}

// shorten cuts text to at most width characters.
func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
