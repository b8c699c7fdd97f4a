// Package logtext makes other people's text fit for a log line.
package logtext

import (
	"fmt"
	"log/slog"
	"strings"
)

// maxBytes is the most of one text that a log line holds.
const maxBytes = 2 << 10

// Error returns the attribute "error". Its value is err itself, unless Clean would change
// err's text.
func Error(err error) slog.Attr {
	text := fmt.Sprint(err) // fmt survives a nil pointer, and an Error method that panics
	if clean := Clean(text); clean != text {
		return slog.String("error", clean)
	}
	return slog.Any("error", err)
}

// Clean returns text cut short, and without the parts of its URLs that may hold secrets:
// the query, the fragment and the password.
func Clean(text string) string {
	var rest string
	if len(text) > maxBytes {
		text, rest = strings.ToValidUTF8(text[:maxBytes], ""), fmt.Sprintf("… (%d more bytes)", len(text)-maxBytes)
	}
	var clean strings.Builder
	for {
		start := strings.IndexByte(text, '/')
		if start < 0 {
			return clean.String() + text + rest
		}
		before := text[strings.LastIndexAny(text[:start], " \t\r\n")+1 : start]
		end := start + urlLength(text[start:], strings.Contains(before, `"`))
		clean.WriteString(text[:start])
		clean.WriteString(cleanURL(text[start:end]))
		text = text[end:]
	}
}

// urlLength returns where the URL at the start of text ends. One in quotes, as url.Error
// has it, may have spaces and escaped quotes in its query.
func urlLength(text string, quoted bool) int {
	inQuery := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '?':
			inQuery = true
		case c == '\\' && inQuery:
			i++
		case c == '"' || c == '\n' || (c == ' ' || c == '\t') && (!quoted || !inQuery && !strings.Contains(text[i:], `?`)):
			return i
		}
	}
	return len(text)
}

// cleanURL takes a URL from its first slash.
func cleanURL(url string) string {
	punctuation := url[len(strings.TrimRight(url, ":,;.)")):]
	if cut := strings.IndexAny(url, "?#"); cut >= 0 && cut < len(url)-len(punctuation)-1 {
		url = url[:cut+1] + "…" + punctuation
	}
	if rest, ok := strings.CutPrefix(url, "//"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			url = "//…" + rest[at:]
		}
	}
	return url
}
