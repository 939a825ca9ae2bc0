// Package api holds the requests, replies and error codes of Fumehood's HTTP
// API. The daemon derives its OpenAPI document from these types.
package api

// Version is the release of Fumehood that this package belongs to.
const Version = "0.1.0"
