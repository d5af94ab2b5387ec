//go:build !linux && !darwin

package input

import "io/fs"

// identityOf has nothing to tell on this system.
func identityOf(fs.FileInfo) string { return "" }
