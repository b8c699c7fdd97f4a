package response

import "testing"

var spans = map[string]Span{
	"bytes 0-499/1234":       {0, 500, 1234},
	" Bytes=500 - 1233/1234": {500, 1234, 1234},
	"bytes 5-5/*":            {5, 6, -1},
}

var badSpans = []string{"", "bytes */*", "bytes */1234", "bytes 5-4/9", "bytes 0-9/9", "bytes -1-5/9", "bytes 0-5", "bytes 0-/9", "items 0-5/9", "bytes 0-9223372036854775807/*"}

func TestParseContentRange(t *testing.T) {
	for value, want := range spans {
		if got, ok := ParseContentRange(value); got != want || !ok {
			t.Errorf("%q gives %v, %v; want %v", value, got, ok, want)
		}
	}
	for _, value := range badSpans {
		if got, ok := ParseContentRange(value); ok {
			t.Errorf("%q gives %v, want it refused", value, got)
		}
	}
}

func FuzzContentRange(f *testing.F) {
	for value := range spans {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if s, ok := ParseContentRange(value); ok && (s.Start < 0 || s.End < s.Start || s.Total >= 0 && s.End > s.Total) {
			t.Errorf("%q gives %v", value, s)
		}
	})
}
