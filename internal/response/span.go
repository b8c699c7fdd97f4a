package response

import (
	"strconv"
	"strings"
)

// A Span is the bytes of a file that a response holds: from Start up to, but not
// including, End. End and Total are -1 if they are not known.
type Span struct{ Start, End, Total int64 }

// ParseContentRange reads "bytes 0-499/1234" or "bytes 0-499/*".
func ParseContentRange(value string) (s Span, ok bool) {
	value, ok = strings.CutPrefix(strings.ToLower(strings.TrimSpace(value)), "bytes")
	span, total, _ := strings.Cut(strings.TrimLeft(value, " \t="), "/")
	first, last, _ := strings.Cut(span, "-")
	s = Span{offset(first), offset(last) + 1, offset(total)}
	if !ok || s.Total < 0 && strings.TrimSpace(total) != "*" {
		return Span{}, false
	}
	return s, 0 <= s.Start && s.Start < s.End && (s.Total < 0 || s.End <= s.Total)
}

// offset returns -1 for anything but digits.
func offset(text string) int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 62)
	if err != nil {
		return -1
	}
	return int64(n)
}
