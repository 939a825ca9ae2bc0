// Package images holds the recipes of the built-in images.
package images

import "embed"

// Dockerfiles has NAME/Dockerfile for each image. None takes a context.
//
//go:embed */Dockerfile
var Dockerfiles embed.FS

// Bootstrap is a shell script that makes a Debian root with no registry.
//
//go:embed bootstrap.sh
var Bootstrap string
