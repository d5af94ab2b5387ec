package store

import "github.com/athenaload/athenaload/internal/store/location"

// RealLocation returns a URL, or a path with its links followed as far as it
// exists, with one final separator.
func RealLocation(text string) string { return location.Parse(text).Real().String() }
