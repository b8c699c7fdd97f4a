// Package clients tries the library around real SDKs and config loaders, against
// loopback servers.
package clients
