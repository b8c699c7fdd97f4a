package retrygrpc

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// This file tells which calls are safe to repeat, when there is no Methods option.

// onlyReads reports whether the name of a method says that it changes nothing. Every call
// asks this, so the first letter picks the word to try.
func onlyReads(fullMethod string) bool {
	name := fullMethod[strings.LastIndexByte(fullMethod, '/')+1:]
	if name == "" {
		return false
	}
	if word := readingWords[name[0]]; word != "" {
		rest, ok := strings.CutPrefix(name, word)
		return ok && (rest == "" || !isLower(rest[0]) && !namesMore(rest)) // "Listen" is another word
	}
	return fullMethod == "/grpc.health.v1.Health/Check"
}

var readingWords = [256]string{'G': "Get", 'L': "List", 'B': "BatchGet", 'S': "Search", 'R': "Read", 'W': "Watch"}

// namesMore reports whether the rest of a name may add a write to the read, as it does in
// GetAndIncrement and in Bigtable's ReadModifyWriteRow.
func namesMore(rest string) bool {
	for rest != "" {
		end := 1
		for end < len(rest) && isLower(rest[end]) {
			end++
		}
		switch rest[:end] {
		case "And", "Or", "Then", "Modify", "_and", "_or", "_then", "_modify":
			return true
		}
		rest = rest[end:]
	}
	return false
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

// declaredIdempotent reports whether a method's registered descriptor has an idempotency_level.
func declaredIdempotent(fullMethod string) bool {
	name := strings.ReplaceAll(strings.TrimPrefix(fullMethod, "/"), "/", ".")
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return false
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

// hasRequestID reports whether req has a request_id, by which a server knows a repeat.
func hasRequestID(req any) bool {
	message, ok := req.(proto.Message)
	if !ok {
		return false
	}
	m := message.ProtoReflect()
	field := m.Descriptor().Fields().ByName("request_id")
	if field == nil || field.Cardinality() == protoreflect.Repeated || !m.Has(field) {
		return false
	}
	// An optional field can be present and empty.
	return !m.Get(field).Equal(m.NewField(field))
}
