//go:build e2e

package serve

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/duckwatch/duckwatch/test/internal/fixture"
)

// A browser is a headless Chromium, driven by the DevTools protocol
// over a pipe: JSON messages, each ended by a zero byte.
type browser struct {
	commands, answers *os.File
	reader            *bufio.Reader
	lastID            int
	session           string
	// complaints are uncaught exceptions, breaches of the page's policy, and requests to other servers.
	complaints []string
	origin     string
}

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder; docs/images has serve.png")

type params = map[string]any

func newBrowser(t *testing.T, flags ...string) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	must(t, err)
	profile, err := os.MkdirTemp("", "duckwatch-chromium-")
	must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + profile, "--remote-debugging-pipe",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirIn, commands, err := os.Pipe()
	must(t, err)
	defer theirIn.Close()
	answers, theirOut, err := os.Pipe()
	must(t, err)
	defer theirOut.Close()
	cmd := exec.Command(path, slices.Concat(args, flags, []string{"about:blank"})...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	must(t, cmd.Start())
	b := &browser{commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	t.Cleanup(func() {
		for _, complaint := range b.complaints {
			t.Errorf("the browser reports: %s", complaint)
		}
		commands.Close() // which ends Chromium
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait() // its exit status says nothing of the page
		answers.Close()
		_ = os.RemoveAll(profile) // its helpers may still be writing there
	})

	b.newTab(t)
	return b
}

// newTab opens a tab, to which all that follows applies.
func (b *browser) newTab(t *testing.T) {
	t.Helper()
	b.session = ""
	target := call[struct{ TargetID string }](t, b, "Target.createTarget", params{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](t, b, "Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.do(t, domain+".enable", params{})
	}
	b.do(t, "Security.setIgnoreCertificateErrors", params{"ignore": true}) // the test's own are self-signed
	b.resize(t, 1280, 800)
}

// resize makes it a phone if it is narrow. The display keeps its scale.
func (b *browser) resize(t *testing.T, width, height int) {
	t.Helper()
	b.do(t, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 0, "mobile": width < 500})
	b.do(t, "Emulation.setTouchEmulationEnabled", params{"enabled": width < 500})
}

func call[T any](t *testing.T, b *browser, method string, arguments params) T {
	t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	must(t, err)
	_, err = b.commands.Write(append(data, 0))
	must(t, err)
	must(t, b.answers.SetReadDeadline(time.Now().Add(fixture.Timeout)))
	for {
		data, err := b.reader.ReadBytes(0)
		must(t, err)
		var message struct {
			ID            int
			Method        string
			Params, Error json.RawMessage
			Result        T
		}
		must(t, json.Unmarshal(data[:len(data)-1], &message))
		if message.Error != nil {
			t.Fatalf("%s: %s", method, message.Error)
		}
		if message.ID == b.lastID {
			return message.Result
		}
		b.observe(t, message.Method, message.Params)
	}
}

func (b *browser) observe(t *testing.T, method string, raw json.RawMessage) {
	t.Helper()
	var event struct {
		Entry   struct{ Source string }
		Request struct{ URL string }
	}
	must(t, json.Unmarshal(raw, &event))
	foreign := method == "Network.requestWillBeSent" && !strings.HasPrefix(event.Request.URL, b.origin) && !strings.HasPrefix(event.Request.URL, "data:")
	if foreign || method == "Runtime.exceptionThrown" || event.Entry.Source == "security" {
		b.complaints = append(b.complaints, string(raw))
	}
}

func (b *browser) do(t *testing.T, method string, arguments params) {
	t.Helper()
	call[struct{}](t, b, method, arguments)
}

func (b *browser) open(t *testing.T, origin, fragment string) {
	t.Helper()
	b.origin = origin + "/"
	b.do(t, "Page.navigate", params{"url": b.origin + fragment})
}

func evaluate[T any](t *testing.T, b *browser, expression string) T {
	t.Helper()
	answer := call[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](t, b, "Runtime.evaluate", params{"expression": expression, "returnByValue": true})
	if answer.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// await waits until the visible elements that match a selector have the given texts.
func (b *browser) await(t *testing.T, selector string, want ...string) {
	t.Helper()
	fixture.Eventually(t, func() error { return b.compare(t, selector, want...) })
}

func (b *browser) compare(t *testing.T, selector string, want ...string) error {
	t.Helper()
	got := evaluate[[]string](t, b, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector))
	if diff := cmp.Diff(append([]string{}, want...), got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", selector, diff)
	}
	return nil
}

// awaitText waits until the first element that matches a selector holds each text.
func (b *browser) awaitText(t *testing.T, selector string, texts ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		got := evaluate[string](t, b, fmt.Sprintf(`document.querySelector(%q)?.textContent ?? ""`, selector))
		if slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) {
			return fmt.Errorf("%s has %q, want %q", selector, got, texts)
		}
		return nil
	})
}

