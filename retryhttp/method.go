package retryhttp

import "net/http"

// onlyReads reports whether IANA's registry of HTTP methods lists method as safe.
func onlyReads(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", "PRI", "PROPFIND", "SEARCH", "REPORT":
		return true
	}
	return false
}

// idempotentMethod follows IANA's registry of HTTP methods.
func idempotentMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY", "PRI",
		"PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "UNLOCK", // WebDAV, less LOCK
		"ACL", "BIND", "REBIND", "UNBIND", "LINK", "UNLINK", "MKCALENDAR", "MKREDIRECTREF", "UPDATEREDIRECTREF", "ORDERPATCH", "SEARCH",
		"BASELINE-CONTROL", "CHECKIN", "CHECKOUT", "UNCHECKOUT", "LABEL", "MERGE", "MKACTIVITY", "MKWORKSPACE", "REPORT", "UPDATE", "VERSION-CONTROL":
		return true
	}
	return false
}

// refusesARepeat reports whether code is how a server answers a request whose work has been
// done already. A repeated write fails its own If-Match, and a second DELETE finds nothing.
func refusesARepeat(method string, code int) bool {
	switch code {
	case http.StatusPreconditionFailed, http.StatusConflict:
		return !onlyReads(method)
	case http.StatusNotFound, http.StatusGone:
		return method == http.MethodDelete || method == "MOVE"
	case http.StatusMethodNotAllowed:
		return method == "MKCOL" || method == "MKCALENDAR"
	}
	return false
}

func hasPrecondition(req *http.Request) bool {
	for _, name := range [...]string{"If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if _, present := header(req.Header, name); present {
			return true
		}
	}
	return false
}
