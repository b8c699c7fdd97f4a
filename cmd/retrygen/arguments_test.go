package main

import (
	"path/filepath"
	"testing"
)

func TestWhatIsVisiblySafeIsRetried(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "args")
	mentions(t, generate(t, dir, "-type Safe -only *"), "retries 10 of the 10 methods")
	mentions(t, generate(t, dir, "-type Generic -only *"), "Field is retried", "Key is retried",
		"Fill passes through, because it takes *[]K", "Value passes through, because it takes V")
	goCommand(t, dir, "vet")
}

func TestTheRestPassesThroughAndSaysWhy(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "args")
	report, warning := command(t, dir, "-type Unsafe -only *")
	mentions(t, warning, "warning", "retries nothing", "-allow")
	const (
		function = ", which a retry would call again"
		unknown  = ", which may hold something that an attempt changes"
		filled   = ", which a failed attempt may leave partly filled"
		stream   = ", which an attempt may write to or use up"
		hidden   = ", which is out of reach for a replay"
	)
	for method, why := range map[string]string{
		"Callback":       "func(int) error" + function,
		"Callbacks":      "func(*args.Tree)" + function,
		"CallbackField":  "func(int) in the field OnRow" + function,
		"Pull":           "func() (int, bool)" + function,
		"Pulls":          "func() (int, bool)" + function,
		"Sequences":      "iter.Seq[int]" + function,
		"Channel":        "chan int" + stream,
		"Interface":      "fmt.Stringer" + unknown,
		"InterfaceField": "fmt.Stringer in the field Name" + unknown,
		"LoneUnion":      "args.Filter" + unknown,
		"ReaderInUnion":  "io.Reader in the field From.Body" + hidden,
		"Any":            "any" + unknown,
		"AnyPointer":     "any" + unknown,
		"Slice":          "*[]int" + filled,
		"NamedSlice":     "*args.IDs" + filled,
		"Slices":         "*[]int" + filled,
		"Map":            "*map[string]int" + filled,
		"Writer":         "io.ReadWriter" + stream,
		"Writers":        "io.Writer" + stream,
		"WriterAt":       "io.WriterAt" + stream,
		"Buffer":         "bytes.Buffer in the field Out" + stream,
		"CSV":            "*csv.Reader" + stream,
		"CSVWriter":      "*bufio.Writer in the field w" + stream,
		"Scanner":        "*bufio.Scanner" + stream,
		"Decoder":        "*json.Decoder" + stream,
		"Encoder":        "*json.Encoder" + stream,
		"Cursor":         "*args.Cursor" + stream,
		"Records":        "*args.Records" + stream,
		"Inbox":          "*args.Inbox" + stream,
		"HiddenReader":   "io.Reader in the field body" + hidden,
		"BesideProto":    "io.Writer in the field Out" + stream,
	} {
		mentions(t, oneLine(report), " "+method+" passes through, because it takes "+why)
	}
	mentions(t, report, "retries 0 of the 31 methods", "-allow")
	write(t, filepath.Join(dir, "use.go"), "package args\nvar _ Unsafe = (*RetryingUnsafe)(nil)\n")
	goCommand(t, dir, "vet")
}

func TestAllowOptsChosenMethodsBackIn(t *testing.T) {
	t.Parallel()
	dir := userModule(t, "args")
	report, warning := command(t, dir, "-type Unsafe -only Call*,Any -skip Callbacks -allow 'Call*,Map'")
	mentions(t, oneLine(report), "retries 2 of", "Callback is retried, because -allow names it, although it takes func(int) error",
		"Any passes through, because it takes", "Callbacks passes through, because -skip", "Map passes through, because -only")
	if warning != "" {
		t.Errorf("got the warning %q, want none", warning)
	}
	goCommand(t, dir, "vet")
}