// awaitTrue waits until an expression is true.
func (b *browser) awaitTrue(t *testing.T, expression string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		if !evaluate[bool](t, b, expression) {
			return fmt.Errorf("it is not so that %s", expression)
		}
		return nil
	})
}

func (b *browser) middleOf(t *testing.T, selector string) [2]float64 {
	t.Helper()
	return evaluate[[2]float64](t, b, fmt.Sprintf(`(r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector))
}

func (b *browser) click(t *testing.T, selector string) {
	t.Helper()
	at := b.middleOf(t, selector)
	for _, action := range []string{"mousePressed", "mouseReleased"} {
		b.do(t, "Input.dispatchMouseEvent", params{"type": action, "x": at[0], "y": at[1], "button": "left", "clickCount": 1})
	}
}

// enter replaces the text of a field and presses Enter.
func (b *browser) enter(t *testing.T, selector, text string) {
	t.Helper()
	b.write(t, selector, text)
	b.press(t, "Enter")
}

// write replaces the text of a field, and leaves the focus there.
func (b *browser) write(t *testing.T, selector, text string) {
	t.Helper()
	b.click(t, selector)
	b.do(t, "Input.dispatchKeyEvent", params{"type": "keyDown", "commands": []string{"selectAll", "deleteBackward"}})
	b.do(t, "Input.insertText", params{"text": text})
}

var keys = map[string]params{
	"Tab": {"windowsVirtualKeyCode": 9}, "Enter": {"windowsVirtualKeyCode": 13, "text": "\r"}, "Escape": {"windowsVirtualKeyCode": 27},
	"PageDown": {"windowsVirtualKeyCode": 34}, "ArrowDown": {"windowsVirtualKeyCode": 40},
	"ArrowLeft": {"windowsVirtualKeyCode": 37}, "ArrowRight": {"windowsVirtualKeyCode": 39},
}

func (b *browser) press(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		event := params{"type": "keyDown", "key": name}
		maps.Copy(event, keys[name])
		b.do(t, "Input.dispatchKeyEvent", event)
	}
}

// touch puts a finger down in the middle of an element, moves it up by distance, and lifts it.
func (b *browser) touch(t *testing.T, selector string, distance float64) {
	t.Helper()
	at := b.middleOf(t, selector)
	b.do(t, "Input.dispatchTouchEvent", params{"type": "touchStart", "touchPoints": []params{{"x": at[0], "y": at[1]}}})
	for moved := 20.0; moved <= distance; moved += 20 {
		b.do(t, "Input.dispatchTouchEvent", params{"type": "touchMove", "touchPoints": []params{{"x": at[0], "y": at[1] - moved}}})
	}
	b.do(t, "Input.dispatchTouchEvent", params{"type": "touchEnd", "touchPoints": []params{}})
}

// screenshot saves a picture, if the test was asked to.
func (b *browser) screenshot(t *testing.T, name string) {
	t.Helper()
	if *screenshots != "" {
		must(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), call[struct{ Data []byte }](t, b, "Page.captureScreenshot", params{}).Data, 0o644))
	}
}
