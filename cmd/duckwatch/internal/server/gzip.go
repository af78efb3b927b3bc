package server

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"io"
	"mime"
	"net/http"
	"runtime"
	"strconv"
	"strings"
)

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		if name, parameters, _ := mime.ParseMediaType(coding); name == "gzip" {
			weight, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || weight > 0
		}
	}
	return false
}

// A gzipWriter compresses each write by itself, with a borrowed compressor. One
// from compress/gzip would hold a megabyte for as long as its client is there.
// What has been written can be read at once.
type gzipWriter struct {
	to          io.Writer
	begun       bool
	crc, length uint32
}

// compressors has a place for each processor, which is nil until it is first used.
var compressors = func() chan *flate.Writer {
	places := make(chan *flate.Writer, runtime.GOMAXPROCS(0))
	for range cap(places) {
		places <- nil
	}
	return places
}()

func (w *gzipWriter) Write(data []byte) (int, error) {
	out := w.buffer()
	compressor := <-compressors
	if compressor == nil {
		compressor, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	}
	compressor.Reset(out)
	_, _ = compressor.Write(data) // a Buffer takes everything
	_ = compressor.Flush()
	compressors <- compressor

	w.crc, w.length = crc32.Update(w.crc, crc32.IEEETable, data), w.length+uint32(len(data))
	if _, err := out.WriteTo(w.to); err != nil {
		return 0, err
	}
	return len(data), nil
}

// buffer returns one that has the header of RFC 1952, the first time.
func (w *gzipWriter) buffer() *bytes.Buffer {
	if w.begun {
		return &bytes.Buffer{}
	}
	w.begun = true
	return bytes.NewBufferString("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff")
}

// Close writes an empty last block, and the trailer.
func (w *gzipWriter) Close() error {
	end := append(w.buffer().Bytes(), 0x01, 0x00, 0x00, 0xff, 0xff)
	_, err := w.to.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(end, w.crc), w.length))
	return err
}
