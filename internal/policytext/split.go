// Package policytext cuts policy text into pairs, and reads the durations and percentages
// in them as people type those. It does not know what any key means.
package policytext

import (
	"errors"
	"fmt"
	"strings"
)

// MaxSize is the length of the longest text, in bytes.
const MaxSize = 4 << 10

const separators = " ,;" // between pairs

// A Pair is a key and its value, both in lower case.
type Pair struct{ Key, Value string }

// A Text is policy text, cut into its pairs.
type Text struct {
	Stray string // whatever stands before the first pair
	Pairs []Pair
}

// Split cuts text into its pairs. It fails only on text that is too long, or is no text.
func Split(text string) (t Text, err error) {
	if len(text) > MaxSize {
		return t, TooLong(len(text))
	}
	t.Stray, t.Pairs = splitPairs(text)
	if strings.Contains(t.String(), "\x00") {
		return Text{}, errors.New("retry: invalid policy text: it has zero bytes, as UTF-16 does; save it as UTF-8")
	}
	return t, nil
}

// TooLong returns the error for text of a size over MaxSize.
func TooLong(size int) error {
	return fmt.Errorf("retry: invalid policy text: it is %d bytes long, want at most 4 KiB", size)
}

// String returns t on one line.
func (t Text) String() string {
	words := []string{t.Stray}
	for _, p := range t.Pairs {
		words = append(words, p.Key+"="+p.Value)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// splitPairs returns the pairs in text, and whatever stands before the first.
// A value runs up to the next key, so that "1,5" is seen whole and refused
// rather than read as 1.
func splitPairs(text string) (stray string, pairs []Pair) {
	text = colonsToEquals(unquote(normalize(text)))
	// Each piece but the last ends in a key, and what is left of it belongs to
	// the key before.
	pieces := strings.Split(text, "=")
	for i, piece := range pieces[:len(pieces)-1] {
		piece = strings.TrimSpace(piece)
		keyAt := strings.LastIndexAny(piece, separators) + 1
		pieces[i], pairs = piece[:keyAt], append(pairs, Pair{Key: unquote(piece[keyAt:])})
	}
	for i := range pairs {
		pairs[i].Value = unquote(strings.TrimRight(pieces[i+1], separators))
	}
	return strings.Trim(pieces[0], separators), pairs
}

// normalize returns text in lower case, on one line, with single spaces and no
// comments.
func normalize(text string) string {
	text = strings.TrimPrefix(text, "\uFEFF") // the byte order mark of Windows editors
	var words []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line, _, _ = strings.Cut(line, "#")
		words = append(words, strings.Fields(strings.ToLower(line))...)
	}
	return strings.Join(words, " ")
}

// unquote returns text without the spaces, and one pair of quotes or braces, that
// surround it.
func unquote(text string) string {
	text = strings.TrimSpace(text)
	for _, ends := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"{", "}"}} {
		inner, opened := strings.CutPrefix(text, ends[0])
		inner, closed := strings.CutSuffix(inner, ends[1])
		if opened && closed && !strings.Contains(inner, ends[1]) {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

// colonsToEquals rewrites "key: value" as "key= value". It leaves a colon that
// follows no word, as in "base=1:30", to be refused with the rest of its value.
func colonsToEquals(text string) string {
	pieces := strings.SplitAfter(text, ":")
	for i, piece := range pieces[:len(pieces)-1] {
		piece = strings.TrimRight(piece, ": ")
		word := unquote(piece[strings.LastIndexAny(piece, separators)+1:])
		if word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_-") == "" {
			pieces[i] = piece + "="
		}
	}
	return strings.Join(pieces, "")
}
