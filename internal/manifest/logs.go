package manifest

import "bytes"

// withoutLogs blanks the containers' logs in the output of "kubectl cluster-info dump". They
// may hold anything, objects and bytes that are no text too. The other lines keep their numbers.
func withoutLogs(data []byte) []byte {
	const start, end = "==== START logs for ", "==== END logs for "
	if !bytes.Contains(data, []byte(start)) {
		return data
	}
	kept := make([]byte, 0, len(data))
	var last []byte // the marker that ends the present log
	for line := range bytes.Lines(data) {
		text := bytes.TrimRight(line, "\r\n")
		switch container, isStart := bytes.CutPrefix(text, []byte(start)); {
		case last != nil:
			if bytes.HasSuffix(text, last) { // a log need not end its last line
				last = nil
			}
		case isStart:
			last = append([]byte(end), container...)
		case string(text) != "Cluster info dumped to standard output":
			kept = append(kept, line...)
			continue
		}
		kept = append(kept, '\n')
	}
	return kept
}
