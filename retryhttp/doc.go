// Package retryhttp retries HTTP requests, as an [http.RoundTripper].
//
// It repeats a request only where that is safe: if the request is idempotent,
// or provably never left. It honours the server's hints, never buffers a body, and
// hands over the last response when it gives up on a status.
//
// On a server, [Handler] keeps retries from multiplying across services. For its
// sake a Transport sends the header Retry-Count with each request that is a retry.
//
// Its names, logs and error texts carry a request's method and host and nothing
// else. [http.Client] itself adds the URL to its errors; a policy that logs one
// leaves out the URL's query.
//
// # Resuming a download
//
// With [Transport.Resume], each later response must repeat the ETag or the Last-Modified of the
// first. A single range that the caller asked for is resumed too.
//
//   - If the server sends less than was asked for, the transport asks for the rest at once.
//   - If it ignores Range or starts earlier, the transport skips what the caller has had. Skipped
//     bytes are not progress.
//   - A 200 with a Content-Range is taken as that range.
//   - If there is no Content-Length or no total, the transport asks again for the last 512 bytes
//     that the caller has had, and goes on only if they match. If a 200 could hold either the file
//     or the range, it asks from byte 0.
//   - A 206 may leave out Content-Encoding, since the lengths or those 512 bytes show that the
//     encoding is the same.
//   - Trailers that come with the last part are put in the response's Trailer.
//   - A failure, or a status to retry, is retried under the policy. Giving up is exhausted, as
//     usual.
//   - If the version, length or encoding has changed, a body contradicts its range, or the server
//     refuses, as when a signed URL has expired, the transport logs why and returns the error that
//     cut the body. A policy further out may start again, unless the first request was itself
//     retried.
//
// A connection that is lost after the last byte is no failure. Any other error there, such as a bad
// checksum from your Base, is returned. Reopening has a count of attempts apart from the request's
// own, and a download that was cut is a second call to the observer. Only one of the two calls
// earns from the budget.
//
// StallTimeout times each read of Base's body, and in two cases net/http holds back bytes that have
// arrived. Inside one HTTP/1 chunk it fills the whole buffer, so the transport reads a slow body in
// small steps; one that was fast and suddenly falls below 4 KiB per StallTimeout still counts as
// stalled. When it decompresses, up to 32 KiB of output must come within the time.
package retryhttp
