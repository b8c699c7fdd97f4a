package clienterr

import "reflect"

// A Reply is what a number means in a protocol other than HTTP and gRPC.
type Reply uint8

// The meanings.
const (
	NoReply Reply = iota
	Final
	Passing
	Busy
)

// learnProtocol returns the field that holds such a number, and the function that reads it.
func learnProtocol(t reflect.Type) (path, func(code int64) Reply) {
	code := find(t, isInteger, "Code")
	switch {
	case code == nil:
	case t.PkgPath() == "net/textproto":
		return code, smtpReply
	case t.Name() == "CloseError" && present(find(t, isString, "Text"), find(t, isString, "Reason")) != nil: // gorilla's, coder's
		return code, closeCode
	}
	return nil, nil
}

// smtpReply follows RFC 5321, section 4.2.1. FTP gives the first digit the same meaning.
func smtpReply(code int64) Reply {
	switch {
	case code == 421: // service not available
		return Busy
	case code/100 == 4:
		return Passing
	case code/100 == 5:
		return Final
	}
	return NoReply
}

// closeCode follows RFC 6455, section 7.4.1, and IANA's registry. Codes from 3000 up are an application's own.
func closeCode(code int64) Reply {
	switch code {
	case 1013: // try again later
		return Busy
	case 1001, 1006, 1011, 1012, 1014: // going away, connection lost, internal error, restart, bad gateway
		return Passing
	case 1000, 1002, 1003, 1007, 1008, 1009, 1010: // a normal end, or a fault of the client's
		return Final
	}
	return NoReply
}
