package logtext

import (
	"io"
	"net/url"
	"strings"
	"testing"
)

func FuzzClean(f *testing.F) {
	f.Add("a/b c", `x="1 2"`)
	f.Fuzz(func(t *testing.T, path, query string) {
		if len(Clean(path+query)) > 2*maxBytes+100 {
			t.Errorf("%q is not cut short", path+query)
		}
		const secret = "s3cr3t"
		u := url.URL{Scheme: "https", Host: "host", Path: "/" + path, RawQuery: query + "&key=" + secret}
		clean := Clean((&url.Error{Op: "Get", URL: u.String(), Err: io.EOF}).Error())
		if strings.Contains(clean, secret) && !strings.Contains(path, secret) {
			t.Errorf("the query is still in %q", clean)
		}
	})
}
