package clienterr

import "testing"

func FuzzRetryInfo(f *testing.F) {
	f.Add([]byte{0x0a, 0x02, 0x08, 0x03}, "1.5s")
	f.Add([]byte{0x0a, 0x0b, 0x10, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01}, "infs")
	f.Fuzz(func(t *testing.T, wire []byte, text string) {
		inJSON := delayInJSON(map[string]any{"@type": "types/" + retryInfoName, "retryDelay": text})
		if onWire := decodeRetryInfo(wire); onWire > 2*longestDelay || inJSON < 0 || inJSON > longestDelay {
			t.Errorf("%x gives %v, and %q gives %v", wire, onWire, text, inJSON)
		}
	})
}
